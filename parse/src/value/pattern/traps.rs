//! Patterns that Java takes, and then silently misreads with.

use super::Token;

pub(super) fn check(tokens: &[Token]) -> Result<(), &'static str> {
    let letter = |token: &Token| {
        if let Token::Field { letter, .. } = token {
            Some(*letter)
        } else {
            None
        }
    };
    let letters: Vec<_> = tokens.iter().filter_map(letter).collect();
    let has = |any: &[u8]| letters.iter().any(|letter| any.contains(letter));
    let follows_hour = |wanted: u8| {
        letters
            .windows(2)
            .any(|pair| b"HkKh".contains(&pair[0]) && pair[1] == wanted)
    };
    let minutes = letters.iter().filter(|&&letter| letter == b'm').count();
    let offset_is_too_long = tokens.iter().any(|token| {
        matches!(
            token,
            Token::Field {
                letter: b'X',
                count: 4..
            }
        )
    });
    let traps = [
        (
            letters.is_empty(),
            "it has no pattern letter; use one such as yyyy-MM-dd HH:mm:ss, or leave the key out",
        ),
        (
            has(b"Y") && !has(b"w"),
            "YYYY is the year of a week, which differs around New Year; use yyyy",
        ),
        (
            has(b"D") && has(b"ML") && !has(b"d"),
            "DD is the day of the year; use dd for the day of the month",
        ),
        (
            has(b"yd") && !has(b"MLDw") && minutes > usize::from(follows_hour(b'm')),
            "mm is the minute; use MM for the month",
        ),
        (
            follows_hour(b'M')
                && minutes == 0
                && (has(b"s") || letters.iter().filter(|&&l| l == b'M').count() > 1),
            "MM is the month; use mm for the minute",
        ),
        (
            has(b"hK") && !has(b"aHk"),
            "hh counts to 12, so it needs `a` for AM and PM; use HH for hours up to 23",
        ),
        (
            letters.windows(2).any(|pair| pair == b"mS") && !has(b"s"),
            "SS is the millisecond; use ss for the second",
        ),
        (offset_is_too_long, "an offset is X, XX or XXX"),
    ];
    traps
        .iter()
        .find(|(is_sprung, _)| *is_sprung)
        .map_or(Ok(()), |(_, mend)| Err(mend))
}

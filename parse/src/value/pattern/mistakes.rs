//! Refuses the common mistakes in a pattern, such as `mm` for the month.
//!
//! Java accepts most of these patterns, and then reads wrong times without an error.

use super::token::Token;

/// The error says how to fix the pattern.
pub(super) fn check(tokens: &[Token]) -> Result<(), &'static str> {
    let letters = UsedLetters::of(tokens);
    if letters.0.is_empty() {
        return Err(
            "the pattern has no pattern letters; use a pattern such as yyyy-MM-dd HH:mm:ss, or \
             remove the key",
        );
    }
    check_date(&letters)?;
    check_time(&letters)?;
    for token in tokens {
        if let Token::Field { letter, count } = *token
            && letter == b'X'
            && count > 3
        {
            return Err("write a UTC offset as X, XX or XXX");
        }
    }
    Ok(())
}

fn check_date(letters: &UsedLetters) -> Result<(), &'static str> {
    if letters.has(b'Y') && !letters.has(b'w') {
        return Err(
            "YYYY is the week-based year, which differs from the calendar year around New Year; \
             use yyyy",
        );
    }
    if letters.has(b'D') && letters.has_any(b"ML") && !letters.has(b'd') {
        return Err("DD is the day of the year; use dd for the day of the month");
    }
    let lacks_month = letters.has_any(b"yd") && !letters.has_any(b"MLDw");
    let true_minutes = usize::from(letters.follows_hour(b'm'));
    if lacks_month && letters.count(b'm') > true_minutes {
        return Err("mm is the minute; use MM for the month");
    }
    Ok(())
}

fn check_time(letters: &UsedLetters) -> Result<(), &'static str> {
    let has_month_for_minute = letters.follows_hour(b'M') && !letters.has(b'm');
    if has_month_for_minute && (letters.has(b's') || letters.count(b'M') > 1) {
        return Err("MM is the month; use mm for the minute");
    }
    if letters.has_any(b"hK") && !letters.has_any(b"aHk") {
        return Err("hh counts to 12, so it needs `a` for AM and PM; use HH for hours up to 23");
    }
    if letters.follows(b'S', b"m") && !letters.has(b's') {
        return Err("SS is the millisecond; use ss for the second");
    }
    Ok(())
}

/// The letter of each field of a pattern, in order.
struct UsedLetters(Vec<u8>);

impl UsedLetters {
    fn of(tokens: &[Token]) -> Self {
        let mut letters = Vec::new();
        for token in tokens {
            if let Token::Field { letter, .. } = *token {
                letters.push(letter);
            }
        }
        Self(letters)
    }

    fn has(&self, letter: u8) -> bool {
        self.0.contains(&letter)
    }

    fn has_any(&self, letters: &[u8]) -> bool {
        letters.iter().any(|&letter| self.has(letter))
    }

    fn count(&self, letter: u8) -> usize {
        self.0.iter().filter(|&&used| used == letter).count()
    }

    /// Whether `letter` comes directly after one of `predecessors`.
    fn follows(&self, letter: u8, predecessors: &[u8]) -> bool {
        self.0
            .windows(2)
            .any(|pair| predecessors.contains(&pair[0]) && pair[1] == letter)
    }

    fn follows_hour(&self, letter: u8) -> bool {
        self.follows(letter, b"HkKh")
    }
}

//! Reads a run of members that have the expected names and plain values. This is the hot loop.
//!
//! It finds no faults. It stops at anything unusual, for the object's reader to take that one
//! member, and is then called again. Only that member is read again, so the time stays linear
//! whatever the shape of the records.

use super::member_cache::MemberCache;
use super::plain;
use super::scanner::Scanner;
use crate::column::row::Row;

/// Where the scanner is at the end of a run.
pub(super) enum Stop {
    BeforeName,
    /// After the colon of the last member.
    BeforeValue,
    AfterValue,
}

/// Reads members of `parent`, from the name at the scanner on. `last` is the member before that
/// name, and becomes the last one whose name was read.
#[inline(never)]
pub(super) fn fill_run(
    cache: &MemberCache,
    parent: usize,
    last: &mut usize,
    scanner: &mut Scanner,
    row: &mut Row,
    skips_unknown: bool,
) -> Stop {
    // The loop works on copies, which can stay in registers.
    let padded = scanner.padded;
    let text = &padded[..scanner.text.len().min(padded.len())];
    let mut position = scanner.position;
    let mut row = Row {
        columns: row.columns,
        index: row.index,
    };
    let mut member = cache.get(*last);
    let stop = loop {
        let Some(name) = plain::pair_at(padded, position) else {
            break Stop::BeforeName;
        };
        if let Some(next) = cache.expected(name, parent, member)
            && position + next.written.len() < text.len()
        {
            member = next;
            position += next.written.len();
        } else {
            break Stop::BeforeName;
        }

        let Some(value) = plain::value(padded, position) else {
            break Stop::BeforeValue;
        };
        let Some(&after_value) = text.get(value.end) else {
            break Stop::BeforeValue;
        };
        let is_taken = match member.found {
            Some(found) => row.try_fill(found, value.cell),
            None => skips_unknown,
        };
        if !is_taken {
            break Stop::BeforeValue;
        }
        position = value.end;

        if after_value != b',' {
            break Stop::AfterValue;
        }
        position += 1;
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = text.get(position) {
            position += 1;
        }
    };
    scanner.position = position;
    *last = member.index;
    stop
}

#[cfg(test)]
mod tests {
    use super::super::member_cache::ROOT;
    use super::*;

    fn scanner_of(padded: &[u8], len: usize) -> Scanner<'_> {
        Scanner {
            text: &padded[..len],
            padded,
            position: 0,
            depth_left: 1,
        }
    }

    #[test]
    fn known_members_with_plain_values_are_one_run() {
        let members = r#""a":-1.5, "a name of two blocks": "é","c":null,"d":false}"#;
        let padded = format!("{members}{:64}", "");
        let mut cache = MemberCache::new(&[], None);
        let mut scanner = scanner_of(padded.as_bytes(), members.len());
        let mut last = ROOT;
        for _ in 0..4 {
            last = cache.next(&mut scanner, ROOT, last).unwrap();
            scanner.value().unwrap();
            scanner.has_next(b'}').unwrap();
        }

        let mut scanner = scanner_of(padded.as_bytes(), members.len());
        let mut row = Row {
            columns: &mut [],
            index: 0,
        };
        let mut previous = ROOT;
        let stop = fill_run(&cache, ROOT, &mut previous, &mut scanner, &mut row, true);
        assert!(matches!(stop, Stop::AfterValue));
        assert_eq!((previous, scanner.position), (last, members.len() - 1));
    }
}

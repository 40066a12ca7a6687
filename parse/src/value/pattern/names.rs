//! Matches a locale's names, such as those of months, at the start of a text and in any case.

use crate::value::locale::NamedValue;

/// Reads the longest name that comes next, unless that name stands for two different values.
pub(super) fn take_name(rest: &mut &str, names: &[NamedValue]) -> Option<u32> {
    let mut longest = 0;
    let mut found = None;
    for named in names {
        let Some(len) = match_name(rest, &named.name) else {
            continue;
        };
        if len > longest {
            longest = len;
            found = Some(named.value);
        } else if len == longest && found != Some(named.value) {
            found = None;
        }
    }
    *rest = &rest[longest..];
    found
}

/// If `text` starts with `name`, returns how many of its bytes that takes.
pub(super) fn match_name(text: &str, name: &str) -> Option<usize> {
    if name.is_empty() {
        return None;
    }
    let mut characters = text.chars();
    for wanted in name.chars() {
        if !are_alike(characters.next()?, wanted) {
            return None;
        }
    }
    Some(text.len() - characters.as_str().len())
}

/// Whether two characters differ at most in case, or in the kind of space that they are.
fn are_alike(a: char, b: char) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(&b);
    }
    a.to_uppercase().eq(b.to_uppercase())
        || a.to_lowercase().next() == b.to_lowercase().next()
        || (a.is_whitespace() && b.is_whitespace())
}

//! `LIKE`, and the functions that take a regular expression.

use super::super::call::Parameter::{Long, Text};
use super::super::call::{Call, Checked};
use super::super::outcome::fault;
use super::regex::Pattern;

/// A third argument is the character after `ESCAPE`.
pub fn like(call: Call) -> Checked {
    let call = call.expect_optional(&[Text, Text], &[Text])?;
    let escape = match call.arguments.get(2) {
        None => '\\',
        Some(escape) => {
            let character = call.constant_text(2).and_then(|text| text.parse().ok());
            character.ok_or_else(|| escape.mistake("the escape must be a single character"))?
        }
    };
    let ignores_case = call.name == "ilike";
    let mut pattern = call.setting(1, move |like| like_pattern(like, escape, ignores_case))?;
    Ok(call
        .rows()
        .boolean(move |row| Ok(pattern.of(row)?.is_match(row.text(0)))))
}

fn like_pattern(like: &str, escape: char, ignores_case: bool) -> Result<Pattern, String> {
    let mut regex = String::from(if ignores_case { "(?si)^" } else { "(?s)^" });
    let mut characters = like.chars();
    while let Some(character) = characters.next() {
        let literal = match character {
            _ if character == escape => characters
                .next()
                .filter(|next| ['_', '%', escape].contains(next))
                .ok_or_else(|| {
                    format!("in this pattern, `{escape}` must be followed by `_`, `%` or itself")
                })?,
            '_' | '%' => {
                regex += if character == '_' { "." } else { ".*" };
                continue;
            }
            other => other,
        };
        regex += &regex::escape(&literal.to_string());
    }
    Pattern::new(&(regex + "$"))
}

pub fn rlike(call: Call) -> Checked {
    let call = call.expect(&[Text, Text])?;
    let mut pattern = call.setting(1, Pattern::of_java)?;
    Ok(call
        .rows()
        .boolean(move |row| Ok(pattern.of(row)?.is_match(row.text(0)))))
}

/// A third argument above zero is the most parts that there may be.
pub fn split(call: Call) -> Checked {
    let call = call.expect_optional(&[Text, Text], &[Long])?;
    let mut pattern = call.setting(1, Pattern::of_java)?;
    Ok(call.rows().texts(move |row, out| {
        let text = row.text(0);
        let limit = if row.has(2) { row.long(2) } else { 0 };
        let mut parts = 1;
        let mut start = 0;
        pattern.of(row)?.for_each(text, |found| {
            // No empty part comes before an empty match, nor after the last character for an empty pattern.
            if found.end == 0 || (found.start == text.len() && row.text(1).is_empty()) {
                return Ok(true);
            }
            if parts == limit {
                return Ok(false);
            }
            out.push(&text[start..found.start])?;
            out.end_item();
            parts += 1;
            start = found.end;
            Ok(true)
        })?;
        out.push(&text[start..])?;
        out.end_item();
        Ok(())
    }))
}

fn group_index(pattern: &Pattern, group: i64) -> Result<usize, String> {
    let index = usize::try_from(group)
        .ok()
        .filter(|&index| index < pattern.group_count());
    index.ok_or_else(|| {
        format!("the regular expression has no group {group}; the whole match is group 0")
    })
}

/// It gives the first group unless another is named, and empty text if there is no match.
pub fn regexp_extract(call: Call) -> Checked {
    let call = call.expect_optional(&[Text, Text], &[Long])?;
    let mut pattern = call.setting(1, Pattern::of_java)?;
    let group = if call.arguments.len() == 2 {
        Some(1)
    } else {
        call.constant_long(2)
    };
    if let Some((pattern, group)) = pattern.constant().zip(group) {
        group_index(pattern, group).map_err(|why| call.arguments[1].mistake(why))?;
    }
    Ok(call.rows().text(move |row, out| {
        let pattern = pattern.of(row)?;
        let group = group_index(pattern, if row.has(2) { row.long(2) } else { 1 });
        match pattern.find(row.text(0), 0) {
            Some(found) => out.push(found.group(group.map_err(fault)?)),
            None => Ok(()),
        }
    }))
}

pub fn regexp_replace(call: Call) -> Checked {
    let call = call.expect(&[Text, Text, Text])?;
    let mut pattern = call.setting(1, Pattern::of_java)?;
    if let Some((pattern, replacement)) = pattern.constant().zip(call.constant_text(2)) {
        read_replacement(replacement, pattern).map_err(|why| call.arguments[2].mistake(why))?;
    }
    // It bounds the length of a replacement that comes from the record.
    let mut bounded = call.setting(2, |_| Ok(()))?;
    Ok(call.rows().text(move |row, out| {
        let text = row.text(0);
        let pattern = pattern.of(row)?;
        bounded.of(row)?;
        let replacement = read_replacement(row.text(2), pattern);
        let mut start = 0;
        pattern.for_each(text, |found| {
            out.push(&text[start..found.start])?;
            for part in replacement.as_ref().map_err(fault)? {
                out.push(match *part {
                    ReplacementPart::Text(text) => text,
                    ReplacementPart::Group(index) => found.group(index),
                })?;
            }
            start = found.end;
            Ok(true)
        })?;
        out.push(&text[start..])
    }))
}

enum ReplacementPart<'a> {
    Text(&'a str),
    Group(usize),
}

/// As in Java, `$1` and `${name}` are groups, and a backslash makes the next character plain.
fn read_replacement<'a>(
    mut rest: &'a str,
    pattern: &Pattern,
) -> Result<Vec<ReplacementPart<'a>>, String> {
    let mut parts = Vec::new();
    while let Some(sign) = rest.find(['$', '\\']) {
        parts.push(ReplacementPart::Text(&rest[..sign]));
        let after = &rest[sign + 1..];
        let part = if rest[sign..].starts_with('$') {
            group_reference(after, pattern).map(|(index, len)| (ReplacementPart::Group(index), len))
        } else {
            let len = after.chars().next().map(char::len_utf8);
            len.map(|len| (ReplacementPart::Text(&after[..len]), len))
        };
        let (part, len) = part.ok_or(
            r"in a replacement, `$` must be followed by a group of the pattern, and `\` by a character; write '\\$' for a dollar sign",
        )?;
        parts.push(part);
        rest = &after[len..];
    }
    parts.push(ReplacementPart::Text(rest));
    Ok(parts)
}

/// The group that the start of `text` names, and the length of that name. It takes as many digits as name a group.
fn group_reference(text: &str, pattern: &Pattern) -> Option<(usize, usize)> {
    if let Some(rest) = text.strip_prefix('{') {
        let (name, _) = rest.split_once('}')?;
        return Some((pattern.group_named(name)?, name.len() + 2));
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let references = (1..=digits).map_while(|len| Some((text[..len].parse().ok()?, len)));
    references
        .take_while(|&(index, _)| index < pattern.group_count())
        .last()
}

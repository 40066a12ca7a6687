//! Functions of text. Positions and lengths count characters, from 1.

use std::collections::HashSet;

use super::super::call::Parameter::{Any, Binary, Long, Text};
use super::super::call::{Call, Checked};
use super::super::cast::{convert, convert_items};
use super::super::kind::Kind;
use super::super::mistake::Mistake;
use super::super::outcome::{NoValue, Outcome, fault};
use super::super::text_out::TextOut;

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Start,
    End,
    Both,
}

pub fn length(call: Call) -> Checked {
    if call.kind(0) == Some(Kind::Binary) {
        return Ok(call
            .expect(&[Binary])?
            .rows()
            .long(|row| Ok(row.bytes(0).len() as i64)));
    }
    Ok(call
        .expect(&[Text])?
        .rows()
        .long(|row| Ok(char_count(row.text(0)))))
}

pub fn upper(call: Call) -> Checked {
    Ok(call
        .expect(&[Text])?
        .rows()
        .text(|row, out| match row.text(0) {
            text if text.is_ascii() => out.push_changed(text, str::make_ascii_uppercase),
            text => out.push(&text.to_uppercase()),
        }))
}

pub fn lower(call: Call) -> Checked {
    Ok(call
        .expect(&[Text])?
        .rows()
        .text(|row, out| match row.text(0) {
            text if text.is_ascii() => out.push_changed(text, str::make_ascii_lowercase),
            text => out.push(&text.to_lowercase()),
        }))
}

/// With two arguments, the first has the characters to remove. With one, only spaces are removed.
pub fn trim(call: Call, side: Side) -> Checked {
    fn trimmed(text: &str, side: Side, is_removed: impl Fn(char) -> bool) -> &str {
        match side {
            Side::Start => text.trim_start_matches(is_removed),
            Side::End => text.trim_end_matches(is_removed),
            Side::Both => text.trim_matches(is_removed),
        }
    }

    let call = call.expect_optional(&[Text], &[Text])?;
    if call.arguments.len() == 1 {
        return Ok(call
            .rows()
            .text(move |row, out| out.push(trimmed(row.text(0), side, |c| c == ' '))));
    }
    let mut removed = call.setting(0, |characters| {
        Ok(characters.chars().collect::<HashSet<_>>())
    })?;
    Ok(call.rows().text(move |row, out| {
        let removed = removed.of(row)?;
        out.push(trimmed(row.text(1), side, |c| removed.contains(&c)))
    }))
}

/// Spark gives bytes for bytes, and counts bytes. To take them as text would silently give something else.
fn refusing_bytes(call: Call) -> Result<Call, Mistake> {
    if call.kind(0) == Some(Kind::Binary) {
        let message = format!(
            "{} needs text, not a binary value; use decode(value, 'UTF-8')",
            call.name
        );
        return Err(call.arguments[0].mistake(message));
    }
    Ok(call)
}

fn char_count(text: &str) -> i64 {
    text.chars().count() as i64
}

/// Splits text after so many characters, or at either end if the count is beyond it.
fn split_after(text: &str, count: i64) -> (&str, &str) {
    let count = usize::try_from(count).unwrap_or(0);
    let end = text
        .char_indices()
        .nth(count)
        .map_or(text.len(), |(end, _)| end);
    text.split_at(end)
}

/// A negative position counts from the end.
pub fn substring(call: Call) -> Checked {
    Ok(refusing_bytes(call)?
        .expect_optional(&[Text, Long], &[Long])?
        .rows()
        .text(|row, out| {
            let text = row.text(0);
            let start = match row.long(1) {
                position @ 0.. => (position - 1).max(0),
                position => char_count(text) + position,
            };
            let end = if row.has(2) {
                start.saturating_add(row.long(2))
            } else {
                i64::MAX
            };
            let (up_to_end, _) = split_after(text, end);
            out.push(split_after(up_to_end, start).1)
        }))
}

pub fn left(call: Call) -> Checked {
    let rows = refusing_bytes(call)?.expect(&[Text, Long])?.rows();
    Ok(rows.text(|row, out| out.push(split_after(row.text(0), row.long(1)).0)))
}

pub fn right(call: Call) -> Checked {
    Ok(call.expect(&[Text, Long])?.rows().text(|row, out| {
        let dropped = char_count(row.text(0)).saturating_sub(row.long(1));
        out.push(split_after(row.text(0), dropped).1)
    }))
}

pub fn concat(mut call: Call) -> Checked {
    if call
        .arguments
        .iter()
        .all(|part| part.kind() == Kind::Binary)
    {
        call = refusing_bytes(call)?;
    }
    Ok(call.expect_many(1, Text)?.rows().text(|row, out| {
        (0..row.operands.len()).try_for_each(|operand| out.push(row.text(operand)))
    }))
}

/// It joins the values, and the items of the arrays, that are not null.
pub fn concat_ws(call: Call) -> Checked {
    let mut call = call.expect_many(1, Any)?;
    let mut are_arrays = Vec::new();
    for (index, argument) in std::mem::take(&mut call.arguments).into_iter().enumerate() {
        let is_array = index > 0 && argument.kind() == Kind::Array;
        let convert = if is_array { convert_items } else { convert };
        call.arguments.push(convert(argument, Kind::Text)?);
        are_arrays.push(is_array);
    }
    Ok(call.rows().taking_nulls().text(move |row, out| {
        let is_null = |operand: usize| row.operands[operand].is_null(row.number);
        if is_null(0) {
            return Err(NoValue::Null);
        }
        let mut joiner = Joiner::new(row.text(0));
        for operand in (1..are_arrays.len()).filter(|&operand| !is_null(operand)) {
            if are_arrays[operand] {
                row.texts(operand)
                    .flatten()
                    .try_for_each(|item| joiner.push(item, out))?;
            } else {
                joiner.push(row.text(operand), out)?;
            }
        }
        Ok(())
    }))
}

/// Writes parts with a separator between them.
pub struct Joiner<'a> {
    separator: &'a str,
    is_first: bool,
}

impl<'a> Joiner<'a> {
    pub fn new(separator: &'a str) -> Self {
        Self {
            separator,
            is_first: true,
        }
    }

    pub fn push(&mut self, part: &str, out: &mut TextOut) -> Outcome {
        if !std::mem::take(&mut self.is_first) {
            out.push(self.separator)?;
        }
        out.push(part)
    }
}

pub fn replace(call: Call) -> Checked {
    Ok(call
        .expect_optional(&[Text, Text], &[Text])?
        .rows()
        .text(|row, out| {
            if row.text(1).is_empty() {
                return out.push(row.text(0));
            }
            let mut joiner = Joiner::new(if row.has(2) { row.text(2) } else { "" });
            row.text(0)
                .split(row.text(1))
                .try_for_each(|part| joiner.push(part, out))
        }))
}

/// A negative number counts from the end. A part that is not there is empty.
pub fn split_part(call: Call) -> Checked {
    Ok(call.expect(&[Text, Text, Long])?.rows().text(|row, out| {
        let text = row.text(0);
        let separator = row.text(1);
        let parts = || text.splitn(if separator.is_empty() { 1 } else { usize::MAX }, separator);
        let index = match row.long(2) {
            0 => {
                return Err(fault(
                    "the index of split_part starts at 1, and cannot be 0",
                ));
            }
            number @ 1.. => number - 1,
            number => parts().count() as i64 + number,
        };
        let part = usize::try_from(index)
            .ok()
            .and_then(|index| parts().nth(index));
        out.push(part.unwrap_or_default())
    }))
}

/// Text that is longer than the length is cut to it.
pub fn pad(call: Call, side: Side) -> Checked {
    Ok(refusing_bytes(call)?
        .expect_optional(&[Text, Long], &[Text])?
        .rows()
        .text(move |row, out| {
            let (text, _) = split_after(row.text(0), row.long(1));
            let filler = if row.has(2) { row.text(2) } else { " " };
            let missing = row.long(1).saturating_sub(char_count(text));
            if missing <= 0 || filler.is_empty() {
                return out.push(text);
            }
            let filler_len = char_count(filler);
            let repeats = (missing / filler_len) as usize;
            out.check_room(repeats.saturating_mul(filler.len()))?;
            let padding = filler.repeat(repeats) + split_after(filler, missing % filler_len).0;
            let parts = if side == Side::Start {
                [&padding, text]
            } else {
                [text, &padding]
            };
            parts.iter().try_for_each(|part| out.push(part))
        }))
}

pub fn test(call: Call, holds: fn(&str, &str) -> bool) -> Checked {
    let rows = call.expect(&[Text, Text])?.rows();
    Ok(rows.boolean(move |row| Ok(holds(row.text(0), row.text(1)))))
}

/// It is 0 if the part is not there.
pub fn instr(call: Call) -> Checked {
    Ok(call.expect(&[Text, Text])?.rows().long(|row| {
        let text = row.text(0);
        Ok(text
            .find(row.text(1))
            .map_or(0, |start| char_count(&text[..start]) + 1))
    }))
}

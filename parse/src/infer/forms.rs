//! Picks the few values of a long column that decide its type.
//!
//! A value's *form* is its text with each run of digits replaced by what inference asks about it. Values of one form
//! suggest the same type, so one stands for all.

use std::collections::HashSet;

use super::sample::SAMPLE_RECORDS;

/// A column with this many forms holds text or shapes, and further values would not change that.
const FORMS_MAX: usize = 5 * SAMPLE_RECORDS;
/// The largest whole number up to which a double holds them all.
const EXACT_IN_A_DOUBLE: &[u8] = b"9007199254740992";

#[derive(Default)]
pub(super) struct Forms {
    value_count: usize,
    seen: HashSet<Vec<u8>>,
    form: Vec<u8>,
    previous_form: Vec<u8>,
}

impl Forms {
    /// Whether the value is among the column's first, or the first of its form. A blank one tells nothing.
    pub fn is_telling(&mut self, value: &[u8]) -> bool {
        if self.seen.len() >= FORMS_MAX || value.trim_ascii().is_empty() {
            return false;
        }
        self.value_count += 1;
        std::mem::swap(&mut self.form, &mut self.previous_form);
        write_form(value, &mut self.form);
        let is_new = self.form != self.previous_form && !self.seen.contains(&self.form);
        if is_new {
            self.seen.insert(self.form.clone());
        }
        is_new || self.value_count <= SAMPLE_RECORDS
    }
}

fn write_form(value: &[u8], form: &mut Vec<u8>) {
    form.clear();
    for run in value.chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
        if !run[0].is_ascii_digit() {
            form.extend_from_slice(run);
            continue;
        }
        let has_leading_zero = run[0] == b'0';
        let is_no_month = run.len() == 2 && run > b"12".as_slice();
        let is_inexact = run.len() == EXACT_IN_A_DOUBLE.len() && run > EXACT_IN_A_DOUBLE;
        let is_large = is_no_month || is_inexact;
        form.push(b'0' + u8::from(has_leading_zero) + 2 * u8::from(is_large));
        form.push(run.len().min(usize::from(u8::MAX)) as u8);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_first_values_only_a_new_form_is_telling() {
        let mut forms = Forms::default();
        for _ in 0..SAMPLE_RECORDS {
            assert!(forms.is_telling(b"123"));
        }
        assert!(!forms.is_telling(b"456"));
        assert!(!forms.is_telling(b" "));
        for value in ["007", "1.5", "n/a", "12/01/2020", "13/01/2020"] {
            assert!(forms.is_telling(value.as_bytes()), "{value}");
            assert!(!forms.is_telling(value.as_bytes()), "{value}");
        }
    }
}

//! A fault in the text of an expression. It stops the start, unlike the fault of one record.

/// A line and a column of the expression, in characters from 1.
pub type Place = sqlparser::tokenizer::Location;

/// How many characters are shown on each side of the mark.
const CONTEXT_CHARS: usize = 60;
const KNOWN_NAMES_SHOWN_MAX: usize = 40;
const QUOTED_CHARS_MAX: usize = 60;

#[derive(Debug)]
pub struct Mistake {
    place: Place,
    message: String,
}

impl Mistake {
    pub fn new(place: Place, message: impl Into<String>) -> Self {
        Self {
            place,
            message: message.into(),
        }
    }

    /// The message, then the faulty line of `text`, then a mark under the place.
    pub fn explain(&self, text: &str) -> String {
        let mut lines = text.split('\n');
        let line = lines.nth((self.place.line as usize).saturating_sub(1));
        let line = line.unwrap_or_default().trim_end();
        let column = (self.place.column as usize).saturating_sub(1);
        let skipped = column.saturating_sub(CONTEXT_CHARS);

        let mut rest = line.chars().skip(skipped);
        let mut shown = String::from(if skipped > 0 { "…" } else { "" });
        let indent = " ".repeat(shown.chars().count() + column - skipped);
        shown.extend(rest.by_ref().take(2 * CONTEXT_CHARS));
        if rest.next().is_some() {
            shown.push('…');
        }
        let shown = shown.replace('\t', " ");
        format!("{}\n    {shown}\n    {indent}^", self.message)
    }
}

/// Names the nearest of the `known` names. `what` is such as "column" or "function".
pub fn unknown_name(what: &str, name: &str, known: &[&str]) -> String {
    let name = shortened(name);
    let mut message = format!("there is no {what} `{name}`");
    let lowercase = name.to_lowercase();
    let likeness = |other: &str| {
        strsim::normalized_damerau_levenshtein(&lowercase, &shortened(other).to_lowercase())
    };
    // Of equally near names, the first is taken.
    let scored = known.iter().rev().map(|other| (likeness(other), other));
    if let Some((_, nearest)) = scored.max_by(|one, other| one.0.total_cmp(&other.0)) {
        message += &format!("; did you mean `{nearest}`?");
    }
    if (2..=KNOWN_NAMES_SHOWN_MAX).contains(&known.len()) {
        message += &format!(" Known here: {}", known.join(", "));
    }
    message
}

/// Cuts text that is too long to quote in a message.
pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

//! Regular expressions as Java spells them, searched in linear time.
//!
//! One search takes linear time in the `regex` crate. A search for every match does not, since each may read to the
//! end of the text before it settles for a short match. So the reading is counted, and too much of it is a fault.

use regex::{CaptureLocations, Regex, RegexBuilder};
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::util::start;

use super::super::outcome::{Outcome, fault};

const COMPILED_BYTES_MAX: usize = 1 << 20;
/// How often the searches may read each byte of a text, on average.
const READINGS_MAX: usize = 256;

pub struct Pattern {
    regex: Regex,
    groups: CaptureLocations,
    /// The same pattern, stepped through by hand to see how far a search reads. It is made on first use.
    automaton: Option<Box<(DFA, Cache)>>,
}

/// One match in a text.
pub struct Found<'a> {
    pub start: usize,
    pub end: usize,
    text: &'a str,
    groups: &'a CaptureLocations,
}

impl<'a> Found<'a> {
    /// A group that took no part in the match is empty.
    pub fn group(&self, index: usize) -> &'a str {
        self.groups
            .get(index)
            .map_or("", |(start, end)| &self.text[start..end])
    }
}

impl Pattern {
    pub fn of_java(pattern: &str) -> Result<Self, String> {
        Self::new(&translate(pattern))
    }

    pub fn new(pattern: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(pattern)
            .size_limit(COMPILED_BYTES_MAX)
            .build();
        let regex = regex.map_err(|error| {
            // The lines before the last show the translated pattern.
            let text = error.to_string();
            let why = text
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: ");
            format!("invalid regular expression: {why}")
        })?;
        Ok(Self {
            groups: regex.capture_locations(),
            regex,
            automaton: None,
        })
    }

    /// The whole match counts as group 0.
    pub fn group_count(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.regex.capture_names().position(|own| own == Some(name))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first match that starts at `from` or later.
    pub fn find<'a>(&'a mut self, text: &'a str, from: usize) -> Option<Found<'a>> {
        let whole = self.regex.captures_read_at(&mut self.groups, text, from)?;
        Some(Found {
            start: whole.start(),
            end: whole.end(),
            text,
            groups: &self.groups,
        })
    }

    /// Calls `take` with each match, until it returns false. As in Java, an empty match may follow another directly.
    pub fn for_each(
        &mut self,
        text: &str,
        mut take: impl FnMut(&Found) -> Outcome<bool>,
    ) -> Outcome {
        let mut allowance = READINGS_MAX * text.len();
        let mut from = 0;
        loop {
            // No search reads a short text that often.
            if text.len() > READINGS_MAX {
                let read = self.bytes_read(&text.as_bytes()[..from], &text.as_bytes()[from..]);
                allowance = allowance.checked_sub(read).ok_or_else(|| {
                    fault(
                        "the regular expression is too slow, because it rescans the text for \
                         each match; replace its `.*` with a bounded repetition",
                    )
                })?;
            }
            let Some(found) = self.find(text, from) else {
                return Ok(());
            };
            if !take(&found)? {
                return Ok(());
            }
            from = found.end;
            if found.start == found.end {
                let Some(next) = text[from..].chars().next() else {
                    return Ok(());
                };
                from += next.len_utf8();
            }
        }
    }

    /// How much of `rest` a search reads before it knows its match. If that cannot be told, it is all.
    fn bytes_read(&mut self, before: &[u8], rest: &[u8]) -> usize {
        if self.automaton.is_none() {
            let config = DFA::config()
                .unicode_word_boundary(true)
                .skip_cache_capacity_check(true);
            let dfa = DFA::builder()
                .configure(config)
                .build(self.regex.as_str())
                .ok();
            self.automaton = dfa.map(|dfa| Box::new((dfa.clone(), dfa.create_cache())));
        }
        let Some((dfa, cache)) = self.automaton.as_deref_mut() else {
            return rest.len();
        };
        let config = start::Config::new().look_behind(before.last().copied());
        let Ok(mut state) = dfa.start_state(cache, &config) else {
            return rest.len();
        };
        for (read, &byte) in rest.iter().enumerate() {
            match dfa.next_state(cache, state, byte) {
                Ok(next) if next.is_dead() => return read,
                Ok(next) if !next.is_quit() => state = next,
                _ => break,
            }
        }
        rest.len()
    }
}

/// Java's `\d`, `\s`, `\w`, `\b` and `\p{Alpha}` know only ASCII, and it has `\h` and `\Q…\E`.
fn translate(pattern: &str) -> String {
    // A carriage return ends a line too.
    let mut translated = String::from("(?R)");
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('\\') {
        translated += before;
        let mut characters = after.chars();
        let escaped = characters.next();
        rest = characters.as_str();
        match escaped {
            Some('d') => translated += "[[:digit:]]",
            Some('D') => translated += "[[:^digit:]]",
            Some('s') => translated += "[[:space:]]",
            Some('S') => translated += "[[:^space:]]",
            Some('w') => translated += "[[:word:]]",
            Some('W') => translated += "[[:^word:]]",
            Some('b') => translated += r"(?-u:\b)",
            Some('B') => translated += r"(?-u:\B)",
            Some('h') => translated += r"[\t\p{Zs}]",
            Some(letter @ ('p' | 'P')) => match posix_class(rest) {
                Some((class, after_class)) => {
                    let negation = if letter == 'P' { "^" } else { "" };
                    translated += &format!("[[:{negation}{}:]]", class.to_lowercase());
                    rest = after_class;
                }
                None => translated.extend(['\\', letter]),
            },
            Some('Q') => {
                let (quoted, after_quote) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated += &regex::escape(quoted);
                rest = after_quote;
            }
            // Any sign may be escaped in Java, while `\<` and `\>` would be edges of words here.
            Some(sign) if !sign.is_ascii_alphanumeric() => {
                translated += &regex::escape(&sign.to_string())
            }
            other => {
                translated.push('\\');
                translated.extend(other);
            }
        }
    }
    translated + rest
}

/// The name in text that starts as `{Alpha}` does, and what follows it.
fn posix_class(text: &str) -> Option<(&str, &str)> {
    const CLASSES: [&str; 13] = [
        "ASCII", "Alnum", "Alpha", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
        "Space", "Upper", "XDigit",
    ];
    let text = text.strip_prefix('{')?;
    CLASSES
        .into_iter()
        .find_map(|class| Some((class, text.strip_prefix(class)?.strip_prefix('}')?)))
}

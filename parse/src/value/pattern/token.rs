//! Splits a pattern such as `yyyy-MM-dd'T'HH` into its fields and the literal text between them.

use super::letters::{
    self, AM_PM, ERA, GENERAL_ZONE, ISO_ZONE, MONTH, RFC_822_ZONE, STANDALONE_MONTH, WEEKDAY_NAME,
};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Literal(String),
    /// A pattern letter that is written `count` times in a row.
    Field {
        letter: u8,
        count: usize,
    },
}

impl Token {
    /// Whether it is a field that is written in digits.
    pub fn is_numeric(&self) -> bool {
        let Self::Field { letter, count } = *self else {
            return false;
        };
        match letter {
            MONTH | STANDALONE_MONTH => count <= 2,
            ERA | WEEKDAY_NAME | AM_PM | GENERAL_ZONE | RFC_822_ZONE | ISO_ZONE => false,
            _ => true,
        }
    }
}

pub(super) fn tokenize(pattern: &str) -> Result<Vec<Token>, String> {
    let mut tokens = Vec::new();
    let mut is_quoted = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        // Two quotes in a row are one literal apostrophe, so the second is skipped here.
        let is_lone_quote = character == '\'' && characters.next_if_eq(&'\'').is_none();
        if is_lone_quote {
            is_quoted = !is_quoted;
        } else if is_quoted || !character.is_ascii_alphabetic() {
            match tokens.last_mut() {
                Some(Token::Literal(text)) => text.push(character),
                _ => tokens.push(Token::Literal(character.into())),
            }
        } else if letters::ALL.contains(character) {
            let mut count = 1;
            while characters.next_if_eq(&character).is_some() {
                count += 1;
            }
            let letter = character as u8;
            tokens.push(Token::Field { letter, count });
        } else {
            return Err(format!(
                "`{character}` is not a pattern letter; if it is text, quote it as '{character}'"
            ));
        }
    }
    if is_quoted {
        return Err("a quote is never closed; write '' for an apostrophe".into());
    }
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_letters_and_doubled_quotes_are_literal() {
        let hours = Token::Field {
            letter: b'H',
            count: 2,
        };
        let literal = Token::Literal(" o'clock".into());
        assert_eq!(tokenize("HH 'o''clock'"), Ok(vec![hours, literal]));
    }
}

//! The tokenizer for Spark SQL text: names, keywords, punctuation and literals.

/// The text that is still to be read, of DDL or of a select list. Every method skips leading
/// whitespace, and every error is a message for the user.
pub struct Tokenizer<'a>(pub &'a str);

impl<'a> Tokenizer<'a> {
    /// Consumes `mark` if it comes next, and returns whether it did.
    pub fn eat(&mut self, mark: char) -> bool {
        let Some(rest) = self.0.trim_start().strip_prefix(mark) else {
            return false;
        };
        self.0 = rest;
        true
    }

    /// The message that says that `what` should have come next.
    pub fn expected(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest:.30}`"),
        }
    }

    /// Consumes `mark`, which must come next.
    pub fn expect(&mut self, mark: char) -> Result<(), String> {
        if !self.eat(mark) {
            return Err(self.expected(&format!("`{mark}`")));
        }
        Ok(())
    }

    /// Checks that nothing follows the last item of a list.
    pub fn finish(&self) -> Result<(), String> {
        if !self.0.trim().is_empty() {
            return Err(self.expected("a comma"));
        }
        Ok(())
    }

    /// Consumes `keyword` if it comes next, in any case, and returns whether it did.
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let (word, rest) = self.peek_word();
        if !word.eq_ignore_ascii_case(keyword) {
            return false;
        }
        self.0 = rest;
        true
    }

    /// Reads a plain name, or any name in backticks.
    pub fn name(&mut self) -> Result<String, String> {
        if self.eat('`') {
            return self.rest_of_quoted_name();
        }
        let (word, rest) = self.peek_word();
        if word.is_empty() {
            let message = self.expected("a name, or one in `backticks`");
            self.0 = rest;
            return Err(message);
        }
        self.0 = rest;
        Ok(word.to_owned())
    }

    /// Returns the next run of letters, digits and underscores, and the text after it.
    fn peek_word(&self) -> (&'a str, &'a str) {
        let text = self.0.trim_start();
        let len = text
            .find(|character| !is_word_character(character))
            .unwrap_or(text.len());
        text.split_at(len)
    }

    /// Reads up to the closing backtick. Two backticks stand for one.
    fn rest_of_quoted_name(&mut self) -> Result<String, String> {
        let mut name = String::new();
        loop {
            let (part, rest) = self.0.split_once('`').ok_or("a ` is never closed")?;
            name += part;
            self.0 = rest;
            let Some(rest) = rest.strip_prefix('`') else {
                return Ok(name);
            };
            name.push('`');
            self.0 = rest;
        }
    }

    /// Reads a string in quotes, or else one word. Returns `None` for the word `NULL`.
    pub(super) fn literal(&mut self) -> Result<Option<String>, String> {
        for quote in ['\'', '"'] {
            if self.eat(quote) {
                return self.rest_of_string(quote).map(Some);
            }
        }
        let text = self.0.trim_start();
        let len = text.find([',', '>', ' ', '\n']).unwrap_or(text.len());
        let (word, rest) = text.split_at(len);
        self.0 = rest;
        if word.eq_ignore_ascii_case("null") {
            return Ok(None);
        }
        Ok(Some(word.to_owned()))
    }

    /// Reads up to the closing quote. A backslash escapes the next character, and two quotes stand
    /// for one.
    fn rest_of_string(&mut self, quote: char) -> Result<String, String> {
        let mut characters = self.0.chars();
        let mut text = String::new();
        while let Some(character) = characters.next() {
            if character == quote && !characters.as_str().starts_with(quote) {
                self.0 = characters.as_str();
                return Ok(text);
            }
            let is_escape = character == quote || character == '\\';
            if !is_escape {
                text.push(character);
            } else if let Some(escaped) = characters.next() {
                text.push(escaped);
            }
        }
        Err(format!("a {quote} is never closed"))
    }
}

/// Whether a name may contain this character without backticks around it.
pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_must_be_a_whole_word() {
        let mut words = Tokenizer(" NOT nullable");
        assert!(words.keyword("not"));
        assert!(!words.keyword("null"));
        assert_eq!(words.name().unwrap(), "nullable");
    }

    #[test]
    fn quotes_are_escaped_by_doubling_or_by_a_backslash() {
        assert_eq!(Tokenizer("`a``b` c").name().unwrap(), "a`b");
        let literal = |text| Tokenizer(text).literal();
        assert_eq!(literal(r"'it''s \'x\'' c"), Ok(Some("it's 'x'".into())));
        assert_eq!(literal("'null'"), Ok(Some("null".into())));
        assert_eq!(literal("NULL, b"), Ok(None));
        assert_eq!(literal("'open"), Err("a ' is never closed".into()));
    }
}

//! Fits sqlparser's tokens to DDL, and reads names and values from them.

use sqlparser::dialect::Dialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Whitespace::{Newline, Space, Tab};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

pub(super) type Parsed<T> = Result<T, ParserError>;

#[derive(Debug)]
struct DdlDialect;

impl Dialect for DdlDialect {
    fn is_identifier_start(&self, character: char) -> bool {
        is_word_character(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        is_word_character(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    // These two leave `$$` and `--` free to be defaults.
    fn supports_dollar_placeholder(&self) -> bool {
        true
    }

    fn requires_single_line_comment_whitespace(&self) -> bool {
        true
    }
}

/// Whether a name may contain this character without backticks around it.
pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// DDL has no numbers or operators: `0x1st` is one name, and `>>` closes two types. So such tokens
/// are cut anew from the text.
pub(super) fn parser(text: &str) -> Parsed<Parser<'static>> {
    // sqlparser would read `\n` as a line break, so `read_value` undoes the escapes itself.
    let mut tokenizer = Tokenizer::new(&DdlDialect, text).with_unescape(false);
    let mut characters = located_characters(text).peekable();
    let mut tokens = Vec::new();
    for token in tokenizer.tokenize_with_location()? {
        let is_whole = match &token.token {
            Token::Word(word) => word.quote_style.is_some() || open_word(&mut tokens).is_none(),
            Token::SingleQuotedString(_) | Token::DoubleQuotedString(_) => true,
            Token::Comma | Token::Colon | Token::LParen | Token::RParen => true,
            other => matches!(other, Token::Whitespace(_)),
        };
        let source = std::iter::from_fn(|| characters.next_if(|(at, _)| *at < token.span.end));
        for (at, character) in source.filter(|_| !is_whole) {
            match open_word(&mut tokens) {
                Some(word) if is_word_character(character) => word.push(character),
                _ => tokens.push(TokenWithSpan::at(token_of(character), at, at)),
            }
        }
        if is_whole {
            tokens.push(token);
        }
    }
    Ok(Parser::new(&DdlDialect).with_tokens_with_locations(tokens))
}

fn located_characters(text: &str) -> impl Iterator<Item = (Location, char)> {
    let lines = text.split_inclusive('\n').zip(1..);
    lines.flat_map(|(text, line)| {
        let locations = (1..).map(move |column| Location { line, column });
        locations.zip(text.chars())
    })
}

/// The last token, if it is a word that the next letter or digit would continue.
fn open_word(tokens: &mut [TokenWithSpan]) -> Option<&mut String> {
    match &mut tokens.last_mut()?.token {
        Token::Word(word) if word.quote_style.is_none() => Some(&mut word.value),
        _ => None,
    }
}

fn token_of(character: char) -> Token {
    match character {
        '<' => Token::Lt,
        '>' => Token::Gt,
        _ if is_word_character(character) => Token::make_word(&character.to_string(), None),
        _ => Token::Char(character),
    }
}

/// Reads any word, even a keyword. `what` names it in the error.
pub(super) fn read_word(parser: &mut Parser, what: &str) -> Parsed<String> {
    if !matches!(parser.peek_token_ref().token, Token::Word(_)) {
        return parser.expected(what, parser.peek_token());
    }
    Ok(parser.parse_identifier()?.value.replace("``", "`"))
}

/// Reads a string in quotes, or else a bare value. Returns `None` for a bare `NULL`.
pub(super) fn read_value(parser: &mut Parser) -> Parsed<Option<String>> {
    while is_space(&parser.peek_token_no_skip().token) {
        parser.next_token_no_skip();
    }
    let value = match parser.peek_token_no_skip().token {
        Token::SingleQuotedString(text) => unescape(&text, '\''),
        Token::DoubleQuotedString(text) => unescape(&text, '"'),
        _ => return read_bare_value(parser),
    };
    parser.advance_token();
    Ok(Some(value))
}

/// Reads up to a space, a comma or a `>`, since a value such as `2020-01-31` is several tokens.
fn read_bare_value(parser: &mut Parser) -> Parsed<Option<String>> {
    let mut value = String::new();
    loop {
        let token = parser.peek_token_no_skip().token;
        if is_space(&token) || matches!(token, Token::Comma | Token::Gt | Token::EOF) {
            return Ok(Some(value).filter(|value| !value.eq_ignore_ascii_case("null")));
        }
        // A quote or comment that opens inside the value must not swallow the next fields.
        let text = token.to_string();
        if text.contains([',', '>', ' ', '\n']) {
            return parser.expected("quotes around the value", parser.peek_token_no_skip());
        }
        value += &text;
        parser.next_token_no_skip();
    }
}

/// sqlparser counts comments as whitespace too.
fn is_space(token: &Token) -> bool {
    matches!(token, Token::Whitespace(Space | Tab | Newline))
}

/// A backslash makes the next character stand for itself, and two quotes stand for one.
fn unescape(text: &str, quote: char) -> String {
    let mut value = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        if character == quote || character == '\\' {
            value.extend(characters.next());
        } else {
            value.push(character);
        }
    }
    value
}

//! Reads the text of an expression or a select list into sqlparser's tree.

use sqlparser::ast::Expr;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};

use super::dialect::{self, SparkExpressions};
use super::mistake::{Mistake, Place, shortened};

/// Reading, checking and evaluating all recurse for each level.
pub const DEPTH_MAX: usize = 100;
const TEXT_BYTES_MAX: usize = 1 << 20;

/// Every other word is a name, so sqlparser never enters its grammar of queries.
const KEYWORDS: [Keyword; 23] = [
    Keyword::AND,
    Keyword::AS,
    Keyword::BETWEEN,
    Keyword::CASE,
    Keyword::DISTINCT,
    Keyword::ELSE,
    Keyword::END,
    Keyword::ESCAPE,
    Keyword::FALSE,
    Keyword::FROM,
    Keyword::ILIKE,
    Keyword::IN,
    Keyword::IS,
    Keyword::LIKE,
    Keyword::NOT,
    Keyword::NULL,
    Keyword::OR,
    Keyword::REGEXP,
    Keyword::RLIKE,
    Keyword::THEN,
    Keyword::TRUE,
    Keyword::UNKNOWN,
    Keyword::WHEN,
];

pub fn expression(text: &str) -> Result<Expr, Mistake> {
    read(text, "an operator or the end", |parser| parser.parse_expr())
}

pub fn select_list(text: &str) -> Result<Vec<Expr>, Mistake> {
    read(text, "a comma, AS or the end", dialect::select_list)
}

pub fn too_deep(place: Place) -> Mistake {
    let message = format!(
        "the expression is nested more than {DEPTH_MAX} deep; compute it in several fields"
    );
    Mistake::new(place, message)
}

/// `what_follows` describes what may come after that which `parse` reads.
fn read<T>(
    text: &str,
    what_follows: &str,
    parse: fn(&mut Parser) -> Result<T, ParserError>,
) -> Result<T, Mistake> {
    if text.len() > TEXT_BYTES_MAX {
        let message = "the text is longer than 1 MiB; for a long list of values, use a lookup";
        return Err(Mistake::new(Place::new(1, 1), message));
    }
    let dialect = SparkExpressions::default();
    // sqlparser's escapes are MySQL's, so strings are taken as they are written.
    let mut tokens = Tokenizer::new(&dialect, text)
        .with_unescape(false)
        .tokenize_with_location()
        .map_err(|error| Mistake::new(error.location, plain_message(&error.message)))?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    prepare(&mut tokens)?;
    let end = tokens.last().map_or(Place::new(1, 1), |last| last.span.end);

    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(DEPTH_MAX)
        .with_tokens_with_locations(tokens);
    let parsed = parse(&mut parser).and_then(|parsed| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(parsed),
        next => parser.expected_ref(what_follows, next),
    });
    parsed.map_err(|error| match error {
        ParserError::RecursionLimitExceeded => too_deep(parser.get_current_token().span.start),
        ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
            let (message, place) = split_place(&message).unwrap_or((&message, end));
            Mistake::new(place, plain_message(message))
        }
    })
}

/// Decides which words are keywords, and refuses what sqlparser would read in a way of its own.
fn prepare(tokens: &mut [TokenWithSpan]) -> Result<(), Mistake> {
    for index in 0..tokens.len() {
        let (before, rest) = tokens.split_at_mut(index);
        let previous = before.last().map_or(&Token::EOF, |token| &token.token);
        let is_called = rest.get(1).is_some_and(|next| next.token == Token::LParen);
        let place = rest[0].span.start;
        let token = &mut rest[0].token;
        match token {
            Token::DoubleQuotedString(text) => {
                let text = shortened(text);
                let message = format!(
                    "double quotes are ambiguous; write '{text}' for text, or `{text}` for a field"
                );
                return Err(Mistake::new(place, message));
            }
            Token::Word(_) if *previous == Token::Period && is_called => {
                let message = "call a function as name(value), with no dot before its name";
                return Err(Mistake::new(place, message));
            }
            // As in `a.1`, a name after a dot or AS may be all digits.
            Token::Number(digits, _) if starts_name(previous) => {
                *token = Token::make_word(digits, Some('`'));
            }
            Token::Period
                if !matches!(previous, Token::Word(_) | Token::RParen | Token::RBracket) =>
            {
                return Err(Mistake::new(place, "expected a name before the dot"));
            }
            _ if *previous == Token::Period && !matches!(token, Token::Word(_) | Token::Mul) => {
                return Err(Mistake::new(place, "expected a name after the dot"));
            }
            Token::Word(word) if word.quote_style.is_some() => {
                word.value = word.value.replace("``", "`");
            }
            // sqlparser's own reading of `DIV` copies the whole tree to its left.
            Token::Word(word) if word.keyword == Keyword::DIV && ends_operand(previous) => {
                *token = Token::CustomBinaryOperator("DIV".into());
            }
            Token::Word(word) if !KEYWORDS.contains(&word.keyword) || starts_name(previous) => {
                word.keyword = Keyword::NoKeyword;
            }
            _ => {}
        }
    }
    Ok(())
}

fn ends_operand(token: &Token) -> bool {
    match token {
        Token::Word(Word { keyword, .. }) => {
            matches!(keyword, Keyword::NoKeyword | Keyword::END | Keyword::NULL)
        }
        Token::Number(..) | Token::SingleQuotedString(_) | Token::RParen | Token::RBracket => true,
        _ => false,
    }
}

/// Whether the word after this token is a name, even if it is spelt as a keyword.
fn starts_name(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword == Keyword::AS,
        other => *other == Token::Period,
    }
}

/// sqlparser ends a message with " at Line: 1, Column: 5", unless the text has ended too soon.
fn split_place(message: &str) -> Option<(&str, Place)> {
    let (message, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((
        message,
        Place::new(line.parse().ok()?, column.parse().ok()?),
    ))
}

fn plain_message(message: &str) -> String {
    if message.starts_with("Unterminated string") {
        return "this quote is never closed".into();
    }
    if message.starts_with("Expected close delimiter") {
        return "this backtick is never closed".into();
    }
    let parts = message
        .strip_prefix("Expected: ")
        .and_then(|rest| rest.split_once(", found: "));
    match parts {
        Some((expected, "EOF")) => format!("expected {expected} at the end"),
        Some((expected, "‘" | "’" | "“" | "”")) => {
            format!("expected {expected}; text goes in straight quotes, as in 'text'")
        }
        Some((expected, found)) => format!("expected {expected}, not `{}`", shortened(found)),
        None if message.starts_with("No infix parser") => "this operator is not supported".into(),
        None => message.chars().take(200).collect(),
    }
}

//! Spark SQL's grammar of expressions, as a dialect for sqlparser.
//!
//! sqlparser reads the operators, and this dialect says what an operand is. Left to itself, sqlparser would take
//! a field such as `position` or `user` for a keyword. It would also try one reading after another, which takes
//! exponential time on nested calls that have a mistake.

use std::cell::Cell;

use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, InTarget, ObjectName, UnaryOperator, Value,
};
use sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::interval;

/// A chain of operators is a tree of that depth, which even dropping it recurses through.
const OPERATORS_MAX: usize = 4096;

type Parsed<T = Expr> = Result<T, ParserError>;

#[derive(Debug, Default)]
pub struct SparkExpressions {
    operators: Cell<usize>,
}

impl Dialect for SparkExpressions {
    fn is_delimited_identifier_start(&self, character: char) -> bool {
        character == '`'
    }

    fn is_identifier_start(&self, character: char) -> bool {
        self.is_identifier_part(character) && !character.is_ascii_digit()
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            // In Spark, a comparison binds more tightly than `BETWEEN`.
            Precedence::Between => GenericDialect.prec_value(Precedence::Like),
            // sqlparser ends an index at an operator as loose as the colon of a slice, which `|` is.
            Precedence::Colon => self.prec_unknown(),
            other => GenericDialect.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        let precedence = match parser.peek_token_ref().token {
            Token::StringConcat => Precedence::PlusMinus,
            // It stands for `DIV`.
            Token::CustomBinaryOperator(_) => Precedence::MulDivModOp,
            // Spark has no `a:b` here.
            Token::Colon => return Some(Ok(self.prec_unknown())),
            _ => return None,
        };
        Some(Ok(self.prec_value(precedence)))
    }

    fn parse_infix(&self, parser: &mut Parser, _: &Expr, _: u8) -> Option<Parsed> {
        self.operators.set(self.operators.get() + 1);
        if self.operators.get() <= OPERATORS_MAX {
            return None;
        }
        let place = parser.peek_token_ref().span.start;
        Some(Err(ParserError::ParserError(format!(
            "there are more than {OPERATORS_MAX} operators; for a long list of values, use IN or a lookup{place}"
        ))))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        Some(self.operand(parser))
    }
}

impl SparkExpressions {
    fn operand(&self, parser: &mut Parser) -> Parsed {
        let operator = match parser.peek_token_ref().token {
            Token::Word(_) => return self.starting_with_word(parser),
            Token::Number(..) | Token::SingleQuotedString(_) | Token::HexStringLiteral(_) => {
                return parser.parse_value().map(Expr::Value);
            }
            Token::LParen => {
                parser.advance_token();
                let inner = parser.parse_expr()?;
                parser.expect_token(&Token::RParen)?;
                return Ok(Expr::Nested(Box::new(inner)));
            }
            Token::Minus => UnaryOperator::Minus,
            Token::Plus => UnaryOperator::Plus,
            Token::Tilde => UnaryOperator::BitwiseNot,
            Token::ExclamationMark => UnaryOperator::Not,
            _ => return parser.expected_ref("a value", parser.peek_token_ref()),
        };
        parser.advance_token();
        self.unary(parser, operator)
    }

    fn unary(&self, parser: &mut Parser, op: UnaryOperator) -> Parsed {
        let precedence = match op {
            UnaryOperator::Not => Precedence::UnaryNot,
            _ => Precedence::MulDivModOp,
        };
        let expr = Box::new(parser.parse_subexpr(self.prec_value(precedence))?);
        Ok(Expr::UnaryOp { op, expr })
    }

    fn starting_with_word(&self, parser: &mut Parser) -> Parsed {
        let name = parser.parse_identifier()?;
        let next = parser.peek_token_ref().token.clone();
        if name.quote_style.is_some() || follows_a_name(&next) {
            return Ok(Expr::Identifier(name));
        }
        match (name.value.to_lowercase().as_str(), next) {
            ("not", _) => self.unary(parser, UnaryOperator::Not),
            ("case", _) => parser.parse_case_expr(),
            ("interval", _) if starts_interval(parser) => interval_literal(parser, name),
            ("timestamp" | "date" | "r", Token::SingleQuotedString(_)) => Ok(Expr::Prefixed {
                prefix: name,
                value: Box::new(Expr::Value(parser.parse_value()?)),
            }),
            ("cast", Token::LParen) => parser.parse_cast_expr(CastKind::Cast),
            ("try_cast", Token::LParen) => parser.parse_cast_expr(CastKind::TryCast),
            (_, Token::LParen) => call(parser, name),
            _ => Ok(Expr::Identifier(name)),
        }
    }
}

/// Whether the word before this token is a name, even if it is spelt as a keyword.
fn follows_a_name(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword == Keyword::AS,
        other => matches!(
            other,
            Token::EOF | Token::Comma | Token::RParen | Token::Period
        ),
    }
}

/// Consumes the next token if it is one of these words, and returns that word.
fn eat_word(parser: &mut Parser, words: &[&'static str]) -> Option<&'static str> {
    let Token::Word(next) = &parser.peek_token_ref().token else {
        return None;
    };
    let is_next =
        |word: &&&str| next.quote_style.is_none() && word.eq_ignore_ascii_case(&next.value);
    let word = words.iter().find(is_next)?;
    parser.advance_token();
    Some(word)
}

fn call(parser: &mut Parser, mut name: Ident) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let arguments = match name.value.to_lowercase().as_str() {
        _ if parser.peek_token_ref().token == Token::RParen => Vec::new(),
        "struct" => select_list(parser)?,
        "trim" => trim_arguments(parser, &mut name)?,
        "substring" | "substr" => {
            let mut arguments = vec![parser.parse_expr()?];
            while parser.consume_token(&Token::Comma)
                || eat_word(parser, &["from", "for"]).is_some()
            {
                arguments.push(parser.parse_expr()?);
            }
            arguments
        }
        _ => comma_separated(parser, |parser| parser.parse_expr())?,
    };
    parser.expect_token(&Token::RParen)?;
    let unnamed = |argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument));
    Ok(Expr::Function(Function {
        name: ObjectName::from(vec![name]),
        args: FunctionArguments::List(FunctionArgumentList {
            args: arguments.into_iter().map(unnamed).collect(),
            duplicate_treatment: None,
            clauses: Vec::new(),
        }),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    }))
}

/// Reads `trim(LEADING 'x' FROM s)` as `ltrim('x', s)`, and so on.
fn trim_arguments(parser: &mut Parser, name: &mut Ident) -> Parsed<Vec<Expr>> {
    if !follows_a_name(&parser.peek_nth_token_ref(1).token) {
        match eat_word(parser, &["both", "leading", "trailing"]) {
            Some("leading") => name.value = "ltrim".into(),
            Some("trailing") => name.value = "rtrim".into(),
            _ => {}
        }
        eat_word(parser, &["from"]);
    }
    let mut arguments = vec![parser.parse_expr()?];
    if parser.consume_token(&Token::Comma) || eat_word(parser, &["from"]).is_some() {
        arguments.push(parser.parse_expr()?);
    }
    Ok(arguments)
}

fn comma_separated(parser: &mut Parser, item: fn(&mut Parser) -> Parsed) -> Parsed<Vec<Expr>> {
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    Ok(items)
}

pub fn select_list(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    comma_separated(parser, select_item)
}

fn select_item(parser: &mut Parser) -> Parsed {
    if parser.consume_token(&Token::Mul) {
        let star = AttachedToken(parser.get_current_token().clone());
        return exceptions(parser, Expr::Wildcard(star));
    }
    let expr = parser.parse_expr()?;
    let path = match &expr {
        Expr::Identifier(name) => Some(vec![name.clone()]),
        Expr::CompoundIdentifier(names) => Some(names.clone()),
        _ => None,
    };
    // After a mere name, another is more likely a missing comma than an alias without AS.
    let has_bare_alias = path.is_none() && matches!(parser.peek_token_ref().token, Token::Word(_));
    if let Some(path) = path
        && parser.consume_tokens(&[Token::Period, Token::Mul])
    {
        let star = AttachedToken(parser.get_current_token().clone());
        return exceptions(parser, Expr::QualifiedWildcard(path.into(), star));
    }
    if parser.parse_keyword(Keyword::AS) || has_bare_alias {
        return Ok(Expr::Named {
            expr: Box::new(expr),
            name: parser.parse_identifier()?,
        });
    }
    Ok(expr)
}

/// sqlparser's expressions have no place for `* EXCEPT (a, b)`, so it is kept as `* NOT IN (a, b)`.
fn exceptions(parser: &mut Parser, wildcard: Expr) -> Parsed {
    if eat_word(parser, &["except"]).is_none() {
        return Ok(wildcard);
    }
    parser.expect_token(&Token::LParen)?;
    let names = comma_separated(parser, |parser| {
        parser.parse_identifier().map(Expr::Identifier)
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(Expr::In {
        expr: Box::new(wildcard),
        target: InTarget::List(names),
        negated: true,
        global: false,
    })
}

/// Tells `INTERVAL -5 MINUTES` from `interval - 5`, which is about a field.
fn starts_interval(parser: &Parser) -> bool {
    let token = |index| &parser.peek_nth_token_ref(index).token;
    matches!(token(0), Token::SingleQuotedString(_) | Token::Number(..)) || starts_quantity(parser)
}

/// Whether a number and a unit come next.
fn starts_quantity(parser: &Parser) -> bool {
    let token = |index| &parser.peek_nth_token_ref(index).token;
    let number = usize::from(matches!(token(0), Token::Minus | Token::Plus));
    matches!(
        token(number),
        Token::Number(..) | Token::SingleQuotedString(_)
    ) && matches!(token(number + 1), Token::Word(word) if interval::is_unit(&word.value))
}

/// Reads every spelling as the text of `INTERVAL '1 hour 30 minutes'`.
fn interval_literal(parser: &mut Parser, prefix: Ident) -> Parsed {
    let mut text = String::new();
    while starts_quantity(parser) {
        if parser.consume_token(&Token::Minus) {
            text.push('-');
        }
        let _ = parser.consume_token(&Token::Plus);
        let number = parser.next_token().to_string();
        text += &format!("{} {} ", number.trim_matches('\''), parser.next_token());
    }
    if text.is_empty() {
        text = parser.next_token().to_string().trim_matches('\'').into();
    }
    let value = Value::SingleQuotedString(text).with_span(prefix.span);
    Ok(Expr::Prefixed {
        prefix,
        value: Box::new(Expr::Value(value)),
    })
}

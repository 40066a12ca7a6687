//! Checks sqlparser's tree against a scope, and makes nodes of it.
//!
//! This file has the expressions, `operators` their operators, and `columns` the names and select lists.

mod columns;
mod operators;

use std::cell::Cell;

use geosluice_parse::Type;
use sqlparser::ast::{
    CaseWhen, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments,
    InTarget, Value, ValueWithSpan,
};

pub use self::columns::storable;
pub use self::operators::conjuncts;
use super::call::Checked;
use super::compare::{self, Comparison};
use super::kind::Kind;
use super::mistake::{Mistake, Place};
use super::node::Node;
use super::options::Options;
use super::scope::{Preference, Scope};
use super::syntax::{DEPTH_MAX, too_deep};
use super::{cast, functions, literal, logic, nested};

pub struct Checker<'a> {
    scope: &'a Scope,
    options: &'a Options,
    depth: Cell<usize>,
}

impl<'a> Checker<'a> {
    pub fn new(scope: &'a Scope, options: &'a Options) -> Self {
        Self {
            scope,
            options,
            depth: Cell::new(0),
        }
    }

    pub fn check(&self, expr: &Expr) -> Checked {
        self.deeper(1, expr, || self.check_form(expr))
    }

    /// A chain such as `a + b + c` is read in a loop, so the parser's own limit does not see how deep it is.
    fn deeper(&self, levels: usize, expr: &Expr, check: impl FnOnce() -> Checked) -> Checked {
        let outer = self.depth.get();
        if outer + levels > DEPTH_MAX {
            return Err(too_deep(start_of(expr)));
        }
        self.depth.set(outer + levels);
        let checked = check();
        self.depth.set(outer);
        checked
    }

    fn check_all<'e>(
        &self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Node>, Mistake> {
        exprs.into_iter().map(|expr| self.check(expr)).collect()
    }

    fn check_form(&self, expr: &Expr) -> Checked {
        let negated_if = |is_negated: &bool, node: Node| {
            if *is_negated {
                logic::not(node)
            } else {
                Ok(node)
            }
        };
        match expr {
            Expr::Identifier(_)
            | Expr::CompoundIdentifier(_)
            | Expr::CompoundFieldAccess { .. } => self.path(expr, Preference::Field),
            Expr::Nested(inner) => self.check(inner),
            Expr::Value(value) => constant(value),
            Expr::Prefixed { prefix, value } => match &**value {
                Expr::Value(ValueWithSpan {
                    value: Value::SingleQuotedString(text),
                    ..
                }) => literal::prefixed(&prefix.value, text, prefix.span.start),
                _ => Err(unsupported(expr)),
            },
            Expr::UnaryOp { op, expr } => self.unary(*op, expr),
            Expr::BinaryOp { left, op, right } => self.binary(expr, left, op, right),
            Expr::Function(function) => self.function(function, start_of(expr)),
            Expr::Cast {
                kind,
                expr,
                data_type,
                ..
            } => self.cast(expr, data_type, *kind == CastKind::TryCast),
            Expr::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(
                operand.as_deref(),
                conditions,
                else_result.as_deref(),
                start_of(expr),
            ),
            Expr::In {
                expr,
                target: InTarget::List(list),
                negated,
                ..
            } => negated_if(
                negated,
                compare::is_in(self.check(expr)?, self.check_all(list)?)?,
            ),
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => negated_if(
                negated,
                compare::between(self.check(expr)?, self.check(low)?, self.check(high)?)?,
            ),
            Expr::Like {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            } => negated_if(
                negated,
                self.matches("like", expr, pattern, escape_char.as_deref())?,
            ),
            Expr::ILike {
                negated,
                expr,
                pattern,
                escape_char,
                ..
            } => negated_if(
                negated,
                self.matches("ilike", expr, pattern, escape_char.as_deref())?,
            ),
            Expr::RLike {
                negated,
                expr,
                pattern,
                ..
            } => negated_if(negated, self.matches("rlike", expr, pattern, None)?),
            other => self.is(other),
        }
    }

    /// The forms that start with `IS`.
    fn is(&self, expr: &Expr) -> Checked {
        let has_value = |inner: &Expr, value: bool| {
            let node = logic::condition(self.check(inner)?)?;
            let value = literal::boolean(value, node.place);
            compare::null_safe_equal(node, value)
        };
        let is_same = |left, right| compare::null_safe_equal(self.check(left)?, self.check(right)?);
        match expr {
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => {
                Ok(compare::is_null(self.check(inner)?))
            }
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => {
                logic::not(compare::is_null(self.check(inner)?))
            }
            Expr::IsTrue(inner) => has_value(inner, true),
            Expr::IsNotTrue(inner) => logic::not(has_value(inner, true)?),
            Expr::IsFalse(inner) => has_value(inner, false),
            Expr::IsNotFalse(inner) => logic::not(has_value(inner, false)?),
            Expr::IsNotDistinctFrom(left, right) => is_same(left, right),
            Expr::IsDistinctFrom(left, right) => logic::not(is_same(left, right)?),
            other => Err(unsupported(other)),
        }
    }

    fn matches(
        &self,
        function: &str,
        text: &Expr,
        pattern: &Expr,
        escape: Option<&Expr>,
    ) -> Checked {
        let arguments = self.check_all([text, pattern].into_iter().chain(escape))?;
        functions::call(function, arguments[0].place, arguments, self.options)
    }

    fn function(&self, function: &Function, place: Place) -> Checked {
        let name = function.name.to_string();
        if name.eq_ignore_ascii_case("struct") {
            return self.new_struct(function, Preference::Field, place);
        }
        let arguments = self.check_all(arguments_of(function))?;
        functions::call(&name, place, arguments, self.options)
    }

    fn new_struct(&self, function: &Function, preference: Preference, place: Place) -> Checked {
        let members = self.list(arguments_of(function), preference, true)?;
        nested::new_struct(members, place)
    }

    fn cast(&self, expr: &Expr, to: &DataType, is_forgiving: bool) -> Checked {
        let node = self.check(expr)?;
        let to = Type::try_from(to.to_string()).map_err(|why| node.mistake(why))?;
        cast::cast(node, Kind::of_type(&to), is_forgiving)
    }

    fn case(
        &self,
        operand: Option<&Expr>,
        whens: &[CaseWhen],
        otherwise: Option<&Expr>,
        place: Place,
    ) -> Checked {
        let operand = operand.map(|operand| self.check(operand)).transpose()?;
        let conditions = self.check_all(whens.iter().map(|when| &when.condition))?;
        let mut results = self.check_all(whens.iter().map(|when| &when.result))?;
        results.push(match otherwise {
            Some(otherwise) => self.check(otherwise)?,
            None => Node::null(Kind::Null, place),
        });
        let Some(operand) = operand else {
            return logic::case(conditions, results);
        };
        operand.shared(|operand| {
            let tests = conditions
                .into_iter()
                .map(|value| Comparison::Equal.apply(operand(), value));
            logic::case(tests.collect::<Result<_, _>>()?, results)
        })
    }
}

fn constant(value: &ValueWithSpan) -> Checked {
    let place = value.span.start;
    match &value.value {
        Value::Number(written, _) => literal::number(written, place),
        Value::SingleQuotedString(written) => Ok(literal::text(&literal::unescape(written), place)),
        Value::HexStringLiteral(hex) => literal::binary(hex, place),
        _ => Err(Mistake::new(place, "expected a value")),
    }
}

fn arguments_of(function: &Function) -> impl Iterator<Item = &Expr> {
    let arguments = match &function.args {
        FunctionArguments::List(list) => &list.args[..],
        _ => &[],
    };
    arguments.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    })
}

fn unsupported(expr: &Expr) -> Mistake {
    Mistake::new(start_of(expr), "this part of SQL is not supported")
}

/// Where an expression's first name or value stands. sqlparser's own spans recurse through the whole tree.
fn start_of(mut expr: &Expr) -> Place {
    loop {
        expr = match expr {
            Expr::Identifier(name) | Expr::Prefixed { prefix: name, .. } => return name.span.start,
            Expr::CompoundIdentifier(names) => return names[0].span.start,
            Expr::Value(value) => return value.span.start,
            Expr::Function(function) => return sqlparser::ast::Spanned::span(&function.name).start,
            Expr::Case {
                case_token: token, ..
            }
            | Expr::Wildcard(token)
            | Expr::QualifiedWildcard(_, token) => {
                return token.0.span.start;
            }
            Expr::BinaryOp { left: expr, .. }
            | Expr::CompoundFieldAccess { root: expr, .. }
            | Expr::UnaryOp { expr, .. }
            | Expr::Cast { expr, .. }
            | Expr::In { expr, .. }
            | Expr::Between { expr, .. }
            | Expr::Like { expr, .. }
            | Expr::ILike { expr, .. }
            | Expr::RLike { expr, .. }
            | Expr::Named { expr, .. }
            | Expr::Nested(expr)
            | Expr::IsNull(expr)
            | Expr::IsNotNull(expr) => expr,
            _ => return Place::new(1, 1),
        };
    }
}

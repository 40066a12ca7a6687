//! Checks the operators that are written as signs, and `AND`, `OR`, `NOT` and `DIV`.

use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use super::super::arithmetic::{self, Arithmetic};
use super::super::call::Checked;
use super::super::compare::{self, Comparison};
use super::super::{functions, literal, logic};
use super::Checker;

impl Checker<'_> {
    pub(super) fn unary(&self, operator: UnaryOperator, operand: &Expr) -> Checked {
        // The lowest long has no positive twin, so the sign is read with the digits.
        if let Expr::Value(value) = operand
            && let Value::Number(digits, _) = &value.value
            && operator == UnaryOperator::Minus
        {
            return literal::number(&format!("-{digits}"), value.span.start);
        }
        let node = self.check(operand)?;
        let place = node.place;
        match operator {
            UnaryOperator::Minus => arithmetic::negate(node),
            UnaryOperator::Not => logic::not(node),
            UnaryOperator::BitwiseNot => Arithmetic::BitXor.apply(node, literal::long(-1, place)),
            _ if node.kind().is_number() || node.kind().is_interval() => Ok(node),
            _ => Arithmetic::Add.apply(literal::long(0, place), node),
        }
    }

    pub(super) fn binary(
        &self,
        whole: &Expr,
        left: &Expr,
        operator: &BinaryOperator,
        right: &Expr,
    ) -> Checked {
        let compute =
            |arithmetic: Arithmetic| arithmetic.apply(self.check(left)?, self.check(right)?);
        let compare =
            |comparison: Comparison| comparison.apply(self.check(left)?, self.check(right)?);
        let chain = || self.check_all(operands_of_chain(whole, operator));
        match operator {
            BinaryOperator::And => logic::all(chain()?),
            BinaryOperator::Or => logic::any(chain()?),
            BinaryOperator::StringConcat => {
                let parts = chain()?;
                functions::call("concat", parts[0].place, parts, self.options)
            }
            BinaryOperator::Plus => compute(Arithmetic::Add),
            BinaryOperator::Minus => compute(Arithmetic::Subtract),
            BinaryOperator::Multiply => compute(Arithmetic::Multiply),
            BinaryOperator::Divide => compute(Arithmetic::Divide),
            BinaryOperator::Custom(_) => compute(Arithmetic::Quotient),
            BinaryOperator::Modulo => compute(Arithmetic::Remainder),
            BinaryOperator::BitwiseAnd => compute(Arithmetic::BitAnd),
            BinaryOperator::BitwiseOr => compute(Arithmetic::BitOr),
            BinaryOperator::BitwiseXor => compute(Arithmetic::BitXor),
            BinaryOperator::Eq => compare(Comparison::Equal),
            BinaryOperator::NotEq => compare(Comparison::NotEqual),
            BinaryOperator::Lt => compare(Comparison::Less),
            BinaryOperator::LtEq => compare(Comparison::LessOrEqual),
            BinaryOperator::Gt => compare(Comparison::Greater),
            BinaryOperator::GtEq => compare(Comparison::GreaterOrEqual),
            BinaryOperator::Spaceship => {
                compare::null_safe_equal(self.check(left)?, self.check(right)?)
            }
            other => Err(self.check(right)?.mistake(format!(
                "the operator `{other}` before this value is not supported"
            ))),
        }
    }
}

/// The conditions that must all hold for this one to hold.
pub fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    let mut conjuncts = Vec::new();
    let mut pending = vec![expr];
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::Nested(inner) => pending.push(inner),
            Expr::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } => pending.extend([&**right, &**left]),
            other => conjuncts.push(other),
        }
    }
    conjuncts
}

/// The operands of `a OR b OR c`, found without recursion, so that a long chain does not count as deep.
fn operands_of_chain<'a>(mut expr: &'a Expr, operator: &BinaryOperator) -> Vec<&'a Expr> {
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = expr
        && op == operator
    {
        operands.push(&**right);
        expr = left;
    }
    operands.push(expr);
    operands.reverse();
    operands
}

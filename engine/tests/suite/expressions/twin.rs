//! The slow twin of the expression engine. It interprets a tree for one row, and shares no code with the engine.
//!
//! This file says which operands are evaluated, and `twin_functions` what is computed from them.

use std::cmp::Ordering;

use super::columns::Row;
use super::tree::Tree;
use super::tree::Value::{self, Array, Boolean, Null, Struct, Text};
use super::twin_functions::{apply, compare, text};

#[derive(Debug, PartialEq)]
pub struct Fault;

pub type Outcome<T = Value> = Result<T, Fault>;

const TRUE: Value = Boolean(true);
const FALSE: Value = Boolean(false);

pub struct Twin<'a> {
    pub row: &'a Row,
    pub record_bytes: usize,
}

impl Twin<'_> {
    /// Whether a filter keeps the row. To its outermost `AND`s, null is as good as false.
    pub fn keeps(&self, tree: &Tree) -> Outcome<bool> {
        match tree {
            Tree::Call("{} AND {}", sides) => Ok(self.keeps(&sides[0])? && self.keeps(&sides[1])?),
            _ => Ok(self.value(tree)? == TRUE),
        }
    }

    pub fn value(&self, tree: &Tree) -> Outcome {
        match tree {
            Tree::Column(name) => Ok(self.row[name].clone()),
            Tree::Constant(value, _) => Ok(value.clone()),
            Tree::Call(form, operands) => self.lazy(form, operands),
        }
    }

    fn lazy(&self, form: &str, operands: &[Tree]) -> Outcome {
        let operand = |index: usize| self.value(&operands[index]);
        let test = |value: &Value, comparison: &str, index: usize| {
            if *value == Null {
                return Ok(Null);
            }
            match operand(index)? {
                Null => Ok(Null),
                other => apply(comparison, &[value.clone(), other]),
            }
        };
        match form {
            "{} AND {}" => connect(FALSE, operand(0)?, || operand(1)),
            "{} OR {}" => connect(TRUE, operand(0)?, || operand(1)),
            "{} BETWEEN {} AND {}" => {
                let value = operand(0)?;
                connect(FALSE, test(&value, "{} >= {}", 1)?, || {
                    test(&value, "{} <= {}", 2)
                })
            }
            "{} IN ({}, {})" => {
                let value = operand(0)?;
                connect(TRUE, test(&value, "{} = {}", 1)?, || {
                    test(&value, "{} = {}", 2)
                })
            }
            "{} NOT IN ({}, {})" => match self.lazy("{} IN ({}, {})", operands)? {
                Boolean(is_in) => Ok(Boolean(!is_in)),
                _ => Ok(Null),
            },
            "nullif" => {
                let value = operand(0)?;
                Ok(if test(&value, "{} = {}", 1)? == TRUE {
                    Null
                } else {
                    value
                })
            }
            "coalesce" => {
                let mut values = (0..operands.len()).map(operand);
                values.find(|value| *value != Ok(Null)).unwrap_or(Ok(Null))
            }
            "CASE {} WHEN {} THEN {} ELSE {} END" => {
                operand(if test(&operand(0)?, "{} = {}", 1)? == TRUE {
                    2
                } else {
                    3
                })
            }
            _ if form == "if" || form.starts_with("CASE WHEN") => self.case(operands),
            _ => self.eager(form, operands),
        }
    }

    fn case(&self, operands: &[Tree]) -> Outcome {
        match operands {
            [] => Ok(Null),
            [otherwise] => self.value(otherwise),
            [condition, result, ..] if self.value(condition)? == TRUE => self.value(result),
            [_, _, rest @ ..] => self.case(rest),
        }
    }

    /// The forms that evaluate every operand, null or not.
    fn eager(&self, form: &str, operands: &[Tree]) -> Outcome {
        let compute: fn(Vec<Value>) -> Value = match form {
            "{} IS NULL" => |values| Boolean(values[0] == Null),
            "{} IS NOT NULL" => |values| Boolean(values[0] != Null),
            "{} IS TRUE" => |values| Boolean(values[0] == TRUE),
            "{} IS NOT FALSE" => |values| Boolean(values[0] != FALSE),
            "{} <=> {}" => |values| Boolean(are_same(&values[0], &values[1])),
            "{} IS DISTINCT FROM {}" => |values| Boolean(!are_same(&values[0], &values[1])),
            "greatest" => |values| extreme(values, Ordering::Greater),
            "least" => |values| extreme(values, Ordering::Less),
            "concat_ws" => concat_ws,
            "array" => Array,
            _ if form.starts_with("struct") => Struct,
            _ => return self.strict(form, operands),
        };
        let values = operands.iter().map(|operand| self.value(operand));
        self.limited(compute(values.collect::<Outcome<_>>()?))
    }

    /// The forms that are null as soon as an operand is. A divisor comes before its dividend.
    fn strict(&self, form: &str, operands: &[Tree]) -> Outcome {
        let mut order: Vec<_> = (0..operands.len()).collect();
        if ["{} / {}", "{} % {}", "{} DIV {}", "pmod"].contains(&form) {
            order.reverse();
        }
        let mut values = vec![Null; operands.len()];
        for index in order {
            values[index] = self.value(&operands[index])?;
            if values[index] == Null {
                return Ok(Null);
            }
        }
        let outcome = apply(form, &values);
        if form.to_lowercase().starts_with("try_") && !is_index_zero(form, &values) {
            return outcome.or(Ok(Null));
        }
        self.limited(outcome?)
    }

    fn limited(&self, value: Value) -> Outcome {
        if text_bytes(&value) > self.record_bytes {
            return Err(Fault);
        }
        Ok(value)
    }
}

/// `AND` if false decides, and `OR` if true does.
fn connect(deciding: Value, left: Value, right: impl Fn() -> Outcome) -> Outcome {
    if left == deciding {
        return Ok(left);
    }
    let right = right()?;
    Ok(if right == deciding || left != Null {
        right
    } else {
        Null
    })
}

/// Not even `try_element_at` forgives this.
fn is_index_zero(form: &str, values: &[Value]) -> bool {
    form == "try_element_at" && values[1] == Value::Long(0)
}

fn are_same(one: &Value, other: &Value) -> bool {
    if *one == Null || *other == Null {
        return one == other;
    }
    compare(one, other).is_eq()
}

fn extreme(values: Vec<Value>, wanted: Ordering) -> Value {
    let present = values.into_iter().filter(|value| *value != Null);
    let best = present.reduce(|best, next| {
        if compare(&next, &best) == wanted {
            next
        } else {
            best
        }
    });
    best.unwrap_or(Null)
}

fn concat_ws(values: Vec<Value>) -> Value {
    let Text(separator) = &values[0] else {
        return Null;
    };
    let present = values[1..].iter().filter(|value| **value != Null);
    Text(present.map(text).collect::<Vec<_>>().join(separator))
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Text(text) => text.len(),
        Array(items) => items.iter().map(text_bytes).sum(),
        _ => 0,
    }
}

//! Functions that choose among their arguments.

use std::cmp::Ordering;

use super::super::call::{Call, Checked, Parameter::Any};
use super::super::compare::{self, Comparison};
use super::super::kind::Kind;
use super::super::logic;
use super::super::node::Node;

pub fn coalesce(call: Call) -> Checked {
    logic::coalesce(call.expect_many(1, Any)?.arguments)
}

pub fn nullif(call: Call) -> Checked {
    let [value, unwanted] = call.exactly()?;
    value.shared(|value| {
        let null = Node::null(Kind::Null, unwanted.place);
        let is_unwanted = Comparison::Equal.apply(value(), unwanted)?;
        logic::case(vec![is_unwanted], vec![null, value()])
    })
}

pub fn if_else(call: Call) -> Checked {
    let [condition, if_true, otherwise] = call.exactly()?;
    logic::case(vec![condition], vec![if_true, otherwise])
}

pub fn is_null(call: Call) -> Checked {
    let [value] = call.exactly()?;
    Ok(compare::is_null(value))
}

pub fn is_not_null(call: Call) -> Checked {
    logic::not(is_null(call)?)
}

pub fn greatest(call: Call) -> Checked {
    compare::extreme(call.expect_many(2, Any)?.arguments, Ordering::Greater)
}

pub fn least(call: Call) -> Checked {
    compare::extreme(call.expect_many(2, Any)?.arguments, Ordering::Less)
}

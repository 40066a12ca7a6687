//! `AND`, `OR`, `NOT`, `CASE` and `coalesce`. Each evaluates an operand only for the rows that need it.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::DataType;

use super::arrays::{self, without};
use super::cast::{convert, unify};
use super::evaluation::{Budget, Evaluated, Needed};
use super::kind::Kind;
use super::mistake::Mistake;
use super::node::Node;

/// Fails unless the node is a boolean.
pub fn condition(node: Node) -> Result<Node, Mistake> {
    match node.kind() {
        Kind::Boolean | Kind::Null => convert(node, Kind::Boolean),
        other => Err(node.mistake(format!(
            "expected a condition, not {other}; compare it with something"
        ))),
    }
}

pub fn not(node: Node) -> Result<Node, Mistake> {
    let node = condition(node)?;
    Ok(Node::strict(
        Kind::Boolean,
        node.place,
        vec![node],
        |values, _, needed| Ok(arrays::of_bits(!values[0].as_boolean().values(), needed)),
    ))
}

pub fn all(nodes: Vec<Node>) -> Result<Node, Mistake> {
    chain(nodes, false)
}

pub fn any(nodes: Vec<Node>) -> Result<Node, Mistake> {
    chain(nodes, true)
}

/// One operand with the `deciding` value settles a row. Where none has it, one null makes the result null.
fn chain(nodes: Vec<Node>, deciding: bool) -> Result<Node, Mistake> {
    let mut nodes: Vec<_> = nodes.into_iter().map(condition).collect::<Result<_, _>>()?;
    Ok(Node::computed(
        Kind::Boolean,
        nodes[0].place,
        move |evaluation, needed| {
            let mut undecided = needed.clone();
            let mut without_null = needed.clone();
            for node in &mut nodes {
                let values = node.evaluate(evaluation, &undecided)?;
                without_null = arrays::present(&values, &without_null);
                undecided = without(
                    &undecided,
                    &arrays::rows_with(deciding, &values, &undecided),
                );
            }
            let decided = !&undecided;
            let is_known = &decided | &without_null;
            Ok(arrays::of_bits(
                if deciding { decided } else { undecided },
                &is_known,
            ))
        },
    ))
}

/// `results` has one more than `conditions`: the last is for the rows in which none is true.
pub fn case(conditions: Vec<Node>, results: Vec<Node>) -> Result<Node, Mistake> {
    let mut conditions: Vec<_> = conditions
        .into_iter()
        .map(condition)
        .collect::<Result<_, _>>()?;
    let (mut results, value_type) = unify(results)?;
    let data_type = value_type.field.data_type().clone();
    Ok(Node::computed(
        value_type,
        conditions[0].place,
        move |evaluation, needed| {
            let mut merger = Merger::default();
            let mut open = needed.clone();
            for (index, result) in results.iter_mut().enumerate() {
                let rows = match conditions.get_mut(index) {
                    Some(condition) => {
                        arrays::rows_with(true, &condition.evaluate(evaluation, &open)?, &open)
                    }
                    None => open.clone(),
                };
                if rows.count_set_bits() > 0 {
                    merger.add(result.evaluate(evaluation, &rows)?, &rows);
                    open = without(&open, &rows);
                }
            }
            merger.finish(&data_type, needed.len(), &mut evaluation.budget)
        },
    ))
}

pub fn coalesce(nodes: Vec<Node>) -> Result<Node, Mistake> {
    let (mut nodes, value_type) = unify(nodes)?;
    let data_type = value_type.field.data_type().clone();
    Ok(Node::computed(
        value_type,
        nodes[0].place,
        move |evaluation, needed| {
            let mut merger = Merger::default();
            let mut open = needed.clone();
            for node in &mut nodes {
                if open.count_set_bits() == 0 {
                    break;
                }
                let values = node.evaluate(evaluation, &open)?;
                let rows = arrays::present(&values, &open);
                merger.add(values, &rows);
                open = without(&open, &rows);
            }
            merger.finish(&data_type, needed.len(), &mut evaluation.budget)
        },
    ))
}

/// Puts one column together from several, each of which gives some of the rows. The other rows are null.
#[derive(Default)]
struct Merger {
    parts: Vec<(ArrayRef, Needed)>,
}

impl Merger {
    fn add(&mut self, values: ArrayRef, rows: &Needed) {
        let rows = arrays::present(&values, rows);
        if rows.count_set_bits() > 0 {
            self.parts.push((values, rows));
        }
    }

    fn finish(self, data_type: &DataType, len: usize, budget: &mut Budget) -> Evaluated {
        match &self.parts[..] {
            [] => return Ok(new_null_array(data_type, len)),
            // Nothing need be copied for `nullif` and its like.
            [(values, rows)] if values.len() == len => {
                return Ok(arrays::null_unless(values, rows));
            }
            _ => {}
        }
        let mut sources = vec![new_null_array(data_type, 1)];
        let mut picks = vec![0; len];
        for (values, rows) in self.parts {
            for row in rows.set_indices() {
                picks[row] = sources.len();
            }
            sources.push(values);
        }
        arrays::pick(&sources, &picks, budget)
    }
}

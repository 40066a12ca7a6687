//! Generated expressions must give what the twin gives, for every row of every batch.
//!
//! `EXPRESSION_SEEDS=100000` makes a longer run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::Fields;
use fastrand::Rng;
use geosluice::steps::expression::{Compiler, Evaluation, Options, Scope};

use super::columns::{Row, pick, random_row, to_arrow, value_at};
use super::generator::{random_tree, random_type};
use super::tree::{Type, Value};
use super::twin::{Fault, Outcome, Twin};

const SEEDS: u64 = 3000;
const TABLE_LEN: usize = 1000;
const BATCH_LENS: [usize; 8] = [1, 2, 3, 63, 64, 65, 128, 300];
/// The smaller has just room for any column's value, and for any value as text.
const RECORD_BYTES: [usize; 2] = [40, 1000];

#[test]
fn expressions_give_what_the_twin_gives() {
    let mut trial = Trial::new();
    for seed in 0..seeds() {
        let mut rng = Rng::with_seed(seed);
        let of_type = random_type(&mut rng);
        let tree = random_tree(&mut rng, of_type, 1 + seed as u32 % 6);
        let case = trial.case(seed, tree.sql(&mut rng), &mut rng);
        let compiled = case.compiler.expression(&case.sql, "v", None);
        let mut expression = compiled.unwrap_or_else(|why| panic!("seed {seed}: {why}"));
        let data_type = expression.field().data_type().clone();
        trial.compare(
            &case,
            |twin| twin.value(&tree),
            |evaluation| {
                let column = expression.evaluate(evaluation).unwrap();
                assert_eq!(column.data_type(), &data_type, "seed {seed}: {}", case.sql);
                column
            },
        );
    }
    trial.assert_share("values", 40, |outcome| {
        outcome.as_ref().is_ok_and(|value| *value != Value::Null)
    });
    trial.assert_share("nulls", 10, |outcome| *outcome == Ok(Value::Null));
    trial.assert_share("faults", 5, Result::is_err);
}

#[test]
fn conditions_keep_what_the_twin_keeps() {
    let mut trial = Trial::new();
    for seed in 0..seeds() {
        let mut rng = Rng::with_seed(seed);
        let tree = random_tree(&mut rng, Type::Boolean, 1 + seed as u32 % 6);
        let case = trial.case(seed, tree.sql(&mut rng), &mut rng);
        let compiled = case.compiler.condition(&case.sql);
        let mut condition = compiled.unwrap_or_else(|why| panic!("seed {seed}: {why}"));
        trial.compare(
            &case,
            |twin| twin.keeps(&tree).map(Value::Boolean),
            |evaluation| {
                Arc::new(BooleanArray::from(
                    condition.evaluate(evaluation, "v").unwrap(),
                ))
            },
        );
    }
    trial.assert_share("kept rows", 15, |outcome| {
        *outcome == Ok(Value::Boolean(true))
    });
    trial.assert_share("dropped rows", 15, |outcome| {
        *outcome == Ok(Value::Boolean(false))
    });
    trial.assert_share("faults", 5, Result::is_err);
}

fn seeds() -> u64 {
    std::env::var("EXPRESSION_SEEDS").map_or(SEEDS, |count| count.parse().unwrap())
}

/// One table in both forms, and what has been computed of it.
struct Trial {
    rows: Vec<Row>,
    fields: Fields,
    columns: Vec<ArrayRef>,
    /// That of the first row of each batch.
    outcomes: Vec<Outcome>,
}

struct Case {
    seed: u64,
    sql: String,
    compiler: Compiler,
    /// Slices of the table. There are two, since an expression may remember something of the last batch.
    batches: [Range<usize>; 2],
}

impl Trial {
    fn new() -> Self {
        let mut rng = Rng::with_seed(0);
        let rows: Vec<_> = (0..TABLE_LEN).map(|_| random_row(&mut rng)).collect();
        let (fields, columns) = to_arrow(&rows);
        Self {
            rows,
            fields,
            columns,
            outcomes: Vec::new(),
        }
    }

    fn case(&self, seed: u64, sql: String, rng: &mut Rng) -> Case {
        let compiler = Compiler {
            scope: Scope::new(&self.fields, &[]),
            options: Options {
                record_bytes: pick(rng, &RECORD_BYTES),
                ..Options::default()
            },
        };
        let batches = [(); 2].map(|()| {
            let len = pick(rng, &BATCH_LENS);
            let start = if rng.u8(..4) == 0 {
                0
            } else {
                rng.usize(..TABLE_LEN - len)
            };
            start..start + len
        });
        Case {
            seed,
            sql,
            compiler,
            batches,
        }
    }

    fn compare(
        &mut self,
        case: &Case,
        by_twin: impl Fn(&Twin) -> Outcome,
        mut by_engine: impl FnMut(&mut Evaluation) -> ArrayRef,
    ) {
        let Case { seed, sql, .. } = case;
        let record_bytes = case.compiler.options.record_bytes;
        for batch in &case.batches {
            let slices = self
                .columns
                .iter()
                .map(|column| column.slice(batch.start, batch.len()));
            let mut evaluation = Evaluation::new(batch.len(), slices.collect());
            let column = by_engine(&mut evaluation);
            let faults: BTreeMap<_, _> = evaluation.into_faults().into_iter().collect();
            assert_eq!(column.len(), batch.len(), "seed {seed}: {sql}");

            for (index, row) in self.rows[batch.clone()].iter().enumerate() {
                let fault = faults.get(&index);
                let outcome = match fault {
                    Some(_) => Err(Fault),
                    None => Ok(value_at(&column, index)),
                };
                assert_eq!(
                    outcome,
                    by_twin(&Twin { row, record_bytes }),
                    "seed {seed}: {sql}\nrow {index} of {batch:?}, record_bytes {record_bytes}: {row:?}\n{fault:?}"
                );
                if index == 0 {
                    self.outcomes.push(outcome);
                }
            }
        }
    }

    /// A generator whose expressions were nearly all null, or all faulty, would prove little.
    fn assert_share(&self, what: &str, percent_min: usize, is_one: fn(&Outcome) -> bool) {
        let count = self
            .outcomes
            .iter()
            .filter(|outcome| is_one(outcome))
            .count();
        let percent = 100 * count / self.outcomes.len();
        assert!(percent >= percent_min, "only {percent}% are {what}");
    }
}

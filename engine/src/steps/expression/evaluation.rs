//! One batch of rows while expressions are evaluated on it, with the faults that they find.

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use geosluice_parse::Fault;

/// How many bytes of values a step may make of one batch.
const BYTES_MAX: usize = 16 << 20;

/// The results for this batch would take too much memory. Those for fewer rows may not, and those for one never do.
#[derive(Debug)]
pub struct TooLarge;

/// A column with a value for each row, or a constant, which is an array of one value.
pub type Evaluated = Result<ArrayRef, TooLarge>;

/// A bit for each row of the batch, which is set if the row's value is needed.
///
/// Only a needed row can have a fault. The others get any value of the right type.
pub type Needed = BooleanBuffer;

/// Makes one of the scope's columns of the message, by its index. It is called only for those in use.
pub type MessageColumns<'a> = &'a dyn Fn(usize, &mut Evaluation, &Needed) -> Evaluated;

pub struct Evaluation<'a> {
    rows: usize,
    /// A column for each field of the scope.
    pub fields: Vec<ArrayRef>,
    message_columns: MessageColumns<'a>,
    pub budget: Budget,
    /// The first fault of each row that has one.
    faults: Vec<(usize, Fault)>,
    /// How many of those have been given a field.
    blamed_count: usize,
    /// It is empty until there is a fault.
    has_failed: Vec<bool>,
}

/// Counts the bytes of values that may be much longer than their records.
pub struct Budget {
    bytes_left: usize,
}

impl Budget {
    /// A single row has no bound, since it could not be split any further.
    pub fn for_rows(rows: usize) -> Self {
        Self {
            bytes_left: if rows > 1 { BYTES_MAX } else { usize::MAX },
        }
    }

    pub fn bytes_left(&self) -> usize {
        self.bytes_left
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), TooLarge> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(TooLarge)?;
        Ok(())
    }
}

impl<'a> Evaluation<'a> {
    pub fn new(rows: usize, fields: Vec<ArrayRef>) -> Self {
        Self {
            rows,
            fields,
            message_columns: &|_, _, _| unreachable!("the scope has no message"),
            budget: Budget::for_rows(rows),
            faults: Vec::new(),
            blamed_count: 0,
            has_failed: Vec::new(),
        }
    }

    pub fn with_message(self, message_columns: MessageColumns<'a>) -> Self {
        Self {
            message_columns,
            ..self
        }
    }

    /// For work whose results are never much larger than its input.
    pub fn unbounded(mut self) -> Self {
        self.budget.bytes_left = usize::MAX;
        self
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn message_column(&mut self, index: usize, needed: &Needed) -> Evaluated {
        (self.message_columns)(index, self, needed)
    }

    /// Notes a fault, unless the row has one already.
    pub fn fail(&mut self, row: usize, fault: Fault) {
        self.has_failed.resize(self.rows, false);
        if !std::mem::replace(&mut self.has_failed[row], true) {
            self.faults.push((row, fault));
        }
    }

    /// Says that the faults since the last call are in this field, unless they name their own.
    pub fn blame(&mut self, field: &str) {
        for (_, fault) in &mut self.faults[self.blamed_count..] {
            fault.field.get_or_insert_with(|| field.to_owned());
        }
        self.blamed_count = self.faults.len();
    }

    pub fn into_faults(self) -> Vec<(usize, Fault)> {
        self.faults
    }
}

//! One part of an expression that has been checked: its type, and how to compute its values.

use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, new_null_array};
use arrow_schema::Field;
use geosluice_parse::Fault;

use super::arrangement::ColumnSource;
use super::arrays;
use super::evaluation::{Evaluated, Evaluation, Needed};
use super::kind::Kind;
use super::mistake::{Mistake, Place};

/// The type of a node's values.
#[derive(Clone)]
pub struct ValueType {
    pub kind: Kind,
    /// It has what the kind leaves out, such as a struct's members or a geometry's spatial reference.
    pub field: Field,
}

impl From<Kind> for ValueType {
    fn from(kind: Kind) -> Self {
        let field = Field::new("", kind.data_type(), true);
        Self { kind, field }
    }
}

impl From<&Field> for ValueType {
    fn from(field: &Field) -> Self {
        Self {
            kind: Kind::of(field),
            field: field.clone().with_nullable(true),
        }
    }
}

pub struct Node {
    pub value_type: ValueType,
    /// Where it starts in the text.
    pub place: Place,
    form: Form,
}

enum Form {
    /// An array of one value.
    Constant(ArrayRef),
    /// What would be a constant if it had no fault, such as `1 / 0`.
    Faulty(Fault),
    Column(ColumnSource),
    Computed(Box<Compute>),
}

impl Node {
    fn new(value_type: impl Into<ValueType>, place: Place, form: Form) -> Self {
        Self {
            value_type: value_type.into(),
            place,
            form,
        }
    }

    pub fn constant(value_type: impl Into<ValueType>, place: Place, value: ArrayRef) -> Self {
        Self::new(value_type, place, Form::Constant(value))
    }

    pub fn null(value_type: impl Into<ValueType>, place: Place) -> Self {
        let value_type = value_type.into();
        let value = new_null_array(value_type.field.data_type(), 1);
        Self::constant(value_type, place, value)
    }

    pub fn column(field: &Field, place: Place, source: ColumnSource) -> Self {
        Self::new(field, place, Form::Column(source))
    }

    /// A node that decides by itself which of its operands it evaluates, and for which rows. It gives whole columns.
    pub fn computed(
        value_type: impl Into<ValueType>,
        place: Place,
        compute: impl FnMut(&mut Evaluation, &Needed) -> Evaluated + Send + 'static,
    ) -> Self {
        Self::new(value_type, place, Form::Computed(Box::new(compute)))
    }

    /// A node that is null wherever an operand is. The later operands are not even evaluated there.
    ///
    /// `compute` gets the operands' values, and as needed only the rows in which none is null. Unless the node is a
    /// constant, at least one operand is a whole column.
    pub fn strict(
        value_type: impl Into<ValueType>,
        place: Place,
        operands: Vec<Node>,
        compute: impl FnMut(&[ArrayRef], &mut Evaluation, &Needed) -> Evaluated + Send + 'static,
    ) -> Self {
        Self::of_operands(value_type.into(), place, operands, true, Box::new(compute))
    }

    /// As [`Self::strict`], but nulls are left to `compute`.
    pub fn taking_nulls(
        value_type: impl Into<ValueType>,
        place: Place,
        operands: Vec<Node>,
        compute: impl FnMut(&[ArrayRef], &mut Evaluation, &Needed) -> Evaluated + Send + 'static,
    ) -> Self {
        Self::of_operands(value_type.into(), place, operands, false, Box::new(compute))
    }

    fn of_operands(
        value_type: ValueType,
        place: Place,
        mut operands: Vec<Node>,
        skips_nulls: bool,
        mut compute: Box<ComputeFromOperands>,
    ) -> Self {
        let is_constant = operands
            .iter()
            .all(|operand| matches!(operand.form, Form::Constant(_) | Form::Faulty(_)));
        let node = Self::computed(value_type, place, move |evaluation, needed| {
            let mut needed = needed.clone();
            let mut values = Vec::with_capacity(operands.len());
            for operand in &mut operands {
                let value = operand.evaluate(evaluation, &needed)?;
                if skips_nulls {
                    needed = arrays::present(&value, &needed);
                }
                values.push(value);
            }
            compute(&values, evaluation, &needed)
        });
        if is_constant { node.folded() } else { node }
    }

    /// Computes a node that depends on no row, once and for all.
    fn folded(mut self) -> Self {
        let mut evaluation = Evaluation::new(1, Vec::new());
        let value = self.evaluate(&mut evaluation, &Needed::new_set(1));
        self.form = match evaluation.into_faults().pop() {
            Some((_, fault)) => Form::Faulty(fault),
            None => Form::Constant(value.expect("one row is never too large")),
        };
        self
    }

    pub fn kind(&self) -> Kind {
        self.value_type.kind
    }

    pub fn field(&self) -> &Field {
        &self.value_type.field
    }

    /// The same values, described by a field that differs in its name or tag.
    pub fn with_field(mut self, field: Field) -> Self {
        self.value_type.field = field;
        self
    }

    pub fn named(mut self, name: &str) -> Self {
        self.value_type.field.set_name(name);
        self
    }

    pub fn as_constant(&self) -> Option<&ArrayRef> {
        match &self.form {
            Form::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_column(&self) -> Option<&ColumnSource> {
        match &self.form {
            Form::Column(source) => Some(source),
            _ => None,
        }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.place, message)
    }

    /// Stops the start for a node that would have a fault in every row.
    pub fn refusing_a_certain_fault(self) -> Result<Self, Mistake> {
        match &self.form {
            Form::Faulty(fault) => Err(self.mistake(&fault.reason)),
            _ => Ok(self),
        }
    }

    pub fn evaluate(&mut self, evaluation: &mut Evaluation, needed: &Needed) -> Evaluated {
        let data_type = self.value_type.field.data_type();
        match &mut self.form {
            Form::Constant(value) => Ok(Arc::clone(value)),
            Form::Faulty(fault) => {
                for row in needed.set_indices() {
                    evaluation.fail(row, fault.clone());
                }
                Ok(new_null_array(data_type, 1))
            }
            Form::Column(source) => Ok(source.array(&evaluation.fields)),
            Form::Computed(_) if needed.is_empty() => Ok(new_null_array(data_type, 0)),
            Form::Computed(compute) => compute(evaluation, needed),
        }
    }

    /// Builds a node that uses this one several times, as `BETWEEN` does, and yet evaluates it only once.
    ///
    /// `build` gets a function that makes copies.
    pub fn shared(
        mut self,
        build: impl FnOnce(&dyn Fn() -> Node) -> Result<Node, Mistake>,
    ) -> Result<Node, Mistake> {
        let latest: Arc<Mutex<Option<ArrayRef>>> = Arc::default();
        let mut user = build(&|| {
            let form = match &self.form {
                Form::Constant(value) => Form::Constant(Arc::clone(value)),
                Form::Faulty(fault) => Form::Faulty(fault.clone()),
                Form::Column(source) => Form::Column(source.clone()),
                Form::Computed(_) => {
                    let latest = Arc::clone(&latest);
                    Form::Computed(Box::new(move |_, _| {
                        Ok(latest
                            .lock()
                            .unwrap()
                            .clone()
                            .expect("it is evaluated first"))
                    }))
                }
            };
            Self::new(self.value_type.clone(), self.place, form)
        })?;
        if !matches!(self.form, Form::Computed(_)) {
            return Ok(user);
        }
        let value_type = user.value_type.clone();
        Ok(Self::computed(
            value_type,
            user.place,
            move |evaluation, needed| {
                *latest.lock().unwrap() = Some(self.evaluate(evaluation, needed)?);
                let value = user.evaluate(evaluation, needed);
                *latest.lock().unwrap() = None;
                arrays::column(value?, needed.len(), &mut evaluation.budget)
            },
        ))
    }
}

type Compute = dyn FnMut(&mut Evaluation, &Needed) -> Evaluated + Send;
type ComputeFromOperands = dyn FnMut(&[ArrayRef], &mut Evaluation, &Needed) -> Evaluated + Send;

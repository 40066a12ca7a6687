//! Evaluates a step's expressions on events. They see the fields, and what Kafka says of the events' messages.

mod envelope;
mod keys;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use geosluice_parse::geometry::Reference;
use geosluice_parse::schema;

use self::keys::KeyDecoder;
use super::expression::{Compiler, Evaluation, Needed, Options, Scope, TooLarge, is_bare_value};
use super::settings::StepContext;
use crate::error::Result;
use crate::runtime::envelope::Envelopes;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::step::Applied;

/// The columns of a message, in Spark's order.
const COLUMNS: [&str; 7] = [
    "key",
    "value",
    "topic",
    "partition",
    "offset",
    "timestamp",
    "headers",
];
const KEY: usize = 0;

pub struct Evaluator {
    /// The step's expressions must come from this.
    pub compiler: Compiler,
    keys: KeyDecoder,
}

impl Evaluator {
    /// `schema` is that of the events that come in.
    pub fn new(context: &StepContext, schema: &SchemaRef) -> Result<Self> {
        let keys = KeyDecoder::new(context.decoding)?;
        let message = COLUMNS.map(|name| {
            let data_type = match name {
                "key" => keys.data_type().clone(),
                // The scope makes it of the fields.
                "value" => DataType::Null,
                _ => envelope::column(name, std::iter::empty())
                    .data_type()
                    .clone(),
            };
            Arc::new(Field::new(name, data_type, true))
        });
        let decoded = Arc::clone(context.decoding.decoder()?.schema());
        let mut scope = Scope::new(schema.fields(), &message);
        scope.has_bare_value |= is_bare_value(decoded.fields());
        let compiler = Compiler {
            scope,
            options: options(context, &decoded),
        };
        Ok(Self { compiler, keys })
    }

    /// Keys are decoded only if an expression names them.
    pub fn begin_parcel(&mut self, envelopes: &Envelopes) -> Result<()> {
        if self.compiler.scope.uses(KEY) {
            self.keys.decode(envelopes)?;
        }
        Ok(())
    }

    /// Calls `evaluate`, and returns what it gives with the rows that have a fault.
    ///
    /// A key that cannot be read is such a fault, in the rows that need it.
    pub fn evaluate<T>(
        &self,
        events: &Events,
        evaluate: impl FnOnce(&mut Evaluation) -> Result<T, TooLarge>,
    ) -> Result<(T, Refusals), TooLarge> {
        let envelopes = || (0..events.len()).map(|row| events.envelope(row));
        let message_column = |index: usize, evaluation: &mut Evaluation, needed: &Needed| {
            let name = COLUMNS[index];
            for envelope in envelopes() {
                evaluation.budget.spend(envelope::bytes(name, envelope))?;
            }
            if index != KEY {
                return Ok(envelope::column(name, envelopes()));
            }
            for (row, fault) in self.keys.faults(events.origins()) {
                if needed.value(row) {
                    evaluation.fail(row, fault);
                }
            }
            Ok(self.keys.column(events.origins()))
        };
        let fields = events.columns().columns().to_vec();
        let mut evaluation = Evaluation::new(events.len(), fields).with_message(&message_column);
        let result = evaluate(&mut evaluation)?;
        Ok((result, evaluation.into_faults()))
    }

    /// Gives the events the columns that `evaluate` makes, and turns the rows with a fault into rejects.
    pub fn replace_columns(
        &self,
        events: &mut Events,
        schema: &SchemaRef,
        evaluate: impl FnOnce(&mut Evaluation) -> Result<Vec<ArrayRef>, TooLarge>,
    ) -> Applied {
        let Ok((columns, refusals)) = self.evaluate(events, evaluate) else {
            return Applied::TooLarge;
        };
        let columns = RecordBatch::try_new(Arc::clone(schema), columns);
        events.set_columns(columns.expect("each column has the type of its field"));
        events.refuse(refusals);
        Applied::Done
    }
}

/// `decoded` is the schema of the events before any step.
fn options(context: &StepContext, decoded: &SchemaRef) -> Options {
    let settings = &context.decoding.settings;
    let mut point_reference = Reference::WGS84;
    // Where no geometry is decoded, `spatial_reference` can only be meant for one that is computed.
    if let Some(stated) = &settings.geometry.spatial_reference
        && let Ok(reference) = Reference::parse(stated)
        && schema::primary_geometry(decoded).is_none()
    {
        point_reference = reference;
    }
    Options {
        record_bytes: settings.limits.record_bytes,
        point_reference,
        target: context.target,
        skips_datum_shift: settings.geometry.skip_datum_shift == Some(true),
        secret: None,
    }
}

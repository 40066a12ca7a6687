//! Reads Avro records into columns.
//!
//! The definition plays the part of the reader's schema ([`target`]). Each writer's schema is
//! resolved against it once, into a plan ([`plan`], [`members`], [`values`]). Records are then read
//! by following that plan, one at a time ([`fill`]) or many together ([`run`]).
//!
//! Wherever the specification's schema resolution gives a value, this gives the same. It is more
//! lenient in two ways: a field takes any value that its type can hold, and a field that the writer
//! lacks is null. Any other mismatch rejects the record.

mod fill;
mod members;
mod plan;
mod run;
mod target;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use self::fill::RecordFiller;
use self::plan::{MemberPlan, Planner};
use self::run::is_uniform;
use self::target::TargetFields;
use super::typed::{Content, RecordReader};
use crate::avro::{DecodeError, Input, Node, Schema, write_bytes};
use crate::column::row::{RECORD_VALUES_MAX, Row, RowBuilder};
use crate::reject::{Cause, Fault};
use crate::settings::{FormatType, Limits, SettingError, Settings};
use crate::writers::{Writer, WriterSchema, lacks_schema};

/// When the plans have more steps than this together, they are dropped and made again as they are
/// needed.
const STEPS_KEPT_MAX: usize = 1 << 18;

/// How to read the messages of one writer's schema.
struct MessagePlan {
    schema: Arc<Schema>,
    members: Vec<MemberPlan>,
    /// Whether every record fills the same fields, so that many can be read together.
    is_uniform: bool,
    /// Confluent's serializers write a schema of plain `bytes` with no length before them.
    lacks_length: bool,
}

pub(super) struct AvroReader {
    fields: Arc<TargetFields>,
    root: Vec<String>,
    limits: Limits,
    is_from_registry: bool,
    /// The schema from the feed file, for messages that come without one.
    own_writer: Writer,
    plans: Vec<MessagePlan>,
    /// The index of each plan, by its schema's address. The plan keeps the schema alive, so no
    /// other can get that address.
    plan_by_schema: HashMap<usize, usize>,
    current_plan: usize,
    steps_kept: usize,
    buffer: Vec<u8>,
}

/// A missing schema is not an error in the settings, since files bring their own. It rejects the
/// messages that need it.
fn own_writer(settings: &Settings) -> Result<Writer, SettingError> {
    let format = &settings.format;
    match &format.schema {
        Some(text) if format.kind() == FormatType::Avro => {
            let schema =
                Schema::parse(text, &[]).map_err(|why| SettingError::new("format.schema", why))?;
            let writer = Ok((WriterSchema::Avro(Arc::new(schema)), 0));
            Ok(writer)
        }
        _ => {
            let reason = "the message is not an Avro container file, so format.schema must be set";
            let writer = Err(Fault::new(Cause::Schema, reason));
            Ok(writer)
        }
    }
}

impl AvroReader {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let format = &settings.format;
        let flattens = format.flatten == Some(true);
        Ok(Self {
            fields: Arc::new(TargetFields::new(
                &settings.definition.fields,
                None,
                flattens,
            )),
            root: format.root_path(),
            limits: settings.limits,
            is_from_registry: format.kind() == FormatType::AvroFromRegistry,
            own_writer: own_writer(settings)?,
            plans: Vec::new(),
            plan_by_schema: HashMap::new(),
            current_plan: 0,
            steps_kept: 0,
            buffer: Vec::new(),
        })
    }

    /// Makes the writer's plan the current one, and returns how many bytes come before each of its
    /// records.
    #[inline]
    fn choose_plan(&mut self, writer: Option<&Writer>) -> Result<usize, Fault> {
        let writer = writer.unwrap_or(&self.own_writer);
        let (WriterSchema::Avro(schema), prefix) = writer.as_ref().map_err(Fault::clone)? else {
            return Err(lacks_schema());
        };
        let prefix = *prefix;
        let current = self.plans.get(self.current_plan);
        if !current.is_some_and(|plan| Arc::ptr_eq(&plan.schema, schema)) {
            self.switch_plan(Arc::clone(schema));
        }
        Ok(prefix)
    }

    #[inline(never)]
    fn switch_plan(&mut self, schema: Arc<Schema>) {
        let address = Arc::as_ptr(&schema).addr();
        if let Some(&index) = self.plan_by_schema.get(&address) {
            self.current_plan = index;
            return;
        }
        if self.steps_kept > STEPS_KEPT_MAX {
            self.plans.clear();
            self.plan_by_schema.clear();
            self.steps_kept = 0;
        }
        let mut planner = Planner::new(&schema);
        let members = planner.plan_message(&self.root, &self.fields, self.limits.nesting);
        self.steps_kept += planner.steps + schema.nodes.len();
        self.current_plan = self.plans.len();
        self.plan_by_schema.insert(address, self.current_plan);
        let is_bytes = matches!(schema.nodes[schema.root], Node::Bytes(_));
        self.plans.push(MessagePlan {
            schema,
            is_uniform: is_uniform(&members),
            members,
            lacks_length: self.is_from_registry && is_bytes,
        });
    }

    #[cold]
    fn fault(&self, error: DecodeError) -> Fault {
        match error {
            DecodeError::Malformed => {
                framing_fault("the data is truncated, or is not an Avro record of this schema")
            }
            DecodeError::NotUtf8 => framing_fault("a string in the Avro record is not UTF-8"),
            DecodeError::TooDeep => self.limits.nested_too_deeply(),
            DecodeError::TooLarge => {
                let limit = self.limits.record_bytes;
                let reason = format!(
                    "the Avro record contains an invalid length, or exceeds limits.record_bytes \
                     ({limit})"
                );
                Fault::new(Cause::Limit, reason)
            }
            DecodeError::TooManyValues => {
                let reason = format!(
                    "the record has over {RECORD_VALUES_MAX} values, or its schema has too many \
                     branches"
                );
                Fault::new(Cause::Limit, reason)
            }
        }
    }
}

fn framing_fault(what: &str) -> Fault {
    let reason = format!("{what}; check the schema, format.type and format.strip_bytes");
    Fault::new(Cause::Framing, reason)
}

impl RecordReader for AvroReader {
    fn read(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault> {
        let prefix = self.choose_plan(writer)?;
        let mut bytes = message.get(prefix..).unwrap_or_default();
        let plan = &self.plans[self.current_plan];
        let mut with_length = Vec::new();
        if plan.lacks_length {
            write_bytes(bytes, &mut with_length);
            bytes = &with_length;
        }

        let mut filler = RecordFiller {
            schema: &plan.schema,
            input: Input::new(bytes, &self.limits),
            builder,
            buffer: &mut self.buffer,
            is_blank: false,
        };
        let budget = filler.input.budget;
        if let Err(error) = filler.read_record(&plan.members, row) {
            return Err(self.fault(error));
        }
        let left = filler.input.bytes.0.len();
        if left > 0 {
            return Err(framing_fault(&format!(
                "{left} unexpected bytes follow the Avro record"
            )));
        }
        if filler.is_blank {
            return Ok(Content::Nothing);
        }
        let grown_bytes = budget - filler.input.budget;
        Ok(Content::Record { grown_bytes })
    }

    fn read_run(
        &mut self,
        messages: &mut [&[u8]],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Option<usize> {
        let prefix = self.choose_plan(writer).ok()?;
        let plan = &self.plans[self.current_plan];
        if !plan.is_uniform || plan.lacks_length {
            return None;
        }
        for message in messages.iter_mut() {
            *message = message.get(prefix..)?;
        }
        let mut filler = RecordFiller {
            schema: &plan.schema,
            input: Input::new(&[], &self.limits),
            builder,
            buffer: &mut self.buffer,
            is_blank: false,
        };
        let budget = filler.input.budget;
        filler.read_run(&plan.members, messages, row).ok()?;
        if messages.iter().any(|rest| !rest.is_empty()) {
            return None;
        }
        Some(budget - filler.input.budget)
    }
}

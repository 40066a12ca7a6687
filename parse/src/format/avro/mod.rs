//! Avro: resolves each writer's schema against the feed's fields once, and reads records by that plan.
//!
//! Where the specification's schema resolution gives a value, so does this. Where it signals an error, a field still
//! takes the writer's own value if it can hold it, and a field that the writer lacks is null. All else is a reject.

mod fill;
mod members;
mod plan;
mod run;
mod target;

use std::collections::HashMap;
use std::sync::Arc;

use self::fill::Filler;
use self::plan::{Action, Planner};
use self::run::is_uniform;
use self::target::Scope;
use super::typed::{Content, RecordReader};
use crate::avro::{Halt, Input, Node, Schema, Writer, write_bytes};
use crate::column::row::{CELLS_MAX, Row, RowBuilder};
use crate::reject::{Cause, Fault};
use crate::settings::{FormatType, Limits, SettingError, Settings};

/// When the plans have more steps than this together, they are dropped and made again as they are needed.
const STEPS_KEPT_MAX: usize = 1 << 18;

struct Plan {
    schema: Arc<Schema>,
    actions: Vec<Action>,
    is_uniform: bool,
    /// Confluent's serializers write a schema of plain `bytes` with no length before them.
    lacks_length: bool,
}

pub(super) struct Avro {
    scope: Arc<Scope>,
    root: Vec<String>,
    limits: Limits,
    is_from_registry: bool,
    /// The feed's own schema.
    own_writer: Writer,
    plans: Vec<Plan>,
    /// By the schema's address, which is not used again while its plan holds the schema.
    plan_numbers: HashMap<usize, usize>,
    last_plan: usize,
    steps_kept: usize,
    buffer: Vec<u8>,
}

fn own_writer(settings: &Settings) -> Result<Writer, SettingError> {
    let format = &settings.format;
    match &format.schema {
        Some(text) if format.kind() == FormatType::Avro => {
            let schema =
                Schema::parse(text, &[]).map_err(|why| SettingError::new("format.schema", why))?;
            Ok(Ok((Arc::new(schema), format.strip_bytes.unwrap_or(0))))
        }
        _ => {
            let reason = "the message is no Avro file, so it needs format.schema";
            Ok(Err(Fault::new(Cause::Schema, reason)))
        }
    }
}

impl Avro {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let format = &settings.format;
        let flattens = format.flatten == Some(true);
        Ok(Self {
            scope: Arc::new(Scope::new(&settings.definition.fields, None, flattens)),
            root: format.root_path(),
            limits: settings.limits,
            is_from_registry: format.kind() == FormatType::AvroFromRegistry,
            own_writer: own_writer(settings)?,
            plans: Vec::new(),
            plan_numbers: HashMap::new(),
            last_plan: 0,
            steps_kept: 0,
            buffer: Vec::new(),
        })
    }

    /// Makes the writer's plan the last one, and returns the length of its prefix.
    #[inline]
    fn choose_plan(&mut self, writer: Option<&Writer>) -> Result<usize, Fault> {
        let writer = writer.unwrap_or(&self.own_writer);
        let (schema, prefix) = writer.as_ref().map_err(Fault::clone)?;
        let prefix = *prefix;
        let last = self.plans.get(self.last_plan);
        if !last.is_some_and(|plan| Arc::ptr_eq(&plan.schema, schema)) {
            self.switch_plan(Arc::clone(schema));
        }
        Ok(prefix)
    }

    #[inline(never)]
    fn switch_plan(&mut self, schema: Arc<Schema>) {
        let address = Arc::as_ptr(&schema).addr();
        if let Some(&number) = self.plan_numbers.get(&address) {
            self.last_plan = number;
            return;
        }
        if self.steps_kept > STEPS_KEPT_MAX {
            self.plans.clear();
            self.plan_numbers.clear();
            self.steps_kept = 0;
        }
        let mut planner = Planner::new(&schema);
        let actions = planner.message(&self.root, &self.scope, self.limits.nesting);
        self.steps_kept += planner.steps + schema.nodes.len();
        self.last_plan = self.plans.len();
        self.plan_numbers.insert(address, self.last_plan);
        let is_bytes = matches!(schema.nodes[schema.root], Node::Bytes(_));
        self.plans.push(Plan {
            schema,
            is_uniform: is_uniform(&actions),
            actions,
            lacks_length: self.is_from_registry && is_bytes,
        });
    }

    #[cold]
    fn fault(&self, halt: Halt) -> Fault {
        match halt {
            Halt::Malformed => misread("the bytes are cut short, or no Avro record of this schema"),
            Halt::NotUtf8 => misread("a string in the Avro record is not UTF-8"),
            Halt::TooDeep => {
                Fault::past_limit("the depth of nesting", "nesting", self.limits.nesting)
            }
            Halt::TooLarge => {
                let limit = self.limits.record_bytes;
                let reason = format!(
                    "the Avro record has a false length, or is past limits.record_bytes ({limit})"
                );
                Fault::new(Cause::Limit, reason)
            }
            Halt::TooManyValues => {
                let reason = format!(
                    "the record has over {CELLS_MAX} values, or its schema too many branches"
                );
                Fault::new(Cause::Limit, reason)
            }
        }
    }
}

fn misread(what: &str) -> Fault {
    let reason = format!("{what}; check the schema, format.type and format.strip_bytes");
    Fault::new(Cause::Framing, reason)
}

impl RecordReader for Avro {
    fn read(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault> {
        let prefix = self.choose_plan(writer)?;
        let mut bytes = message.get(prefix..).unwrap_or_default();
        let plan = &self.plans[self.last_plan];
        let mut with_length = Vec::new();
        if plan.lacks_length {
            write_bytes(bytes, &mut with_length);
            bytes = &with_length;
        }

        let mut filler = Filler {
            schema: &plan.schema,
            input: Input::new(bytes, &self.limits),
            builder,
            buffer: &mut self.buffer,
            is_blank: false,
        };
        let budget = filler.input.budget;
        if let Err(halt) = filler.record(&plan.actions, row) {
            return Err(self.fault(halt));
        }
        let left = filler.input.bytes.0.len();
        if left > 0 {
            return Err(misread(&format!("{left} bytes follow the Avro record")));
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
        let plan = &self.plans[self.last_plan];
        if !plan.is_uniform || plan.lacks_length {
            return None;
        }
        for message in messages.iter_mut() {
            *message = message.get(prefix..)?;
        }
        let mut filler = Filler {
            schema: &plan.schema,
            input: Input::new(&[], &self.limits),
            builder,
            buffer: &mut self.buffer,
            is_blank: false,
        };
        let budget = filler.input.budget;
        filler.run(&plan.actions, messages, row).ok()?;
        if messages.iter().any(|rest| !rest.is_empty()) {
            return None;
        }
        Some(budget - filler.input.budget)
    }
}

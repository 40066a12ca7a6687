//! Reads Protobuf records into columns.
//!
//! Each message type is resolved against the fields once, into a [`plan`]. Records are then read by
//! following that, one at a time ([`fill`]) or many together ([`run`]). A message that holds many is
//! first [`split`] into one for each.

mod fill;
mod plan;
mod run;
mod split;

use self::fill::{Reading, RecordFiller, check_has_known_field};
use self::plan::MessagePlan;
use self::split::Splitter;
use super::typed::{Content, RecordReader};
use crate::column::row::{Row, RowBuilder};
use crate::protobuf::{Budget, MessageType, WireError};
use crate::reject::{Cause, Fault};
use crate::settings::{FormatType, Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::writers::{Writer, WriterSchema, lacks_schema};

/// When more types than this have a plan, the plans are dropped and made again as they are needed.
const PLANS_KEPT_MAX: usize = 256;

/// What the feed does with the messages of one type.
enum Treatment {
    Read(MessagePlan),
    Reject(Fault),
    /// `format.message` names another type.
    Skip,
}

pub(super) struct ProtobufReader {
    settings: Settings,
    /// The first is the current one. Without a registry, it is the only one.
    treatments: Vec<(MessageType, Treatment)>,
    buffer: Vec<u8>,
}

impl ProtobufReader {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let format = &settings.format;
        let mut treatments = Vec::new();
        if format.kind() == FormatType::Protobuf {
            let own_type = MessageType::of_format(format)?;
            let plan = MessagePlan::new(&own_type.0, &settings.definition.fields, format)
                .map_err(|why| SettingError::new("format.root", why))?;
            treatments.push((own_type, Treatment::Read(plan)));
        }
        Ok(Self {
            settings: settings.clone(),
            treatments,
            buffer: Vec::new(),
        })
    }

    /// Makes the writer's treatment the current one, and returns how many bytes come before its
    /// messages.
    #[inline]
    fn choose(&mut self, writer: Option<&Writer>) -> Result<usize, Fault> {
        if self.settings.format.kind() == FormatType::Protobuf {
            return Ok(0);
        }
        let (written, prefix_len) = match writer {
            Some(Ok((WriterSchema::Protobuf(written), prefix_len))) => (written, *prefix_len),
            Some(Err(fault)) => return Err(fault.clone()),
            _ => return Err(lacks_schema()),
        };
        let known = self
            .treatments
            .iter()
            .position(|(known, _)| known == written);
        let index = known.unwrap_or_else(|| self.add_treatment(written));
        if index > 0 {
            self.treatments.swap(0, index);
        }
        Ok(prefix_len)
    }

    /// Returns the index of the new treatment.
    #[cold]
    fn add_treatment(&mut self, written: &MessageType) -> usize {
        if self.treatments.len() == PLANS_KEPT_MAX {
            self.treatments.clear();
        }
        let format = &self.settings.format;
        let is_wanted = format
            .message
            .as_ref()
            .is_none_or(|name| written.is_named(name));
        let treatment = match MessagePlan::new(&written.0, &self.settings.definition.fields, format)
        {
            _ if !is_wanted => Treatment::Skip,
            Ok(plan) => Treatment::Read(plan),
            Err(why) => Treatment::Reject(Fault::new(
                Cause::Schema,
                format!("{why}; check format.root"),
            )),
        };
        self.treatments.push((written.clone(), treatment));
        self.treatments.len() - 1
    }
}

fn filler<'a>(
    builder: &'a mut RowBuilder,
    buffer: &'a mut Vec<u8>,
    limits: &Limits,
) -> RecordFiller<'a> {
    RecordFiller {
        builder,
        budget: Budget::new(limits),
        buffer,
        depth_left: limits.nesting,
        puts_in_order: false,
        is_blank: false,
    }
}

#[cold]
fn fault_of(error: WireError, plan: &MessagePlan, limits: &Limits) -> Fault {
    let what = match error {
        WireError::TooDeep => return limits.nested_too_deeply(),
        WireError::TooLarge => {
            let what = "the size of the record's values";
            return Fault::past_limit(what, "record_bytes", limits.record_bytes);
        }
        WireError::NotUtf8 => "a string is not valid UTF-8, so the data is".into(),
        WireError::WrongWireType(number) => {
            format!("field number {number} has the wrong wire type, so the data is")
        }
        WireError::Malformed | WireError::OutOfOrder => "the data is truncated, or is".into(),
    };
    let name = plan.descriptor.full_name();
    let advice = "check format.message, format.type and format.strip_bytes";
    Fault::new(
        Cause::Framing,
        format!("{what} not a Protobuf message of the type `{name:.200}`; {advice}"),
    )
}

impl RecordReader for ProtobufReader {
    fn read(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Result<Content, Fault> {
        let prefix_len = self.choose(writer)?;
        let plan = match &self.treatments[0].1 {
            Treatment::Read(plan) => plan,
            Treatment::Reject(fault) => return Err(fault.clone()),
            Treatment::Skip => return Ok(Content::OtherKind),
        };
        let bytes = message.get(prefix_len..).unwrap_or_default();
        let limits = &self.settings.limits;
        let fault = |error| fault_of(error, plan, limits);
        check_has_known_field(plan, bytes).map_err(fault)?;

        let mut reader = filler(builder, &mut self.buffer, limits);
        let mut outcome = reader.read_message(plan, bytes, row);
        if outcome == Err(WireError::OutOfOrder) {
            builder.roll_back_row(row);
            reader = filler(builder, &mut self.buffer, limits);
            reader.puts_in_order = true;
            outcome = reader.read_message(plan, bytes, row);
        }
        outcome.map_err(fault)?;
        if reader.is_blank {
            return Ok(Content::Nothing);
        }
        let grown_bytes = reader.budget.spent();
        builder.end_record(row)?;
        Ok(Content::Record { grown_bytes })
    }

    fn read_run(
        &mut self,
        messages: &mut [&[u8]],
        writer: Option<&Writer>,
        builder: &mut RowBuilder,
        row: &mut Row,
    ) -> Option<usize> {
        let prefix_len = self.choose(writer).ok()?;
        let Treatment::Read(plan) = &self.treatments[0].1 else {
            return None;
        };
        if plan.root().is_some() {
            return None;
        }
        let mut records = Vec::with_capacity(messages.len());
        for message in messages {
            let bytes = message.get(prefix_len..)?;
            check_has_known_field(plan, bytes).ok()?;
            records.push(Reading::new(bytes));
        }
        let mut reader = filler(builder, &mut self.buffer, &self.settings.limits);
        reader.read_run(plan, &mut records, row).ok()?;
        Some(reader.budget.spent())
    }

    fn split(
        &mut self,
        message: &[u8],
        writer: Option<&Writer>,
        parts: &mut Slab,
    ) -> Result<bool, Fault> {
        let prefix_len = self.choose(writer)?;
        let Treatment::Read(plan) = &self.treatments[0].1 else {
            return Ok(false);
        };
        if !plan.has_many_records() {
            return Ok(false);
        }
        let (prefix, bytes) = message.split_at(prefix_len.min(message.len()));
        let limits = &self.settings.limits;
        let outcome = check_has_known_field(plan, bytes)
            .and_then(|()| Splitter::new(prefix, parts, limits.message_bytes).split(plan, bytes));
        match outcome {
            Ok(()) => Ok(true),
            Err(WireError::TooLarge) => {
                let what = "the total length of the records, including their inherited members,";
                Err(Fault::past_limit(
                    what,
                    "message_bytes",
                    limits.message_bytes,
                ))
            }
            Err(error) => Err(fault_of(error, plan, limits)),
        }
    }
}

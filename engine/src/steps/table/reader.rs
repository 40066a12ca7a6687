//! Decodes the bytes of a table into one batch. Any record that cannot be read fails the whole table.
//!
//! The first table that it reads settles each geometry column's spatial reference, so all have the same schema.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow_schema::{FieldRef, Schema};
use geosluice_parse::geometry::{BatchReprojector, Reference, wkb};
use geosluice_parse::infer::with_type;
use geosluice_parse::{Cause, Decoded, Decoder, Fault, Field, Settings, Stream, Type, schema};

use super::source::Content;
use super::{BYTES_MAX, too_large};

/// What a step wants of a table's geometries.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They become part of events. With no reference, a column takes that of its first geometry.
    Columns(Option<Reference>),
    /// They stay as they are written, in the reference of the first at each load. The first column has their ids.
    Fences,
}

pub struct Reader {
    purpose: Purpose,
    settings: Settings,
    /// The reference of each column, once it is known to have one.
    references: Vec<Option<Reference>>,
}

impl Reader {
    pub fn new(mut settings: Settings, fields: Vec<Field>, purpose: Purpose) -> Self {
        let target = match purpose {
            Purpose::Columns(target) => target,
            Purpose::Fences => None,
        };
        let references = vec![target; fields.len()];
        settings.defers_cuts = true;
        settings.definition.fields = fields;
        let fields = &mut settings.definition.fields;
        for field in fields.iter_mut() {
            field.tag = None;
        }
        // The decoder would add the features' geometry by itself, and check shapes that nobody wants.
        let has_geometry = fields.iter().any(|field| field.name == "geometry");
        if settings.format.kind().has_features() && !has_geometry {
            fields.push(Field::new("geometry", Type::String));
        }
        Self {
            purpose,
            settings,
            references,
        }
    }

    pub fn read(&mut self, content: Content) -> Result<RecordBatch, String> {
        if let Some(stated) = &content.fields {
            self.check_has_columns(stated)?;
        }
        let mut decoder = Decoder::new(&self.settings).map_err(|error| error.message)?;
        let empty = RecordBatch::new_empty(Arc::clone(decoder.schema()));
        if self.purpose == Purpose::Fences {
            self.references.fill(None);
        }
        let mut batches = Batches::new(&mut self.references, &self.settings, self.purpose);
        let read = Stream::read_all(&mut decoder, &content.bytes, |decoded| {
            batches.add(&decoded)
        });
        if let Err(why) = read {
            return Err(batches.name_fence(why, &content.bytes));
        }
        if self.settings.format.header == Some(true) && !batches.has_header {
            return Err(NO_HEADER.into());
        }
        drop(content);
        batches.join(&empty)
    }

    fn check_has_columns(&self, stated: &[Field]) -> Result<(), String> {
        for field in &self.settings.definition.fields {
            if !stated.iter().any(|other| other.name == field.name) {
                return Err(format!("it no longer has the column `{}`", field.name));
            }
        }
        Ok(())
    }
}

const NO_HEADER: &str = "it does not start with the header that it had when the feed started";

/// Collects the decoder's batches.
struct Batches<'a> {
    purpose: Purpose,
    references: &'a mut [Option<Reference>],
    /// One for each column that has had a geometry.
    reprojectors: Vec<Option<BatchReprojector>>,
    settings: &'a Settings,
    batches: Vec<Vec<ArrayRef>>,
    byte_count: usize,
    has_header: bool,
    faulty_record: Option<u64>,
}

impl<'a> Batches<'a> {
    fn new(
        references: &'a mut [Option<Reference>],
        settings: &'a Settings,
        purpose: Purpose,
    ) -> Self {
        Self {
            purpose,
            reprojectors: references.iter().map(|_| None).collect(),
            references,
            settings,
            batches: Vec::new(),
            byte_count: 0,
            has_header: false,
            faulty_record: None,
        }
    }

    fn add(&mut self, decoded: &Decoded) -> Result<(), String> {
        self.has_header |= decoded.skipped.header > 0;
        if let Some(reject) = decoded.rejects().next() {
            self.faulty_record = Some(reject.record);
            let mut why = describe(reject.record, &reject.fault);
            // The decoder's advice is about the feed's own key.
            if self.purpose == Purpose::Fences
                && reject.fault.reason.ends_with("geometry.spatial_reference")
            {
                why += "; check that x is the longitude, or set the step's spatial_reference";
            }
            return Err(why);
        }
        let mut columns = decoded.events.columns()[..self.references.len()].to_vec();
        for (index, column) in columns.iter_mut().enumerate() {
            if self.settings.definition.fields[index].kind == Type::Geometry {
                *column = self.reproject(decoded, index)?;
            }
            self.byte_count += column.to_data().get_slice_memory_size().unwrap_or_default();
        }
        if self.byte_count > BYTES_MAX {
            return Err(too_large());
        }
        self.batches.push(columns);
        Ok(())
    }

    fn reproject(&mut self, decoded: &Decoded, index: usize) -> Result<ArrayRef, String> {
        let column = decoded.events.column(index);
        let Some(first) = column.as_binary::<i32>().iter().flatten().next() else {
            return Ok(Arc::clone(column));
        };
        let target = *self.references[index].get_or_insert(wkb::reference(first));
        let values = column.as_binary::<i32>();
        let stays =
            |value: &[u8]| self.purpose == Purpose::Fences && wkb::reference(value) == target;
        if values.iter().flatten().all(stays) {
            return Ok(Arc::clone(column));
        }
        let alone = decoded.events.project(&[index]).expect("it has the column");
        let reprojector = match &mut self.reprojectors[index] {
            Some(reprojector) => reprojector,
            unset => {
                let skips_shift = self.settings.geometry.skip_datum_shift == Some(true);
                // Each value states its reference, so no way from the decoder's default is needed.
                let field = schema::geometry_field(alone.schema_ref().field(0).name(), target);
                let target = target.to_string();
                let schema = Schema::new(vec![field]);
                unset.insert(BatchReprojector::new(&schema, Some(&target), skips_shift)?)
            }
        };
        let mut faults = Vec::new();
        let moved = reprojector.apply(&alone, &mut faults);
        if let Some((row, fault)) = faults.first() {
            let record = decoded.origins[*row].record;
            self.faulty_record = Some(record);
            return Err(describe(record, fault));
        }
        let pairs = values.iter().zip(moved.column(0).as_binary::<i32>());
        let chosen = pairs.map(|(value, moved)| value.filter(|value| stays(value)).or(moved));
        Ok(Arc::new(chosen.collect::<BinaryArray>()))
    }

    /// Adds the id of the faulty record to an error, if that is a fence whose id can be read.
    fn name_fence(&self, why: String, bytes: &[u8]) -> String {
        let record = self
            .faulty_record
            .filter(|_| self.purpose == Purpose::Fences);
        match record.and_then(|record| first_value(self.settings, bytes, record)) {
            Some(id) => format!("the fence `{id:.200}` cannot be loaded: {why}"),
            None => why,
        }
    }

    /// `empty` has the decoder's columns.
    fn join(self, empty: &RecordBatch) -> Result<RecordBatch, String> {
        let mut fields: Vec<FieldRef> = Vec::new();
        let mut columns = Vec::new();
        for (index, reference) in self.references.iter_mut().enumerate() {
            let field = empty.schema_ref().field(index);
            fields.push(Arc::new(match schema::reference(field) {
                Some(default) => {
                    schema::geometry_field(field.name(), *reference.get_or_insert(default))
                }
                None => field.clone(),
            }));
            let mut parts = vec![empty.column(index).as_ref()];
            parts.extend(self.batches.iter().map(|batch| batch[index].as_ref()));
            columns.push(arrow_select::concat::concat(&parts).map_err(|_| too_large())?);
        }
        let table = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns);
        Ok(table.expect("the columns keep their types"))
    }
}

/// The first field of a record. All fields are read as text, so that no bad value hides it.
fn first_value(settings: &Settings, bytes: &[u8], record: u64) -> Option<String> {
    let mut settings = settings.clone();
    for field in &mut settings.definition.fields {
        *field = with_type(field.clone(), Type::String);
    }
    let mut decoder = Decoder::new(&settings).ok()?;
    // An error ends the reading, so it carries the value.
    let found = Stream::read_all(&mut decoder, bytes, |decoded| {
        let values = decoded.events.column(0).as_string::<i32>();
        let mut rows = decoded.origins.iter().zip(values);
        match rows.find(|(origin, _)| origin.record == record) {
            Some((_, value)) => Err(value.map(str::to_owned)),
            None => Ok(()),
        }
    });
    found.err()?
}

fn describe(record: u64, fault: &Fault) -> String {
    let reason = match fault.cause {
        Cause::Encoding => NOT_TEXT,
        _ => without_advice_for_feeds(&fault.reason),
    };
    match &fault.field {
        Some(field) => format!("record {record}, field `{field}`: {reason}"),
        None => format!("record {record}: {reason}"),
    }
}

pub const NOT_TEXT: &str = "it is not valid text; save the file as UTF-8";

/// A reason may end in advice about settings that apply to the feed's messages, and not to a table.
pub fn without_advice_for_feeds(reason: &str) -> &str {
    const SETTINGS: [&str; 5] = [
        "format",
        "definition",
        "null_values",
        "locale",
        "spatial_reference",
    ];
    match reason.rsplit_once("; ") {
        Some((fault, advice)) if SETTINGS.iter().any(|word| advice.contains(word)) => fault,
        _ => reason,
    }
}

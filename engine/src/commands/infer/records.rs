//! Finds where in its messages a sample has its records, and so what `format.root` must be.
//!
//! The message itself is tried first. If it has no position, each array of objects and each string of JSON in it is
//! tried, and then those within them.

use geosluice_parse::infer::{Inferred, Sample, built_in_fields};
use geosluice_parse::{Field, Format, FormatType, Type};

use super::choice::{Choice, choose, listed};
use super::leaf::{Leaf, leaves};
use super::position::{self, ELSEWHERE, Standing};
use super::trial;
use super::words::{Words, is_among};
use crate::connectors::source::SourceSample;
use crate::error::Result;
use crate::plan::Plan;

/// Each costs an inference.
const ROOTS_TRIED_MAX: usize = 24;

/// An array of this name holds the records, even if they have no position.
const LIST_NAMES: &str = "data items records results events rows messages entries values";

/// An array of this name holds places that the sender has to do with, and not its own.
const LISTS_OF_PLACES: &str = "hotspots receivers towers cells beacons anchors neighbors neighbours stops legs destinations \
                               routes fences geofences zones vertices";

/// The sample, as one choice of `root` reads it.
pub struct Records {
    /// The feed's format, with that choice.
    pub format: Format,
    pub inferred: Inferred,
    pub leaves: Vec<Leaf>,
}

impl Records {
    /// That of its best position, if it has one.
    fn standing(&self) -> Option<Standing> {
        let root = Words::of(&self.format.root_path());
        let is_elsewhere = root.has_any(ELSEWHERE) || root.has_any(LISTS_OF_PLACES);
        let best = position::candidates(&self.leaves)
            .iter()
            .map(|candidate| candidate.standing)
            .max();
        best.filter(|&best| best != Standing::Elsewhere && !is_elsewhere)
    }

    /// Leaves out of `inherit` what no sampled record has got.
    fn without_unused_inherits(mut self) -> Self {
        let fields = &self.inferred.definition.fields;
        let has_field = |name: &String| {
            let prefix = format!("{name}_");
            let is_flattened =
                |field: &Field| self.format.flatten.is_some() && field.name.starts_with(&prefix);
            fields
                .iter()
                .any(|field| field.name == *name || is_flattened(field))
        };
        let names: Vec<_> = self
            .format
            .inherited()
            .iter()
            .filter(|name| has_field(name))
            .cloned()
            .collect();
        self.format.inherit = Some(names).filter(|names| !names.is_empty());
        self
    }

    /// The paths of the arrays of objects and the strings of JSON, from the record on.
    fn inner_roots(&self) -> Vec<&[String]> {
        let kind = self.format.kind();
        let holds_records = |leaf: &&Leaf| match &leaf.kind {
            Type::List(item) => matches!(**item, Type::Struct(_)) && !kind.is_avro(),
            Type::String => kind.is_json() && leaf.mostly(is_json) && !leaf.mostly(is_shape),
            _ => false,
        };
        // A root cannot spell a name that has a dot.
        let has_plain_names = |path: &&[String]| !path.iter().any(|name| name.contains('.'));
        let paths = self
            .leaves
            .iter()
            .filter(holds_records)
            .map(|leaf| &leaf.path[..]);
        paths.filter(has_plain_names).collect()
    }
}

fn is_json(text: &str) -> bool {
    text.starts_with("{\"")
        || text.starts_with("[{")
        || (text.starts_with('{') && text.ends_with('}') && text.contains("\":"))
}

/// Inference keeps a nested geometry as its text.
fn is_shape(text: &str) -> bool {
    let has = |name: &str| text.contains(&format!("\"{name}\""));
    let is_object = text.starts_with('{')
        && !text[1..].contains("\":{\"")
        && (has("coordinates") || has("wkb"));
    is_object
        || ["POINT", "SRID="]
            .iter()
            .any(|start| text.starts_with(start))
}

pub struct Search<'a> {
    pub plan: &'a Plan,
    pub sample: &'a mut dyn SourceSample,
    pub notes: Vec<String>,
}

impl Search<'_> {
    /// Returns `None` if the sample holds no record.
    pub fn find(&mut self) -> Result<Option<Records>> {
        let stated = self.plan.decoding.format();
        let Some(mut outermost) = self.read(stated.clone())? else {
            return Ok(None);
        };
        let kind = stated.kind();
        let is_open = stated.root.is_none()
            && stated.flatten.is_none()
            && self.plan.decoding.settings.geometry.x.is_none();
        // DDL lists the record's own fields, which show no way to it.
        let has_ddl = stated.schema.is_some() && !kind.has_own_schema_language();
        let has_root = !kind.has_features()
            && !kind.is_whole_message()
            && !matches!(kind, FormatType::Delimited | FormatType::Kura);
        if !is_open || has_ddl || !has_root {
            return Ok(Some(outermost));
        }
        if let Some(path) = change_event_root(&outermost.inferred.definition.fields) {
            let root = Some(path.into());
            if let Some(after) = self.read(Format {
                root,
                ..stated.clone()
            })? {
                self.notes.push(
                    "the records are change events; the row in `after` becomes the event, and \
                     deletes are skipped"
                        .into(),
                );
                outermost = after;
            }
        }
        self.descend(outermost).map(Some)
    }

    fn read(&mut self, format: Format) -> Result<Option<Records>> {
        let mut plan = self.plan.bare();
        plan.decoding.settings.format = format.clone();
        let Some(inferred) = infer_definition(&plan, self.sample.sample())? else {
            return Ok(None);
        };
        let mut records = Records {
            format,
            inferred,
            leaves: Vec::new(),
        };
        if records.format.inherit != self.plan.decoding.format().inherit {
            records = records.without_unused_inherits();
        }
        plan.decoding.settings.format = records.format.clone();
        plan.adopt(
            records.inferred.definition.clone(),
            &records.inferred.format,
        );
        let events = trial::sampled_events(&plan, self.sample)?;
        records.leaves = leaves(&records.inferred.definition.fields, &events);
        for (leaf, unit) in records.leaves.iter_mut().zip(&records.inferred.units) {
            leaf.unit.clone_from(unit);
        }
        Ok(Some(records))
    }

    fn descend(&mut self, outermost: Records) -> Result<Records> {
        let mut tried = vec![self.with_shapes(outermost)];
        let mut level = 0..1;
        while !level.is_empty() {
            let located: Vec<_> = level
                .clone()
                .filter(|&index| tried[index].standing().is_some())
                .collect();
            match choose(located, |&index| tried[index].standing(), |_, _| false) {
                Choice::One(index) => return Ok(tried.swap_remove(index)),
                Choice::Tie(indexes) => {
                    let roots = listed(
                        indexes
                            .iter()
                            .map(|&index| tried[index].format.root_path().join(".")),
                    );
                    self.notes.push(format!(
                        "{roots} all contain positions; set format.root to the one that \
                         contains the records"
                    ));
                    return Ok(tried.swap_remove(0));
                }
                Choice::None => {}
            }
            let formats: Vec<_> = level
                .clone()
                .flat_map(|index| inner_formats(&tried[index]))
                .collect();
            for format in formats
                .into_iter()
                .take(ROOTS_TRIED_MAX.saturating_sub(tried.len()))
            {
                if let Ok(Some(records)) = self.read(format) {
                    tried.push(self.with_shapes(records));
                }
            }
            level = level.end..tried.len();
        }
        // With no position anywhere, only a name can show where the records are.
        let is_list = |records: &Records| {
            records
                .format
                .root
                .as_deref()
                .is_some_and(|root| is_among(root, LIST_NAMES))
        };
        let is_only_member = tried[0].leaves.len() == 1 && tried.len() > 1;
        let index = tried
            .iter()
            .position(is_list)
            .unwrap_or(usize::from(is_only_member));
        Ok(tried.swap_remove(index))
    }

    /// Only a field can be a geometry, so records with a nested one and no other position are flattened.
    fn with_shapes(&mut self, records: Records) -> Records {
        let has_nested_shape = records
            .leaves
            .iter()
            .any(|leaf| leaf.is_nested() && leaf.mostly(is_shape));
        if records.standing().is_some() || !has_nested_shape {
            return records;
        }
        let format = Format {
            flatten: Some(true),
            ..records.format.clone()
        };
        let flattened = self.read(format).ok().flatten();
        flattened
            .filter(|flattened| flattened.standing().is_some())
            .unwrap_or(records)
    }
}

/// The fields that the format has by itself, or else those that the sample shows.
fn infer_definition(plan: &Plan, sample: &Sample) -> Result<Option<Inferred>> {
    let decoding = &plan.decoding;
    let built_in = built_in_fields(decoding.format()).map_err(|error| decoding.explain(error))?;
    let Some(fields) =
        built_in.map_or_else(|| decoding.fields_of_subject(), |fields| Ok(Some(fields)))?
    else {
        return decoding.infer_quietly(sample);
    };
    let mut inferred = Inferred::default();
    inferred.definition.fields = fields;
    Ok(Some(inferred))
}

/// The format for each root within the records. Whatever stands beside the way there is inherited, except other arrays.
fn inner_formats(records: &Records) -> Vec<Format> {
    if records.format.flatten.is_some() {
        return Vec::new();
    }
    let inner_roots = records.inner_roots();
    let inner_format = |path: &&[String]| {
        let mut inherit = records.format.inherited().to_vec();
        for leaf in &records.leaves {
            let shared = leaf
                .path
                .iter()
                .zip(*path)
                .take_while(|(one, other)| one == other)
                .count();
            let is_list = matches!(leaf.kind, Type::List(_)) && leaf.path.len() == shared + 1;
            if let Some(name) = leaf.path.get(shared)
                && !is_list
                && !inherit.contains(name)
            {
                inherit.push(name.clone());
            }
        }
        // Records cannot stand in a member that is inherited from above them.
        let is_own = !records.format.inherited().contains(&path[0]);
        is_own.then(|| Format {
            root: Some([&records.format.root_path()[..], path].concat().join(".")),
            inherit: Some(inherit),
            ..records.format.clone()
        })
    };
    inner_roots.iter().filter_map(inner_format).collect()
}

/// The path of `after`, if the fields are those of a change event.
fn change_event_root(fields: &[Field]) -> Option<&'static str> {
    let is_change = |fields: &[Field]| {
        let has = |name: &str| fields.iter().any(|field| field.name == name);
        has("after") && ["before", "op", "op_type"].into_iter().any(has)
    };
    let payload = fields.iter().find(|field| field.name == "payload");
    match payload.map(|field| &field.kind) {
        _ if is_change(fields) => Some("after"),
        Some(Type::Struct(members)) if is_change(members) => Some("payload.after"),
        _ => None,
    }
}

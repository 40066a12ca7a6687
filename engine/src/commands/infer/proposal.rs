//! Gives a definition its geometry and its tags, and lists the fields that must be computed for those.
//!
//! A geometry or a tag that the user has chosen stays as it is.

use geosluice_parse::{Field, GeometrySettings, NullValue, Settings, Tag, Type};
use serde::Serialize;

use super::choice::{Choice, listed};
use super::coordinates::Reading;
use super::leaf::{Leaf, number};
use super::position::{self, Candidate, Form, Standing};
use super::time::{self, Epoch};
use super::track;
use super::words::is_among;

/// A field of a `compute` step.
#[derive(Serialize)]
pub struct ComputedField {
    name: String,
    expression: String,
    tag: Tag,
}

#[derive(Default)]
pub struct Proposal {
    pub computed: Vec<ComputedField>,
    /// Coordinates that need a spatial reference before they can be used.
    pub projected: Option<GeometrySettings>,
    pub notes: Vec<String>,
}

pub struct Proposer<'a> {
    pub settings: &'a mut Settings,
    pub leaves: &'a [Leaf],
    /// The tags that the user's own steps give.
    pub tags_of_steps: &'a [Tag],
    /// Whether the types were inferred, and so may be changed.
    pub may_retype: bool,
    pub proposal: Proposal,
}

impl Proposer<'_> {
    pub fn propose(mut self) -> Proposal {
        let geometry = &self.settings.geometry;
        let is_located =
            geometry.x.is_some() || geometry.field.is_some() || self.has_tag(Tag::Geometry);
        let mut position_parent = Vec::new();
        if !is_located {
            position_parent = self.propose_position().unwrap_or_default();
        }
        if !self.has_tag(Tag::TrackId) {
            self.propose_track();
        }
        let counts_left = self.retype_counts();
        if !self.has_tag(Tag::TimeStart) {
            self.propose_time(&position_parent, &counts_left);
        }
        self.proposal
    }

    fn fields(&mut self) -> &mut [Field] {
        &mut self.settings.definition.fields
    }

    fn has_tag(&self, tag: Tag) -> bool {
        let fields = &self.settings.definition.fields;
        self.tags_of_steps.contains(&tag) || fields.iter().any(|field| field.tag == Some(tag))
    }

    fn has_field(&self, name: &str) -> bool {
        self.settings.definition.position(name).is_some()
    }

    fn note(&mut self, note: String) {
        self.proposal.notes.push(note);
    }

    /// Computes a field under the first free name that is like `wanted`.
    fn compute(&mut self, wanted: &str, expression: String, tag: Tag) {
        let mut name = wanted.to_owned();
        while self.has_field(&name) {
            name.push('_');
        }
        self.proposal.computed.push(ComputedField {
            name,
            expression,
            tag,
        });
    }

    /// Only a field can have a tag, so a member of a struct is copied into one.
    fn tag(&mut self, leaf: &Leaf, tag: Tag) {
        if leaf.is_nested() {
            self.compute(&leaf.path.join("_"), leaf.sql(), tag);
        } else {
            leaf.field(self.fields()).tag.get_or_insert(tag);
        }
    }

    /// Returns the path of the struct that has the position.
    fn propose_position(&mut self) -> Option<Vec<String>> {
        let candidates = position::candidates(self.leaves);
        let all_names = listed(candidates.iter().map(Candidate::name));
        let advice = "to locate the events, add [geometry] with x and y, or with field";
        let why_none = match position::choose_position(candidates) {
            Choice::One(candidate) => {
                self.locate_by(&candidate);
                return Some(candidate.leaves()[0].parent().to_vec());
            }
            Choice::Tie(tied) => format!(
                "the position could be {}",
                either(tied.iter().map(Candidate::name))
            ),
            Choice::None if all_names.is_empty() => "no field looks like a position".to_owned(),
            Choice::None => format!(
                "{all_names} seem to describe something other than the event's own position"
            ),
        };
        self.note(format!("{why_none}; {advice}"));
        // The first shape would locate the events, with or without its tag.
        if self.may_retype {
            for field in self
                .fields()
                .iter_mut()
                .filter(|field| field.kind == Type::Geometry)
            {
                field.kind = Type::String;
            }
        }
        None
    }

    fn locate_by(&mut self, candidate: &Candidate) {
        match &candidate.form {
            Form::Shape(leaf) => self.tag(leaf, Tag::Geometry),
            Form::Axes(x, y, Reading::Degrees) => {
                if candidate.standing == Standing::Axes {
                    self.note(format!(
                        "assuming that `{}` are longitude and latitude in degrees",
                        candidate.name()
                    ));
                }
                self.locate_by_axes(x, y);
            }
            Form::Axes(x, y, Reading::Projected) => {
                self.make_doubles(x, y);
                self.proposal.projected = Some(axes(x, y));
                self.note(
                    "the feed has no geometry yet; see the comment at the end of the feed file"
                        .into(),
                );
            }
            Form::Axes(.., Reading::Computed(expression, note))
            | Form::Pair(_, Reading::Computed(expression, note)) => {
                self.compute("geometry", expression.clone(), Tag::Geometry);
                self.proposal.notes.extend(note.clone());
            }
            Form::Axes(.., Reading::Unclear(why)) | Form::Pair(_, Reading::Unclear(why)) => {
                self.note(format!(
                    "cannot build a geometry from `{}`: {why}",
                    candidate.name()
                ));
            }
            Form::Pair(_, Reading::Degrees | Reading::Projected) => {
                unreachable!("a pair needs an expression")
            }
        }
    }

    fn locate_by_axes(&mut self, x: &Leaf, y: &Leaf) {
        let has_dot =
            |leaf: &Leaf| leaf.is_nested() && leaf.path.iter().any(|name| name.contains('.'));
        if self.has_field("geometry") || has_dot(x) || has_dot(y) {
            let expression = format!("ST_Point({}, {})", x.sql_number(), y.sql_number());
            return self.compute("geometry", expression, Tag::Geometry);
        }
        self.make_doubles(x, y);
        let GeometrySettings { x, y, .. } = axes(x, y);
        self.settings.geometry.x = x;
        self.settings.geometry.y = y;
    }

    /// Coordinates that happen to be whole or quoted in the sample are still coordinates.
    fn make_doubles(&mut self, x: &Leaf, y: &Leaf) {
        for leaf in [x, y] {
            leaf.field(self.fields()).kind = Type::Double;
        }
    }

    fn propose_track(&mut self) {
        match track::choose_track(self.leaves) {
            Choice::None => self.note(
                "no field looks like a track id; if one identifies the tracked object, give it \
                 the tag track_id"
                    .into(),
            ),
            Choice::One(leaf) => self.tag(leaf, Tag::TrackId),
            Choice::Tie(tied) => {
                let names = either(tied.into_iter().map(Leaf::dotted));
                self.note(format!(
                    "the track id could be {names}; give one of them the tag track_id"
                ));
            }
        }
    }

    /// Makes times of the counts since 1970, and returns the paths of those that stay numbers.
    fn retype_counts(&mut self) -> Vec<Vec<String>> {
        let mut left = Vec::new();
        for leaf in self.leaves {
            let Some(epoch) = Epoch::of(leaf) else {
                continue;
            };
            let has_zeros = leaf.texts().any(|text| number(text) == Some(0.0));
            // A member of a struct cannot have keys of its own.
            let needs_keys = has_zeros
                || !epoch.is_read_by_default()
                || self.settings.format.date_format.is_some();
            if !self.may_retype || (leaf.is_nested() && needs_keys) {
                left.push(leaf.path.clone());
                continue;
            }
            let field = leaf.field(self.fields());
            field.kind = Type::Timestamp;
            if !leaf.is_nested() {
                field.date_format = Some(epoch.name.into());
                field.locale = None;
            }
            if has_zeros {
                field
                    .null_values
                    .get_or_insert_default()
                    .push(NullValue::Integer(0));
            }
        }
        left
    }

    fn note_other_zone(&mut self, time: &Leaf) {
        const ZONES: &str =
            "local lt est edt cst cdt mst mdt pst pdt cet cest mez mesz eet bst ist jst aest";
        let is_zone = |leaf: &&Leaf| is_among(&leaf.own_words().joined(), "timezone tz utcoffset");
        let hint = Some(time)
            .filter(|time| time.states(ZONES))
            .or(self.leaves.iter().find(is_zone));
        if let Some(hint) = hint.filter(|_| self.settings.format.time_zone.is_none()) {
            self.note(format!(
                "a time with no offset is read as UTC, but `{}` suggests another zone; set format.time_zone",
                hint.dotted()
            ));
        }
    }

    fn propose_time(&mut self, position_parent: &[String], counts_left: &[Vec<String>]) {
        let candidate = match time::choose_time(
            self.leaves,
            position_parent,
            self.settings.format.inherited(),
        ) {
            Choice::None => {
                return self.note(
                    "no field looks like the event time; if one is, give it the type timestamp \
                     and the tag time_start"
                        .into(),
                );
            }
            Choice::One(candidate) => candidate,
            Choice::Tie(tied) => {
                let names = either(tied.iter().map(|candidate| candidate.leaf.dotted()));
                return self.note(format!(
                    "the event time could be {names}; give one of them the tag time_start"
                ));
            }
        };
        let leaf = candidate.leaf;
        self.note_other_zone(leaf);
        match candidate.form {
            time::Form::Count(epoch) if counts_left.contains(&leaf.path) => {
                self.compute("time", epoch.expression(leaf), Tag::TimeStart);
            }
            time::Form::Timestamp | time::Form::Count(_) => self.tag(leaf, Tag::TimeStart),
            // An expression reads a time in UTC.
            time::Form::Day(_) if self.settings.format.time_zone.is_some() => {
                self.note(format!(
                    "the date `{}` is not combined with its time of day, because expressions \
                     read times in UTC and the feed sets format.time_zone",
                    leaf.dotted()
                ));
            }
            time::Form::Day(clock) => {
                let expression = format!(
                    "to_timestamp(CAST(to_date({}) AS STRING) || ' ' || nullif(trim({}), ''))",
                    leaf.sql(),
                    clock.sql()
                );
                self.compute("datetime", expression, Tag::TimeStart);
            }
        }
    }
}

fn axes(x: &Leaf, y: &Leaf) -> GeometrySettings {
    GeometrySettings {
        x: Some(x.dotted()),
        y: Some(y.dotted()),
        ..GeometrySettings::default()
    }
}

fn either(names: impl Iterator<Item = String>) -> String {
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    quoted.join(", or ")
}

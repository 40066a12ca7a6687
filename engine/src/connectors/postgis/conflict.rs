//! Says what becomes of a row whose key the table has already, as `mode`, `key` and `on_conflict` set it.

use arrow_schema::Schema;
use geosluice_parse::{Tag, schema};
use serde::Deserialize;

use super::{PostgisSettings, WriteMode};
use crate::connectors::sink::SinkContext;
use crate::error::Result;
use crate::steps::expression::find_field;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    Reject,
    Ignore,
    Update,
}

#[derive(Clone)]
pub struct ConflictRule {
    /// The indexes of the fields that tell rows apart. It is empty if the feed states none.
    pub key: Vec<usize>,
    pub action: ConflictAction,
}

#[derive(Clone)]
pub enum ConflictAction {
    Reject,
    Ignore,
    Update,
    KeepLatest(Latest),
}

/// The indexes of the fields that `mode = "latest"` treats in a way of their own.
#[derive(Clone)]
pub struct Latest {
    pub time: usize,
    /// The primary geometry, and then the fields that it is built from. It is empty if there is no geometry.
    pub position: Vec<usize>,
}

impl ConflictRule {
    pub fn new(settings: &PostgisSettings, context: &SinkContext, events: &Schema) -> Result<Self> {
        let section = &context.section;
        if settings.mode == WriteMode::Latest {
            if !settings.key.is_empty() || settings.on_conflict.is_some() {
                let why = "mode = \"latest\" keeps one row for each track, so remove `key` and \
                           `on_conflict`";
                return Err(section.error("mode", why));
            }
            return Self::keeping_latest(context, events);
        }
        if settings.key.is_empty() && settings.on_conflict.is_some() {
            let why = "on_conflict needs `key`, the fields that identify a row, such as \
                       key = [\"id\", \"time\"]";
            return Err(section.error("on_conflict", why));
        }
        let mut key = Vec::new();
        for name in &settings.key {
            let field = find_field(events.fields(), name).ok_or_else(|| {
                section.error(
                    "key",
                    format!("the rows for this sink have no field `{name}`"),
                )
            })?;
            if !key.contains(&field) {
                key.push(field);
            }
        }
        let action = match settings.on_conflict {
            None | Some(OnConflict::Reject) => ConflictAction::Reject,
            Some(OnConflict::Ignore) => ConflictAction::Ignore,
            Some(OnConflict::Update) => ConflictAction::Update,
        };
        Ok(Self { key, action })
    }

    fn keeping_latest(context: &SinkContext, events: &Schema) -> Result<Self> {
        let lacks_tags = || {
            let why = "mode = \"latest\" needs a field with the tag track_id and a field with \
                       the tag time_start. Tag them in the definition, as `geosluice infer` \
                       does, and include them in any `select`";
            context.section.error("mode", why)
        };
        let track_id = schema::tagged(events, Tag::TrackId).ok_or_else(lacks_tags)?;
        let time = schema::tagged(events, Tag::TimeStart).ok_or_else(lacks_tags)?;
        let mut position = Vec::from_iter(schema::primary_geometry(events));
        if !position.is_empty() {
            let geometry = &context.decoding.settings.geometry;
            for name in [&geometry.x, &geometry.y, &geometry.z]
                .into_iter()
                .flatten()
            {
                position.extend(find_field(events.fields(), name));
            }
        }
        Ok(Self {
            key: vec![track_id],
            action: ConflictAction::KeepLatest(Latest { time, position }),
        })
    }

    /// Whether a row that has no position leaves this field as it is stored.
    pub fn is_position(&self, field: usize) -> bool {
        self.latest()
            .is_some_and(|latest| latest.position.contains(&field))
    }

    pub fn latest(&self) -> Option<&Latest> {
        match &self.action {
            ConflictAction::KeepLatest(latest) => Some(latest),
            _ => None,
        }
    }
}

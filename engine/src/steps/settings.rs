//! What the plan asks of a type of `[[steps]]`.

use arrow_schema::SchemaRef;
use geosluice_parse::geometry::Reference;

use super::query::OpenQuery;
use super::tracking::Tracking;
use crate::decode::Decoding;
use crate::error::Result;
use crate::observe::metrics::Tables;
use crate::runtime::step::Step;
use crate::settings::Section;

/// The keys of one step. All lanes of a feed share them.
pub trait StepSettings: Send + Sync {
    /// Finds the faults that show without a definition.
    fn check(&self, section: &Section) -> Result<()>;

    /// Whether it remembers tracks, so that the feed needs a place for their state.
    fn has_tracks(&self) -> bool {
        false
    }

    fn raises_alerts(&self) -> bool {
        false
    }

    /// Makes one lane's copy of the step. `schema` is that of the events that come in.
    fn build(&self, context: &StepContext, schema: &SchemaRef) -> Result<Box<dyn Step>>;
}

pub struct StepContext<'a> {
    pub name: &'a str,
    /// The step's table in the feed file.
    pub section: &'a Section,
    pub decoding: &'a Decoding,
    /// The spatial reference that the geometries have been transformed to. One that the step adds must be in it too.
    pub target: Option<Reference>,
    /// Where a step with a table reports how that is doing.
    pub tables: &'a Tables,
    pub tracking: &'a Tracking,
    /// Whether a later step remembers tracks, whose state may then depend on the results of this one.
    pub precedes_tracks: bool,
    pub open_query: OpenQuery,
}

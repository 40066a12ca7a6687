//! What the runtime asks of a step that has state.

use std::any::Any;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::error::Result;
use crate::runtime::position::Partition;

/// The part of a [`Step`](crate::runtime::step::Step) that remembers. It has a state for each partition.
///
/// Its results must depend on nothing but the partition's records, its [`Scope`] and the calls here. A step that
/// only needs its table logged can leave out all from [`Self::is_due`] on.
pub trait Stateful {
    /// Names its state in the log. A step whose key has changed starts anew.
    fn key(&self) -> &str;

    /// The columns of its alerts, if it raises any.
    fn alert_schema(&self) -> Option<&SchemaRef> {
        None
    }

    /// The newest version of the table that it consults, if it has one.
    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        None
    }

    /// Makes a table again from what [`StepTable::to_bytes`] gave. It gives `None` if the step has been edited so that
    /// it cannot use that table.
    fn read_table(&self, _bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        Ok(None)
    }

    /// Is called before each batch, which has the records of one partition.
    fn set_scope(&mut self, scope: Scope);

    /// Whether a tick at this time, in Unix milliseconds, might raise an alert.
    fn is_due(&self, _partition: &Partition, _now: i64) -> bool {
        false
    }

    /// The partition has had no further record until `now`. Returns the alerts that this raises.
    fn tick(&mut self, _partition: &Partition, _now: i64) -> Vec<RecordBatch> {
        Vec::new()
    }

    /// Records may have been passed over, so the time until the next record or tick is not to count as silence.
    fn pause_clock(&mut self, _partition: &Partition) {}

    /// Hands over the pieces of a snapshot: of all state, or of what has changed since the last call or load.
    fn save(
        &mut self,
        _partition: &Partition,
        _is_full: bool,
        _take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        Ok(())
    }

    /// Takes the pieces of a full snapshot, and then those of later ones, in order.
    fn load(&mut self, _partition: &Partition, _piece: &[u8]) -> Result<()> {
        Ok(())
    }

    fn release(&mut self, _partition: &Partition) {}

    /// All that happens until [`Self::end_trial`] is then taken back.
    fn begin_trial(&mut self) {}

    fn end_trial(&mut self) {}
}

/// A table that a step's results depend on, such as a set of fences.
pub trait StepTable: Any + Send + Sync {
    /// It is the same for equal tables.
    fn digest(&self) -> &str;

    fn to_bytes(&self) -> Vec<u8>;
}

/// What holds for the next batch.
#[derive(Clone)]
pub struct Scope {
    /// The partition whose state the records belong to. With none, they change no state, and count as late.
    pub partition: Option<Partition>,
    /// The version of the step's table that is in effect.
    pub table: Option<Arc<dyn StepTable>>,
    /// A timestamp past this lay in the future when its message was first read. It is in Unix milliseconds.
    pub ceiling: i64,
    /// Whether the records have been read before, and so counted.
    pub is_repeat: bool,
}

impl Scope {
    /// A replayed record is out of its place, so it must change no state.
    pub fn for_replay() -> Self {
        Self {
            partition: None,
            table: None,
            ceiling: 0,
            is_repeat: false,
        }
    }
}

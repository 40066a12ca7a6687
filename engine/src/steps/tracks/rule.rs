//! What differs between the steps that remember tracks.

use std::sync::Arc;

use super::alerts::Raiser;
use super::fix::Stamp;
use super::wire::{Reader, Writer};
use crate::error::Result;
use crate::runtime::state::StepTable;

/// What a step keeps of one track. A new track has the default.
pub trait Remembered: Default + Clone + Send {
    fn write(&self, out: &mut Writer);

    fn read(input: &mut Reader) -> Option<Self>;

    /// The feed now lists other fields for its alerts, so the remembered ones are of no use.
    fn drop_fields(&mut self) {}
}

/// What happens to a track between its events.
pub trait Rule: Send {
    type State: Remembered;

    /// The step's `type`.
    const TYPE: &str;

    /// After how many milliseconds of silence [`Self::time_out`] is to be called, if it is.
    fn timeout(&self, _state: &Self::State) -> Option<i64> {
        None
    }

    /// `last` is the track's last event. The state must have no timeout afterwards.
    fn time_out(&self, _state: &mut Self::State, _last: Stamp, _alerts: &mut Raiser) {}

    /// The track is about to be forgotten, so what is open must end.
    fn end(&self, _state: &Self::State, _last: Stamp, _alerts: &mut Raiser) {}

    /// Is shown each state that has been loaded from a snapshot.
    fn adopt(&self, _state: &mut Self::State) {}

    /// See [`Stateful::newest_table`](crate::runtime::state::Stateful::newest_table).
    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        None
    }

    fn read_table(&self, _bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        Ok(None)
    }
}

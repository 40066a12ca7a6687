//! What the steps that remember tracks have in common.
//!
//! Such a step is a [`Rule`], which says what it keeps of a track, around a [`Tracker`]. That finds each event's
//! track, keeps late events away from it, runs the timers, and saves and loads the state.
//!
//! | Module | Job |
//! |---|---|
//! | `tracker`, `timing`, `rule` | One lane's tracks of one step, what the clock does to them, and what differs between steps |
//! | `table`, `key`, `timers`, `clock` | The tracks of one partition |
//! | `snapshot`, `wire` | Their stored form |
//! | `columns`, `cells`, `sighting` | From the events' columns to the bytes that are remembered, and back |
//! | `fix`, `alerts` | An event's place in its track, and the columns of the alerts that it raises |

mod alerts;
pub mod cells;
mod clock;
mod columns;
mod fix;
mod key;
mod rule;
mod sighting;
mod snapshot;
mod table;
mod timers;
mod timing;
mod tracker;
mod wire;

pub use self::alerts::{Alert, AlertKind, Raiser, alert_schema};
pub use self::columns::{EventColumns, Needs};
pub use self::fix::{Fix, Stamp};
pub use self::rule::{Remembered, Rule};
pub use self::sighting::Sighting;
pub use self::tracker::Tracker;
pub use self::wire::{Reader, Writer};

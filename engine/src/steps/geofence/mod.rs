//! The `geofence` step. It adds to each event the ids of the [fences](super::fences) that hold it, and may raise alerts
//! as tracks come and go.
//!
//! | Module | Job |
//! |---|---|
//! | `settings`, `step` | The step's keys, and one lane's copy of it |
//! | `visits` | What it remembers of a track |
//! | `rule` | From an event's fences to the alerts |
//! | `logged` | Has the state log say which fences held for which records |

mod logged;
mod rule;
mod settings;
mod step;
mod visits;

pub use self::settings::GeofenceSettings;

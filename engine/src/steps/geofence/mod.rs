//! The `geofence` step, which adds to each event the ids of the [fences](super::fences) that hold it.

mod settings;
mod step;

pub use self::settings::GeofenceSettings;

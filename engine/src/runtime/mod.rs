//! Moves records from a source, through steps, to sinks, and decides when each of them commits.
//!
//! | Module | Holds |
//! |---|---|
//! | [`source`], [`step`], [`sink`], [`rejects`], [`observer`] | The traits that the rest of the program implements |
//! | [`parcel`], [`envelope`], [`events`] | The data on its way |
//! | [`position`], [`passes`], [`progress`] | How far each sink has come |
//! | [`ledger`] | When to read, commit and give partitions up |
//! | [`pipeline`] | What happens to one batch |
//! | [`lane`] | The two threads that run all of it |
//!
//! Nothing here names a broker, a database or the feed file, so the seeded simulation runs this very code.

pub mod envelope;
pub mod events;
pub mod lane;
pub mod ledger;
pub mod observer;
pub mod parcel;
pub mod passes;
pub mod pipeline;
pub mod position;
pub mod progress;
pub mod rejects;
pub mod sink;
pub mod source;
pub mod step;

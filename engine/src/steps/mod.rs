//! What is done to events between the decoder and the sinks. Each step implements [`Step`](crate::runtime::step::Step).
//!
//! A type of `[[steps]]` also has a struct of [`settings`]. Those that take an [`expression`] use an [`evaluator`].
//! Those that consult a file or a database load it as a [`table`]. Those that remember earlier events keep [`tracks`],
//! and share the feed's [`tracking`].

pub(crate) mod compute;
pub(crate) mod drop_empty;
mod evaluator;
pub mod expression;
pub mod fences;
pub(crate) mod filter;
pub(crate) mod gap;
pub(crate) mod geofence;
pub(crate) mod incident;
pub(crate) mod lookup;
pub(crate) mod motion;
pub(crate) mod query;
pub(crate) mod reproject;
pub(crate) mod select;
pub(crate) mod settings;
pub(crate) mod table;
pub(crate) mod tracking;
pub(crate) mod tracks;

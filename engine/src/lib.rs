//! The `geosluice` program. It is a library only so that its tests, benchmarks and fuzzers can reach inside.

pub mod commands;
pub mod config;
mod durable;
pub mod encode;
mod error;
pub mod fleet;
pub mod kafka;
pub mod ledger;
mod log;
mod metrics;
mod pipeline;
pub mod position;
mod rejects;
pub mod sink;
mod source;

pub use error::{Error, Result};

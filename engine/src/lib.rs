//! The `geosluice` program. It is a library only so that its tests, benchmarks and fuzzers can reach inside.

pub mod commands;
pub mod config;
mod cores;
mod durable;
pub mod encode;
mod envelope;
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
mod state;
mod stop;

pub use error::{Error, Result};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

//! Kafka as a source, as a sink, and as the store of rejects.

pub mod batch;
pub mod client;
mod fetch;
pub mod rejects;
pub mod sink;
pub mod source;
pub mod wire;

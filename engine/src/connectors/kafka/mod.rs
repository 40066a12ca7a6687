//! Kafka as a source, as a sink, and as the store of rejects.
//!
//! [`client`] wraps librdkafka for all three. The source gets its messages from [`fetch`], which does without
//! librdkafka where it can, on top of [`wire`] and [`batch`].

pub mod batch;
pub mod client;
mod fetch;
pub mod rejects;
pub mod sink;
pub mod source;
mod state;
pub mod wire;

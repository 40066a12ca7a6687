//! Sources and sinks, each in a folder of its own with the struct of its settings.
//!
//! A connector implements [`source::SourceConnector`] or [`sink::SinkConnector`], and `plan/connectors.rs` names it.
//! Connectors do not import each other. What several need stands in the files beside their folders.

pub mod columns;
pub mod file;
pub mod geoparquet;
pub mod kafka;
pub mod mqtt;
pub mod null;
pub mod postgis;
pub mod replay;
pub mod sink;
pub mod source;
pub mod state;
mod state_log;
pub mod status;
pub mod stdout;

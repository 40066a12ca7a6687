//! Sources and sinks.

pub mod columns;
pub mod file;
pub mod geoparquet;
pub mod kafka;
pub mod mqtt;
pub mod null;
pub mod postgis;
pub mod state;
pub mod stdout;

//! The `geosluice` program. It is a library only so that its tests, benchmarks and fuzzers can reach inside.

pub mod commands;
pub mod config;
pub mod connectors;
mod decode;
pub mod encode;
mod error;
mod import;
mod observe;
mod pipeline;
mod rejects;
pub mod runtime;
pub mod sink;
mod steps;
mod support;
mod tls;

pub use error::{Error, Result};

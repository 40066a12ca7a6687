//! The `geosluice` program. It is a library only so that its tests, benchmarks and fuzzers can reach inside.
//!
//! Imports go one way. Each module uses only those before it:
//!
//! `error`, `support`, `runtime`, `encode`, `observe`, `settings`, `tls`, `oauth`, `decode`, `steps`, `connectors`,
//! `plan`, `import`, `commands`.

pub mod commands;
pub mod connectors;
mod decode;
pub mod encode;
mod error;
mod import;
mod oauth;
mod observe;
pub mod plan;
pub mod runtime;
mod settings;
pub mod steps;
mod support;
mod tls;

pub use error::{Error, Result};

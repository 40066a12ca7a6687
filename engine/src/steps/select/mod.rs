//! The `select` step.

pub mod list;

//! Turns messages into events.

pub mod registry;

//! What is done to events between the decoder and the sinks.

pub mod select;

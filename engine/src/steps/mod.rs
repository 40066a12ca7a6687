//! What is done to events between the decoder and the sinks. Each step implements [`Step`](crate::runtime::step::Step).

pub mod drop_empty;
pub mod reproject;
pub mod select;

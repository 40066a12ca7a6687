//! Where messages come from.

pub mod kafka;
mod parcel;

pub use parcel::{Envelope, Envelopes, Parcel};

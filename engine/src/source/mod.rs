//! Where messages come from.

pub mod files;
pub mod kafka;
mod parcel;

pub use parcel::Parcel;

//! Runs a feed.

pub mod envelope;
pub mod ledger;
pub mod parcel;
pub mod passes;
pub mod position;

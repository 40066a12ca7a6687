//! Where messages come from.

mod binary_file;
mod container;
pub mod file_positions;
pub mod files;
pub mod kafka;
pub mod mqtt;
mod parcel;

pub use binary_file::BinaryFile;
pub use parcel::Parcel;

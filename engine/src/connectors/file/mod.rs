//! Files as a source, and as the store of rejects.

pub mod binary_file;
mod container;
pub mod input;
pub mod positions;
pub mod rejects;

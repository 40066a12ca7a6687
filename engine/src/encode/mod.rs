//! Events as bytes.

mod column;
pub mod json;
pub mod scalar;

pub use column::{Column, Values};

//! The structure of delimited text. Nothing here knows a type.

mod dialect;
mod split;

pub(crate) use dialect::Dialect;
pub use dialect::unescape;
pub(crate) use split::{End, Split};

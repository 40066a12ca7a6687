//! Oracles for property tests and fuzzers. Each `assert` function takes any bytes, and panics if
//! the decoder disagrees with a simpler, independent reading of them.
//!
//! For delimited text, that reading is the *twin*: a slow parser that is written to be obviously
//! right.

mod agreement;
mod delimited;
mod geometry;
mod json;
mod split;
mod value;

pub use self::agreement::{assert_agreement, settings};
pub use self::delimited::Outcome;
pub use self::geometry::assert_geometry_agreement;
pub use self::json::{assert_json_agreement, assert_json_shortcuts_agree};

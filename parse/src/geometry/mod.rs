//! Shapes, their spatial references, and the extended WKB in which columns hold them.

mod locate;
mod reference;
pub mod wkb;

pub(crate) use locate::Locate;
pub use reference::Reference;

/// x, y and z. A position with no height has a NaN there.
pub type Position = [f64; 3];

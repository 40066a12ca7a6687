//! Fences: loads them, indexes them, and says which of them hold an event.

mod anchors;
mod curve;
mod earth;
mod grid;
mod holdings;
mod ids;
mod locator;
mod map;
mod outline;
mod part;
mod plane;
mod search;
mod set;
mod space;
mod stored;
mod validity;

pub use self::set::{Feature, FenceSet};
pub use self::{holdings::Holdings, locator::Locator};
/// The fences of a set are numbered in the order of their ids' bytes.
pub type FenceIndex = u32;

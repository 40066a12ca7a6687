//! Fences: loads them, indexes them, and says which of them hold an event.
//!
//! A [`FenceSet`] never changes, and all lanes share it. Each lane asks it through a [`Locator`] of its own.
//!
//! | Module | Job |
//! |---|---|
//! | `plane`, `part`, `validity` | Exact geometry on the map, and the rules for a fence's shape |
//! | `grid`, `anchors` | The indexes on the map |
//! | `space`, `earth`, `curve`, `outline` | Distances in metres, for radii and margins |
//! | `set`, `ids`, `stored` | The fences with their indexes, and their stored form |
//! | `search` | Questions in the fences' own reference |
//! | `map`, `locator`, `holdings` | The same questions about events, and the answers for a batch |
//! | `load` | From a step's keys to its fences |
//! | `drawing` | The fences for the status page |

mod anchors;
mod curve;
mod drawing;
mod earth;
mod grid;
mod holdings;
mod ids;
mod load;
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

pub use self::holdings::Holdings;
pub(crate) use self::load::{FenceCache, FenceSettings, Fences, Radius};
pub use self::locator::Locator;
pub use self::set::{Feature, FenceSet};

/// The fences of a set are numbered in the order of their ids' bytes.
pub type FenceIndex = u32;

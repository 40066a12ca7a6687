//! Fences: loads them, indexes them, and says which of them hold an event.

mod anchors;
mod grid;
mod part;
mod plane;
mod validity;

/// The fences of a set are numbered in the order of their ids' bytes.
pub type FenceIndex = u32;

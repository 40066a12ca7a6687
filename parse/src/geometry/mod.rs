//! Shapes, their spatial references, and the extended WKB in which columns hold them.

mod json;
mod locate;
mod place;
mod read;
mod reference;
mod rings;
mod shape;
mod transform;
pub mod wkb;
mod wkt;

pub(crate) use locate::Locate;
pub use place::Globe;
pub(crate) use read::{MEASURED, ShapeReader};
pub use reference::Reference;
pub use shape::{Kind, Position, Shape};

//! Shapes, their spatial references, and the extended WKB in which columns hold them.

mod antimeridian;
mod esri;
mod json;
mod locate;
mod place;
mod point_tree;
mod quantization;
mod read;
mod reference;
mod rings;
mod shape;
mod transform;
pub mod wkb;
mod wkb_input;
mod wkt;

pub(crate) use esri::FEATURE_SET;
pub(crate) use locate::Locate;
pub use place::Globe;
pub(crate) use quantization::Quantization;
pub(crate) use read::ShapeReader;
pub use reference::Reference;
pub use shape::{Kind, Position, Shape};

//! Shapes, their spatial references, and the extended WKB in which columns hold them.

mod antimeridian;
mod area;
mod bounds;
mod codes;
mod crs_wkt;
mod esri;
mod grid_folders;
mod identify;
mod json;
mod leg;
mod locate;
mod operation;
mod place;
mod point_tree;
mod proj;
mod projection;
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
pub use grid_folders::grid_folders;
pub(crate) use locate::Locate;
pub use operation::Operation;
pub use place::Globe;
pub use proj::Grid;
pub(crate) use quantization::Quantization;
pub(crate) use read::ShapeReader;
pub use reference::Reference;
pub use shape::{Kind, Position, Shape};
pub use transform::{Elsewhere, Transformation, transformations_in_use};

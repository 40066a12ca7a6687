//! Reads geometries, checks them against their spatial reference, and transforms them.
//!
//! A geometry passes through two stages. While records are decoded, `read` turns each value, in
//! whichever notation it has, into the extended WKB that columns hold (`wkb`). When a batch is
//! complete, `columns` builds points from x and y, and has `reproject` check and transform every
//! value. That takes a `route` between two references, which PROJ computes (`proj`), and may need
//! a cut at the `antimeridian`.
//!
//! Throughout, x is the longitude or the easting, whatever order a reference's definition has.

mod antimeridian;
mod area;
mod bounds;
mod codes;
mod columns;
mod crs_wkt;
mod esri;
mod field;
mod globe;
mod grid_folders;
mod identify;
mod json;
mod json_values;
mod operation;
mod point_tree;
mod proj;
mod projection;
mod quantization;
mod read;
mod reference;
mod reproject;
mod reprojection;
mod rings;
mod route;
mod rules;
mod shape;
mod transformer;
mod value_reprojector;
pub mod wkb;
mod wkb_input;
mod wkt;

pub(crate) use columns::GeometryColumns;
pub use columns::{BatchReprojector, PointBuilder};
pub(crate) use esri::FEATURE_SET;
pub use field::geometry_field;
pub(crate) use field::reference_of;
pub use globe::Globe;
pub use grid_folders::grid_folders;
pub use operation::Operation;
pub use proj::Grid;
pub(crate) use quantization::Quantization;
pub(crate) use read::ShapeReader;
pub use reference::Reference;
pub use route::{OutsideArea, Transformation, transformations_in_use};
pub(crate) use rules::ShapeRules;
pub use shape::{GeometryType, Position, Shape};
pub use value_reprojector::ValueReprojector;

//! The part of `geosluice check` that reports how coordinates are transformed.
//!
//! For each pair of spatial references, it lists the operations that PROJ offers, and the more
//! accurate ones that a missing grid file would allow.

use geosluice_parse::geometry::{
    Operation, OutsideArea, Transformation, grid_folders, transformations_in_use,
};

use crate::error::{Error, Result};
use crate::observe::log;

/// An old datum of a large country has dozens of operations.
const OPERATIONS_SHOWN_MAX: usize = 8;

/// Call it after the sample is decoded, since records can bring references of their own.
pub fn report() -> Result<()> {
    for transformation in transformations_in_use().map_err(Error::Config)? {
        log::info(describe_transformation(&transformation));
        if !transformation.better_operations.is_empty() {
            log::info(describe_missing_grids(&transformation));
        }
    }
    Ok(())
}

fn describe_transformation(transformation: &Transformation) -> String {
    let Transformation { from, to, .. } = transformation;
    let title = format!("ok: the transformation from {from:.60} to {to:.60}");
    let ballpark =
        "a ballpark transformation with no datum shift, which can be off by hundreds of metres";
    if transformation.operations.is_empty() {
        return format!("{title} is {ballpark}");
    }
    let mut text = format!(
        "{title} uses{}",
        list_operations(&transformation.operations)
    );
    match transformation.elsewhere {
        OutsideArea::NearestOperation => {}
        OutsideArea::Ballpark => text += &format!("\n  far from these areas, {ballpark}"),
        OutsideArea::Reject => {
            text += "\n  far from these areas, a point that these operations would move by more than 10 m is rejected, unless geometry.skip_datum_shift is set";
        }
    }
    text
}

fn describe_missing_grids(transformation: &Transformation) -> String {
    let folders: Vec<_> = grid_folders()
        .iter()
        .map(|folder| folder.display().to_string())
        .collect();
    let mut text = format!(
        "note: a grid file in {} would allow{}",
        folders.join(" or "),
        list_operations(&transformation.better_operations)
    );
    if !cfg!(feature = "geotiff") {
        text += "\n  to read a .tif file, build with `--features geotiff`";
    }
    text
}

/// Describes each operation on an indented line of its own.
fn list_operations(operations: &[Operation]) -> String {
    let mut text = String::new();
    for operation in operations.iter().take(OPERATIONS_SHOWN_MAX) {
        text += &format!("\n  {}", describe_operation(operation));
    }
    if operations.len() > OPERATIONS_SHOWN_MAX {
        text += &format!("\n  and {} more", operations.len() - OPERATIONS_SHOWN_MAX);
    }
    text
}

fn describe_operation(operation: &Operation) -> String {
    let accuracy = match operation.accuracy_metres {
        Some(0.0) => "exact".to_owned(),
        Some(metres) => format!("accurate to {} m", (metres * 1000.0).round() / 1000.0),
        None => "of unknown accuracy".to_owned(),
    };
    let mut text = format!("{}: {accuracy}", operation.name);
    for grid in &operation.grids {
        let path_or_name = grid.path.as_ref().unwrap_or(&grid.name);
        text += &format!(", with the grid {path_or_name}");
    }
    if !operation.area_name.is_empty() {
        let area = shorten(operation.area_name.trim_end_matches('.'));
        text += &format!(", for {area}");
    }
    text
}

/// Cuts the name of an area short, since it can list every county.
fn shorten(name: &str) -> String {
    const CHARACTERS_MAX: usize = 70;
    match name.char_indices().nth(CHARACTERS_MAX) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

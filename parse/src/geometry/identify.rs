//! Finds the code of the reference system that a WKT describes.
//!
//! The code and the name that a WKT states only say which codes to try. The WKT is the same system
//! as one of them if it gives the same coordinates. Throughout, `own` is the WKT's system, and
//! `known` is that of the code.

use super::area::Location;
use super::codes::{self, CodeInfo};
use super::crs_wkt::{CrsWkt, is_wkid_authority};
use super::proj::{CrsKind, OperationSearch, Pipeline, ProjContext, ProjObject};
use super::projection::Projection;

const WGS84: u32 = 4326;
/// Some tolerance is needed, since programs round parameters differently.
const SAME_PROJECTION_METRES: f64 = 0.01;
const SAME_DATUM_METRES: f64 = 0.1;
/// A TOWGS84 is often an older edition of the published shift.
const SAME_SHIFT_METRES: f64 = 1.0;

/// Whether the axes that PROJ reads from a WKT can be relied on.
#[derive(Clone, Copy, PartialEq)]
enum WktAxes {
    Stated,
    /// PROJ reads them as east and north, but they are those of the stated code. GDAL writes the
    /// Krovak projection in this way.
    Unstated,
}

pub(super) fn identify(database: &ProjContext, wkt: &CrsWkt, crs: &ProjObject) -> Option<u32> {
    let wkid = if wkt.is_pair() {
        find_wkid(database, wkt, &crs.component(0)?)
    } else {
        find_wkid(database, wkt, crs)
    };
    Some(CodeInfo::find_in(database, wkid?)?.latest)
}

fn find_wkid(database: &ProjContext, wkt: &CrsWkt, crs: &ProjObject) -> Option<u32> {
    let is_match = |wkid: u32, axes: WktAxes| {
        codes::definition(database, wkid).is_some_and(|known| is_same(database, crs, &known, axes))
    };
    let axes = if wkt.states_axes() {
        WktAxes::Stated
    } else {
        WktAxes::Unstated
    };
    if let Some(wkid) = wkt.stated_code()
        && is_match(wkid, axes)
    {
        return Some(wkid);
    }

    // Each search reads every name in the database, so the next is made only if one fails.
    let name = wkt.name()?;
    let first_match = |systems: Vec<ProjObject>| {
        let mut wkids = ranked_wkids(systems, name).into_iter();
        wkids.find(|&wkid| is_match(wkid, WktAxes::Stated))
    };
    let by_name = first_match(database.crs_named(name))
        .or_else(|| first_match(database.crs_named(&crs.name())))
        .or_else(|| first_match(database.crs_named_like(name.trim_start_matches("GCS_"))));
    if by_name.is_none() && is_match(WGS84, WktAxes::Stated) {
        return Some(WGS84);
    }
    by_name
}

/// A system's own name counts more than an alias, and a code in use more than a deprecated one.
fn ranked_wkids(mut systems: Vec<ProjObject>, name: &str) -> Vec<u32> {
    systems.sort_by_key(|crs| (crs.name() != name, crs.is_deprecated(), crs.id()));
    systems
        .iter()
        .filter_map(ProjObject::id)
        .filter(|(authority, _)| is_wkid_authority(authority))
        .map(|(_, code)| code)
        .collect()
}

fn is_same(database: &ProjContext, own: &ProjObject, known: &ProjObject, axes: WktAxes) -> bool {
    let Some(own_2d) = own.to_2d() else {
        return false;
    };
    let Some(unbound) = own_2d.unbound() else {
        return false;
    };
    let Some(known_2d) = known.to_2d() else {
        return false;
    };
    if !has_same_heights(own, known) || !is_same_horizontal(&unbound, &known_2d, axes) {
        return false;
    }
    let has_own_shift = own_2d.kind() == CrsKind::Bound;
    !has_own_shift || has_published_shift(database, &own_2d, &known_2d)
}

fn has_same_heights(own: &ProjObject, known: &ProjObject) -> bool {
    let has_third_axis = |crs: &ProjObject| crs.unbound().and_then(|crs| crs.axis(2)).is_some();
    match (vertical(own), vertical(known)) {
        (Some(own), Some(known)) => own.is_equivalent(&known),
        (None, None) => has_third_axis(own) == has_third_axis(known),
        _ => false,
    }
}

fn vertical<'c>(crs: &ProjObject<'c>) -> Option<ProjObject<'c>> {
    crs.unbound()?.component(1)?.unbound()
}

fn is_same_horizontal(own: &ProjObject, known: &ProjObject, axes: WktAxes) -> bool {
    if own.kind() != known.kind() {
        return false;
    }
    if own.is_equivalent(known) {
        return true;
    }
    has_same_datum(own, known) && has_same_coordinates(own, known, axes)
}

/// Two names may mean one datum. EPSG renames datums, and moves a country's codes from a
/// continental datum to that country's realization of it.
fn has_same_datum(own: &ProjObject, known: &ProjObject) -> bool {
    let Some(own_datum) = own.datum() else {
        return false;
    };
    let Some(known_datum) = known.datum() else {
        return false;
    };
    if own_datum.is_equivalent(&known_datum) {
        return true;
    }
    if !has_same_ellipsoid(own, known) {
        return false;
    }
    let has_same_id = own_datum.id().is_some() && own_datum.id() == known_datum.id();
    has_same_id || has_null_shift(own, known)
}

fn has_same_ellipsoid(own: &ProjObject, known: &ProjObject) -> bool {
    let Some([own_major, own_minor]) = own.ellipsoid() else {
        return false;
    };
    let Some([known_major, known_minor]) = known.ellipsoid() else {
        return false;
    };
    (own_major - known_major).abs() <= SAME_PROJECTION_METRES
        && (own_minor - known_minor).abs() <= SAME_PROJECTION_METRES
}

/// Whether it is published that the coordinates of one are those of the other.
fn has_null_shift(own: &ProjObject, known: &ProjObject) -> bool {
    own.operations_to(known, OperationSearch::PublishedGrids)
        .iter()
        .any(is_accurate_null_shift)
}

fn is_accurate_null_shift(operation: &ProjObject) -> bool {
    let is_accurate = operation
        .accuracy()
        .is_some_and(|metres| metres <= SAME_DATUM_METRES);
    if !is_accurate {
        return false;
    }
    let Some(pipeline) = Pipeline::new(operation) else {
        return false;
    };
    pipeline
        .steps()
        .all(|step| step == "noop" || step == "axisswap")
}

/// Whether both project locations all over the known system's area to the same points.
fn has_same_coordinates(own: &ProjObject, known: &ProjObject, axes: WktAxes) -> bool {
    let Some((area, _)) = known.area_of_use() else {
        return false;
    };
    let has_unstated_south_west_axes = axes == WktAxes::Unstated
        && known.axis(0).is_some_and(|axis| axis.direction == "south")
        && known.axis(1).is_some_and(|axis| axis.direction == "west");
    let Some(own) = Projection::new(own) else {
        return false;
    };
    let Some(known) = Projection::new(known) else {
        return false;
    };
    let agrees = |location| match (own.project(location), known.project(location)) {
        (Some([x, y]), Some(point)) if has_unstated_south_west_axes => {
            known.metres_between([-y, -x], point) <= SAME_PROJECTION_METRES
        }
        (Some(own_point), Some(point)) => {
            known.metres_between(own_point, point) <= SAME_PROJECTION_METRES
        }
        (None, None) => true,
        _ => false,
    };
    known.project(area.centre()).is_some() && area.samples().all(agrees)
}

/// Whether the WKT's own shift to WGS 84 is one that PROJ has for the code.
fn has_published_shift(database: &ProjContext, own: &ProjObject, known: &ProjObject) -> bool {
    let Some(stated) = centre_in_wgs84(database, own, known).pop() else {
        return false;
    };
    centre_in_wgs84(database, known, known)
        .into_iter()
        .any(|published| published.metres_to(stated) <= SAME_SHIFT_METRES)
}

/// Where each operation of `crs` without a grid puts the centre of the area of `known`.
fn centre_in_wgs84(database: &ProjContext, crs: &ProjObject, known: &ProjObject) -> Vec<Location> {
    let centre = || {
        let (area, _) = known.area_of_use()?;
        let projection = Projection::new(crs)?;
        Some(projection.reorder(projection.project(area.centre())?))
    };
    let Some(centre) = centre() else {
        return Vec::new();
    };
    let Some(wgs84) = codes::definition(database, WGS84) else {
        return Vec::new();
    };
    let shift = |operation: &ProjObject| {
        let [latitude, longitude] = Pipeline::new(operation)?.forward(centre).ok()?;
        Some(Location {
            longitude,
            latitude,
        })
    };
    let operations = crs.operations_to(&wgs84, OperationSearch::Everything);
    operations
        .iter()
        .filter(|operation| operation.grids().is_empty())
        .filter_map(shift)
        .collect()
}

//! Finds the code of the reference system that a WKT describes.
//!
//! The WKT's own code and its name only say which codes to try. It is one of them if it gives the same coordinates.

use super::area::Location;
use super::codes::{self, Code};
use super::crs_wkt::{CrsWkt, is_wkid_authority};
use super::proj::{Context, CrsKind, Object, Pipeline, Search};
use super::projection::Projection;

const WGS84: u32 = 4326;
/// Programs round parameters differently.
const SAME_PROJECTION_METRES: f64 = 0.01;
const SAME_DATUM_METRES: f64 = 0.1;
/// A TOWGS84 is often an older edition of the published shift.
const SAME_SHIFT_METRES: f64 = 1.0;

#[derive(Clone, Copy, PartialEq)]
enum Axes {
    AsRead,
    /// PROJ reads them as east and north, but they are those of the stated code. GDAL writes Krovak so.
    Unstated,
}

pub(super) fn identify(database: &Context, wkt: &CrsWkt, crs: &Object) -> Option<u32> {
    let wkid = if wkt.is_pair() {
        find_wkid(database, wkt, &crs.component(0)?)
    } else {
        find_wkid(database, wkt, crs)
    };
    Some(Code::find_in(database, wkid?)?.latest)
}

fn find_wkid(database: &Context, wkt: &CrsWkt, crs: &Object) -> Option<u32> {
    let is_match = |wkid: u32, axes: Axes| {
        codes::definition(database, wkid).is_some_and(|known| is_same(database, crs, &known, axes))
    };
    let axes = if wkt.states_axes() {
        Axes::AsRead
    } else {
        Axes::Unstated
    };
    if let Some(wkid) = wkt.stated_code()
        && is_match(wkid, axes)
    {
        return Some(wkid);
    }

    // Each search reads every name in the database.
    let name = wkt.name()?;
    let first_match =
        |wkids: Vec<u32>| wkids.into_iter().find(|&wkid| is_match(wkid, Axes::AsRead));
    first_match(wkids(database.crs_named(name), name))
        .or_else(|| first_match(wkids(database.crs_named(&crs.name()), name)))
        .or_else(|| {
            first_match(wkids(
                database.crs_named_like(name.trim_start_matches("GCS_")),
                name,
            ))
        })
        .or_else(|| first_match(vec![WGS84]))
}

/// A system's own name counts more than an alias, and a code in use more than a deprecated one.
fn wkids(mut systems: Vec<Object>, name: &str) -> Vec<u32> {
    systems.sort_by_key(|crs| (crs.name() != name, crs.is_deprecated(), crs.id()));
    systems
        .iter()
        .filter_map(Object::id)
        .filter(|(authority, _)| is_wkid_authority(authority))
        .map(|(_, code)| code)
        .collect()
}

fn is_same(database: &Context, own: &Object, known: &Object, axes: Axes) -> bool {
    let Some(own_flat) = own.to_2d() else {
        return false;
    };
    let Some((unbound, known_flat)) = own_flat.unbound().zip(known.to_2d()) else {
        return false;
    };
    if !has_same_heights(own, known) || !is_same_horizontal(&unbound, &known_flat, axes) {
        return false;
    }
    own_flat.kind() != CrsKind::Bound || has_published_shift(database, &own_flat, &known_flat)
}

fn has_same_heights(own: &Object, known: &Object) -> bool {
    let has_third_axis = |crs: &Object| crs.unbound().and_then(|crs| crs.axis(2)).is_some();
    match (vertical(own), vertical(known)) {
        (Some(own), Some(known)) => own.is_equivalent(&known),
        (None, None) => has_third_axis(own) == has_third_axis(known),
        _ => false,
    }
}

fn vertical<'c>(crs: &Object<'c>) -> Option<Object<'c>> {
    crs.unbound()?.component(1)?.unbound()
}

fn is_same_horizontal(own: &Object, known: &Object, axes: Axes) -> bool {
    if own.kind() != known.kind() {
        return false;
    }
    own.is_equivalent(known) || has_same_datum(own, known) && has_same_coordinates(own, known, axes)
}

/// EPSG renames datums, and moves a country's codes from a continental datum to that country's realization of it.
fn has_same_datum(own: &Object, known: &Object) -> bool {
    let Some(own_datum) = own.datum() else {
        return false;
    };
    let Some(known_datum) = known.datum() else {
        return false;
    };
    if own_datum.is_equivalent(&known_datum) {
        return true;
    }
    let ellipsoids = own.ellipsoid().zip(known.ellipsoid());
    let is_alike = |own: f64, known: f64| (own - known).abs() <= SAME_PROJECTION_METRES;
    if !ellipsoids
        .is_some_and(|(own, known)| is_alike(own[0], known[0]) && is_alike(own[1], known[1]))
    {
        return false;
    }
    own_datum.id().is_some() && own_datum.id() == known_datum.id() || has_null_shift(own, known)
}

/// Whether it is published that the coordinates of one are those of the other.
fn has_null_shift(own: &Object, known: &Object) -> bool {
    let is_null = |operation: &Object| {
        let is_accurate = operation
            .accuracy()
            .is_some_and(|metres| metres <= SAME_DATUM_METRES);
        is_accurate
            && Pipeline::new(operation).is_some_and(|pipeline| {
                pipeline
                    .steps()
                    .all(|step| step == "noop" || step == "axisswap")
            })
    };
    own.operations_to(known, Search::PublishedGrids)
        .iter()
        .any(is_null)
}

fn has_same_coordinates(own: &Object, known: &Object, axes: Axes) -> bool {
    let Some((area, _)) = known.area_of_use() else {
        return false;
    };
    let is_turned = axes == Axes::Unstated
        && known.axis(0).is_some_and(|axis| axis.direction == "south")
        && known.axis(1).is_some_and(|axis| axis.direction == "west");
    let Some((own, known)) = Projection::new(own).zip(Projection::new(known)) else {
        return false;
    };
    let agrees = |location| match (own.project(location), known.project(location)) {
        (Some([x, y]), Some(point)) if is_turned => {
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
fn has_published_shift(database: &Context, own: &Object, known: &Object) -> bool {
    let Some(stated) = centre_in_wgs84(database, own, known).pop() else {
        return false;
    };
    centre_in_wgs84(database, known, known)
        .into_iter()
        .any(|published| published.metres_to(stated) <= SAME_SHIFT_METRES)
}

/// Where each operation of `crs` without a grid puts the centre of the area of `known`.
fn centre_in_wgs84(database: &Context, crs: &Object, known: &Object) -> Vec<Location> {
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
    let shift = |operation: &Object| {
        let [latitude, longitude] = Pipeline::new(operation)?.forward(centre).ok()?;
        Some(Location {
            longitude,
            latitude,
        })
    };
    let operations = crs.operations_to(&wgs84, Search::Everything);
    operations
        .iter()
        .filter(|operation| operation.grids().is_empty())
        .filter_map(shift)
        .collect()
}

//! Moves positions from one spatial reference to another.

use proj_core::{AreaOfUse, Coord, CrsDef, SelectionOptions, Transform};

use super::{Position, Reference};
use crate::value::Misfit;

const NO_SHIFT: &str = "no datum shift between them is published, other than by grid files; \
                        set geometry.skip_datum_shift = true if an error of up to hundreds of metres will do";

pub(super) struct Route(Vec<Leg>);

struct Leg {
    /// The most accurate first.
    choices: Vec<(Option<AreaOfUse>, Transform)>,
    /// Finds the longitude and latitude by which to choose.
    to_degrees: Option<Transform>,
}

/// The geographic reference that `definition` is based on.
fn base(definition: &CrsDef) -> Option<CrsDef> {
    let geographic = definition.is_geographic().then(|| definition.clone());
    definition
        .base_geographic_crs_epsg()
        .and_then(proj_core::lookup_epsg)
        .or(geographic)
        .or_else(|| {
            Some(CrsDef::Geographic(proj_core::GeographicCrsDef::new(
                0,
                definition.datum().clone(),
                "",
            )))
        })
}

/// Whether the definition puts a place where PROJ does.
pub(super) fn passes(definition: &CrsDef, probe: &str) -> bool {
    let numbers: Vec<f64> = probe
        .split(' ')
        .filter_map(|number| number.parse().ok())
        .collect();
    let [longitude, latitude, x, y] = numbers[..] else {
        return true;
    };
    let found =
        base(definition).and_then(|base| Leg::new(&base, definition)?.apply((longitude, latitude)));
    found.is_some_and(|found| (found.0 - x).hypot(found.1 - y) < 0.1)
}

/// Directly, or through one of the frames to which national datums are tied.
fn by_pivot(from: &CrsDef, to: &CrsDef) -> Option<Vec<Leg>> {
    const PIVOTS: [u32; 7] = [4258, 4617, 4269, 4283, 4674, 9000, 8999];
    let through = |pivot: CrsDef| Some(vec![Leg::new(from, &pivot)?, Leg::new(&pivot, to)?]);
    Leg::new(from, to).map(|leg| vec![leg]).or_else(|| {
        PIVOTS
            .into_iter()
            .filter_map(proj_core::lookup_epsg)
            .find_map(through)
    })
}

impl Route {
    pub fn new(from: Reference, to: Reference, skips_shift: bool) -> Result<Self, String> {
        let route = || {
            let source = from.definition()?;
            let target = to.definition()?;
            let wgs84 = Reference::WGS84.definition()?;
            let direct = || Some(vec![Leg::new(&source, &target)?]);
            let by_wgs84 = || {
                Some(
                    by_pivot(&source, &wgs84)?
                        .into_iter()
                        .chain(by_pivot(&wgs84, &target)?)
                        .collect(),
                )
            };
            let unshifted = || {
                Some(vec![
                    Leg::new(&source, &base(&source)?)?,
                    Leg::new(&base(&target)?, &target)?,
                ])
            };
            let declared = || {
                let has_own_shift = |reference: Reference| {
                    reference.wkid().is_none() && reference.to_string().contains("TOWGS84")
                };
                (has_own_shift(from) || has_own_shift(to)).then(|| Leg::declared(from, to))?
            };
            let legs = declared()
                .or_else(direct)
                .or_else(by_wgs84)
                .or_else(|| skips_shift.then(unshifted)?);
            legs.map(Self).ok_or_else(|| NO_SHIFT.to_owned())
        };
        route().map_err(|why: String| format!("cannot transform {from:.60} to {to:.60}: {why}"))
    }

    /// The height stays as it is.
    pub fn apply(&self, position: &mut Position) -> Result<(), Misfit> {
        let moved = self
            .0
            .iter()
            .try_fold((position[0], position[1]), |point, leg| leg.apply(point));
        let moved = moved.filter(|(x, y)| x.is_finite() && y.is_finite());
        (position[0], position[1]) = moved
            .ok_or("lies outside what its spatial reference, or geometry.transform_to, covers")?;
        Ok(())
    }
}

impl Leg {
    fn new(source: &CrsDef, target: &CrsDef) -> Option<Self> {
        let candidates = proj_core::operation_candidates_between(source, target).ok()?;
        let choice = |candidate: proj_core::CoordinateOperationMetadata| {
            let options = candidate.id.map_or_else(SelectionOptions::new, |id| {
                SelectionOptions::new().with_operation(id)
            });
            let transform =
                Transform::from_crs_defs_with_selection_options(source, target, options).ok()?;
            Some((candidate.area_of_use, transform))
        };
        let usable = candidates
            .into_iter()
            .filter(|candidate| !candidate.uses_grids && !candidate.deprecated);
        let mut choices: Vec<_> = usable.filter_map(choice).collect();
        // Of two neighbours that are equally accurate, PROJ takes the one with the smaller area.
        let accuracy = |transform: &Transform| {
            transform
                .selected_operation()
                .accuracy
                .map(|accuracy| accuracy.meters)
        };
        let size = |area: &Option<AreaOfUse>| {
            area.as_ref()
                .map_or(f64::MAX, |area| width(area) * (area.north - area.south))
        };
        for equals in choices.chunk_by_mut(|a, b| accuracy(&a.1) == accuracy(&b.1)) {
            equals.sort_by(|a, b| size(&a.0).total_cmp(&size(&b.0)));
        }
        let to_degrees = (choices.len() > 1)
            .then(|| Transform::from_crs_defs(source, &base(source)?).ok())
            .flatten();
        (choices.len() == 1 || to_degrees.is_some()).then_some(Self {
            choices,
            to_degrees,
        })
    }

    /// A WKT that states its own shift.
    fn declared(from: Reference, to: Reference) -> Option<Vec<Self>> {
        let transform =
            proj_wkt::transform_from_crs_strings_horizontal(&from.to_string(), &to.to_string())
                .ok()?;
        let is_x_first = |side: &CrsDef| side.axis_order() == Some(proj_core::AxisOrder::EastNorth);
        (is_x_first(transform.source_crs()) && is_x_first(transform.target_crs())).then(|| {
            vec![Self {
                choices: vec![(None, transform)],
                to_degrees: None,
            }]
        })
    }

    fn apply(&self, point: (f64, f64)) -> Option<(f64, f64)> {
        let Some(to_degrees) = &self.to_degrees else {
            return self.choices[0].1.convert(point).ok();
        };
        let place = to_degrees.convert(Coord::new(point.0, point.1)).ok()?;
        // Outside every area the nearest shift applies, where PROJ would apply none.
        let away =
            |area: &Option<AreaOfUse>| area.as_ref().map_or(0.0, |area| distance(area, place));
        self.choices
            .iter()
            .min_by(|a, b| away(&a.0).total_cmp(&away(&b.0)))?
            .1
            .convert(point)
            .ok()
    }
}

fn width(area: &AreaOfUse) -> f64 {
    area.east - area.west + if area.east < area.west { 360.0 } else { 0.0 }
}

fn distance(area: &AreaOfUse, place: Coord) -> f64 {
    let east_of_west = (place.x - area.west).rem_euclid(360.0);
    let across = (east_of_west - width(area))
        .min(360.0 - east_of_west)
        .max(0.0);
    across + (area.south - place.y).max(place.y - area.north).max(0.0)
}

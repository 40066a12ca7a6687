//! Moves a point between two reference systems, by the operation that suits its place.

use std::sync::Arc;

use super::Reference;
use super::area::Location;
use super::operation::Operation;
use super::proj::{Context, Failure, Object, Pipeline, Search};
use super::projection::Projection;
use crate::value::Misfit;

/// How far from its area a shift is used, in a datum for parts of which none is published.
const REACH_DEGREES: f64 = 2.0;
/// A shift this small says that the datums nearly coincide, so it holds anywhere. NAD83 needs that in Puerto Rico.
const SLIGHT_SHIFT_METRES: f64 = 10.0;

const OUTSIDE: Misfit = "lies outside what its spatial reference, or geometry.transform_to, covers";
const NO_SHIFT_HERE: Misfit = "lies outside the area of every published datum shift; \
    set geometry.skip_datum_shift = true if an error of up to hundreds of metres will do";
const BROKEN_GRID: Misfit =
    "needs a grid file that cannot be read; `geosluice check` names the files";

#[derive(Clone)]
pub(super) struct Leg {
    pub from: Reference,
    pub to: Reference,
    source: Projection,
    target: Projection,
    /// In PROJ's order. Within one datum, there is one, which only converts.
    shifts: Vec<Shift>,
    /// PROJ offers it only where no shift without a grid covers the whole area of the systems.
    ballpark: Option<Pipeline>,
    allows_ballpark: bool,
}

#[derive(Clone)]
struct Shift {
    operation: Arc<Operation>,
    pipeline: Pipeline,
}

impl Leg {
    pub fn new(
        database: &Context,
        from: Reference,
        to: Reference,
        allows_ballpark: bool,
    ) -> Result<Self, String> {
        let source = from.horizontal(database)?;
        let target = to.horizontal(database)?;
        let mut leg = Self {
            from,
            to,
            source: projection(&source, from)?,
            target: projection(&target, to)?,
            shifts: Vec::new(),
            ballpark: None,
            allows_ballpark,
        };
        for object in source.operations_to(&target, Search::InstalledGrids) {
            if object.is_ballpark() {
                leg.ballpark = leg.ballpark.or_else(|| Pipeline::new(&object));
            } else {
                leg.shifts.extend(Shift::new(&object)?);
            }
        }
        Ok(leg)
    }

    pub fn has_shift(&self) -> bool {
        !self.shifts.is_empty()
    }

    pub fn has_ballpark(&self) -> bool {
        self.ballpark.is_some()
    }

    pub fn uses_ballpark(&self) -> bool {
        self.has_ballpark() && self.allows_ballpark
    }

    pub fn operations(&self) -> Vec<Operation> {
        let operations = self.shifts.iter().map(|shift| &*shift.operation);
        operations.cloned().collect()
    }

    /// The operations that would be more accurate somewhere, if their grids were installed.
    pub fn better_operations(&self, database: &Context) -> Result<Vec<Operation>, String> {
        let source = self.from.horizontal(database)?;
        let target = self.to.horizontal(database)?;
        let is_better = |operation: &Operation| {
            let Some(best) = self.best_at(operation.area.centre(), &[]) else {
                return true;
            };
            let present = self.shifts[best].operation.accuracy_metres;
            operation.accuracy_metres.unwrap_or(f64::MAX) < present.unwrap_or(f64::MAX)
        };
        Ok(source
            .operations_to(&target, Search::PublishedGrids)
            .iter()
            .filter(|object| !object.is_ballpark())
            .map(Operation::new)
            .filter(|operation| !operation.missing_grids().is_empty() && is_better(operation))
            .collect())
    }

    pub fn apply(&self, point: [f64; 2]) -> Result<[f64; 2], Misfit> {
        if !self.source.has_point(point) {
            return Err(OUTSIDE);
        }
        let moved = self.target.reorder(self.shift(point)?);
        if !self.target.trusts(moved) && !self.target.has_location(self.locate(point)?) {
            return Err(OUTSIDE);
        }
        Ok(moved)
    }

    fn locate(&self, point: [f64; 2]) -> Result<Location, Misfit> {
        self.source.locate(point).ok_or(OUTSIDE)
    }

    fn shift(&self, point: [f64; 2]) -> Result<[f64; 2], Misfit> {
        let input = self.source.reorder(point);
        if let [only] = &self.shifts[..]
            && !self.has_ballpark()
        {
            return only.pipeline.forward(input).map_err(explain);
        }
        let location = self.locate(point)?;
        // A grid does not always fill the box of its area.
        let mut failed = Vec::new();
        while let Some(best) = self.best_at(location, &failed) {
            let shift = &self.shifts[best];
            match shift.pipeline.forward(input) {
                Err(Failure::Outside) if shift.has_grid() => failed.push(best),
                outcome => return outcome.map_err(explain),
            }
        }
        self.shift_uncovered(input, location)
    }

    fn best_at(&self, location: Location, failed: &[usize]) -> Option<usize> {
        let mut best: Option<usize> = None;
        for (index, shift) in self.shifts.iter().enumerate() {
            if shift.operation.covers(location)
                && !failed.contains(&index)
                && best.is_none_or(|best| shift.operation.beats(&self.shifts[best].operation))
            {
                best = Some(index);
            }
        }
        best
    }

    /// For a place that no shift covers.
    fn shift_uncovered(&self, input: [f64; 2], location: Location) -> Result<[f64; 2], Misfit> {
        let run = |pipeline: &Pipeline| pipeline.forward(input).map_err(explain);
        let distance = |shift: &Shift| shift.operation.area.distance(location);
        let nearest = self
            .shifts
            .iter()
            .filter(|shift| !shift.has_grid())
            .min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let Some(ballpark) = &self.ballpark else {
            return run(&nearest.ok_or(OUTSIDE)?.pipeline);
        };
        let unshifted = run(ballpark)?;
        if let Some(nearest) = nearest {
            let shifted = run(&nearest.pipeline)?;
            if distance(nearest) <= REACH_DEGREES
                || self.target.ground_metres(shifted, unshifted) <= SLIGHT_SHIFT_METRES
            {
                return Ok(shifted);
            }
        }
        if !self.allows_ballpark {
            return Err(NO_SHIFT_HERE);
        }
        Ok(unshifted)
    }
}

impl Shift {
    /// None for an operation that PROJ knows of, but cannot run.
    fn new(object: &Object) -> Result<Option<Self>, String> {
        let operation = Arc::new(Operation::new(object));
        let Some(pipeline) = Pipeline::new(object) else {
            return Ok(None);
        };
        if !operation.missing_grids().is_empty() {
            return Ok(None);
        }
        // A copy is tried, so that its files are closed again.
        if pipeline.clone().can_run() {
            return Ok(Some(Self {
                operation,
                pipeline,
            }));
        }
        if operation.grids.is_empty() {
            return Ok(None);
        }
        // Going on without the grid would give other results than on a machine that reads it.
        Err(unreadable_grids(&operation))
    }

    fn has_grid(&self) -> bool {
        !self.operation.grids.is_empty()
    }
}

fn unreadable_grids(operation: &Operation) -> String {
    let paths: Vec<_> = operation
        .grids
        .iter()
        .filter_map(|grid| grid.path.as_deref())
        .collect();
    let files = paths.join(" or ");
    if !cfg!(feature = "geotiff") && paths.iter().any(|path| path.contains(".tif")) {
        return format!(
            "the grid {files} is installed, but this build cannot read GeoTIFF; \
             build with `--features geotiff`, or set PROJ_DATA to a folder without it"
        );
    }
    format!("the grid {files} cannot be read; replace or remove it")
}

fn projection(crs: &Object, reference: Reference) -> Result<Projection, String> {
    Projection::new(crs)
        .ok_or_else(|| format!("the projection of {reference:.60} is not supported"))
}

fn explain(failure: Failure) -> Misfit {
    match failure {
        Failure::Outside => OUTSIDE,
        Failure::Broken => BROKEN_GRID,
    }
}

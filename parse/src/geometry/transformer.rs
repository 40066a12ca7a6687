//! Transforms a point between two reference systems, by the operation that suits its location.
//!
//! Between two datums there are often many published shifts, each for its own area. A point takes
//! the best one that covers it. A point that none covers takes the nearest, if that is reasonable.
//! A ballpark transformation, which ignores the difference between the datums, is used only if the
//! feed allows it.

use std::sync::Arc;

use super::Reference;
use super::area::Location;
use super::operation::Operation;
use super::proj::{OperationSearch, Pipeline, PipelineError, ProjContext, ProjObject};
use super::projection::Projection;
use crate::value::ValueError;

/// How far outside its area a shift is still used, where the only other choice is a ballpark.
const BEYOND_AREA_DEGREES_MAX: f64 = 2.0;
/// A shift this small says that the datums nearly coincide, so it holds anywhere. NAD83 needs that
/// in Puerto Rico.
const SLIGHT_SHIFT_METRES: f64 = 10.0;

const OUTSIDE: ValueError =
    "lies outside the area covered by its spatial reference or by geometry.transform_to";
const NO_SHIFT_HERE: ValueError = "lies outside the area of every published datum shift; set \
                                   geometry.skip_datum_shift = true if an error of up to \
                                   hundreds of metres is acceptable";
const BROKEN_GRID: ValueError =
    "needs a grid file that cannot be read; `geosluice check` names the files";

#[derive(Clone)]
pub(super) struct Transformer {
    pub from: Reference,
    pub to: Reference,
    source: Projection,
    target: Projection,
    /// They are in PROJ's order of preference. Within one datum there is one, which only converts
    /// between the two projections.
    shifts: Vec<DatumShift>,
    /// PROJ offers a ballpark only if no shift without a grid covers the whole area of the systems.
    ballpark: Option<Pipeline>,
    allows_ballpark: bool,
}

/// An operation that can run, with the pipeline that runs it.
#[derive(Clone)]
struct DatumShift {
    operation: Arc<Operation>,
    pipeline: Pipeline,
}

impl Transformer {
    pub fn new(
        database: &ProjContext,
        from: Reference,
        to: Reference,
        allows_ballpark: bool,
    ) -> Result<Self, String> {
        let source = from.horizontal(database)?;
        let target = to.horizontal(database)?;
        let mut transformer = Self {
            from,
            to,
            source: projection_of(&source, from)?,
            target: projection_of(&target, to)?,
            shifts: Vec::new(),
            ballpark: None,
            allows_ballpark,
        };
        for object in source.operations_to(&target, OperationSearch::InstalledGrids) {
            if object.is_ballpark() {
                if transformer.ballpark.is_none() {
                    transformer.ballpark = Pipeline::new(&object);
                }
            } else if let Some(shift) = DatumShift::new(&object)? {
                transformer.shifts.push(shift);
            }
        }
        Ok(transformer)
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
    pub fn better_operations(&self, database: &ProjContext) -> Result<Vec<Operation>, String> {
        let source = self.from.horizontal(database)?;
        let target = self.to.horizontal(database)?;
        let mut better = Vec::new();
        for object in source.operations_to(&target, OperationSearch::PublishedGrids) {
            if object.is_ballpark() {
                continue;
            }
            let operation = Operation::new(&object);
            if !operation.missing_grids().is_empty() && self.is_less_accurate_than(&operation) {
                better.push(operation);
            }
        }
        Ok(better)
    }

    /// Compares them at the centre of the operation's area. An unknown accuracy is the worst.
    fn is_less_accurate_than(&self, operation: &Operation) -> bool {
        let Some(best) = self.best_shift_at(operation.area.centre(), &[]) else {
            return true;
        };
        let error_metres = |operation: &Operation| operation.accuracy_metres.unwrap_or(f64::MAX);
        error_metres(operation) < error_metres(&self.shifts[best].operation)
    }

    /// Both the point and the result have x first.
    pub fn apply(&self, point: [f64; 2]) -> Result<[f64; 2], ValueError> {
        if !self.source.is_valid_point(point) {
            return Err(OUTSIDE);
        }
        let result = self.target.reorder(self.shift(point)?);
        if !self.target.is_trusted(result) && !self.target.can_project(self.locate(point)?) {
            return Err(OUTSIDE);
        }
        Ok(result)
    }

    fn locate(&self, point: [f64; 2]) -> Result<Location, ValueError> {
        self.source.locate(point).ok_or(OUTSIDE)
    }

    /// The result has the axis order of the target's definition.
    fn shift(&self, point: [f64; 2]) -> Result<[f64; 2], ValueError> {
        let input = self.source.reorder(point);
        if let [only] = &self.shifts[..]
            && !self.has_ballpark()
        {
            return only.pipeline.forward(input).map_err(reason_for);
        }
        let location = self.locate(point)?;
        // A grid does not always fill the box of its area, and the next best shift is then tried.
        let mut failed = Vec::new();
        while let Some(best) = self.best_shift_at(location, &failed) {
            let shift = &self.shifts[best];
            match shift.pipeline.forward(input) {
                Err(PipelineError::Outside) if shift.has_grid() => failed.push(best),
                outcome => return outcome.map_err(reason_for),
            }
        }
        self.shift_uncovered(input, location)
    }

    /// The index of the best shift that covers the location, other than the `failed` ones.
    fn best_shift_at(&self, location: Location, failed: &[usize]) -> Option<usize> {
        let mut best: Option<usize> = None;
        for (index, shift) in self.shifts.iter().enumerate() {
            if !shift.operation.covers(location) || failed.contains(&index) {
                continue;
            }
            if best.is_none_or(|best| shift.operation.beats(&self.shifts[best].operation)) {
                best = Some(index);
            }
        }
        best
    }

    /// Transforms a point that lies outside the area of every shift.
    fn shift_uncovered(&self, input: [f64; 2], location: Location) -> Result<[f64; 2], ValueError> {
        let run = |pipeline: &Pipeline| pipeline.forward(input).map_err(reason_for);
        let distance = |shift: &DatumShift| shift.operation.area.distance(location);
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
            if distance(nearest) <= BEYOND_AREA_DEGREES_MAX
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

impl DatumShift {
    /// Returns `None` for an operation that PROJ knows of, but cannot run.
    fn new(object: &ProjObject) -> Result<Option<Self>, String> {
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

fn projection_of(crs: &ProjObject, reference: Reference) -> Result<Projection, String> {
    Projection::new(crs)
        .ok_or_else(|| format!("the projection of {reference:.60} is not supported"))
}

fn reason_for(error: PipelineError) -> ValueError {
    match error {
        PipelineError::Outside => OUTSIDE,
        PipelineError::Broken => BROKEN_GRID,
    }
}

//! Finds the way from one spatial reference to another, and reports the ways that are in use.
//!
//! A route is direct if PROJ has a datum shift between the two, and otherwise goes through WGS 84.
//! A direct ballpark transformation, which ignores the difference between the datums, is the last
//! resort, and only if the feed allows it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::operation::Operation;
use super::proj::{self, ProjContext};
use super::transformer::Transformer;
use super::{Position, Reference};
use crate::value::ValueError;

const SKIP_ADVICE: &str =
    "set geometry.skip_datum_shift = true if an error of up to hundreds of metres is acceptable";

#[derive(Clone)]
pub(super) struct Route {
    /// There is one, or two that meet in WGS 84.
    transformers: Vec<Transformer>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RouteKey {
    from: Reference,
    to: Reference,
    allows_ballpark: bool,
}

/// A search takes milliseconds or more, so each is made once for all decoders. Nothing is ever
/// removed, since a process can know only a limited number of references.
static ROUTES: Mutex<BTreeMap<RouteKey, Result<Route, String>>> = Mutex::new(BTreeMap::new());

impl Route {
    pub fn new(from: Reference, to: Reference, allows_ballpark: bool) -> Result<Self, String> {
        let key = RouteKey {
            from,
            to,
            allows_ballpark,
        };
        let mut routes = ROUTES.lock().unwrap();
        let route = routes.entry(key).or_insert_with(|| {
            match &Self::search(from, to, allows_ballpark) {
                // A copy is kept, since its pipelines are not set up and so take little memory.
                Ok(route) => Ok(route.clone()),
                Err(why) => Err(format!("cannot transform {from:.60} to {to:.60}: {why}")),
            }
        });
        route.clone()
    }

    fn search(from: Reference, to: Reference, allows_ballpark: bool) -> Result<Self, String> {
        let database = proj::database();
        let direct = Transformer::new(&database, from, to, allows_ballpark)?;
        if direct.has_shift() {
            return Ok(Self::direct(direct));
        }
        // PROJ itself chains two shifts only where their areas overlap, and never chains a shift
        // with a ballpark.
        if from != Reference::WGS84 && to != Reference::WGS84 {
            let transformers = vec![
                Transformer::new(&database, from, Reference::WGS84, allows_ballpark)?,
                Transformer::new(&database, Reference::WGS84, to, allows_ballpark)?,
            ];
            let are_usable = transformers
                .iter()
                .all(|half| half.has_shift() || half.uses_ballpark());
            if are_usable && transformers.iter().any(Transformer::has_shift) {
                return Ok(Self { transformers });
            }
        }
        if direct.uses_ballpark() {
            return Ok(Self::direct(direct));
        }
        Err(why_no_shift(&database, &direct)?)
    }

    fn direct(transformer: Transformer) -> Self {
        Self {
            transformers: vec![transformer],
        }
    }

    /// Transforms x and y. The height stays as it is.
    pub fn apply(&self, position: &mut Position) -> Result<(), ValueError> {
        let mut point = [position[0], position[1]];
        for transformer in &self.transformers {
            point = transformer.apply(point)?;
        }
        position[..2].copy_from_slice(&point);
        Ok(())
    }
}

fn why_no_shift(database: &ProjContext, transformer: &Transformer) -> Result<String, String> {
    let lacking_grids = transformer.better_operations(database)?;
    let Some(operation) = lacking_grids.first() else {
        if transformer.has_ballpark() {
            return Ok(format!(
                "no datum shift is published for their area; {SKIP_ADVICE}"
            ));
        }
        return Ok("PROJ has no operation between them".into());
    };
    let grids = operation.missing_grids().join(" and ");
    let mut reason = format!("the datum shift needs the grid {grids}; install it in PROJ_DATA");
    if transformer.has_ballpark() {
        reason += &format!(", or {SKIP_ADVICE}");
    }
    Ok(reason)
}

/// A description, for the user, of how positions get from one reference to another.
#[derive(Debug)]
pub struct Transformation {
    pub from: Reference,
    pub to: Reference,
    /// Each point is transformed by the best of these whose area covers it.
    pub operations: Vec<Operation>,
    /// These would be more accurate somewhere, but their grids are not installed.
    pub better_operations: Vec<Operation>,
    pub elsewhere: OutsideArea,
}

/// What becomes of a point that is far from the area of every operation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OutsideArea {
    NearestOperation,
    Ballpark,
    Reject,
}

impl Transformation {
    fn of(transformer: &Transformer, database: &ProjContext) -> Result<Self, String> {
        let elsewhere = if transformer.uses_ballpark() {
            OutsideArea::Ballpark
        } else if transformer.has_ballpark() {
            OutsideArea::Reject
        } else {
            OutsideArea::NearestOperation
        };
        Ok(Self {
            from: transformer.from,
            to: transformer.to,
            operations: transformer.operations(),
            better_operations: transformer.better_operations(database)?,
            elsewhere,
        })
    }
}

/// Every transformation that the decoders of this process have needed, for their settings or for
/// a record.
pub fn transformations_in_use() -> Result<Vec<Transformation>, String> {
    let routes = ROUTES.lock().unwrap();
    let database = proj::database();
    let mut transformations = Vec::new();
    for route in routes.values().flatten() {
        for transformer in &route.transformers {
            transformations.push(Transformation::of(transformer, &database)?);
        }
    }
    Ok(transformations)
}

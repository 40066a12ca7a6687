//! Moves positions from one spatial reference to another.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::leg::Leg;
use super::operation::Operation;
use super::proj::{self, Context};
use super::{Position, Reference};
use crate::value::Misfit;

const SKIP_ADVICE: &str =
    "set geometry.skip_datum_shift = true if an error of up to hundreds of metres will do";

/// One leg, or two that meet in WGS 84.
#[derive(Clone)]
pub(super) struct Route(Vec<Leg>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Request {
    from: Reference,
    to: Reference,
    skips_shift: bool,
}

/// A search takes milliseconds or more, so each is made once for all decoders. References are limited in number.
static ROUTES: Mutex<BTreeMap<Request, Result<Route, String>>> = Mutex::new(BTreeMap::new());

impl Route {
    pub fn new(from: Reference, to: Reference, skips_shift: bool) -> Result<Self, String> {
        let request = Request {
            from,
            to,
            skips_shift,
        };
        let mut routes = ROUTES.lock().unwrap();
        let route = routes.entry(request).or_insert_with(|| {
            match &Self::search(from, to, skips_shift) {
                // The pipelines of a copy are not set up, and take little memory.
                Ok(route) => Ok(route.clone()),
                Err(why) => Err(format!("cannot transform {from:.60} to {to:.60}: {why}")),
            }
        });
        route.clone()
    }

    fn search(from: Reference, to: Reference, skips_shift: bool) -> Result<Self, String> {
        let database = proj::database();
        let direct = Leg::new(&database, from, to, skips_shift)?;
        if direct.has_shift() {
            return Ok(Self(vec![direct]));
        }
        // PROJ joins two shifts only where their areas overlap, and never joins one with a ballpark.
        if from != Reference::WGS84 && to != Reference::WGS84 {
            let legs = vec![
                Leg::new(&database, from, Reference::WGS84, skips_shift)?,
                Leg::new(&database, Reference::WGS84, to, skips_shift)?,
            ];
            let is_usable = |leg: &Leg| leg.has_shift() || leg.uses_ballpark();
            if legs.iter().all(is_usable) && legs.iter().any(Leg::has_shift) {
                return Ok(Self(legs));
            }
        }
        if direct.uses_ballpark() {
            return Ok(Self(vec![direct]));
        }
        Err(why_no_shift(&database, &direct)?)
    }

    /// The height stays as it is.
    pub fn apply(&self, position: &mut Position) -> Result<(), Misfit> {
        let mut point = [position[0], position[1]];
        for leg in &self.0 {
            point = leg.apply(point)?;
        }
        position[..2].copy_from_slice(&point);
        Ok(())
    }
}

fn why_no_shift(database: &Context, leg: &Leg) -> Result<String, String> {
    let better = leg.better_operations(database)?;
    let Some(operation) = better.first() else {
        if leg.has_ballpark() {
            return Ok(format!(
                "no datum shift is published for their area; {SKIP_ADVICE}"
            ));
        }
        return Ok("PROJ has no operation between them".into());
    };
    let grids = operation.missing_grids().join(" and ");
    let mut reason = format!("the datum shift needs the grid {grids}; install it in PROJ_DATA");
    if leg.has_ballpark() {
        reason += &format!(", or {SKIP_ADVICE}");
    }
    Ok(reason)
}

/// How positions get from one reference to another.
#[derive(Debug)]
pub struct Transformation {
    pub from: Reference,
    pub to: Reference,
    /// Those of which each point takes the best for its place.
    pub operations: Vec<Operation>,
    /// Those that would be more accurate somewhere, but lack a grid.
    pub better_operations: Vec<Operation>,
    pub elsewhere: Elsewhere,
}

/// What becomes of a point that is far from the area of every operation.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Elsewhere {
    NearestOperation,
    Ballpark,
    Reject,
}

/// Every transformation that the decoders of this process have needed, for their settings or for a record.
pub fn transformations_in_use() -> Result<Vec<Transformation>, String> {
    let routes = ROUTES.lock().unwrap();
    let database = proj::database();
    let describe = |leg: &Leg| {
        let elsewhere = if leg.uses_ballpark() {
            Elsewhere::Ballpark
        } else if leg.has_ballpark() {
            Elsewhere::Reject
        } else {
            Elsewhere::NearestOperation
        };
        Ok(Transformation {
            from: leg.from,
            to: leg.to,
            operations: leg.operations(),
            better_operations: leg.better_operations(&database)?,
            elsewhere,
        })
    };
    routes
        .values()
        .flatten()
        .flat_map(|route| &route.0)
        .map(describe)
        .collect()
}

//! Warns of a feed that seems to take its latitude for x. In much of the world, no record would be rejected for that.

use super::infer::are_named_as_swapped;
use crate::observe::log;
use crate::plan::Plan;

/// It is no error, since a source may have its own columns mislabelled.
pub fn warn_if_swapped(plan: &Plan) {
    let geometry = &plan.decoding.settings.geometry;
    if let (Some(x), Some(y)) = (&geometry.x, &geometry.y)
        && are_named_as_swapped(x, y)
    {
        log::warn(format_args!(
            "{}: geometry.x is `{x}` and geometry.y is `{y}`, which looks swapped; x takes the longitude",
            plan.context().name
        ));
    }
}

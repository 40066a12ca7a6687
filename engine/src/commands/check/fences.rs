//! The part of `geosluice check` that says how many fences each step has, and how many sampled events fall in them.

use crate::observe::log;
use crate::observe::metrics::Tables;

/// Call it after the sample has taken the steps.
pub fn report(tables: &Tables) {
    for table in tables.all().iter().filter(|table| table.has_fences()) {
        let step = &table.step;
        let count = table.rows();
        let noun = if count == 1 { "fence" } else { "fences" };
        let tested = table.tested();
        let matched = table.matched();
        super::passed(format_args!(
            "step `{step}` has {count} {noun}; {matched} of {tested} sampled events fall in one"
        ));
        if tested > 0 && matched == 0 {
            log::warn(format_args!(
                "no sampled event falls in a fence of step `{step}`; \
                 check the spatial references, and that x and y are not swapped"
            ));
        }
    }
}

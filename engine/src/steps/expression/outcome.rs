//! What a function gives for one row: a value, null, or a fault of that row alone.

use geosluice_parse::{Cause, Fault};

pub const NOT_FINITE: &str = "the result is not a finite number";
pub const OVERFLOW: &str = "the result is too large for its type";
pub const OUT_OF_CALENDAR: &str = "the result is outside the years 1 to 9999";

/// Why a row has no value.
pub enum NoValue {
    Null,
    Fault(Box<Fault>),
}

impl From<Fault> for NoValue {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

pub type Outcome<T = ()> = Result<T, NoValue>;

#[cold]
pub fn fault(reason: impl Into<String>) -> NoValue {
    Fault::new(Cause::Value, reason).into()
}

#[cold]
pub fn past_limit(value_bytes_max: usize) -> Fault {
    let reason = format!("the result exceeds limits.record_bytes ({value_bytes_max})");
    Fault::new(Cause::Limit, reason)
}

//! The Kafka source.

mod member;
mod plan;

pub use member::{Member, consumer};
pub use plan::Plan;

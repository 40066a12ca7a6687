//! The Kafka source.

pub mod bounds;
mod member;
mod plan;
pub mod sample;

pub use self::member::{Member, consumer};
pub use self::plan::{Plan, Topics, made_anew};
use crate::kafka::patiently;

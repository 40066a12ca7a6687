//! The Kafka source.

pub mod bounds;
mod loss;
mod member;
mod memory;
mod plan;
mod rivals;
pub mod sample;
mod topics;

pub use self::member::{Member, consumer};
pub use self::memory::Memory;
pub use self::plan::{Located, Plan};
pub use self::rivals::Badge;
pub use self::topics::Topics;

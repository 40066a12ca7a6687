//! Eclipse Kura's payload, a protobuf message that IoT gateways publish.

mod payload;
mod reader;

pub(crate) use self::payload::fields;
pub use self::payload::{Metric, Payload, Position, inflate};
pub(super) use self::reader::Kura;

//! Eclipse Kura's payload, a protobuf message that IoT gateways publish.

mod payload;
mod protobuf;
mod reader;

pub(crate) use self::payload::fields;
pub use self::payload::{GpsPosition, Metric, Payload, inflate};
pub(super) use self::reader::KuraReader;

//! Eclipse Kura's payload, which IoT gateways publish as Protobuf or as JSON, and may gzip.

mod json;
mod message;
mod payload;
mod protobuf;
mod reader;

pub use self::message::read_payload;
pub(crate) use self::payload::fields;
pub use self::payload::{GpsPosition, Metric, Payload};
pub(super) use self::reader::KuraReader;

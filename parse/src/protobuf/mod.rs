//! Protobuf's schemas and its wire format.
//!
//! protox compiles `.proto` files, and prost-reflect describes the types. The wire format is walked
//! here, since their dynamic messages allocate for every value. This module knows nothing of columns;
//! `format::protobuf` uses it to read records into those.

mod built_in;
mod fields;
mod json;
mod order;
mod scalar;
mod schema;
mod wire;

pub(crate) use self::json::JsonWriter;
pub(crate) use self::order::put_in_order;
pub(crate) use self::scalar::{Scalar, WellKnown, absent_value};
pub use self::schema::{MessageType, ProtoFile};
pub(crate) use self::wire::{Budget, Wire, WireError, WireField, WireType, write_nested};

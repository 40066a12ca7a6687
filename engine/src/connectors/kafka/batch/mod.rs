//! Reads Kafka's record batches, in format 2, as a fetch returns them.
//!
//! [`find_extent`] looks at the headers as soon as they arrive, so that the next fetch can be sent. The [`Walker`]
//! reads the records later, as many at a time as its caller has room for.
//!
//! No length is believed before it is checked, and no batch is passed over unless its checksum holds. This module
//! imports nothing else of the engine, so that its fuzz target can build it alone.

mod codec;
mod damage;
mod extent;
mod header;
mod payload;
mod record;
mod walker;

pub use self::damage::Damage;
pub use self::extent::find_extent;
pub use self::record::Record;
pub use self::walker::{AbortedTransaction, Walked, Walker};

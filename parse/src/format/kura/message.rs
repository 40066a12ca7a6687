//! Finds out how a message holds its Kura payload, and reads that.

use super::payload::Payload;
use super::{json, protobuf};
use crate::reject::Fault;
use crate::settings::{Compression, Limits};

/// A payload is both a message and a record, so the lower of the two limits applies to it.
pub fn read_payload(message: &[u8], limits: &Limits) -> Result<Payload, Fault> {
    let mut bytes = message;
    let mut inflated = Vec::new();
    if Compression::of_bytes(message) == Some(Compression::Gzip) {
        let limit = limits.record_bytes.min(limits.message_bytes);
        if Compression::Gzip.decompress(message, limit + 1, &mut inflated)? > limit {
            let key = if limit == limits.message_bytes {
                "message_bytes"
            } else {
                "record_bytes"
            };
            return Err(Fault::past_limit("the decompressed length", key, limit));
        }
        bytes = &inflated;
    }
    let payload = if bytes.trim_ascii_start().starts_with(b"{") {
        json::read(bytes, limits)?
    } else {
        protobuf::read(bytes, limits)?
    };
    Ok(Payload {
        len: bytes.len(),
        ..payload
    })
}

//! Delivers a file as one message, a piece at a time.

use std::io::{ErrorKind, Read};
use std::time::Instant;

use geosluice_parse::Stream;

use super::Delivery;
use crate::error::{Doing, Result};
use crate::source::Envelopes;

const PIECE_BYTES: usize = 256 << 10;

pub fn deliver_file(delivery: &mut Delivery, name: &str, mut input: impl Read) -> Result<()> {
    let (mut envelopes, mut stream, mut piece) = (Envelopes::default(), Stream::default(), vec![0; PIECE_BYTES]);
    envelopes.set_topic(&name.into());
    envelopes.push(-1, -1, -1, None);
    delivery.outlet.is_from_file = true;
    loop {
        let len = match input.read(&mut piece) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other.or_fail(format_args!("cannot read {name}"))?,
        };
        let read_at = Instant::now();
        delivery.outlet.metrics.bytes.add(len as u64);
        stream.push(&mut delivery.decoder, &piece[..len], |decoded| {
            delivery.outlet.take(&decoded, &envelopes, read_at)
        })?;
        if len == 0 {
            return Ok(());
        }
    }
}

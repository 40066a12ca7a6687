//! Decodes files, each as one message, a piece at a time.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::Instant;

use geosluice_parse::Stream;

use super::Delivery;
use crate::config::Feed;
use crate::connectors::file::binary_file::BinaryFile;
use crate::connectors::file::input::Input;
use crate::error::{Doing, Error, Result};
use crate::runtime::envelope::Envelopes;
use crate::runtime::parcel::Parcel;

const PIECE_BYTES: usize = 256 << 10;

/// It is empty at the file's end.
fn read_piece<'a>(reader: &mut dyn Read, buffer: &'a mut [u8], name: &str) -> Result<&'a [u8]> {
    loop {
        match reader.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            other => return Ok(&buffer[..other.or_fail(format_args!("cannot read {name}"))?]),
        }
    }
}

/// Leaves out the first `skipped` records. `after_piece` is told how many are delivered, and says whether to go on.
///
/// Returns the number of the file's records, if it came to their end.
pub fn deliver_file(
    feed: &Feed,
    delivery: &mut Delivery,
    input: Input,
    skipped: u64,
    mut after_piece: impl FnMut(&mut Delivery, u64) -> Result<bool>,
) -> Result<Option<u64>> {
    let name = input.path.to_string_lossy().into_owned();
    let mut reader = input.into_reader()?;
    delivery.outlet.is_from_file = true;
    if feed.format.kind().is_typed() {
        return deliver_binary(
            delivery,
            BinaryFile::open(reader, name, feed)?,
            skipped,
            after_piece,
        );
    }
    let mut envelopes = Envelopes::default();
    envelopes.set_topic(&name.as_str().into());
    envelopes.push(-1, -1, -1, None);
    let mut stream = Stream::after(skipped);
    let mut buffer = vec![0; PIECE_BYTES];
    let mut records = skipped;
    loop {
        let piece = read_piece(&mut reader, &mut buffer, &name)?;
        let read_at = Instant::now();
        delivery.outlet.metrics.bytes.add(piece.len() as u64);

        stream.push(&mut delivery.reading.decoder, piece, |decoded| {
            records = records.max(decoded.last_record());
            delivery.outlet.take_from_file(decoded, &envelopes, read_at)
        })?;

        if piece.is_empty() {
            return Ok(Some(records));
        }
        if !after_piece(delivery, records)? {
            return Ok(None);
        }
    }
}

fn deliver_binary(
    delivery: &mut Delivery,
    mut file: BinaryFile,
    skipped: u64,
    mut after_piece: impl FnMut(&mut Delivery, u64) -> Result<bool>,
) -> Result<Option<u64>> {
    delivery.reading.set_container(file.schema());
    let mut parcel = Parcel::default();
    let mut records = 0;
    while file.fill(
        &mut parcel,
        if records < skipped {
            skipped - records
        } else {
            u64::MAX
        },
    )? {
        let records_before = records;
        records += parcel.values.len() as u64;
        delivery.outlet.record_number = Some(records_before + 1);
        if records > skipped
            && let Err(error) = delivery.deliver(&mut parcel)
        {
            if let Some(count) = &mut delivery.outlet.stopped_at {
                *count += records_before as usize;
            }
            return Err(error);
        }
        if !after_piece(delivery, records.max(skipped))? {
            return Ok(None);
        }
    }
    Ok(Some(records))
}

pub struct FileRecord {
    pub number: u64,
    pub raw: Vec<u8>,
    pub is_reject: bool,
}

impl FileRecord {
    /// A file's last record may get its line end later, and the carriage return of that counts among its bytes.
    pub fn is_unchanged_in(&self, later: &Self) -> bool {
        // The last two are a carriage return in UTF-16.
        let added = later.raw.strip_prefix(&self.raw[..]);
        self.number == later.number && matches!(added, Some(b"" | b"\r" | b"\r\0" | b"\0\r"))
    }
}

/// The last event or reject in the first `len` bytes of a file whose number is at most `most`.
pub fn last_record(feed: &Feed, path: &Path, len: u64, most: u64) -> Result<Option<FileRecord>> {
    let name = path.to_string_lossy().into_owned();
    let mut reader = Input::new(path)?.up_to(len).into_reader()?;
    if feed.format.kind().is_typed() {
        return last_binary_record(BinaryFile::open(reader, name, feed)?, most);
    }
    let mut decoder = feed.decoder()?;
    let mut stream = Stream::default();
    let mut buffer = vec![0; PIECE_BYTES];
    let mut last = None;
    loop {
        let piece = read_piece(&mut reader, &mut buffer, &name)?;
        stream.push(&mut decoder, piece, |decoded| {
            let event = decoded.origins.iter().rfind(|origin| origin.record <= most);
            let event = event.map(|&origin| FileRecord {
                number: origin.record,
                raw: decoded.raw(origin),
                is_reject: false,
            });
            let reject = decoded
                .rejects()
                .take_while(|reject| reject.record <= most)
                .last();
            let reject = reject.map(|reject| FileRecord {
                number: reject.record,
                raw: reject.raw,
                is_reject: true,
            });
            last = [last.take(), event, reject]
                .into_iter()
                .flatten()
                .max_by_key(|record| record.number);
            Ok::<_, Error>(())
        })?;
        if piece.is_empty() || stream.records() >= most {
            return Ok(last);
        }
    }
}

fn last_binary_record(mut file: BinaryFile, most: u64) -> Result<Option<FileRecord>> {
    let mut parcel = Parcel::default();
    let mut last = None;
    let mut number = 0;
    while number < most && file.fill(&mut parcel, most - number)? {
        number += parcel.values.len() as u64;
        let raw = parcel.values.message(parcel.values.len() - 1).to_vec();
        last = Some(FileRecord {
            number,
            raw,
            is_reject: false,
        });
    }
    Ok(last)
}

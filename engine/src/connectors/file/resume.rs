//! Decides where one sink goes on in a file, which may have grown, moved or changed since the sink last had it.

use std::collections::BTreeMap;

use geosluice_parse::{Decoded, Stream};

use super::history::Delivered;
use super::input::Input;
use super::reader::FileReader;
use super::snapshot::Snapshot;
use crate::decode::Decoding;
use crate::error::{Error, Result};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Position, Positions};
use crate::runtime::progress::SinkStart;
use crate::runtime::sink::{PositionUpdate, SinkLabel};
use crate::support::text::shell_word;

/// One sink and one file, for which a start is to be found.
pub struct Resumption<'a> {
    pub decoding: &'a Decoding,
    pub sink: &'a SinkLabel,
    pub file: &'a Snapshot,
}

impl Resumption<'_> {
    /// `positions` are the sink's, and `other_feeds` those that other feeds have in the same sink.
    ///
    /// Returns `None` if the sink has never had the file.
    pub fn find(
        &self,
        positions: &Positions,
        other_feeds: &BTreeMap<String, Positions>,
    ) -> Result<Option<SinkStart>> {
        let file = self.file;
        let history = file.history_in(positions)?;
        let saved = positions.get(&file.partition);
        let is_whole = history.delivered == Delivered::Bytes(file.len);
        let records = match history.delivered {
            Delivered::Records(0) if saved.is_none() && history.former_name.is_none() => {
                self.refuse_second_load(other_feeds)?;
                return Ok(None);
            }
            Delivered::Records(count) => count,
            Delivered::Bytes(_) if is_whole => match saved {
                Some(saved) if file.is_whole_at(saved) => saved.next,
                _ => count_records(self.decoding, file)?,
            },
            Delivered::Bytes(len) => self.records_before_growth(len)?,
            Delivered::Changed => {
                return Err(
                    self.refusal("has changed since it was loaded, other than by appending")
                );
            }
        };
        let position = Position {
            passes: history.passes,
            ..file.position(records, is_whole)
        };
        let forwarding = history.former_name.map(|former| {
            let old = positions[&former].mark();
            PositionUpdate {
                partition: former,
                from: Some(old),
                to: Position::forwarding_to(&file.partition, old.next),
            }
        });
        Ok(Some(SinkStart {
            is_saved: saved == Some(&position) && forwarding.is_none(),
            stored: saved.map(Position::mark),
            position,
            forwarding,
        }))
    }

    /// How many records to skip in a file that was loaded when it had `len` bytes. Its writer may have been within a
    /// record then.
    fn records_before_growth(&self, len: u64) -> Result<i64> {
        let Some(then) = last_record(self.decoding, self.file, len, u64::MAX)? else {
            return Ok(0);
        };
        let now = last_record(self.decoding, self.file, self.file.len, then.number)?;
        if now.is_some_and(|now| then.is_unchanged_in(&now)) {
            return Ok(then.number as i64);
        }
        if then.is_reject {
            return Ok(then.number as i64 - 1);
        }
        Err(self.refusal(&format!(
            "has grown within record {}, which was loaded before it was complete",
            then.number
        )))
    }

    fn refuse_second_load(&self, other_feeds: &BTreeMap<String, Positions>) -> Result<()> {
        for (name, positions) in other_feeds {
            if self.file.history_in(positions)?.delivered.is_any() {
                return Err(Error::Failed(format!(
                    "the feed `{name}` has already sent {} to the same sink. {}",
                    self.file.path.display(),
                    self.advice()
                )));
            }
        }
        Ok(())
    }

    fn refusal(&self, what_happened: &str) -> Error {
        let path = self.file.path.display();
        Error::Failed(format!("{path} {what_happened}. {}", self.advice()))
    }

    fn advice(&self) -> String {
        let path = std::path::absolute(&self.file.path).unwrap_or_default();
        // A string in JSON is one in the feed file's syntax too.
        let quoted_path = serde_json::Value::from(path.to_string_lossy());
        let only = shell_word(&format!("source.paths={quoted_path}"));
        let seek = self.decoding.context.seek_command(Some(self.sink));
        format!(
            "To load all of it, in addition to the rows that the sink has, run `{seek} earliest --set {only}`; \
             to mark it as loaded, run `{seek} latest --set {only}`. Without --set, these commands apply to every file"
        )
    }
}

/// Where a sink starts in a file that it has never had. `others` are the starts of the sinks that have.
///
/// A sink that is new to the feed starts where the others stand. Any other has missed the file, or been away.
pub fn first_position(
    file: &Snapshot,
    is_new_sink: bool,
    others: &[Option<SinkStart>],
) -> Position {
    let positions = others.iter().flatten().map(|start| &start.position);
    match positions.min_by_key(|position| position.next) {
        Some(lowest) if is_new_sink => lowest.clone(),
        _ => file.position(0, false),
    }
}

pub fn count_records(decoding: &Decoding, file: &Snapshot) -> Result<i64> {
    let last = last_record(decoding, file, file.len, u64::MAX)?;
    Ok(last.map_or(0, |record| record.number as i64))
}

struct FileRecord {
    number: u64,
    raw: Vec<u8>,
    is_reject: bool,
}

impl FileRecord {
    /// A file's last record may get its line end later, and the carriage return of that counts among its bytes.
    fn is_unchanged_in(&self, later: &Self) -> bool {
        let added = later.raw.strip_prefix(&self.raw[..]);
        // The last two are a carriage return in UTF-16.
        self.number == later.number && matches!(added, Some(b"" | b"\r" | b"\r\0" | b"\0\r"))
    }
}

/// The last event or reject in the first `len` bytes of a file whose number is at most `number_max`.
fn last_record(
    decoding: &Decoding,
    file: &Snapshot,
    len: u64,
    number_max: u64,
) -> Result<Option<FileRecord>> {
    let input = Input::new(&file.path)?.up_to(len);
    let mut reader = FileReader::open(input, &decoding.settings, 0)?;
    let mut decoder = decoding.message_decoder()?;
    let mut stream = Stream::default();
    let mut parcel = Parcel::default();
    let mut records_read = 0;
    let mut last = None;
    while !parcel.is_last && records_read < number_max {
        parcel.clear();
        reader.fill(&mut parcel)?;
        let Some(first_record) = parcel.manifest.first_record else {
            decoder.decode_piece(&mut stream, &parcel, |decoded| {
                last = last_in_batch(&decoded, number_max).or(last.take());
                Ok(())
            })?;
            records_read = stream.records();
            continue;
        };
        // Each message of a binary file is one record.
        records_read = number_max.min(first_record - 1 + parcel.values.len() as u64);
        if !parcel.values.is_empty() {
            last = Some(FileRecord {
                number: records_read,
                raw: parcel
                    .values
                    .message((records_read - first_record) as usize)
                    .to_vec(),
                is_reject: false,
            });
        }
    }
    Ok(last)
}

fn last_in_batch(decoded: &Decoded, number_max: u64) -> Option<FileRecord> {
    let origin = decoded
        .origins
        .iter()
        .rfind(|origin| origin.record <= number_max);
    let event = origin.map(|&origin| FileRecord {
        number: origin.record,
        raw: decoded.raw(origin),
        is_reject: false,
    });
    let rejects = decoded
        .rejects()
        .take_while(|reject| reject.record <= number_max);
    let reject = rejects.last().map(|reject| FileRecord {
        number: reject.record,
        raw: reject.raw,
        is_reject: true,
    });
    event
        .into_iter()
        .chain(reject)
        .max_by_key(|record| record.number)
}

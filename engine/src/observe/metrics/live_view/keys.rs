//! Reduces each event to what decides whether it is the latest of its track: a hash of its id, and its time.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use geosluice_parse::{Tag, schema};

use super::TRACKS_MAX;
use crate::encode::{Column, json};

/// An event with no time counts as one from the future: it shows when it arrives, and holds no later one back.
pub const NO_TIME: i64 = i64::MAX;
/// How many events with a null id are shown beside the tracks.
const NAMELESS_AMONG_TRACKS: u64 = 100;

pub struct Keyed<'a> {
    pub events: &'a RecordBatch,
    /// Two ids with one hash would be one track on the map. With 63 bits, that does not happen. Each is odd.
    pub keys: Vec<u64>,
    /// In microseconds.
    pub times: Cow<'a, [i64]>,
    /// The rows that have no geometry.
    pub unlocated: Option<&'a NullBuffer>,
}

#[derive(Default)]
pub struct Keyer {
    hasher: RandomState,
    nameless_events: AtomicU64,
}

impl Keyer {
    /// `None` if the events have no geometry.
    pub fn key<'a>(&self, events: &'a RecordBatch) -> Option<Keyed<'a>> {
        let columns = events.schema_ref();
        let geometry = schema::primary_geometry(columns)?;
        let mut keyed = Keyed {
            events,
            keys: Vec::new(),
            times: times(events),
            unlocated: events.column(geometry).nulls(),
        };
        let Some(ids) = schema::tagged(columns, Tag::TrackId) else {
            keyed.keys = vec![0; events.num_rows()];
            self.key_nameless(&mut keyed, 0..events.num_rows(), TRACKS_MAX as u64);
            return Some(keyed);
        };
        keyed.keys = self.hash_ids(events, ids);
        if let Some(nulls) = events.column(ids).nulls() {
            let rows = (0..events.num_rows()).filter(|&row| nulls.is_null(row));
            self.key_nameless(&mut keyed, rows, NAMELESS_AMONG_TRACKS);
        }
        Some(keyed)
    }

    /// Events with no id take turns at a number of keys, so that the last so many of them are shown.
    fn key_nameless(
        &self,
        keyed: &mut Keyed,
        rows: impl Iterator<Item = usize> + Clone,
        keys: u64,
    ) {
        let count = rows.clone().count() as u64;
        let mut turn = self.nameless_events.fetch_add(count, Relaxed) % keys;
        for row in rows {
            keyed.keys[row] = !self.hasher.hash_one(turn) | 1;
            keyed.times.to_mut()[row] = NO_TIME;
            turn = if turn + 1 == keys { 0 } else { turn + 1 };
        }
    }

    fn hash_ids(&self, events: &RecordBatch, column: usize) -> Vec<u64> {
        let ids = events.column(column);
        match ids.data_type() {
            DataType::Int32 => self.hash_numbers(ids.as_primitive::<Int32Type>().values()),
            DataType::Int64 => self.hash_numbers(ids.as_primitive::<Int64Type>().values()),
            DataType::Utf8 => {
                let texts = ids.as_string::<i32>();
                let bytes = texts.value_data();
                let ends = texts.value_offsets().windows(2);
                ends.map(|ends| self.hash_text(bytes, ends[0] as usize, ends[1] as usize))
                    .collect()
            }
            _ => {
                let ids = Column::new(events.schema_ref().field(column), ids);
                let mut text = Vec::new();
                let hash_row = |row| {
                    text.clear();
                    if !ids.is_null(row) {
                        json::text(&ids, row, &mut text);
                    }
                    self.hash_text(&text, 0, text.len())
                };
                (0..events.num_rows()).map(hash_row).collect()
            }
        }
    }

    fn hash_numbers<N: std::hash::Hash>(&self, numbers: &[N]) -> Vec<u64> {
        let hash = |number| self.hasher.hash_one(number) | 1;
        numbers.iter().map(hash).collect()
    }

    /// A short id is read as one number, since a branch on its length would be mispredicted.
    #[inline(always)]
    fn hash_text(&self, bytes: &[u8], start: usize, end: usize) -> u64 {
        match bytes.get(start..).and_then(<[u8]>::first_chunk) {
            Some(window) if end - start < 16 => self.hash_short(*window, end - start),
            _ => self.hash_other(&bytes[start..end]),
        }
    }

    /// The id is the first `len` bytes of the window.
    #[inline(always)]
    fn hash_short(&self, window: [u8; 16], len: usize) -> u64 {
        let id = u128::from_le_bytes(window) & SHORT_ID_MASKS[len];
        self.hasher.hash_one(id | (len as u128) << 120) | 1
    }

    /// For an id that is long, or too near the end of its column for a whole window.
    #[inline(never)]
    fn hash_other(&self, id: &[u8]) -> u64 {
        let mut window = [0; 16];
        if id.len() >= window.len() {
            return self.hasher.hash_one(id) | 1;
        }
        window[..id.len()].copy_from_slice(id);
        self.hash_short(window, id.len())
    }
}

/// For each length, the bits of an id that has it.
const SHORT_ID_MASKS: [u128; 16] = {
    let mut masks = [0; 16];
    let mut len = 0;
    while len < 16 {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

fn times(events: &RecordBatch) -> Cow<'_, [i64]> {
    let column = schema::tagged(events.schema_ref(), Tag::TimeStart);
    let times = column.and_then(|at| {
        events
            .column(at)
            .as_primitive_opt::<TimestampMicrosecondType>()
    });
    match times {
        Some(times) if times.null_count() == 0 => Cow::Borrowed(times.values()),
        Some(times) => times.iter().map(|time| time.unwrap_or(NO_TIME)).collect(),
        None => vec![NO_TIME; events.num_rows()].into(),
    }
}

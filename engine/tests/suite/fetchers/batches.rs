//! The batch walker, on generated logs and on damaged ones.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use fastrand::Rng;
use geosluice::connectors::kafka::batch::{
    AbortedTransaction, Damage, Record, Walked, Walker, find_extent,
};

use super::batch_writer::*;

const RECORD_BYTES_MAX: usize = 4 << 20;

/// A partition's log, and what a consumer should find in it.
#[derive(Default)]
struct Log {
    batches: Vec<Batch>,
    /// Each with the offset of its marker.
    aborted: Vec<(AbortedTransaction, i64)>,
    committed: Vec<Message>,
    end: i64,
}

fn random_bytes(rng: &mut Rng, len_max: usize) -> Option<Vec<u8>> {
    let len = rng.usize(..=len_max);
    let byte = rng.u8(..);
    let bytes = (0..len).map(|index| byte.wrapping_add((index % 7) as u8));
    (rng.u8(..5) > 0).then(|| bytes.collect())
}

fn random_message(rng: &mut Rng, offset: i64, value_bytes_max: usize) -> Message {
    let mut headers = Vec::new();
    for _ in 0..rng.usize(..3) {
        headers.push((
            random_bytes(rng, 4).unwrap_or_default(),
            random_bytes(rng, 4),
        ));
    }
    let value_bytes_max = if rng.u8(..40) == 0 {
        value_bytes_max
    } else {
        20
    };
    Message {
        offset,
        timestamp: BASE_TIMESTAMP + rng.i64(-100_000..100_000),
        key: random_bytes(rng, 6),
        value: random_bytes(rng, value_bytes_max),
        headers,
    }
}

impl Log {
    /// It has interleaved transactions, gaps of compaction within and between batches, and emptied batches.
    fn random(rng: &mut Rng, batch_count: usize, value_bytes_max: usize) -> Self {
        let mut log = Self::default();
        let mut open = HashMap::<i64, (i64, Vec<Message>)>::new();
        for _ in 0..batch_count {
            let producer_id = rng.i64(0..4);
            if rng.bool()
                && let Some(transaction) = open.remove(&producer_id)
            {
                log.end_transaction(producer_id, transaction, rng.bool());
            }
            let start = log.end + rng.i64(0..2);
            let mut batch = Batch {
                offsets: start..start + rng.i64(1..8),
                codec: rng.choice(CODECS).unwrap(),
                flags: rng.choice([0, LOG_APPEND_TIME]).unwrap(),
                producer_id,
                messages: Vec::new(),
            };
            for offset in batch.offsets.clone() {
                if rng.u8(..4) > 0 {
                    batch
                        .messages
                        .push(random_message(rng, offset, value_bytes_max));
                }
            }
            let mut seen = batch.messages.clone();
            if batch.flags == LOG_APPEND_TIME {
                for message in &mut seen {
                    message.timestamp = MAX_TIMESTAMP;
                }
            }
            if producer_id == 0 {
                log.committed.extend(seen);
            } else {
                batch.flags |= TRANSACTIONAL;
                let (_, messages) = open.entry(producer_id).or_insert((start, Vec::new()));
                messages.extend(seen);
            }
            log.end = batch.offsets.end;
            log.batches.push(batch);
        }
        for producer_id in 1..4 {
            if let Some(transaction) = open.remove(&producer_id) {
                log.end_transaction(producer_id, transaction, rng.bool());
            }
        }
        log.committed.sort_by_key(|message| message.offset);
        log
    }

    fn end_transaction(
        &mut self,
        producer_id: i64,
        transaction: (i64, Vec<Message>),
        commits: bool,
    ) {
        let (first_offset, messages) = transaction;
        if commits {
            self.committed.extend(messages);
        } else {
            let aborted = AbortedTransaction {
                producer_id,
                first_offset,
            };
            self.aborted.push((aborted, self.end));
        }
        let marker = Message {
            offset: self.end,
            key: Some(vec![0, 0, 0, commits.into()]),
            value: Some(vec![0; 6]),
            ..Message::default()
        };
        self.batches.push(Batch {
            offsets: self.end..self.end + 1,
            codec: Codec::None,
            flags: TRANSACTIONAL | CONTROL,
            producer_id,
            messages: vec![marker],
        });
        self.end += 1;
    }

    /// The bytes from the batch that holds `offset`, and the aborted transactions that a broker would list.
    fn fetch(&self, offset: i64) -> (Vec<u8>, Vec<AbortedTransaction>) {
        let later = self
            .batches
            .iter()
            .filter(|batch| batch.offsets.end > offset);
        let listed = self.aborted.iter().filter(|(_, marker)| *marker >= offset);
        (
            later.flat_map(Batch::bytes).collect(),
            listed.map(|(transaction, _)| *transaction).collect(),
        )
    }

    fn committed_in(&self, offsets: Range<i64>) -> Vec<Message> {
        let mut messages = self.committed.clone();
        messages.retain(|message| offsets.contains(&message.offset));
        messages
    }
}

fn owned(record: &Record) -> Message {
    let header = |(name, value): (&[u8], Option<&[u8]>)| (name.to_vec(), value.map(Vec::from));
    Message {
        offset: record.offset,
        timestamp: record.timestamp,
        key: record.key.map(Vec::from),
        value: record.value.map(Vec::from),
        headers: record.headers().map(header).collect(),
    }
}

/// Reads fetches as the fetcher does, with a pause after every third record.
struct Consumer {
    walker: Walker,
    wanted: Range<i64>,
    stable_end: i64,
    messages: Vec<Message>,
}

impl Consumer {
    fn new(wanted: Range<i64>, stable_end: i64) -> Self {
        Self {
            walker: Walker::new(RECORD_BYTES_MAX),
            wanted,
            stable_end,
            messages: Vec::new(),
        }
    }

    fn read(&mut self, bytes: &[u8], aborted: &[AbortedTransaction]) -> Result<(), Damage> {
        let Some(extent) = find_extent(bytes, self.wanted.start, self.stable_end)? else {
            return Ok(());
        };
        let batches = Bytes::copy_from_slice(&bytes[..extent.len]);
        self.walker.begin(batches, aborted.to_vec());
        let mut take = |record: &Record| {
            self.messages.push(owned(record));
            !self.messages.len().is_multiple_of(3)
        };
        while self.walker.walk(&mut self.wanted, &mut take)? == Walked::Paused {}
        assert_eq!(self.wanted.start, extent.next_offset.min(self.wanted.end));
        Ok(())
    }
}

#[test]
fn any_range_of_a_log_gives_its_committed_records_wherever_fetches_are_cut() {
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let log = Log::random(&mut rng, 12, 300_000);
        let start = rng.i64(0..log.end);
        let wanted = start..rng.i64(start + 1..=log.end);
        let mut consumer = Consumer::new(wanted.clone(), log.end);
        while !consumer.wanted.is_empty() {
            let (bytes, aborted) = log.fetch(consumer.wanted.start);
            let cut = rng.usize(..=2 * bytes.len()).min(bytes.len());
            consumer.read(&bytes[..cut], &aborted).unwrap();
        }
        assert!(consumer.messages == log.committed_in(wanted), "seed {seed}");
    }
}

#[test]
fn no_damaged_bit_changes_or_skips_a_record() {
    for seed in 0..6 {
        let log = Log::random(&mut Rng::with_seed(seed), 5, 20);
        let (bytes, aborted) = log.fetch(0);
        // Nothing can tell a batch's base offset that has moved within a gap from one that compaction has left.
        let mut excused = Vec::new();
        let mut batch_start = 0;
        for batch in &log.batches {
            excused.push(8 * (batch_start + 7));
            excused.push(8 * (batch_start + 7) + 1);
            batch_start += batch.bytes().len();
        }
        for bit in (0..8 * bytes.len()).filter(|bit| !excused.contains(bit)) {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let mut consumer = Consumer::new(0..i64::MAX, log.end);
            let _ = consumer.read(&damaged, &aborted);
            let passed = 0..consumer.wanted.start;
            assert_eq!(
                consumer.messages,
                log.committed_in(passed),
                "seed {seed}, bit {bit}"
            );
        }
    }
}

fn plain_batch(offsets: Range<i64>, codec: Codec) -> Batch {
    let message = |offset| Message {
        offset,
        value: Some(b"value".to_vec()),
        ..Message::default()
    };
    Batch {
        messages: offsets.clone().map(message).collect(),
        offsets,
        codec,
        flags: 0,
        producer_id: -1,
    }
}

#[test]
fn a_batch_whose_count_is_wrong_is_never_passed() {
    for codec in CODECS {
        let batch = plain_batch(0..3, codec);
        for count in [0, 2, 4] {
            let bytes = batch.with_payload(count, &codec.compress(&batch.records()));
            let mut consumer = Consumer::new(0..i64::MAX, 3);
            assert!(consumer.read(&bytes, &[]).is_err(), "{codec:?} {count}");
            assert!(consumer.wanted.start < 3);
        }
    }
}

#[test]
fn a_compressed_stream_that_is_cut_short_is_damage_and_spoils_no_later_batch() {
    for codec in CODECS {
        let batch = plain_batch(0..3, codec);
        let payload = codec.compress(&batch.records());
        let mut consumer = Consumer::new(0..i64::MAX, 3);
        for len in 0..payload.len() {
            let cut = batch.with_payload(3, &payload[..len]);
            assert!(consumer.read(&cut, &[]).is_err(), "{codec:?} {len}");
        }
        consumer.read(&batch.bytes(), &[]).unwrap();
        assert_eq!(consumer.messages, batch.messages);
    }
}

#[test]
fn an_lz4_frame_that_ends_in_an_empty_block_is_cut_short() {
    let batch = plain_batch(0..3, Codec::Lz4);
    let mut payload = Codec::Lz4.compress(&batch.records());
    payload.truncate(payload.len() - 4);
    payload.extend([1, 0, 0, 0, 0]);
    let read = Consumer::new(0..i64::MAX, 3).read(&batch.with_payload(3, &payload), &[]);
    assert!(matches!(read, Err(Damage::Compression(_))));
}

#[test]
fn a_stream_may_have_several_frames() {
    for codec in [Codec::Gzip, Codec::XerialSnappy, Codec::Lz4, Codec::Zstd] {
        let batch = plain_batch(0..3, codec);
        let records = batch.records();
        let frames: Vec<_> = records
            .chunks(10)
            .flat_map(|part| codec.compress(part))
            .collect();
        let mut consumer = Consumer::new(0..i64::MAX, 3);
        consumer.read(&batch.with_payload(3, &frames), &[]).unwrap();
        assert_eq!(consumer.messages, batch.messages);
    }
}

#[test]
fn lengths_are_refused_before_they_are_believed() {
    let read = |bytes: &[u8]| Consumer::new(0..i64::MAX, 1).read(bytes, &[]);
    let mut huge_record = Vec::new();
    put_varint(&mut huge_record, 1 << 40);
    let zstd = plain_batch(0..1, Codec::Zstd).with_payload(1, &Codec::Zstd.compress(&huge_record));
    assert_eq!(read(&zstd), Err(Damage::TooLarge(1 << 40)));

    let four_gigabytes = [0xff, 0xff, 0xff, 0xff, 0x0f, 0, 0];
    let snappy = plain_batch(0..1, Codec::Snappy).with_payload(1, &four_gigabytes);
    assert!(
        read(&snappy)
            .unwrap_err()
            .to_string()
            .contains("invalid length")
    );
}

#[test]
fn reading_stops_at_the_last_stable_offset() {
    let bytes = [0..2, 2..4].map(|offsets| plain_batch(offsets, Codec::None).bytes());
    let mut consumer = Consumer::new(0..i64::MAX, 2);
    consumer.read(&bytes.concat(), &[]).unwrap();
    consumer.read(&bytes[1], &[]).unwrap();
    assert_eq!(consumer.wanted.start, 2);
    assert_eq!(consumer.messages.len(), 2);
}

#[test]
fn a_batch_before_the_asked_offset_is_passed_only_if_no_gap_follows() {
    let [early, asked, late] =
        [0..2, 2..4, 4..6].map(|offsets| plain_batch(offsets, Codec::None).bytes());
    let mut consumer = Consumer::new(2..i64::MAX, 6);
    let with_gap = [early.clone(), late].concat();
    assert_eq!(consumer.read(&with_gap, &[]), Err(Damage::Offsets));
    consumer.read(&[early, asked].concat(), &[]).unwrap();
    assert_eq!(consumer.wanted.start, 4);
}

#[test]
fn a_cut_batch_shows_that_the_one_before_it_has_a_wrong_offset() {
    let moved = plain_batch(64..66, Codec::None).bytes();
    let cut = &plain_batch(2..4, Codec::None).bytes()[..20];
    let read = Consumer::new(0..i64::MAX, 100).read(&[&moved, cut].concat(), &[]);
    assert_eq!(read, Err(Damage::Offsets));
}

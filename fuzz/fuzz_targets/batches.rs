//! Kafka's record batches, as a fetch returns them.
//!
//! The first byte is the offset that was asked for, and the rest is the fetch. It is read as it is, and again with its
//! checksums made right, since a fuzzer could not guess them. Pausing must not change what is read.
#![no_main]

// By its path, since the whole engine would need librdkafka built once more.
#[allow(dead_code)]
#[path = "../../engine/src/connectors/kafka/batch/mod.rs"]
mod batch;

use batch::{AbortedTransaction, Damage, Record, Walked, Walker, find_extent};
use bytes::Bytes;

const RECORD_BYTES_MAX: usize = 1 << 20;
const STABLE_END: i64 = 1 << 40;
const ABORTED: AbortedTransaction = AbortedTransaction {
    producer_id: 1,
    first_offset: 1,
};

#[derive(Debug, Default, PartialEq)]
struct Reading {
    /// Each record's offset, and a checksum of the rest of it.
    records: Vec<(i64, u32)>,
    next_offset: i64,
    damage: Option<Damage>,
}

fn digest(record: &Record) -> u32 {
    let mut bytes = record.timestamp.to_le_bytes().to_vec();
    bytes.extend(record.key.unwrap_or(b"null"));
    bytes.extend(record.value.unwrap_or(b"null"));
    for (name, value) in record.headers() {
        bytes.extend(name);
        bytes.extend(value.unwrap_or(b"null"));
    }
    crc_fast::crc32_iscsi(&bytes)
}

fn read(walker: &mut Walker, fetched: &[u8], asked: i64, pauses: bool) -> Reading {
    let mut reading = Reading::default();
    let Ok(Some(extent)) = find_extent(fetched, asked, STABLE_END) else {
        return reading;
    };
    walker.begin(
        Bytes::copy_from_slice(&fetched[..extent.len]),
        vec![ABORTED],
    );
    let mut wanted = asked..i64::MAX;
    let mut take = |record: &Record| {
        reading.records.push((record.offset, digest(record)));
        !pauses
    };
    reading.damage = loop {
        match walker.walk(&mut wanted, &mut take) {
            Ok(Walked::Paused) => {}
            Ok(Walked::Finished) => break None,
            Err(damage) => break Some(damage),
        }
    };
    reading.next_offset = wanted.start;

    let offsets = || reading.records.iter().map(|(offset, _)| *offset);
    assert!(offsets().is_sorted_by(|earlier, later| earlier < later));
    assert!(offsets().all(|offset| (asked..wanted.start).contains(&offset)));
    assert!(wanted.start <= extent.next_offset);
    assert!(wanted.start == extent.next_offset || reading.damage.is_some());
    reading
}

fn correct_checksums(mut fetched: &mut [u8]) {
    while let Some(length) = fetched.get(8..12) {
        let len = 12 + u32::from_be_bytes(length.try_into().unwrap()) as usize;
        let Some(batch) = fetched
            .split_off_mut(..len)
            .filter(|batch| batch.len() >= 21)
        else {
            return;
        };
        let checksum = crc_fast::crc32_iscsi(&batch[21..]);
        batch[17..21].copy_from_slice(&checksum.to_be_bytes());
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&asked, fetched)) = input.split_first() else {
        return;
    };
    let asked = asked.into();
    let mut walker = Walker::new(RECORD_BYTES_MAX);
    read(&mut walker, fetched, asked, false);

    let mut corrected = fetched.to_vec();
    correct_checksums(&mut corrected);
    let at_once = read(&mut walker, &corrected, asked, false);
    assert_eq!(read(&mut walker, &corrected, asked, true), at_once);
});

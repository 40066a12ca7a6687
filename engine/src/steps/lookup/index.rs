//! Finds the records of many keys at once.
//!
//! A large table does not fit the cache, so most of the time goes into waiting for memory. A perfect hash leads each key
//! straight to its record, which makes that one wait for each key. The work is done in passes over a group of keys, so
//! that those waits overlap.

use std::collections::HashSet;

use arrow_array::{Array, ArrayRef};

use super::keys::{KeyCoder, NO_KEY, Texts};
use super::records::{NOWHERE, Place, Records, TooLong};
use super::slots::{Clash, Slots};

/// The most keys in a group. So many records stay in the first-level cache until their values are gathered.
pub const GROUP_KEYS: usize = 256;

pub enum IndexError {
    /// The key of this row also stands in an earlier one.
    Duplicate(usize),
    TooLong,
}

pub struct Index {
    coder: KeyCoder,
    slots: Slots,
    records: Records,
    key_count: usize,
}

impl Index {
    /// Rows with no key are left out.
    pub fn new(keys: &dyn Array, columns: &[ArrayRef]) -> Result<Self, IndexError> {
        let mut codes = vec![0; keys.len()];
        // Each coder has another seed. It is rare that a second one is needed.
        let (coder, slots) = loop {
            let coder = KeyCoder::default();
            coder.encode(keys, 0, &mut codes);
            let of_keys = codes.iter().filter(|&&code| code != NO_KEY);
            match Slots::new(of_keys.map(|&code| coder.hash(code)).collect()) {
                Ok(slots) => break (coder, slots),
                Err(Clash::Equal) => check_keys_differ(keys, &codes)?,
                Err(Clash::Crowded) => {}
            }
        };
        let slot_of = |code| slots.of(coder.hash(code));
        let records = Records::pack(keys, &codes, columns, slots.count(), slot_of)
            .map_err(|TooLong| IndexError::TooLong)?;
        Ok(Self {
            coder,
            slots,
            records,
            key_count: codes.iter().filter(|&&code| code != NO_KEY).count(),
        })
    }

    pub fn key_count(&self) -> usize {
        self.key_count
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    /// Fills `places` for one group of keys, from the row `first` on. Their records are in the cache afterwards.
    pub fn find(&self, keys: &dyn Array, first: usize, places: &mut [Place]) {
        let codes = &mut [0; GROUP_KEYS][..places.len()];
        self.coder.encode(keys, first, codes);
        let hashes = &mut [0; GROUP_KEYS][..places.len()];
        for (hash, &code) in hashes.iter_mut().zip(&*codes) {
            *hash = self.coder.hash(code);
            self.slots.prefetch(*hash);
        }
        let layout = self.records.layout();
        for (place, &hash) in places.iter_mut().zip(&*hashes) {
            *place = (self.slots.of(hash) * layout.len) as Place;
            self.records.prefetch(*place);
        }
        self.records.keep_matches(codes, places);

        if let (Some(cell), Some(texts)) = (&layout.key_text, Texts::of(keys)) {
            for (row, place) in (first..).zip(places) {
                let stored = &self.records.bytes()[self.records.text_range(*place, cell.offset)];
                if stored != texts.key(row) {
                    *place = NOWHERE;
                }
            }
        }
    }
}

/// Fails with the first row whose key stands in an earlier one.
fn check_keys_differ(keys: &dyn Array, codes: &[u128]) -> Result<(), IndexError> {
    let texts = Texts::of(keys);
    let mut seen = HashSet::new();
    for (row, &code) in codes.iter().enumerate() {
        if code != NO_KEY && !seen.insert((code, texts.map(|texts| texts.key(row)))) {
            return Err(IndexError::Duplicate(row));
        }
    }
    Ok(())
}

//! A perfect hash function: it gives each key of a table a slot that no other key has.
//!
//! The keys are spread over buckets of about four. Each bucket has a *pilot*, a number that is mixed into the hashes of
//! its keys, and that was tried until all of them fell into free slots. The pilots take half a byte for each key, so
//! they stay in the last cache when the table does not. A key that the table lacks gets some other key's slot.

use crate::support::prefetch::prefetch;

const KEYS_PER_BUCKET: usize = 4;
/// Odd numbers whose bits look random.
const MULTIPLIERS: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD6E8_FEB8_6659_FD93];

pub struct Slots {
    pilots: Vec<u16>,
    count: usize,
}

/// Why these hashes cannot have a slot each.
pub enum Clash {
    /// Two keys have the same hash.
    Equal,
    /// No pilot suits some bucket, but the keys may be tried with other hashes.
    Crowded,
}

impl Slots {
    /// The slot 0 is given to no key.
    pub fn new(mut hashes: Vec<u64>) -> Result<Self, Clash> {
        hashes.sort_unstable();
        if hashes.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Clash::Equal);
        }
        let mut slots = Self {
            pilots: vec![0; hashes.len() / KEYS_PER_BUCKET + 1],
            // The spare slots let the last buckets find their pilots soon.
            count: 1 + hashes.len() + hashes.len().div_ceil(8),
        };
        let share_bucket = |one: &u64, next: &u64| slots.bucket(*one) == slots.bucket(*next);
        let mut buckets: Vec<_> = hashes.chunk_by(share_bucket).collect();
        // A large bucket is hard to place, so it goes while most slots are free.
        buckets.sort_by_key(|bucket| std::cmp::Reverse(bucket.len()));

        let mut is_taken = vec![false; slots.count];
        is_taken[0] = true;
        for hashes in buckets {
            let suits = |&pilot: &u16| slots.try_to_take(hashes, pilot, &mut is_taken);
            let pilot = (0..=u16::MAX).find(suits).ok_or(Clash::Crowded)?;
            let bucket = slots.bucket(hashes[0]);
            slots.pilots[bucket] = pilot;
        }
        Ok(slots)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Other work evicts the pilots between two batches.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(&self.pilots[self.bucket(hash)]);
    }

    #[inline]
    pub fn of(&self, hash: u64) -> usize {
        self.with_pilot(hash, self.pilots[self.bucket(hash)])
    }

    #[inline]
    fn bucket(&self, hash: u64) -> usize {
        scaled(hash, self.pilots.len())
    }

    #[inline]
    fn with_pilot(&self, hash: u64, pilot: u16) -> usize {
        let mixed = hash ^ u64::from(pilot).wrapping_mul(MULTIPLIERS[0]);
        scaled(mixed.wrapping_mul(MULTIPLIERS[1]), self.count)
    }

    /// Takes the slots of all of these hashes, or of none.
    fn try_to_take(&self, hashes: &[u64], pilot: u16, is_taken: &mut [bool]) -> bool {
        let slot_of = |hash: &u64| self.with_pilot(*hash, pilot);
        // Most pilots fail here, and a test with no branch for each key is the faster.
        if hashes
            .iter()
            .fold(false, |any, hash| any | is_taken[slot_of(hash)])
        {
            return false;
        }
        for (index, hash) in hashes.iter().enumerate() {
            if is_taken[slot_of(hash)] {
                for earlier in &hashes[..index] {
                    is_taken[slot_of(earlier)] = false;
                }
                return false;
            }
            is_taken[slot_of(hash)] = true;
        }
        true
    }
}

/// Maps a hash to `0..count`, and keeps the order of hashes.
#[inline]
fn scaled(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

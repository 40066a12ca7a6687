//! Tells a silence of the publishers from a time in which the feed could not hear them.
//!
//! An MQTT message is stamped when it arrives. After a lost connection or a stalled sink, the broker's backlog would so
//! look like the end of a silence of every track.

use std::time::Duration;

use crate::runtime::parcel::Parcel;
use crate::runtime::position::Partition;

/// The feed was deaf if, for this long, it has neither had a message nor been ready for one.
pub const DEAF_AFTER: Duration = Duration::from_secs(2);
/// How often the steps are told that no message has come, in milliseconds.
const TICK_INTERVAL: i64 = 1000;

/// Its times are in Unix milliseconds.
#[derive(Default)]
pub struct Hearing {
    /// When the last message arrived, or the feed was last ready for one.
    heard_at: i64,
    ticked_at: i64,
}

impl Hearing {
    /// Takes a parcel between whose messages the feed was not deaf.
    pub fn note_messages(&mut self, partition: &Partition, parcel: &mut Parcel) {
        let mut times = parcel
            .manifest
            .envelopes
            .iter()
            .filter_map(|envelope| envelope.timestamp());
        let first = times.next().unwrap_or(self.heard_at);
        let last = times.last().unwrap_or(first);
        self.hear(first, partition, parcel);
        self.heard_at = last;
    }

    /// The feed is subscribed, has acknowledged every message, and has had no further one at the time `now`.
    pub fn note_silence(&mut self, now: i64, partition: &Partition, parcel: &mut Parcel) {
        self.hear(now, partition, parcel);
        if now - self.ticked_at >= TICK_INTERVAL {
            self.ticked_at = now;
            parcel.silences.push((partition.clone(), now));
        }
    }

    fn hear(&mut self, time: i64, partition: &Partition, parcel: &mut Parcel) {
        if time - self.heard_at > DEAF_AFTER.as_millis() as i64 {
            parcel.pauses.push(partition.clone());
        }
        self.heard_at = time;
    }
}

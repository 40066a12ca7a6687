//! What happens to tracks as the clock moves: they time out, and are forgotten.

use super::alerts::{AlertBuilder, Raiser};
use super::rule::Rule;
use super::table::{Table, Track};

pub struct Timing<R> {
    pub rule: R,
    /// `tracks.forget`, in milliseconds.
    pub forget: i64,
}

impl<R: Rule> Timing<R> {
    #[inline]
    pub fn deadline(&self, track: &Track<R::State>) -> i64 {
        track.seen_at + self.rule.timeout(&track.state).unwrap_or(self.forget)
    }

    /// Times out and forgets the tracks that have been silent too long. Their alerts belong to `row`.
    #[cold]
    pub fn expire(&self, table: &mut Table<R::State>, builder: &mut AlertBuilder, row: usize) {
        let now = table.clock.now;
        for slot in table.take_due(|track| self.deadline(track)) {
            let track = table.change(slot);
            let last = track.last();
            let mut alerts = Raiser {
                builder,
                track_id: track.key.as_bytes(),
                row,
            };
            if self.rule.timeout(&track.state).is_some() {
                self.rule.time_out(&mut track.state, last, &mut alerts);
            }
            let deadline = self.deadline(track);
            if deadline < now {
                self.rule.end(&track.state, last, &mut alerts);
                table.forget(slot);
            } else {
                table.timers.set(slot as usize, deadline);
            }
        }
    }
}

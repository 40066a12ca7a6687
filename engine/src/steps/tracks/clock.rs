//! A partition's clock. It follows the messages' timestamps and the ticks, and never goes back.

/// It counts milliseconds from its first reading, so only the differences of its times mean anything.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock {
    pub now: i64,
    /// The Unix time at which it stood at 0. With none, it is paused, and goes on from `now` at its next reading.
    pub origin: Option<i64>,
}

impl Clock {
    /// `time` is in Unix milliseconds.
    #[inline]
    pub fn advance(&mut self, time: i64) {
        let origin = *self.origin.get_or_insert(time - self.now);
        self.now = self.now.max(time - origin);
    }
}

//! Keeps the time until one sink's next commit.

use std::time::Duration;

use super::SinkPolicy;

#[derive(Debug)]
pub struct CommitTimer {
    interval: Duration,
    /// Whether anything has happened that the sink's next commit would cover.
    has_work: bool,
    deadline: Option<Duration>,
}

impl CommitTimer {
    pub fn new(policy: &SinkPolicy) -> Self {
        Self {
            interval: policy.interval,
            has_work: false,
            deadline: None,
        }
    }

    pub fn has_work(&self) -> bool {
        self.has_work
    }

    /// When the work is to be committed. `None` if there is none, or the timer has not been started.
    pub fn deadline(&self) -> Option<Duration> {
        if self.has_work { self.deadline } else { None }
    }

    pub fn add_work(&mut self) {
        self.has_work = true;
    }

    /// Starts the interval, if there is work and it is not running yet.
    pub fn start(&mut self, now: Duration) {
        if self.has_work && self.deadline.is_none() {
            self.deadline = Some(now + self.interval);
        }
    }

    pub fn make_due(&mut self) {
        if self.has_work {
            self.deadline = Some(Duration::ZERO);
        }
    }

    /// The deadline stays. Otherwise a sink with a long interval would never commit beside one that fails often.
    pub fn drop_work(&mut self) {
        self.has_work = false;
    }

    /// A checkpoint has been ordered for all the work so far.
    pub fn reset(&mut self) {
        self.has_work = false;
        self.deadline = None;
    }
}

//! Decides which state a claimed partition starts with.
//!
//! | The log | The steps |
//! |---|---|
//! | Has a snapshot at or before the sinks, and a horizon at or after them | *Resume*: they read again from it |
//! | Is of other offsets, as of an earlier file, or the records after its snapshot cannot be had | *Carry over*: they keep that state, and go on where the sinks are |
//! | Is missing, or the sinks have been moved back before all its snapshots | Start anew |

use std::ops::Range;

use super::entry::Head;
use super::history::{History, Input};
use super::restore::LogReader;
use super::stateful::Stateful;
use super::store::StateStore;
use super::writer::{Appender, LogWriter};
use crate::error::{Error, Result};
use crate::runtime::position::{Mark, Partition};

const MOVED_BACK: &str = "the offset has been moved back, so the partition's track state is reset";
const PASSED_OVER: &str = "some records were deleted or skipped and are missing from the track \
                           state, so alerts may be missing or repeated";
const NOT_SAVED: &str = "no track state is saved for the current offset, so the state is reset";

/// Which records share a state.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scoping {
    /// Those of one partition, as in Kafka.
    Partition,
    /// All, though they come in one partition after another, as files do.
    Feed,
    /// All, and their offsets mean nothing after this run, as MQTT's do.
    Session,
}

/// The log of a claimed partition, and how far that has come.
pub struct Timeline {
    /// The partition that is being read.
    pub partition: Partition,
    pub writer: LogWriter,
    /// No restart will go back before this.
    pub saved: Mark,
    /// Where and when the last snapshot was taken or loaded.
    pub snapshot_mark: Mark,
    pub snapshot_at: i64,
    /// Whether inputs have been logged since.
    pub has_new_inputs: bool,
}

pub struct Started {
    pub history: History,
    pub timeline: Timeline,
    pub warning: Option<&'static str>,
}

/// The place for which the steps need a state.
pub struct Wanted<'a> {
    /// The partition that the state belongs to.
    pub home: &'a Partition,
    pub partition: &'a Partition,
    pub scoping: Scoping,
    /// See [`Head::sequence`].
    pub sequence: String,
    /// What it was before the file was moved, if it was.
    pub former_sequence: Option<&'a str>,
    pub lowest: Mark,
    pub available: Range<i64>,
    /// A horizon that an earlier claim has found to be past the source's end.
    pub doubted_horizon: &'a mut i64,
}

impl Wanted<'_> {
    pub fn load(
        &mut self,
        store: &mut dyn StateStore,
        steps: &mut [&mut dyn Stateful],
    ) -> Result<Started> {
        // An earlier attempt may have loaded a part.
        for step in steps.iter_mut() {
            step.release(self.home);
        }
        let is_by_partition = self.scoping == Scoping::Partition;
        let Some(stored) = store.read(self.home)? else {
            let has_read_before = self.lowest.next > self.available.start;
            return self.start_anew(store, steps, 0, has_read_before.then_some(NOT_SAVED));
        };
        let len = stored.entries.len();
        if stored.head.is_empty() {
            return self.start_anew(store, steps, len, None);
        }
        let log = LogReader::new(&stored)?;
        let head = log.head.clone();
        let is_same_sequence =
            head.sequence == self.sequence || Some(&*head.sequence) == self.former_sequence;
        // A former owner may have read on since the end was asked for. If not, the source has lost its last records.
        if is_same_sequence
            && head.horizon > self.available.end
            && head.horizon != *self.doubted_horizon
        {
            *self.doubted_horizon = head.horizon;
            return Err(Error::Transient(format!(
                "the saved track state of {} is ahead of the partition's end offset",
                self.partition
            )));
        }
        let found = if is_same_sequence {
            log.find(self.lowest)
        } else {
            head.committed.and_then(|committed| log.find(committed))
        };
        let is_covered = (self.lowest.next..=self.available.end).contains(&head.horizon);
        let can_resume = is_same_sequence
            && is_covered
            && found
                .as_ref()
                .is_some_and(|snapshot| snapshot.mark.next >= self.available.start);
        let snapshot = match found {
            Some(snapshot) => snapshot,
            None if is_same_sequence && is_by_partition => {
                return self.start_anew(store, steps, len, Some(MOVED_BACK));
            }
            None => log.newest(),
        };
        let (history, mut writer) = log.restore(&snapshot, self.home, steps)?;
        if can_resume {
            writer.head.sequence.clone_from(&self.sequence);
            return Ok(self.started(history, writer, snapshot.mark));
        }
        let has_tracks = !history.in_effect.steps.is_empty();
        let mut started = self.carry_over(store, steps, history, writer)?;
        if is_by_partition && has_tracks {
            started.warning = Some(PASSED_OVER);
        }
        Ok(started)
    }

    /// The log has `len` entries, which are of no use.
    fn start_anew(
        &self,
        store: &mut dyn StateStore,
        steps: &mut [&mut dyn Stateful],
        len: usize,
        warning: Option<&'static str>,
    ) -> Result<Started> {
        let head = Head::new(self.sequence.clone(), self.lowest.next);
        let writer = LogWriter::new(self.home.clone(), head, len);
        let started = self.carry_over(store, steps, History::default(), writer)?;
        Ok(Started { warning, ..started })
    }

    /// Makes the state that the steps have the one for the sinks' position.
    pub fn carry_over(
        &self,
        store: &mut dyn StateStore,
        steps: &mut [&mut dyn Stateful],
        earlier: History,
        mut writer: LogWriter,
    ) -> Result<Started> {
        let mut history = History {
            in_effect: earlier.in_effect,
            frontier: self.lowest.next,
            ..History::default()
        };
        writer.head = Head::new(self.sequence.clone(), self.lowest.next);
        if self.scoping == Scoping::Session {
            writer.head.committed = Some(self.lowest);
        }
        writer.log_snapshot(
            &mut Appender::new(store),
            steps,
            &history.in_effect,
            self.lowest,
            true,
        )?;
        if !history.in_effect.steps.is_empty() {
            history.add(self.lowest.next, Input::Pause);
        }
        Ok(self.started(history, writer, self.lowest))
    }

    fn started(&self, history: History, writer: LogWriter, snapshot_mark: Mark) -> Started {
        let timeline = Timeline {
            partition: self.partition.clone(),
            writer,
            saved: Mark::default(),
            snapshot_mark,
            snapshot_at: 0,
            has_new_inputs: false,
        };
        Started {
            history,
            timeline,
            warning: None,
        }
    }
}

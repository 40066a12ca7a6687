//! What the runtime asks of a step: something that changes events between the decoder and a sink.

use arrow_schema::SchemaRef;

use super::envelope::Envelopes;
use super::events::Events;
use super::position::Partition;
use crate::error::Result;

/// One lane's copy of a step.
///
/// A step's results must depend on nothing but a partition's records, since any record may be read again. Whatever
/// else they depend on, such as a timer that has fired, it makes durable in [`Step::checkpoint`].
///
/// A step with no state needs only the first two methods.
pub trait Step: Send {
    /// The columns of the events that it gives.
    fn schema(&self) -> &SchemaRef;

    /// Changes, drops, repeats or refuses rows. A fault of one record is a refusal, and not an error.
    fn apply(&mut self, events: &mut Events) -> Result<Applied>;

    /// Sees the envelopes of a parcel once, before any of its events.
    fn begin_parcel(&mut self, _envelopes: &Envelopes) -> Result<()> {
        Ok(())
    }

    /// Loads its state for a partition that the lane has claimed, and drops what it had of that partition.
    ///
    /// Returns the offset that the state is for, which must not be past `lowest`. The lane reads from there, and each
    /// sink skips what it has.
    fn restore(&mut self, _partition: &Partition, lowest: i64) -> Result<i64> {
        Ok(lowest)
    }

    /// Is called before each commit of any sink. If it fails, that sink does not commit.
    fn checkpoint(&mut self, _partitions: &[StepProgress]) -> Result<()> {
        Ok(())
    }

    /// Drops its state for a partition that the lane has given up.
    fn release(&mut self, _partition: &Partition) {}
}

/// What a step has done with a batch.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Applied {
    Done,
    /// Its results would take too much memory, so it has made none. It gets each half of the batch next.
    /// It never says this of a single row.
    TooLarge,
}

/// A batch on its way through steps. It comes out whole, or in pieces and in order if a step finds it too large.
pub struct Passage<'a> {
    /// Each piece with the index of its next step. The last comes first.
    waiting: Vec<(usize, Events<'a>)>,
}

impl<'a> Passage<'a> {
    pub fn new(events: Events<'a>) -> Self {
        Self {
            waiting: vec![(0, events)],
        }
    }

    /// The next piece that has taken all of the steps.
    pub fn next_piece(&mut self, steps: &mut [Box<dyn Step>]) -> Result<Option<Events<'a>>> {
        let Some((first_step, mut events)) = self.waiting.pop() else {
            return Ok(None);
        };
        for (index, step) in steps.iter_mut().enumerate().skip(first_step) {
            while step.apply(&mut events)? == Applied::TooLarge {
                self.waiting.push((index, events.split_off_half()));
            }
        }
        Ok(Some(events))
    }

    /// Whether the last piece has come out.
    pub fn is_finished(&self) -> bool {
        self.waiting.is_empty()
    }
}

/// How far one partition has come, at a checkpoint.
#[derive(Debug, Clone)]
pub struct StepProgress {
    pub partition: Partition,
    /// The step has seen every record before this offset.
    pub read: i64,
    /// Every sink has committed every record before this offset. A snapshot may be of no later state.
    pub lowest: i64,
}

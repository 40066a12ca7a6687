//! What the runtime asks of a step: something that changes events between the decoder and a sink.

use arrow_schema::SchemaRef;

use super::envelope::Envelopes;
use super::events::Events;
use super::state::Stateful;
use crate::error::Result;

/// One lane's copy of a step.
///
/// Any record may be read again, so a step that remembers earlier ones must leave that to its [`Stateful`] part.
pub trait Step: Send {
    /// The columns of the events that it gives.
    fn schema(&self) -> &SchemaRef;

    /// Changes, drops, repeats or refuses rows. A fault of one record is a refusal, and not an error.
    fn apply(&mut self, events: &mut Events) -> Result<Applied>;

    /// Sees the envelopes of a parcel once, before any of its events.
    fn begin_parcel(&mut self, _envelopes: &Envelopes) -> Result<()> {
        Ok(())
    }

    /// The part of it that remembers earlier records, if it does.
    fn stateful(&mut self) -> Option<&mut dyn Stateful> {
        None
    }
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
                assert!(events.len() > 1, "a single row is never too large");
                self.waiting
                    .push((index, events.split_off(events.len() / 2)));
            }
        }
        Ok(Some(events))
    }

    /// Whether the last piece has come out.
    pub fn is_finished(&self) -> bool {
        self.waiting.is_empty()
    }
}

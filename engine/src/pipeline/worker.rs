//! A lane's second thread: it decodes parcels and drives the sink, strictly in the order it was asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::Thread;

use crossbeam_channel::{Receiver, Sender};

use super::Delivery;
use crate::error::{Error, Result};
use crate::ledger::Epoch;
use crate::position::{Move, Offsets, Partition, Positions};
use crate::sink::Checkpoint;
use crate::source::Parcel;

pub enum Order {
    Claim(Vec<Partition>),
    Deliver(Box<Parcel>),
    Commit(Checkpoint),
    Abort,
}

pub enum Reply {
    Claimed(Vec<Partition>, Positions),
    Emptied {
        parcel: Box<Parcel>,
        is_due: bool,
    },
    Committed,
    /// A reject stops the feed. These offsets and all after them were not delivered.
    Halted(Error, Offsets),
    Failed(Error),
}

pub struct Worker {
    pub delivery: Delivery,
    pub orders: Receiver<(Epoch, Order)>,
    pub replies: Sender<(Epoch, Reply)>,
    /// Orders of an earlier epoch are void. The reader raises it, and so does a failure here.
    pub epoch: Arc<AtomicU64>,
    pub reader: Thread,
    /// Why nothing more is delivered, and from where.
    pub halt: Option<(Error, Offsets)>,
}

impl Worker {
    pub fn run(mut self) {
        while let Ok((epoch, mut order)) = self.orders.recv() {
            let is_current = epoch >= self.epoch.load(Ordering::Relaxed);
            let outcome = if is_current || matches!(order, Order::Abort) {
                self.obey(&mut order)
            } else {
                Ok(None)
            };
            if let Some(reply) = outcome.unwrap_or_else(|error| self.fail(epoch, error)) {
                self.reply(epoch, reply);
            }
            if let Order::Deliver(mut parcel) = order {
                parcel.clear();
                self.reply(
                    epoch,
                    Reply::Emptied {
                        parcel,
                        is_due: self.delivery.outlet.sink.is_due(),
                    },
                );
            }
        }
        self.delivery.outlet.sink.abort();
    }

    fn obey(&mut self, order: &mut Order) -> Result<Option<Reply>> {
        let outlet = &mut self.delivery.outlet;
        match order {
            Order::Claim(partitions) => outlet
                .sink
                .claim(partitions)
                .map(|stored| Some(Reply::Claimed(partitions.clone(), stored))),
            Order::Deliver(parcel) => self.deliver(parcel),
            Order::Commit(checkpoint) => {
                if let Some((_, limits)) = &self.halt {
                    Move::limit_all(&mut checkpoint.moves, limits);
                }
                outlet.commit(checkpoint).map(|()| Some(Reply::Committed))
            }
            Order::Abort => {
                outlet.sink.abort();
                Ok(None)
            }
        }
    }

    fn deliver(&mut self, parcel: &mut Parcel) -> Result<Option<Reply>> {
        let mut first = 0;
        if self.halt.is_none() {
            let Err(error) = self.delivery.deliver(parcel) else {
                return Ok(None);
            };
            first = self
                .delivery
                .outlet
                .stopped_at
                .ok_or_else(|| error.clone())?;
            self.halt = Some((error, Offsets::new()));
        }
        Ok(self.halt.as_mut().map(|(error, limits)| {
            for envelope in (first..parcel.values.len()).map(|index| parcel.envelopes.get(index)) {
                let partition = Partition::new(envelope.topic(), envelope.partition().unwrap_or(0));
                limits
                    .entry(partition)
                    .or_insert(envelope.offset().unwrap_or(0));
            }
            Reply::Halted(error.clone(), limits.clone())
        }))
    }

    /// What is already queued behind a failure must not be committed past it.
    fn fail(&self, epoch: Epoch, error: Error) -> Option<Reply> {
        self.epoch.fetch_max(epoch + 1, Ordering::Relaxed);
        Some(Reply::Failed(error))
    }

    fn reply(&self, epoch: Epoch, reply: Reply) {
        // With the reader gone, the orders end too.
        let _ = self.replies.send((epoch, reply));
        self.reader.unpark();
    }
}

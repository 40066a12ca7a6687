//! A lane's second thread: it decodes parcels and drives the sink, strictly in the order it was asked.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::Delivery;
use super::shared::Shared;
use crate::error::{Error, Result};
use crate::runtime::ledger::{Epoch, Start};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Offsets, Partition, Position, Positions};
use crate::sink::Checkpoint;

/// Messages are delivered on the word of a check of the topics' ids that is at most this old. A commit needs a check
/// that is newer than its messages, so this bounds only what an at-least-once sink can get of a recreated topic.
const TOPIC_CHECK_AGE_MAX: Duration = Duration::from_secs(2);

pub enum Order {
    Claim(Vec<Partition>),
    Deliver(Box<Parcel>),
    Commit(Checkpoint),
    Abort,
}

pub enum Reply {
    Claimed(Vec<(Start, Position)>),
    Emptied {
        parcel: Box<Parcel>,
        is_due: bool,
    },
    Committed(Positions),
    /// These offsets and all after them were not delivered. What came before can be committed.
    Halted(Error, Offsets),
    Failed(Error),
}

pub struct Worker {
    pub shared: Arc<Shared>,
    pub delivery: Delivery,
    pub orders: Receiver<(Epoch, Order)>,
    pub replies: Sender<(Epoch, Reply)>,
    /// Orders of an earlier epoch are void. The reader raises it, and so does a failure here.
    pub epoch: Arc<AtomicU64>,
    pub reader: Thread,
    /// Why nothing more is delivered, and from where.
    pub halt: Option<(Error, Offsets)>,
    /// When the last uncommitted parcel was taken.
    pub delivered_at: Option<Instant>,
}

impl Worker {
    pub fn run(mut self) {
        while let Ok((epoch, mut order)) = self.orders.recv() {
            let is_current = epoch >= self.epoch.load(Ordering::Relaxed);
            if is_current || matches!(order, Order::Abort) {
                match self.obey(&mut order) {
                    Ok(Some(reply)) => self.reply(epoch, reply),
                    Ok(None) => {}
                    Err(error) => {
                        // What is already queued behind a failure must not be committed past it.
                        self.epoch.fetch_max(epoch + 1, Ordering::Relaxed);
                        self.reply(epoch, Reply::Failed(error));
                    }
                }
            }
            if let Order::Deliver(mut parcel) = order {
                parcel.clear();
                let is_due = self.delivery.outlet.sink.is_due();
                self.reply(epoch, Reply::Emptied { parcel, is_due });
            }
        }
        self.delivery.outlet.abort();
    }

    fn obey(&mut self, order: &mut Order) -> Result<Option<Reply>> {
        match order {
            Order::Claim(partitions) => self.claim(partitions).map(Some),
            Order::Deliver(parcel) => self.deliver(parcel),
            Order::Commit(checkpoint) => self.commit(checkpoint).map(Some),
            Order::Abort => {
                self.delivered_at = None;
                self.delivery.outlet.abort();
                Ok(None)
            }
        }
    }

    fn claim(&mut self, partitions: &[Partition]) -> Result<Reply> {
        let Shared {
            plan,
            badge,
            has_read_alone,
            policy,
            ..
        } = &*self.shared;
        // The feed that was there first waits for the other to leave.
        if let Some(rival) = badge.find_rival(&plan.topics)? {
            if has_read_alone.load(Ordering::Relaxed) {
                return Err(Error::Transient(rival));
            }
            return Err(Error::Restart(rival));
        }
        has_read_alone.store(true, Ordering::Relaxed);
        let stored = self.delivery.outlet.sink.claim(partitions)?;
        plan.claim(partitions, &stored, policy.stores)
            .map(Reply::Claimed)
    }

    fn deliver(&mut self, parcel: &mut Parcel) -> Result<Option<Reply>> {
        let mut first_undelivered = 0;
        if self.halt.is_none() {
            let now = Instant::now();
            let checked_since = now.checked_sub(TOPIC_CHECK_AGE_MAX).unwrap_or(now);
            let cause = match self.shared.plan.topics.confirm(checked_since) {
                Err(recreated @ Error::Restart(_)) => recreated,
                Err(error) => return Err(error),
                Ok(()) => {
                    self.delivered_at = Some(now);
                    let Err(error) = self.delivery.deliver(parcel) else {
                        return Ok(None);
                    };
                    first_undelivered = self
                        .delivery
                        .outlet
                        .stopped_at
                        .ok_or_else(|| error.clone())?;
                    error
                }
            };
            self.halt = Some((cause, Offsets::new()));
        }
        Ok(self.halt.as_mut().map(|(cause, limits)| {
            for envelope in parcel.envelopes.iter().skip(first_undelivered) {
                let partition = Partition::new(envelope.topic(), envelope.partition().unwrap_or(0));
                limits
                    .entry(partition)
                    .or_insert(envelope.offset().unwrap_or(0));
            }
            Reply::Halted(cause.clone(), limits.clone())
        }))
    }

    fn commit(&mut self, checkpoint: &mut Checkpoint) -> Result<Reply> {
        if let Some((_, limits)) = &self.halt {
            for update in &mut checkpoint.updates {
                if let Some(&limit) = limits.get(&update.partition) {
                    update.to.next = update.to.next.min(limit);
                }
            }
        }
        if let Some(delivered_at) = self.delivered_at.take() {
            self.shared.plan.topics.confirm(delivered_at)?;
        }
        self.delivery.outlet.commit(checkpoint)?;
        let updates = checkpoint.updates.drain(..);
        Ok(Reply::Committed(
            updates
                .map(|update| (update.partition, update.to))
                .collect(),
        ))
    }

    fn reply(&self, epoch: Epoch, reply: Reply) {
        // With the reader gone, the orders end too.
        let _ = self.replies.send((epoch, reply));
        self.reader.unpark();
    }
}

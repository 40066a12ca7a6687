//! A lane's second thread. It decodes parcels and drives the sinks, strictly in the order in which it was asked.

use std::sync::atomic::Ordering;

use super::message::{Order, Reply, WorkerLink};
use crate::error::Result;
use crate::runtime::ledger::Epoch;
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::{Flow, Pipeline};
use crate::runtime::position::Partition;
use crate::runtime::sink::{Membership, SinkIndex};
use crate::runtime::source::Emitter;
use crate::runtime::state::SnapshotHints;

pub struct Worker {
    emitter: Box<dyn Emitter>,
    pipeline: Pipeline,
    link: WorkerLink,
    /// Parcels are no longer delivered, though commits still are.
    is_halted: bool,
}

impl Worker {
    pub(super) fn new(emitter: Box<dyn Emitter>, pipeline: Pipeline, link: WorkerLink) -> Self {
        Self {
            emitter,
            pipeline,
            link,
            is_halted: false,
        }
    }

    /// Carries out orders until the reader has gone.
    pub fn run(mut self) {
        while let Ok((epoch, order)) = self.link.orders.recv() {
            self.handle(epoch, order);
        }
        self.pipeline.abort();
    }

    /// Carries out one order, if one is waiting.
    pub fn step(&mut self) {
        if let Ok((epoch, order)) = self.link.orders.try_recv() {
            self.handle(epoch, order);
        }
    }

    fn handle(&mut self, epoch: Epoch, order: Order) {
        let is_void = epoch < self.link.epoch.load(Ordering::Relaxed);
        match order {
            Order::Abort => self.pipeline.abort(),
            Order::Release(partitions) => self.pipeline.release(&partitions),
            Order::Deliver(mut parcel) => {
                if !is_void && !self.is_halted {
                    self.deliver(epoch, &mut parcel);
                }
                parcel.clear();
                let due_sinks = self.pipeline.due_sinks();
                self.reply(epoch, Ok(Reply::Emptied { parcel, due_sinks }));
            }
            Order::Claim(_) | Order::Checkpoint(..) if is_void => {}
            Order::Claim(partitions) => {
                let outcome = self.claim(&partitions);
                self.reply(epoch, outcome);
            }
            Order::Checkpoint(sink, membership, hints) => {
                let outcome = self.commit(sink, membership, &hints);
                self.reply(epoch, outcome);
            }
        }
    }

    fn claim(&mut self, partitions: &[Partition]) -> Result<Reply> {
        let stored = self.pipeline.claim_sinks(partitions)?;
        let claims = self.emitter.locate(partitions, &stored)?;
        Ok(Reply::Claimed(self.pipeline.start_partitions(claims)?))
    }

    fn deliver(&mut self, epoch: Epoch, parcel: &mut Parcel) {
        match self.emitter.emit(parcel, &mut self.pipeline) {
            Ok(Flow::Continue) => {}
            Ok(Flow::Halt(cause)) => {
                self.is_halted = true;
                self.reply(epoch, Ok(Reply::Halted(cause)));
            }
            Err(error) => self.reply(epoch, Err(error)),
        }
    }

    fn commit(
        &mut self,
        sink: SinkIndex,
        membership: Option<Membership>,
        hints: &SnapshotHints,
    ) -> Result<Reply> {
        self.emitter.before_commit()?;
        let (positions, checkpoint) = self.pipeline.commit(sink, membership, hints)?;
        self.emitter.after_commit(sink, &checkpoint)?;
        Ok(Reply::Committed(sink, positions))
    }

    fn reply(&self, epoch: Epoch, outcome: Result<Reply>) {
        let reply = outcome.unwrap_or_else(|error| {
            // What is already queued behind a failure must not be committed past it.
            self.link.epoch.fetch_max(epoch + 1, Ordering::Relaxed);
            Reply::Failed(error, self.pipeline.active_sink().get())
        });
        // With the reader gone, the orders end too.
        let _ = self.link.replies.send((epoch, reply));
        self.link.reader.wake_by_ref();
    }
}

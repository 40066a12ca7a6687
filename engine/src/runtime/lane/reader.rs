//! A lane's first thread. It tells the [ledger](crate::runtime::ledger) what the source and the worker say, and
//! carries out the ledger's actions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::TrySendError;

use super::PARCELS;
use super::message::{Order, ReaderLink, Reply};
use crate::error::{Error, Result};
use crate::runtime::ledger::{Action, Epoch, Ledger, Policy};
use crate::runtime::observer::{Observer, Trouble};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{FeedPositions, Mark, Partition};
use crate::runtime::sink::SinkIndex;
use crate::runtime::source::{Fill, Source, SourceEvent};
use crate::runtime::state::SnapshotHints;

/// How soon an idle lane notices a stop or a deadline.
const TICK: Duration = Duration::from_millis(100);
const HEALTH_INTERVAL: Duration = Duration::from_millis(500);

/// What the reader's thread is to do after a step.
#[derive(Debug)]
pub enum Turn {
    /// Take the next step at once.
    Busy,
    /// Take it after this long, or when the source or the worker wakes the thread.
    Idle(Duration),
    Ended(Result<()>),
}

pub struct Reader {
    number: usize,
    ledger: Ledger,
    observer: Arc<dyn Observer>,
    link: ReaderLink,
    /// Orders that the channel has no room for while a sink is stuck.
    unsent: VecDeque<(Epoch, Order)>,
    #[expect(
        clippy::vec_box,
        reason = "parcels travel through channels, where a pointer is cheaper"
    )]
    free_parcels: Vec<Box<Parcel>>,
    /// The lowest positions that the source has saved since the last checkpoint.
    newly_saved: BTreeMap<Partition, Mark>,
    stop_requested_at: Option<Duration>,
    /// Why the lane is stopping, if not by request.
    failure: Option<Error>,
    /// Whether a failure is being tried again.
    is_failing: bool,
    /// The sink whose failure that is. The commits of other sinks do not end that trouble.
    failing_sink: Option<SinkIndex>,
    health_checked_at: Duration,
    /// Whether the worker has replied since then.
    has_heard_worker: bool,
}

impl Reader {
    pub(super) fn new(
        number: usize,
        policy: Policy,
        observer: Arc<dyn Observer>,
        link: ReaderLink,
        memory: usize,
    ) -> Self {
        Self {
            number,
            ledger: Ledger::new(policy),
            observer,
            link,
            unsent: VecDeque::new(),
            free_parcels: (0..PARCELS)
                .map(|_| Box::new(Parcel::for_lane(memory)))
                .collect(),
            newly_saved: BTreeMap::new(),
            stop_requested_at: None,
            failure: None,
            is_failing: false,
            failing_sink: None,
            health_checked_at: Duration::ZERO,
            has_heard_worker: false,
        }
    }

    pub fn request_stop(&mut self, now: Duration) {
        self.stop_requested_at.get_or_insert(now);
    }

    /// Does all that can be done at the time `now`, but reads at most one parcel.
    pub fn step(&mut self, source: &mut dyn Source, now: Duration) -> Turn {
        if let Some(requested_at) = self.stop_requested_at {
            let is_late = now >= requested_at + self.ledger.policy().drain_timeout;
            if source.try_stop(self.is_failing) || is_late {
                self.ledger.stop(requested_at);
            }
        }
        self.handle_events(source, now);
        while let Ok((epoch, reply)) = self.link.replies.try_recv() {
            self.has_heard_worker = true;
            self.handle_reply(source, epoch, reply, now);
        }
        if now >= self.health_checked_at + HEALTH_INTERVAL {
            self.check_health(now);
        }

        let mut is_busy = false;
        while let Some(action) = self.ledger.poll(now) {
            if let Action::Exit { in_time } = action {
                return Turn::Ended(self.outcome(in_time));
            }
            if let Err(error) = self.act(source, action) {
                self.fail(self.ledger.epoch(), error, None, now);
            }
            // The source may have answered at once.
            is_busy = true;
        }
        is_busy |= self.read(source, now);
        self.send_orders();
        if is_busy {
            return Turn::Busy;
        }
        let until_due = self.ledger.wake_at().map(|at| at.saturating_sub(now));
        Turn::Idle(until_due.map_or(TICK, |pause| pause.min(TICK)))
    }

    /// Ends the worker, and waits for it to tidy its sinks unless one is stuck.
    pub(super) fn close(self, deadline: Instant) {
        drop(self.link.orders);
        while self.link.replies.recv_deadline(deadline).is_ok() {}
    }

    fn outcome(&mut self, has_drained_in_time: bool) -> Result<()> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if !has_drained_in_time {
            return Err(Error::Failed(
                "a sink or the source did not finish the last commit within \
                 source.drain_timeout; uncommitted records will be read again"
                    .into(),
            ));
        }
        Ok(())
    }

    fn handle_events(&mut self, source: &mut dyn Source, now: Duration) {
        loop {
            match source.next_event() {
                Ok(Some(event)) => self.handle_event(source, event, now),
                Ok(None) => return,
                Err(error) => return self.fail(self.ledger.epoch(), error, None, now),
            }
        }
    }

    fn handle_event(&mut self, source: &mut dyn Source, event: SourceEvent, now: Duration) {
        let unacknowledged = Trouble::Unacknowledged(self.number);
        match event {
            SourceEvent::Assigned(partitions) => self.ledger.assigned(partitions, now),
            SourceEvent::Revoked(partitions) => {
                self.observer.clear_trouble(unacknowledged);
                self.ledger.revoked(partitions, now);
            }
            SourceEvent::Lost(partitions) => {
                self.observer.clear_trouble(unacknowledged);
                self.ledger.lost(partitions, now);
            }
            SourceEvent::Acknowledged(Ok(())) => {
                self.observer.clear_trouble(unacknowledged);
                let saved = self.ledger.acknowledged(true, now);
                self.note_saved(source, &saved);
            }
            SourceEvent::Acknowledged(Err(Error::Transient(reason))) => {
                self.observer.unacknowledged(&reason);
                self.observer.set_trouble(unacknowledged, None);
                self.ledger.acknowledged(false, now);
            }
            SourceEvent::Acknowledged(Err(lasting)) => {
                self.ledger.give_up_acknowledging();
                self.fail(self.ledger.epoch(), lasting, None, now);
            }
            SourceEvent::Ended => self.ledger.stop(now),
        }
    }

    fn handle_reply(&mut self, source: &mut dyn Source, epoch: Epoch, reply: Reply, now: Duration) {
        match reply {
            Reply::Emptied { parcel, due_sinks } => {
                self.free_parcels.push(parcel);
                for sink in due_sinks {
                    self.ledger.due(epoch, sink);
                }
            }
            Reply::Claimed(_) | Reply::Committed(..) if epoch != self.ledger.epoch() => {}
            Reply::Claimed(claimed) => {
                self.note_saved(source, &claimed.positions.saved);
                self.ledger.claimed(
                    epoch,
                    claimed.starts,
                    &claimed.unsaved_starts,
                    claimed.positions.unsaved,
                );
            }
            Reply::Committed(sink, positions) => {
                if self.failing_sink.is_none_or(|failing| failing == sink) {
                    self.end_failure();
                }
                self.note_saved(source, &positions.saved);
                self.ledger.committed(epoch, positions.unsaved);
            }
            Reply::Halted(cause) => self.drain(cause, now),
            Reply::Failed(error, sink) => self.fail(epoch, error, sink, now),
        }
    }

    fn note_saved(&mut self, source: &mut dyn Source, positions: &FeedPositions) {
        source.note_saved(positions);
        for (partition, position) in positions {
            self.newly_saved
                .insert(partition.clone(), position.lowest.mark());
        }
    }

    fn act(&mut self, source: &mut dyn Source, action: Action) -> Result<()> {
        match action {
            Action::Claim(partitions) => self.order(Order::Claim(partitions)),
            Action::Checkpoint(sink) => {
                let hints = SnapshotHints {
                    saved: std::mem::take(&mut self.newly_saved),
                    is_draining: self.ledger.is_leaving(),
                };
                self.order(Order::Checkpoint(sink, source.membership()?, hints));
            }
            Action::Abort => {
                let epoch = self.ledger.epoch();
                self.link.epoch.fetch_max(epoch, Ordering::Relaxed);
                self.order(Order::Abort);
            }
            Action::Acknowledge(positions) => source.acknowledge(&positions),
            Action::Assign(partitions, starts) => source.assign(&partitions, &starts)?,
            Action::Seek(starts) => source.seek(&starts)?,
            Action::Unassign(partitions) => {
                self.newly_saved
                    .retain(|partition, _| !partitions.contains(partition));
                self.order(Order::Release(partitions.clone()));
                source.unassign(&partitions)?;
            }
            Action::Exit { .. } => unreachable!("the caller ends the lane"),
        }
        Ok(())
    }

    /// Hands the worker one parcel, if there is anything to read. Returns whether to come back at once.
    fn read(&mut self, source: &mut dyn Source, now: Duration) -> bool {
        if !self.ledger.is_reading() {
            return false;
        }
        let Some(mut parcel) = self.free_parcels.pop() else {
            return false;
        };
        parcel.manifest.read_at = Instant::now();
        let filled = source.fill(&mut parcel);
        let has_read = !parcel.is_empty();
        if has_read {
            self.ledger.read(now);
            self.order(Order::Deliver(parcel));
        } else {
            parcel.clear();
            self.free_parcels.push(parcel);
        }
        match filled {
            Ok(Fill::More) => true,
            Ok(Fill::Idle) => false,
            Ok(Fill::Exhausted) if self.ledger.is_settled() => source.finish_assignment(),
            Ok(Fill::Exhausted) => {
                self.ledger.exhausted();
                false
            }
            // What was read before the fault may be all that is left of it, so it is still committed.
            Err(error) => {
                self.drain(error, now);
                true
            }
        }
    }

    fn order(&mut self, order: Order) {
        self.unsent.push_back((self.ledger.epoch(), order));
    }

    fn send_orders(&mut self) {
        while let Some(order) = self.unsent.pop_front() {
            if let Err(TrySendError::Full(order)) = self.link.orders.try_send(order) {
                self.unsent.push_front(order);
                return;
            }
        }
    }

    /// Drops the uncommitted work of `epoch`. It is done again if the error is transient, and otherwise the lane ends.
    fn fail(&mut self, epoch: Epoch, error: Error, sink: Option<SinkIndex>, now: Duration) {
        match &error {
            Error::Transient(reason) if self.ledger.policy().can_retry => {
                self.is_failing = true;
                self.failing_sink = sink;
                self.observer.retrying(reason, sink);
                self.observer
                    .set_trouble(Trouble::Failing(self.number), sink);
            }
            _ => self.drain(error, now),
        }
        self.ledger.failed(epoch, now);
    }

    fn end_failure(&mut self) {
        self.is_failing = false;
        self.failing_sink = None;
        self.observer.clear_trouble(Trouble::Failing(self.number));
    }

    /// Stops the lane, which still commits what it has read.
    fn drain(&mut self, cause: Error, now: Duration) {
        self.failure.get_or_insert(cause);
        self.ledger.stop(now);
    }

    fn check_health(&mut self, now: Duration) {
        let worker_has_work = self.free_parcels.len() < PARCELS || self.ledger.awaits_worker();
        let stalled = Trouble::Stalled(self.number);
        if worker_has_work && !self.has_heard_worker {
            self.observer
                .set_trouble(stalled, self.link.active_sink.get());
        } else {
            self.observer.clear_trouble(stalled);
        }
        // With nothing left to commit, no commit will show that a failure is over.
        if !worker_has_work && !self.has_heard_worker && self.ledger.is_committed() {
            self.end_failure();
        }
        self.health_checked_at = now;
        self.has_heard_worker = false;
    }
}

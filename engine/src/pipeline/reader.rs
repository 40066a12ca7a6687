//! A lane's first thread: it owns a consumer and its ledger, and never waits for the sink.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use std::time::{Duration, Instant};

use core_affinity::CoreId;
use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use rdkafka::consumer::Consumer;

use super::Delivery;
use super::shared::{Shared, Standing};
use super::worker::{Order, Reply, Worker};
use crate::connectors::kafka::client::{Client, GroupEvent};
use crate::error::{Error, Result};
use crate::runtime::ledger::{Action, Epoch, Ledger};
use crate::support::cores;

use crate::connectors::kafka::source::Member;
use crate::observe::metrics::Trouble;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Move, Partition, Position, Positions};
use crate::sink::{Checkpoint, Update};

const PARCELS: usize = 4;
const CHANNEL_LEN: usize = PARCELS + 8;
/// How soon an idle lane notices a stop or a deadline.
const TICK: Duration = Duration::from_millis(100);

const REPORT_INTERVAL: Duration = Duration::from_millis(500);

pub struct Lane {
    pub number: usize,
    pub consumer: Client,
    pub delivery: Delivery,
    pub reader_core: Option<CoreId>,
    pub worker_core: Option<CoreId>,
}

impl Lane {
    pub fn run(self, shared: &Arc<Shared>) -> Result<()> {
        let (orders, order_receiver) = bounded(CHANNEL_LEN);
        let (reply_sender, replies) = bounded(2 * CHANNEL_LEN);
        let epoch = Arc::new(AtomicU64::new(0));
        let worker = Worker {
            shared: Arc::clone(shared),
            delivery: self.delivery,
            orders: order_receiver,
            replies: reply_sender,
            epoch: Arc::clone(&epoch),
            reader: std::thread::current(),
            halt: None,
            delivered_at: None,
        };
        cores::spawn(format!("worker-{}", self.number), self.worker_core, || {
            worker.run()
        });
        let mut reader = Reader {
            shared,
            number: self.number,
            member: Member::join(&self.consumer, &shared.plan.topics.names)?,
            positions: Positions::new(),
            ledger: Ledger::new(shared.policy),
            began: Instant::now(),
            unsent: VecDeque::new(),
            free: (0..PARCELS).map(|_| Box::default()).collect(),
            failure: None,
            reported_at: Duration::ZERO,
            has_heard_worker: false,
            orders,
            replies,
            epoch,
        };
        let outcome = reader.run();
        reader.close();
        outcome
    }
}

struct Reader<'a> {
    shared: &'a Shared,
    number: usize,
    member: Member<'a>,
    ledger: Ledger,
    /// As they were last claimed or committed. The ledger knows only their offsets.
    positions: Positions,
    began: Instant,
    orders: Sender<(Epoch, Order)>,
    /// Orders that the channel has no room for while the sink is stuck.
    unsent: VecDeque<(Epoch, Order)>,
    replies: Receiver<(Epoch, Reply)>,
    epoch: Arc<AtomicU64>,
    #[expect(
        clippy::vec_box,
        reason = "parcels travel through channels, where a pointer is cheaper"
    )]
    free: Vec<Box<Parcel>>,
    /// Why the lane is stopping, if not by request.
    failure: Option<Error>,
    reported_at: Duration,
    has_heard_worker: bool,
}

impl Reader<'_> {
    fn run(&mut self) -> Result<()> {
        let mut polled_at = self.began;
        loop {
            let now = self.began.elapsed();
            if self.shared.stop.is_requested() {
                self.ledger.stop(now);
            }
            while self.member.has_events() || polled_at.elapsed() >= TICK {
                polled_at = Instant::now();
                self.hear_group(now);
            }
            if now >= self.reported_at + REPORT_INTERVAL {
                self.report(now);
            }
            while let Ok((epoch, reply)) = self.replies.try_recv() {
                self.has_heard_worker = true;
                self.hear_worker(epoch, reply);
            }
            while let Some(action) = self.ledger.poll(now) {
                if let Action::Exit { in_time } = action {
                    return self.failure.take().map_or_else(|| self.exit(in_time), Err);
                }
                self.act(action)
                    .unwrap_or_else(|error| self.fail(self.ledger.epoch(), error));
            }
            let has_more = self.read();
            self.send_orders();
            if !has_more {
                std::thread::park_timeout(
                    self.ledger
                        .wake_at()
                        .map_or(TICK, |at| at.saturating_sub(now).min(TICK)),
                );
            }
        }
    }

    fn close(self) {
        drop(self.orders);
        // The worker tidies its sink before it goes, unless that sink is stuck.
        let deadline = Instant::now() + Duration::from_secs(2);
        while self.replies.recv_deadline(deadline).is_ok() {}
        self.member.leave();
    }

    fn exit(&self, in_time: bool) -> Result<()> {
        let late = "the sink or the group did not take the last checkpoint within source.drain_timeout; \
                    what was not committed will be read again";
        if !in_time {
            return Err(Error::Failed(late.into()));
        }
        Ok(())
    }

    fn fail(&mut self, epoch: Epoch, error: Error) {
        let now = self.began.elapsed();
        if let Error::Transient(reason) = &error {
            self.shared.metrics.sink_retries.add(1);
            self.shared
                .metrics
                .health
                .note(Trouble::Failing(self.number), true);
            self.shared.warnings.warn(
                "retry",
                format_args!("{}: {reason}; trying again", self.shared.name),
            );
        } else {
            self.drain(error);
        }
        self.ledger.failed(epoch, now);
    }

    /// Stops the lane, which still commits what it has read.
    fn drain(&mut self, cause: Error) {
        self.failure.get_or_insert(cause);
        self.ledger.stop(self.began.elapsed());
    }

    fn hear_group(&mut self, now: Duration) {
        match self.member.next_event() {
            Ok(Some(GroupEvent::Assigned(partitions))) => {
                self.shared.metrics.rebalances.add(1);
                self.shared
                    .metrics
                    .health
                    .set_ready(!self.shared.stop.is_requested());
                self.ledger.assigned(partitions, now);
            }
            Ok(Some(GroupEvent::Revoked {
                partitions,
                is_lost,
            })) => {
                self.shared
                    .metrics
                    .health
                    .note(Trouble::Uncommitted(self.number), false);
                if is_lost {
                    self.shared.has_read_alone.store(false, Ordering::Relaxed);
                    self.shared.metrics.health.set_ready(false);
                }
                self.ledger.revoked(partitions, is_lost, now);
            }
            Ok(Some(GroupEvent::Committed(result))) => {
                if let Err(error) = &result {
                    self.shared.warnings.warn(
                        "mirror",
                        format_args!("{}: {error}; trying again", self.shared.name),
                    );
                }
                self.shared
                    .metrics
                    .health
                    .note(Trouble::Uncommitted(self.number), result.is_err());
                self.ledger.mirrored(result.is_ok(), now);
                self.publish();
            }
            Ok(None) => {}
            Err(error) => self.fail(self.ledger.epoch(), error),
        }
    }

    fn hear_worker(&mut self, epoch: Epoch, reply: Reply) {
        match reply {
            Reply::Emptied { parcel, is_due } => {
                self.free.push(parcel);
                if is_due {
                    self.ledger.due(epoch);
                }
                return;
            }
            Reply::Claimed(_) | Reply::Committed(_) if epoch != self.ledger.epoch() => {}
            Reply::Claimed(claimed) => {
                let mut starts = Vec::new();
                for (start, position) in claimed {
                    self.member
                        .leader_epochs
                        .insert(start.partition.clone(), position.leader_epoch);
                    self.positions.insert(start.partition.clone(), position);
                    starts.push(start);
                }
                self.ledger.claimed(epoch, starts);
            }
            Reply::Committed(positions) => {
                self.shared
                    .metrics
                    .health
                    .note(Trouble::Failing(self.number), false);
                self.positions.extend(positions);
                self.ledger.committed(epoch);
            }
            Reply::Halted(error, limits) => {
                self.failure.get_or_insert(error);
                self.ledger.halt(&limits, self.began.elapsed());
            }
            Reply::Failed(error) => self.fail(epoch, error),
        }
        self.publish();
    }

    fn act(&mut self, action: Action) -> Result<()> {
        match action {
            Action::Claim(epoch, partitions) => {
                self.unsent.push_back((epoch, Order::Claim(partitions)))
            }
            Action::Checkpoint(epoch, moves) => {
                let checkpoint = Checkpoint {
                    updates: moves.iter().map(|step| self.update(step)).collect(),
                    member: self.member.consumer.group_metadata().map(Arc::new),
                    ..Checkpoint::default()
                };
                // A client that has lost its membership gives an empty one, and a broker checks no commit that has that.
                if self.member.consumer.assignment_lost() {
                    return Err(Error::Transient(
                        "the group has taken this node's partitions away".into(),
                    ));
                }
                self.unsent.push_back((epoch, Order::Commit(checkpoint)));
            }
            Action::Abort(epoch) => {
                self.epoch.fetch_max(epoch, Ordering::Relaxed);
                self.unsent.push_back((epoch, Order::Abort));
            }
            Action::Mirror(offsets) => {
                let positions = offsets
                    .iter()
                    .map(|(at, &next)| (at.clone(), self.position_at(at, next)));
                if self.member.mirror(&positions.collect()).is_err() {
                    self.ledger.mirrored(false, self.began.elapsed());
                }
            }
            Action::Assign(starts) => self.member.assign(&starts)?,
            Action::Seek(offsets) => self.member.seek(&offsets)?,
            Action::Unassign(partitions) => {
                self.publish();
                self.member.unassign(&partitions)?;
            }
            Action::Exit { .. } => {}
        }
        Ok(())
    }

    fn position_at(&self, partition: &Partition, next: i64) -> Position {
        let known = self.positions.get(partition).cloned();
        Position {
            next,
            ..known.unwrap_or_default()
        }
    }

    fn update(&self, step: &Move) -> Update {
        let mut position = self.position_at(&step.partition, step.next);
        position.leader_epoch = self.member.leader_epoch(&step.partition);
        Update {
            first: step.first,
            ..Update::new(&step.partition, step.from, position)
        }
    }

    /// Hands the worker one parcel, if there is anything to read. Returns whether to come back at once.
    fn read(&mut self) -> bool {
        let Some(mut parcel) = self.ledger.is_reading().then(|| self.free.pop()).flatten() else {
            return false;
        };
        let filled = self.member.fill(&mut parcel, &mut self.ledger);
        if parcel.values.is_empty() {
            parcel.clear();
            self.free.push(parcel);
        } else {
            self.unsent
                .push_back((self.ledger.epoch(), Order::Deliver(parcel)));
        }
        // What was read before the fault may be all that is left of it.
        filled.unwrap_or_else(|error| {
            self.drain(error);
            true
        })
    }

    fn send_orders(&mut self) {
        while let Some(order) = self.unsent.pop_front() {
            if let Err(TrySendError::Full(order)) = self.orders.try_send(order) {
                return self.unsent.push_front(order);
            }
        }
    }

    fn report(&mut self, now: Duration) {
        let health = &self.shared.metrics.health;
        let is_idle = self.free.len() == PARCELS && !self.ledger.awaits_sink();
        health.note(
            Trouble::Stalled(self.number),
            !is_idle && !self.has_heard_worker,
        );
        if is_idle && !self.has_heard_worker && self.ledger.is_settled() {
            health.note(Trouble::Failing(self.number), false);
        }
        (self.reported_at, self.has_heard_worker) = (now, false);
        self.publish();
    }

    fn publish(&self) {
        for (partition, saved, _) in self.ledger.saved() {
            if let Some(next) = saved {
                self.shared
                    .plan
                    .memory
                    .note(partition, &self.position_at(partition, next), true);
            }
        }
        let mut saved = self.shared.saved.lock().unwrap();
        saved
            .values_mut()
            .for_each(|standing| standing.lane = standing.lane.filter(|&lane| lane != self.number));
        saved.extend(self.ledger.saved().map(|(partition, saved, read)| {
            (
                partition.clone(),
                Standing {
                    lane: Some(self.number),
                    saved,
                    read,
                },
            )
        }));
        if self.shared.plan.ends.is_some() {
            self.shared.supervisor.unpark();
        }
    }
}

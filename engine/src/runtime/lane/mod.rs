//! A lane: two threads with a bounded channel each way, which share nothing with other lanes on the hot path.
//!
//! ```text
//!                        orders: claim, deliver, commit, abort
//! reader  ──────────────────────────────────────────────────────────▶  worker
//! the source and the ledger   ◀─────────────────────────────────────   the emitter and the pipeline
//!                        replies: empty parcels, results
//! ```
//!
//! The reader never waits for a sink, so a stalled one does not cost the source its connection or its membership.
//! Both halves move one step at a time, which lets the simulation run them on one thread with a clock of its own.

mod message;
mod reader;
mod worker;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::task::Waker;
use std::time::{Duration, Instant};

use core_affinity::CoreId;
use crossbeam_channel::bounded;

use self::message::{ReaderLink, WorkerLink};
pub use self::reader::{Reader, Turn};
pub use self::worker::Worker;
use super::ledger::Policy;
use super::observer::Observer;
use super::pipeline::Pipeline;
use super::source::{Emitter, Source};
use crate::error::Result;
use crate::support::cores;
use crate::support::stop::Stop;

/// How many parcels a lane has.
const PARCELS: usize = 4;
const CHANNEL_LEN: usize = PARCELS + 8;
/// How long a lane that has ended waits for its worker to tidy the sinks.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// All of a lane but its source, which is made on the reader's thread.
pub struct Lane {
    /// Tells it from the other lanes of its feed.
    pub number: usize,
    pub policy: Policy,
    pub emitter: Box<dyn Emitter>,
    pub pipeline: Pipeline,
    pub observer: Arc<dyn Observer>,
    /// Its part of `--memory`, in bytes.
    pub memory: usize,
    pub worker_core: Option<CoreId>,
}

impl Lane {
    /// Runs the reader on this thread and the worker on a new one, until the source ends, a stop, or a lasting failure.
    pub fn run(self, source: &mut dyn Source, stop: &Stop) -> Result<()> {
        let worker_name = format!("worker-{}", self.number);
        let worker_core = self.worker_core;
        let (mut reader, worker) = self.split(source.waker());
        cores::spawn(worker_name, worker_core, || worker.run());

        let began = Instant::now();
        let outcome = loop {
            let now = began.elapsed();
            if stop.is_requested() {
                reader.request_stop(now);
            }
            match reader.step(source, now) {
                Turn::Busy => {}
                Turn::Idle(pause) => source.wait(pause),
                Turn::Ended(outcome) => break outcome,
            }
        };
        reader.close(Instant::now() + CLOSE_TIMEOUT);
        outcome
    }

    /// The two halves. The worker uses `waker` whenever it replies.
    pub fn split(self, waker: Waker) -> (Reader, Worker) {
        let (order_sender, order_receiver) = bounded(CHANNEL_LEN);
        let (reply_sender, reply_receiver) = bounded(2 * CHANNEL_LEN);
        let epoch = Arc::new(AtomicU64::new(0));
        let reader_link = ReaderLink {
            orders: order_sender,
            replies: reply_receiver,
            epoch: Arc::clone(&epoch),
            active_sink: self.pipeline.active_sink(),
        };
        let worker_link = WorkerLink {
            orders: order_receiver,
            replies: reply_sender,
            epoch,
            reader: waker,
        };
        let reader = Reader::new(
            self.number,
            self.policy,
            self.observer,
            reader_link,
            self.memory,
        );
        let worker = Worker::new(self.emitter, self.pipeline, worker_link);
        (reader, worker)
    }
}

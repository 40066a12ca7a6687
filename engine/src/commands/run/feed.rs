//! One run of one feed, on a thread of its own.

use std::sync::Arc;
use std::thread::JoinHandle;

use crate::connectors::source::Resources;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::plan::Plan;
use crate::support::cores::Cores;
use crate::support::stop::Stop;

/// A feed's part of the machine.
pub struct Share {
    pub lanes: usize,
    /// In bytes.
    pub lane_memory: usize,
    pub cores: Cores,
}

pub struct FeedThread {
    stop: Stop,
    /// The plan comes back with the definition that the run may have inferred.
    thread: JoinHandle<(Plan, Result<()>)>,
}

impl FeedThread {
    /// The feed ends when the process is stopped, or when it alone is.
    pub fn spawn(mut plan: Plan, metrics: Arc<Metrics>, share: Share, process: &Stop) -> Self {
        let stop = process.child();
        let own_stop = stop.clone();
        let supervisor = std::thread::current();
        let thread = std::thread::spawn(move || {
            plan.lane_memory = share.lane_memory;
            let resources = Resources {
                metrics: &metrics,
                stop: &own_stop,
                cores: &share.cores,
                lanes: share.lanes,
                memory: share.lanes * share.lane_memory,
            };
            let outcome = run(&mut plan, &resources);
            metrics.health.set_ended();
            supervisor.unpark();
            (plan, outcome)
        });
        Self { stop, thread }
    }

    /// Has it commit what it has read, and end.
    pub fn drain(&self) {
        self.stop.request();
    }

    pub fn join(self) -> (Plan, Result<()>) {
        self.thread.join().expect("a panic ends the process")
    }
}

fn run(plan: &mut Plan, resources: &Resources) -> Result<()> {
    let source = Arc::clone(&plan.source);
    let outcome = source.run(plan, resources);
    let name = &plan.context().name;
    if outcome.is_ok() || resources.metrics.bytes.get() > 0 {
        log::info(format_args!("{name}: {}", resources.metrics.summary()));
    }
    if outcome.is_ok() && resources.metrics.health.is_failing() {
        log::warn(format_args!(
            "{name}: stopped while delivery was failing; the next run continues from the last commit"
        ));
    }
    outcome.map_err(|error| match error {
        Error::Config(_) => error,
        other => Error::Failed(format!("{name}: {other}")),
    })
}

//! Starts threads, and gives lane threads cores of their own.

use std::sync::atomic::{AtomicUsize, Ordering};

use core_affinity::CoreId;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

/// Its reader and its worker.
const PINNED_THREADS_PER_LANE: usize = 2;

/// Hands out the cores of the process in turn.
pub struct Cores {
    allowed: Vec<CoreId>,
    /// The lanes of all feeds.
    lanes: usize,
    next: AtomicUsize,
}

impl Cores {
    /// How many the affinity mask and any CPU quota leave.
    pub fn usable() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn of_process() -> Self {
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        // Otherwise all processes on a machine would crowd its first cores.
        let first = fastrand::usize(..allowed.len().max(1));
        Self {
            allowed,
            lanes: 0,
            next: AtomicUsize::new(first),
        }
    }

    /// The cores for one feed, which are the same each time that it starts. The feeds before it have `lanes_before`.
    pub fn share(&self, lanes_before: usize, all_lanes: usize) -> Self {
        let first = self.next.load(Ordering::Relaxed) + PINNED_THREADS_PER_LANE * lanes_before;
        Self {
            allowed: self.allowed.clone(),
            lanes: all_lanes,
            next: AtomicUsize::new(first),
        }
    }

    /// Whether each busy thread of the process can have a core to itself.
    pub fn are_enough(&self, threads_per_lane: usize) -> bool {
        let has_quota = Self::usable() < self.allowed.len();
        threads_per_lane * self.lanes <= self.allowed.len() && !has_quota
    }

    /// The core for one more thread. `None` if the system does not tell its cores.
    pub fn take(&self) -> Option<CoreId> {
        let turn = self.next.fetch_add(1, Ordering::Relaxed);
        let index = turn.checked_rem(self.allowed.len())?;
        Some(self.allowed[index])
    }
}

/// Starts a thread that nobody joins, pinned to `core` if there is one.
pub fn spawn(name: String, core: Option<CoreId>, work: impl FnOnce() + Send + 'static) {
    let pinned = move || {
        if let Some(core) = core {
            core_affinity::set_for_current(core);
        }
        work();
    };
    std::thread::Builder::new()
        .name(name)
        .stack_size(8 << 20)
        .spawn(pinned)
        .expect("the system can start a thread");
}

/// Runs `work` on a thread that may use every core, since the threads that it starts inherit that.
pub fn unpinned<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let freed = || {
        // The first thread of the process is never pinned. Where a call fails, threads only share a core.
        if let Ok(all) = sched_getaffinity(Some(rustix::process::getpid())) {
            let _ = sched_setaffinity(None, &all);
        }
        work()
    };
    std::thread::scope(|scope| scope.spawn(freed).join().expect("a panic ends the process"))
}

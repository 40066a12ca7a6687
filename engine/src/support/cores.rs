//! Gives lane threads cores of their own.

use std::sync::atomic::{AtomicUsize, Ordering};

use core_affinity::CoreId;
use rustix::thread::{sched_getaffinity, sched_setaffinity};

use crate::config::Pin;

/// Its reader and its worker, and the client's thread that fetches for it.
const THREADS_A_LANE: usize = 3;

pub struct Cores {
    allowed: Vec<CoreId>,
    /// Each busy thread of the process can have a core, and no CPU quota makes it share.
    suffice: bool,
    next: AtomicUsize,
}

impl Cores {
    /// What the affinity mask and any CPU quota leave.
    pub fn usable() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    pub fn for_lanes(lanes: usize) -> Self {
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        Self {
            suffice: THREADS_A_LANE * lanes <= allowed.len() && Self::usable() >= allowed.len(),
            allowed,
            next: AtomicUsize::new(0),
        }
    }

    /// The core for one more thread, if it is to be pinned.
    pub fn take(&self, pin: Pin) -> Option<CoreId> {
        let is_wanted = pin == Pin::Always || pin == Pin::Auto && self.suffice;
        let index = is_wanted.then(|| self.next.fetch_add(1, Ordering::Relaxed))?;
        self.allowed
            .get(index.checked_rem(self.allowed.len())?)
            .copied()
    }
}

pub fn spawn(name: String, core: Option<CoreId>, work: impl FnOnce() + Send + 'static) {
    let pinned = move || {
        core.map(core_affinity::set_for_current);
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
        // The first thread of the process is never pinned. Where the call fails, threads only share a core.
        let _ = sched_getaffinity(Some(rustix::process::getpid()))
            .and_then(|all| sched_setaffinity(None, &all));
        work()
    };
    std::thread::scope(|scope| scope.spawn(freed).join().expect("a panic ends the process"))
}

//! Flags, shared between threads, that ask the feeds to finish what they have read and then end, or to reload.
//! The process itself ends through [`exit`].

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::error::{Doing, Result};

/// How often a sleeping thread looks at the flag.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Clones share one flag. Once it is set, it stays set.
#[derive(Debug, Clone, Default)]
pub struct Stop {
    flag: Arc<AtomicBool>,
    /// The flag of the whole process, if this one is for a single feed.
    parent: Option<Arc<AtomicBool>>,
}

/// Notes SIGHUP, which would otherwise kill the process.
pub struct Hangup(Arc<AtomicBool>);

impl Hangup {
    pub fn catch() -> Result<Self> {
        let flag = Arc::default();
        signal_hook::flag::register(SIGHUP, Arc::clone(&flag)).or_fail("cannot handle signals")?;
        Ok(Self(flag))
    }

    /// Whether the signal has come since the last call.
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

impl Stop {
    /// A flag that SIGINT and SIGTERM set. A SIGINT after that ends the process at once.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        stop.register_signals().or_fail("cannot handle signals")?;
        Ok(stop)
    }

    fn register_signals(&self) -> std::io::Result<()> {
        // Handlers run in this order, so this one sees the flag before the same signal sets it.
        signal_hook::flag::register_conditional_shutdown(SIGINT, 1, Arc::clone(&self.flag))?;
        // SIGXFSZ would kill the process at a limit on file size. With a handler, the write fails
        // instead, as on a full disk.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        signal_hook::flag::register(SIGINT, Arc::clone(&self.flag))?;
        signal_hook::flag::register(SIGTERM, Arc::clone(&self.flag))?;
        Ok(())
    }

    /// A flag that can be set alone, and that also counts as set once this one is.
    pub fn child(&self) -> Self {
        Self {
            flag: Arc::default(),
            parent: Some(Arc::clone(&self.flag)),
        }
    }

    pub fn request(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        let is_set = |flag: &Arc<AtomicBool>| flag.load(Ordering::Relaxed);
        is_set(&self.flag) || self.parent.as_ref().is_some_and(is_set)
    }

    /// Sleeps for `duration`, or until a stop is requested.
    pub fn sleep(&self, duration: Duration) {
        let until = Instant::now() + duration;
        while !self.is_requested() && Instant::now() < until {
            let remaining = until.saturating_duration_since(Instant::now());
            std::thread::sleep(remaining.min(POLL_INTERVAL));
        }
    }
}

/// Ends the process without running the exit handlers of C libraries.
///
/// Other threads may still be inside OpenSSL or PROJ, to log in or to load a table. The handlers
/// would free what those threads use, and a clean stop would end in a segmentation fault.
pub fn exit(code: u8) -> ! {
    let _ = std::io::stdout().flush();
    signal_hook::low_level::exit(code.into())
}

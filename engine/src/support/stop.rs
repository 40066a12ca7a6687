//! A flag, shared between threads, that asks the feeds to finish what they have read and then end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::error::{Doing, Result};

/// How often a sleeping thread looks at the flag.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Clones share one flag. Once it is set, it stays set.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// A flag that SIGINT and SIGTERM set. A SIGINT after that ends the process at once.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        stop.register_signals().or_fail("cannot handle signals")?;
        Ok(stop)
    }

    fn register_signals(&self) -> std::io::Result<()> {
        // Handlers run in this order, so this one sees the flag before the same signal sets it.
        signal_hook::flag::register_conditional_shutdown(SIGINT, 1, Arc::clone(&self.0))?;
        // SIGXFSZ would kill the process at a limit on file size. With a handler, the write fails
        // instead, as on a full disk.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        signal_hook::flag::register(SIGINT, Arc::clone(&self.0))?;
        signal_hook::flag::register(SIGTERM, Arc::clone(&self.0))?;
        Ok(())
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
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

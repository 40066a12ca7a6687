//! The request to drain and end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};

use crate::error::{Doing, Result};

#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// The first signal drains. A second Ctrl-C does not wait for that.
    pub fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let register = || {
            signal_hook::flag::register_conditional_shutdown(SIGINT, 1, Arc::clone(&stop.0))?;
            // Past a limit on file size, a write then fails as on a full disk.
            signal_hook::flag::register(SIGXFSZ, Arc::default())?;
            signal_hook::flag::register(SIGINT, Arc::clone(&stop.0))?;
            signal_hook::flag::register(SIGTERM, Arc::clone(&stop.0))
        };
        register().or_fail("cannot handle signals")?;
        Ok(stop)
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Waits that long, unless it is requested first.
    pub fn sleep(&self, duration: Duration) {
        let until = Instant::now() + duration;
        while !self.is_requested() && Instant::now() < until {
            std::thread::sleep(
                until
                    .saturating_duration_since(Instant::now())
                    .min(Duration::from_millis(50)),
            );
        }
    }
}

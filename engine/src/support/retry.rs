//! Asks a server again while its answer is a transient error.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const PAUSE: Duration = Duration::from_millis(200);

/// Retries long enough for a server that has only just started, or created a topic, to become ready.
pub fn retry_briefly<T>(ask: impl FnMut() -> Result<T>) -> Result<T> {
    retry_for(Duration::from_secs(12), ask)
}

/// Retries for as long as a cluster may take to replace a killed broker.
///
/// Use it only once the cluster has answered, or a wrong address would take this long to be reported.
pub fn retry_through_failover<T>(ask: impl FnMut() -> Result<T>) -> Result<T> {
    retry_for(Duration::from_secs(60), ask)
}

pub fn retry_for<T>(limit: Duration, mut ask: impl FnMut() -> Result<T>) -> Result<T> {
    let deadline = Instant::now() + limit;
    loop {
        match ask() {
            Err(Error::Transient(_)) if Instant::now() < deadline => std::thread::sleep(PAUSE),
            answer => return answer,
        }
    }
}

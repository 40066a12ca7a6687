//! Puts a deadline on a library call that has no timeout, or that can overrun its own.

use std::fmt::Display;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::support::cores;

/// Runs `call` on a thread of its own, and stops waiting for it after `limit`.
///
/// A timeout is a transient error whose message starts with `doing`. The call may still take effect
/// later, so the caller must treat its outcome as unknown.
pub fn within<T: Send + 'static>(
    limit: Duration,
    doing: impl Display,
    call: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = crossbeam_channel::bounded(1);
    cores::spawn("call".into(), None, move || {
        // After the deadline nobody listens.
        let _ = sender.send(call());
    });
    match receiver.recv_timeout(limit) {
        Ok(outcome) => outcome,
        Err(_) => Err(Error::Transient(format!(
            "{doing}: no answer within {} seconds",
            limit.as_secs()
        ))),
    }
}

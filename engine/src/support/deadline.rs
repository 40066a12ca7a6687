//! Deadlines for library calls that have none, or that do not keep theirs.

use std::fmt::Display;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::support::cores;

/// Runs `call` on a thread of its own, and stops waiting for it after `limit`.
///
/// The call may still take effect later, so the caller must treat its outcome as unknown.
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
    receiver.recv_timeout(limit).unwrap_or_else(|_| {
        let seconds = limit.as_secs();
        Err(Error::Transient(format!(
            "{doing}: no answer within {seconds} seconds"
        )))
    })
}

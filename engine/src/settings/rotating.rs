//! Credentials that are read again for each login, so that a file with a rotated secret takes effect without a restart.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use crate::error::Result;
use crate::observe::log::Throttle;

/// Many clients may read one file, and would each report the same fault.
static WARNINGS: LazyLock<Throttle<String>> = LazyLock::new(Throttle::default);

pub struct Rotating<T> {
    read: Box<dyn Fn() -> Result<T> + Send + Sync>,
    /// What was last read without an error.
    latest: Mutex<T>,
    /// Anything but a file stays the same for as long as the process runs.
    is_from_file: bool,
    was_accepted: AtomicBool,
}

impl<T: Clone> Rotating<T> {
    /// Fails if the first `read` does.
    pub fn new(
        is_from_file: bool,
        read: impl Fn() -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        Ok(Self {
            latest: Mutex::new(read()?),
            read: Box::new(read),
            is_from_file,
            was_accepted: AtomicBool::new(false),
        })
    }

    pub fn is_from_file(&self) -> bool {
        self.is_from_file
    }

    pub fn note_accepted(&self) {
        self.was_accepted.store(true, Relaxed);
    }

    /// Whether to retry a rejected login, since the server may have a new secret that the file does not have yet.
    /// Credentials that have never worked are simply wrong.
    pub fn may_be_rotating(&self) -> bool {
        self.is_from_file && self.was_accepted.load(Relaxed)
    }

    /// A file may be missing or half written while it is being replaced. The previous credentials then stay in use.
    pub fn current(&self) -> T {
        let mut latest = self.latest.lock().unwrap();
        if self.is_from_file {
            match (self.read)() {
                Ok(value) => *latest = value,
                Err(error) => WARNINGS.warn(
                    error.to_string(),
                    format_args!("{error}; the previous credentials stay in use"),
                ),
            }
        }
        latest.clone()
    }
}

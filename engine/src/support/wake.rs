//! Two ways for other threads to wake one that waits: parking, and a doorbell for one that also watches sockets.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use crate::error::{Doing, Result};

/// A waker that unparks the calling thread.
pub fn unparker() -> Waker {
    Arc::new(Unparker(std::thread::current())).into()
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// As with parking, a ring is remembered until the next wait.
pub struct Doorbell(OwnedFd);

impl Doorbell {
    pub fn new() -> Result<Arc<Self>> {
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        let counter = eventfd(0, flags).or_fail("cannot open an eventfd")?;
        Ok(Arc::new(Self(counter)))
    }

    pub fn waker(self: &Arc<Self>) -> Waker {
        Arc::clone(self).into()
    }

    /// Waits until it is rung, one of the `sockets` is ready, or `pause` is over. It may return sooner.
    pub fn wait<'a>(&'a self, mut sockets: Vec<PollFd<'a>>, pause: Duration) {
        sockets.push(PollFd::new(&self.0, PollFlags::IN));
        // A signal is the one failure to expect, and the caller looks again anyway.
        let _ = poll(&mut sockets, Timespec::try_from(pause).ok().as_ref());
        if sockets.pop().is_some_and(|own| !own.revents().is_empty()) {
            let _ = rustix::io::read(&self.0, &mut [0; 8]);
        }
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        // It fails only if the counter is full, and then it has been rung.
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_before_the_wait_ends_it_and_is_then_forgotten() {
        let doorbell = Doorbell::new().unwrap();
        doorbell.waker().wake();
        doorbell.wait(Vec::new(), Duration::from_secs(3600));
        assert!(rustix::io::read(&doorbell.0, &mut [0; 8]).is_err());
    }
}

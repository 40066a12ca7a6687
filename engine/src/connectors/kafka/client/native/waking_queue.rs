//! A queue that wakes its reader whenever it stops being empty.

use std::ffi::c_void;
use std::ptr;
use std::task::Waker;

use rdkafka::bindings::*;

use super::Queue;

pub(super) struct WakingQueue<'c> {
    queue: Queue<'c>,
    /// It is boxed because librdkafka holds a pointer to it.
    _waker: Box<Waker>,
}

unsafe extern "C" fn wake(_: *mut rd_kafka_t, waker: *mut c_void) {
    // SAFETY: it is the queue's boxed waker, and the queue removes this callback before it frees that.
    unsafe { &*waker.cast::<Waker>() }.wake_by_ref();
}

impl<'c> WakingQueue<'c> {
    pub fn new(queue: Queue<'c>, waker: Waker) -> Self {
        let waker = Box::new(waker);
        let argument = ptr::from_ref(&*waker).cast_mut().cast();
        // SAFETY: the queue is live, and the callback's argument lives as long as `self`.
        unsafe { rd_kafka_queue_cb_event_enable(queue.as_ptr(), Some(wake), argument) };
        Self {
            queue,
            _waker: waker,
        }
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut rd_kafka_queue_t {
        self.queue.as_ptr()
    }

    pub fn is_empty(&self) -> bool {
        // SAFETY: the queue is live.
        unsafe { rd_kafka_queue_length(self.as_ptr()) == 0 }
    }
}

impl Drop for WakingQueue<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue is live. Callbacks run under its lock, so none runs after this.
        unsafe { rd_kafka_queue_cb_event_enable(self.as_ptr(), None, ptr::null_mut()) };
    }
}

//! Reads a consumer's messages in batches, and wakes the reading thread when there is something to
//! read.

use std::ffi::{CString, c_void};
use std::ptr;
use std::thread::Thread;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;

use super::{Message, Queue, client_ptr, to_result};
use crate::runtime::position::Partition;

/// A private queue to which the messages of chosen partitions are forwarded.
///
/// The consumer's own queue then holds only group events, so it can be polled while no message is
/// read. That keeps the consumer in its group however long the sink stalls.
pub struct FetchQueue<'c> {
    client: *mut rd_kafka_t,
    messages: Queue<'c>,
    /// The consumer's own queue.
    events: Queue<'c>,
    /// Room for the pointers of one batch, which is reused.
    batch: Vec<*mut rd_kafka_message_t>,
    /// The thread to wake. It is boxed because librdkafka holds a pointer to it.
    _reader: Box<Thread>,
}

unsafe extern "C" fn wake(_: *mut rd_kafka_t, thread: *mut c_void) {
    // SAFETY: it is the fetch queue's boxed thread, and the fetch queue removes this callback before it frees
    // that.
    unsafe { &*thread.cast::<Thread>() }.unpark();
}

impl<'c> FetchQueue<'c> {
    /// Unparks the calling thread whenever a message or an event arrives in an empty queue.
    pub fn new<C: ConsumerContext>(consumer: &'c BaseConsumer<C>) -> Self {
        let client = client_ptr(consumer);
        let reader = Box::new(std::thread::current());
        // SAFETY: the client lives for `'c`, and the callback's argument as long as `self`.
        unsafe {
            let messages = Queue::from_raw(rd_kafka_queue_new(client));
            let events = Queue::from_raw(rd_kafka_queue_get_consumer(client));
            for queue in [&messages, &events] {
                rd_kafka_queue_cb_event_enable(
                    queue.as_ptr(),
                    Some(wake),
                    ptr::from_ref(&*reader).cast_mut().cast(),
                );
            }
            Self {
                client,
                messages,
                events,
                batch: Vec::new(),
                _reader: reader,
            }
        }
    }

    /// Forwards the partition's messages to this fetch queue. Call it before the partition is assigned.
    pub fn receive_from(&self, partition: &Partition) {
        let topic = CString::new(&*partition.topic).expect("Kafka's topic names hold no NUL");
        // SAFETY: the client and both queues are live; forwarding takes a reference of its own.
        unsafe {
            let fetched = Queue::from_raw(rd_kafka_queue_get_partition(
                self.client,
                topic.as_ptr(),
                partition.index,
            ));
            rd_kafka_queue_forward(fetched.as_ptr(), self.messages.as_ptr());
        }
    }

    pub fn has_events(&self) -> bool {
        // SAFETY: the queue is live.
        unsafe { rd_kafka_queue_length(self.events.as_ptr()) > 0 }
    }

    /// Commits without waiting. The result reaches the context's `commit_callback`.
    pub fn commit(&self, offsets: &TopicPartitionList) -> Result<(), RDKafkaErrorCode> {
        // SAFETY: all are live, and the list is copied.
        to_result(unsafe {
            rd_kafka_commit_queue(
                self.client,
                offsets.ptr(),
                self.events.as_ptr(),
                None,
                ptr::null_mut(),
            )
        })
    }

    /// Sets each element of `list` to the offset after the last message or transaction marker that
    /// was read, with its leader epoch.
    pub fn read_positions(&self, list: &mut TopicPartitionList) {
        // SAFETY: the client is live, and nobody else has the list.
        unsafe { rd_kafka_position(self.client, list.ptr()) };
    }

    /// Calls `visit` for up to `count_max` messages that have already arrived, and returns their
    /// number.
    #[inline]
    pub fn read(&mut self, count_max: usize, mut visit: impl FnMut(&Message)) -> usize {
        self.batch.resize(count_max, ptr::null_mut());
        // SAFETY: the array has room for `count_max` pointers.
        let count = unsafe {
            rd_kafka_consume_batch_queue(
                self.messages.as_ptr(),
                0,
                self.batch.as_mut_ptr(),
                count_max,
            )
        };
        let batch = &self.batch[..count.max(0) as usize];
        for &message in batch {
            // SAFETY: the messages are destroyed only below.
            visit(&unsafe { Message::borrow(message) });
        }
        for &message in batch {
            // SAFETY: we own each message, and no borrow of one can outlive its call of `visit`.
            unsafe { rd_kafka_message_destroy(message) };
        }
        batch.len()
    }
}

impl Drop for FetchQueue<'_> {
    fn drop(&mut self) {
        for queue in [&self.messages, &self.events] {
            // SAFETY: the queue is live. Callbacks run under its lock, so none runs after this.
            unsafe { rd_kafka_queue_cb_event_enable(queue.as_ptr(), None, ptr::null_mut()) };
        }
    }
}

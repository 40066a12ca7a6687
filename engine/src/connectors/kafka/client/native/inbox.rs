//! Batch reads, and wake-ups for the thread that reads.

use std::ffi::{CString, c_void};
use std::ptr;
use std::thread::Thread;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;

use super::{Message, Queue, checked, handle};
use crate::runtime::position::Partition;

/// Receives the messages of chosen partitions in batches.
///
/// The consumer's own queue then holds only group events, so it can be polled while no message is read. That keeps
/// the membership through any stall of the sink.
pub struct Inbox<'c> {
    client: *mut rd_kafka_t,
    messages: Queue<'c>,
    events: Queue<'c>,
    batch: Vec<*mut rd_kafka_message_t>,
    _reader: Box<Thread>,
}

unsafe extern "C" fn wake(_: *mut rd_kafka_t, thread: *mut c_void) {
    // SAFETY: it is the inbox's boxed thread, and the inbox removes this callback before it frees that.
    unsafe { &*thread.cast::<Thread>() }.unpark();
}

impl<'c> Inbox<'c> {
    /// Unparks the calling thread whenever a message or an event arrives in an empty queue.
    pub fn new<C: ConsumerContext>(consumer: &'c BaseConsumer<C>) -> Self {
        let client = handle(consumer);
        let reader = Box::new(std::thread::current());
        // SAFETY: the client lives for `'c`, and the callback's argument as long as `self`.
        unsafe {
            let messages = Queue::own(rd_kafka_queue_new(client));
            let events = Queue::own(rd_kafka_queue_get_consumer(client));
            for queue in [&messages, &events] {
                rd_kafka_queue_cb_event_enable(
                    queue.0.as_ptr(),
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

    /// Call this before the partition is assigned.
    pub fn receive_from(&self, partition: &Partition) {
        let topic = CString::new(&*partition.topic).expect("Kafka's topic names hold no NUL");
        // SAFETY: the client and both queues are live; forwarding takes a reference of its own.
        unsafe {
            let fetched = Queue::own(rd_kafka_queue_get_partition(
                self.client,
                topic.as_ptr(),
                partition.index,
            ));
            rd_kafka_queue_forward(fetched.0.as_ptr(), self.messages.0.as_ptr());
        }
    }

    pub fn has_events(&self) -> bool {
        // SAFETY: the queue is live.
        unsafe { rd_kafka_queue_length(self.events.0.as_ptr()) > 0 }
    }

    /// Commits without waiting. The result reaches the context's `commit_callback`.
    pub fn commit(&self, offsets: &TopicPartitionList) -> Result<(), RDKafkaErrorCode> {
        // SAFETY: all are live, and the list is copied.
        checked(unsafe {
            rd_kafka_commit_queue(
                self.client,
                offsets.ptr(),
                self.events.0.as_ptr(),
                None,
                ptr::null_mut(),
            )
        })
    }

    /// Sets each element to the offset after the last message or marker that was read, with its leader epoch.
    pub fn read_positions(&self, list: &mut TopicPartitionList) {
        // SAFETY: the client is live, and nobody else has the list.
        unsafe { rd_kafka_position(self.client, list.ptr()) };
    }

    /// Shows `each` up to `most` waiting messages, and returns how many there were.
    #[inline]
    pub fn read(&mut self, most: usize, mut each: impl FnMut(&Message)) -> usize {
        self.batch.resize(most, ptr::null_mut());
        // SAFETY: the array has room for `most` pointers.
        let count = unsafe {
            rd_kafka_consume_batch_queue(self.messages.0.as_ptr(), 0, self.batch.as_mut_ptr(), most)
        };
        let batch = &self.batch[..count.max(0) as usize];
        for &message in batch {
            // SAFETY: the messages are destroyed only below.
            each(&unsafe { Message::borrow(message) });
        }
        for &message in batch {
            // SAFETY: each is ours, and `each` could keep nothing that it borrowed from one.
            unsafe { rd_kafka_message_destroy(message) };
        }
        batch.len()
    }
}

impl Drop for Inbox<'_> {
    fn drop(&mut self) {
        for queue in [&self.messages, &self.events] {
            // SAFETY: the queue is live. Callbacks run under its lock, so none runs after this.
            unsafe { rd_kafka_queue_cb_event_enable(queue.0.as_ptr(), None, ptr::null_mut()) };
        }
    }
}

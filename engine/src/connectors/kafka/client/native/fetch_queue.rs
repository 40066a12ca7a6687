//! Reads a consumer's messages in batches.

use std::ffi::CString;
use std::ptr;
use std::task::Waker;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};

use super::waking_queue::WakingQueue;
use super::{Message, Queue, client_ptr};
use crate::runtime::position::Partition;
use crate::support::wake;

/// A private queue to which the messages of chosen partitions are forwarded.
///
/// The consumer's own queue then holds only group events, so it can be polled while no message is
/// read. That keeps the consumer in its group however long the sink stalls.
pub struct FetchQueue<'c> {
    client: *mut rd_kafka_t,
    messages: WakingQueue<'c>,
    /// Room for the pointers of one batch, which is reused.
    batch: Vec<*mut rd_kafka_message_t>,
}

impl<'c> FetchQueue<'c> {
    /// Uses `waker` whenever a message arrives in the empty queue.
    pub fn new<C: ConsumerContext>(consumer: &'c BaseConsumer<C>, waker: Waker) -> Self {
        let client = client_ptr(consumer);
        // SAFETY: the client lives for `'c`.
        let messages = Queue::from_raw(unsafe { rd_kafka_queue_new(client) });
        Self {
            client,
            messages: WakingQueue::new(messages, waker),
            batch: Vec::new(),
        }
    }

    /// One that unparks the calling thread.
    pub fn unparking<C: ConsumerContext>(consumer: &'c BaseConsumer<C>) -> Self {
        Self::new(consumer, wake::unparker())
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

    pub fn clear(&mut self) {
        while !self.messages.is_empty() && self.read(1, |_| {}) > 0 {}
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

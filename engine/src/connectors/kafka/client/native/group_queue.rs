//! A consumer's own queue, which brings its rebalances and the results of its commits.

use std::ptr;
use std::task::Waker;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;

use super::waking_queue::WakingQueue;
use super::{Queue, client_ptr, to_result};

pub struct GroupQueue<'c> {
    client: *mut rd_kafka_t,
    events: WakingQueue<'c>,
}

impl<'c> GroupQueue<'c> {
    /// Uses `waker` whenever an event arrives in the empty queue.
    pub fn new<C: ConsumerContext>(consumer: &'c BaseConsumer<C>, waker: Waker) -> Self {
        let client = client_ptr(consumer);
        // SAFETY: the client lives for `'c`.
        let events = Queue::from_raw(unsafe { rd_kafka_queue_get_consumer(client) });
        Self {
            client,
            events: WakingQueue::new(events, waker),
        }
    }

    pub fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Commits without waiting. The result reaches the context's `commit_callback`.
    pub fn commit(&self, offsets: &TopicPartitionList) -> Result<(), RDKafkaErrorCode> {
        let queue = self.events.as_ptr();
        // SAFETY: all are live, and the list is copied.
        to_result(unsafe {
            rd_kafka_commit_queue(self.client, offsets.ptr(), queue, None, ptr::null_mut())
        })
    }
}

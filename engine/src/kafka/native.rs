//! The parts of librdkafka that the `rdkafka` crate does not wrap: batch reads, wake-ups and topic ids.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::thread::Thread;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

use crate::position::{Partition, TopicIds};

fn handle<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> *mut rd_kafka_t {
    consumer.client().native_ptr()
}

fn checked(error: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    if error == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
        Ok(())
    } else {
        Err(error.into())
    }
}

/// # Safety
/// `start` must be null, or point to `len` bytes that live for `'a`.
unsafe fn bytes<'a>(start: *const c_void, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
}

/// # Safety
/// `text` must be a C string that lives for `'a`.
unsafe fn text<'a>(text: *const c_char) -> std::borrow::Cow<'a, str> {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}

/// A reference to one of a client's queues, which must go before the client does.
struct Queue<'c>(NonNull<rd_kafka_queue_t>, PhantomData<&'c ()>);

impl Queue<'_> {
    fn own(queue: *mut rd_kafka_queue_t) -> Self {
        Self(
            NonNull::new(queue).expect("a consumer with a group has its queues"),
            PhantomData,
        )
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: this is our one reference to the queue.
        unsafe { rd_kafka_queue_destroy(self.0.as_ptr()) }
    }
}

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
        let (client, reader) = (handle(consumer), Box::new(std::thread::current()));
        // SAFETY: the client lives for `'c`, and the callback's argument as long as `self`.
        unsafe {
            let (messages, events) = (
                Queue::own(rd_kafka_queue_new(client)),
                Queue::own(rd_kafka_queue_get_consumer(client)),
            );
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
            each(&Message(message));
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

/// A fetched message, or a notice about a partition.
pub struct Message(*mut rd_kafka_message_t);

impl Message {
    #[inline]
    fn fields(&self) -> &rd_kafka_message_t {
        // SAFETY: `Inbox::read` lends a message only while it is live.
        unsafe { &*self.0 }
    }

    #[inline]
    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        checked(self.fields().err).err()
    }

    /// Equal within one batch for messages of one partition, and cheaper than its name.
    #[inline]
    pub fn partition_key(&self) -> (usize, i32) {
        (self.fields().rkt.addr(), self.fields().partition)
    }

    pub fn partition(&self) -> Option<Partition> {
        let topic = NonNull::new(self.fields().rkt)?;
        // SAFETY: the message holds a reference to its topic.
        Some(Partition::new(
            unsafe { text(rd_kafka_topic_name(topic.as_ptr())) },
            self.fields().partition,
        ))
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// The value, or an error's description.
    #[inline]
    pub fn value(&self) -> &[u8] {
        // SAFETY: the bytes live as long as the message.
        unsafe { bytes(self.fields().payload, self.fields().len) }.unwrap_or_default()
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the bytes live as long as the message.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    /// Unix milliseconds, or -1.
    #[inline]
    pub fn timestamp(&self) -> i64 {
        // SAFETY: the message is live, and the type may be left unasked.
        unsafe { rd_kafka_message_timestamp(self.0, ptr::null_mut()) }
    }

    /// librdkafka allocates three times to find that a message has no headers, which is a fifth of what it costs.
    #[inline]
    fn has_no_headers(&self) -> bool {
        let (value, len) = (self.fields().payload.cast::<u8>(), self.fields().len);
        // SAFETY: only a record of Kafka's format 2 has a leader epoch. Its value lies in the buffer that it was
        // fetched in, where the number of its headers follows.
        !value.is_null()
            && unsafe { rd_kafka_message_leader_epoch(self.0) >= 0 && *value.add(len) == 0 }
    }

    #[inline]
    pub fn headers(&self, mut each: impl FnMut(&[u8], Option<&[u8]>)) {
        if self.has_no_headers() {
            return;
        }
        let (mut headers, mut name, mut value, mut len) =
            (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the headers belong to the message, and each call that succeeds fills its out-pointers.
        unsafe {
            let mut found = checked(rd_kafka_message_headers(self.0, &mut headers));
            for index in 0.. {
                found = found.and_then(|()| {
                    checked(rd_kafka_header_get_all(
                        headers, index, &mut name, &mut value, &mut len,
                    ))
                });
                if found.is_err() {
                    break;
                }
                each(CStr::from_ptr(name).to_bytes(), bytes(value, len));
            }
        }
    }
}

/// The metadata of each committed offset. The crate's own accessor panics on what is not UTF-8.
pub fn offset_metadata(list: &TopicPartitionList) -> Vec<String> {
    // SAFETY: the list holds `count` elements, each of which owns its metadata.
    let metadata = |index| unsafe {
        let element = &*(*list.ptr()).elems.add(index);
        String::from_utf8_lossy(bytes(element.metadata, element.metadata_size).unwrap_or_default())
            .into_owned()
    };
    (0..list.count()).map(metadata).collect()
}

pub fn controller_id<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> i32 {
    // SAFETY: the client is live.
    unsafe { rd_kafka_controllerid(handle(consumer), 0) }
}

/// Sends an admin request with `ask`, and shows its answer to `read`.
fn administer<C: ConsumerContext, T>(
    consumer: &BaseConsumer<C>,
    (kind, timeout): (rd_kafka_admin_op_t, Duration),
    ask: impl FnOnce(*mut rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t),
    read: impl FnOnce(*mut rd_kafka_event_t) -> T,
) -> Result<T, RDKafkaErrorCode> {
    let (client, millis) = (handle(consumer), timeout.as_millis() as i32);
    // SAFETY: the request copies its options, and the answer is read before its event is destroyed.
    unsafe {
        let (queue, options) = (
            Queue::own(rd_kafka_queue_new(client)),
            rd_kafka_AdminOptions_new(client, kind),
        );
        rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        ask(options, queue.0.as_ptr());
        rd_kafka_AdminOptions_destroy(options);
        let event = NonNull::new(rd_kafka_queue_poll(queue.0.as_ptr(), millis + 1000));
        let event = event.ok_or(RDKafkaErrorCode::OperationTimedOut)?.as_ptr();
        let answer = checked(rd_kafka_event_error(event)).map(|()| read(event));
        rd_kafka_event_destroy(event);
        answer
    }
}

/// The ids of those of `topics` that exist. Brokers before Kafka 2.8 have none.
pub fn topic_ids<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topics: &[String],
    timeout: Duration,
) -> Result<TopicIds, RDKafkaErrorCode> {
    let names: Vec<_> = topics
        .iter()
        .filter_map(|topic| CString::new(&**topic).ok())
        .collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies the collection, which copies the names.
    let ask = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        let collection =
            rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        rd_kafka_DescribeTopics(handle(consumer), collection, options, queue);
        rd_kafka_TopicCollection_destroy(collection);
    };
    // SAFETY: the event owns `count` descriptions.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let described = rd_kafka_DescribeTopics_result_topics(
            rd_kafka_event_DescribeTopics_result(event),
            &mut count,
        );
        let identify = |topic| {
            let id = rd_kafka_TopicDescription_topic_id(topic);
            (rd_kafka_TopicDescription_error(topic).is_null()
                && rd_kafka_Uuid_least_significant_bits(id) != 0)
                .then(|| {
                    (
                        text(rd_kafka_TopicDescription_name(topic)).into(),
                        text(rd_kafka_Uuid_base64str(id)).into_owned(),
                    )
                })
        };
        (0..count)
            .filter_map(|index| identify(*described.add(index)))
            .collect()
    };
    administer(
        consumer,
        (
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
            timeout,
        ),
        ask,
        read,
    )
}

/// Those of the topic's settings that the broker tells.
pub fn topic_settings<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    topic: &str,
    timeout: Duration,
) -> Result<HashMap<String, String>, RDKafkaErrorCode> {
    let name = CString::new(topic)
        .ok()
        .filter(|name| !name.is_empty())
        .ok_or(RDKafkaErrorCode::InvalidTopic)?;
    // SAFETY: the request copies the resource, which copies the name.
    let ask = |options: *mut rd_kafka_AdminOptions_t, queue| unsafe {
        let mut resource = rd_kafka_ConfigResource_new(
            rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC,
            name.as_ptr(),
        );
        rd_kafka_DescribeConfigs(handle(consumer), &mut resource, 1, options, queue);
        rd_kafka_ConfigResource_destroy(resource);
    };
    // SAFETY: the event owns the resources and their entries, as many as each call counts.
    let read = |event: *mut rd_kafka_event_t| unsafe {
        let mut count = 0;
        let resources = rd_kafka_DescribeConfigs_result_resources(
            rd_kafka_event_DescribeConfigs_result(event),
            &mut count,
        );
        let entries = rd_kafka_ConfigResource_configs((count > 0).then(|| *resources)?, &mut count);
        let setting = |entry| {
            let value = NonNull::new(rd_kafka_ConfigEntry_value(entry).cast_mut())?;
            Some((
                text(rd_kafka_ConfigEntry_name(entry)).into_owned(),
                text(value.as_ptr()).into_owned(),
            ))
        };
        Some(
            (0..count)
                .filter_map(|index| setting(*entries.add(index)))
                .collect(),
        )
    };
    administer(
        consumer,
        (
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS,
            timeout,
        ),
        ask,
        read,
    )
    .or_else(|code| {
        if code == RDKafkaErrorCode::OperationTimedOut {
            Err(code)
        } else {
            Ok(None)
        }
    })
    .map(Option::unwrap_or_default)
}

/// Points the Kerberos library to its tickets. Call it before the process has a second thread.
pub(super) fn set_environment(name: &str, value: &str) {
    // SAFETY: no other thread exists that could read the environment.
    unsafe { std::env::set_var(name, value) };
}

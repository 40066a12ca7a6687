//! Safe wrappers for the parts of librdkafka that the `rdkafka` crate does not wrap, or wraps too
//! slowly.
//!
//! All of the engine's calls into librdkafka's C API are in this module. In its safety comments,
//! *live* means that librdkafka has not destroyed the object.
#![allow(unsafe_code)]

mod admin;
mod credentials;
mod fetch_queue;
mod group_queue;
mod message;
mod waking_queue;

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::NonNull;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr;

pub use self::admin::{
    GroupMember, NewTopic, add_partitions, controller_id, create_compacted_topic, group_members,
    topic_ids, topic_settings,
};
pub(super) use self::credentials::set_credentials;
pub use self::fetch_queue::FetchQueue;
pub use self::group_queue::GroupQueue;
pub use self::message::Message;

fn client_ptr<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> *mut rd_kafka_t {
    consumer.client().native_ptr()
}

fn to_result(error: RDKafkaRespErr) -> Result<(), RDKafkaErrorCode> {
    if error == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR {
        Ok(())
    } else {
        Err(error.into())
    }
}

/// # Safety
/// `start` must be null, or point to `len` bytes that live for `'a`.
unsafe fn bytes<'a>(start: *const c_void, len: usize) -> Option<&'a [u8]> {
    if start.is_null() {
        return None;
    }
    // SAFETY: it is not null, so the caller guarantees `len` bytes.
    Some(unsafe { std::slice::from_raw_parts(start.cast(), len) })
}

/// # Safety
/// `text` must be a C string that lives for `'a`.
unsafe fn text<'a>(text: *const c_char) -> std::borrow::Cow<'a, str> {
    // SAFETY: the caller guarantees a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}

/// A counted reference to one of a client's queues. It must be dropped before the client is.
struct Queue<'c>(NonNull<rd_kafka_queue_t>, PhantomData<&'c ()>);

impl Queue<'_> {
    /// Takes over the reference that librdkafka has returned.
    fn from_raw(queue: *mut rd_kafka_queue_t) -> Self {
        Self(
            NonNull::new(queue).expect("a consumer with a group has its queues"),
            PhantomData,
        )
    }

    #[inline]
    fn as_ptr(&self) -> *mut rd_kafka_queue_t {
        self.0.as_ptr()
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: this is our one reference to the queue.
        unsafe { rd_kafka_queue_destroy(self.as_ptr()) }
    }
}

/// The metadata of each committed offset. The crate's own accessor panics on what is not UTF-8.
pub fn offset_metadata(list: &TopicPartitionList) -> Vec<String> {
    let mut texts = Vec::with_capacity(list.count());
    for index in 0..list.count() {
        // SAFETY: the list holds `count` elements, each of which owns its metadata.
        let metadata = unsafe {
            let element = &*(*list.ptr()).elems.add(index);
            bytes(element.metadata, element.metadata_size)
        };
        texts.push(String::from_utf8_lossy(metadata.unwrap_or_default()).into_owned());
    }
    texts
}

/// The leader epoch of each element, where it has one.
pub fn leader_epochs(list: &TopicPartitionList) -> Vec<Option<i32>> {
    let mut epochs = Vec::with_capacity(list.count());
    for index in 0..list.count() {
        // SAFETY: the list holds `count` elements.
        let epoch = unsafe {
            let element = (*list.ptr()).elems.add(index);
            rd_kafka_topic_partition_get_leader_epoch(element)
        };
        epochs.push(if epoch >= 0 { Some(epoch) } else { None });
    }
    epochs
}

pub fn set_leader_epochs(list: &mut TopicPartitionList, epochs: impl Iterator<Item = Option<i32>>) {
    for (index, epoch) in (0..list.count()).zip(epochs) {
        // SAFETY: the list holds `count` elements, and nobody else has it.
        unsafe {
            let element = (*list.ptr()).elems.add(index);
            rd_kafka_topic_partition_set_leader_epoch(element, epoch.unwrap_or(-1));
        }
    }
}

/// Sets an environment variable, which is how the Kerberos library is told where its tickets are.
/// Call it only before the process has a second thread.
pub(super) fn set_environment(name: &str, value: &str) {
    // SAFETY: no other thread exists that could read the environment.
    unsafe { std::env::set_var(name, value) };
}

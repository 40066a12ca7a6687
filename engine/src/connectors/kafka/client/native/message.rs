//! A view of a fetched message that reads librdkafka's struct directly.
//!
//! The accessors of the `rdkafka` crate copy some fields, and panic at text that is not UTF-8.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::BorrowedMessage;

use super::{bytes, text, to_result};
use crate::runtime::position::Partition;

/// A fetched message, or an error or end-of-partition event in its place. It is live for `'m`.
pub struct Message<'m>(*mut rd_kafka_message_t, PhantomData<&'m ()>);

impl<'m> From<&'m BorrowedMessage<'_>> for Message<'m> {
    fn from(message: &'m BorrowedMessage<'_>) -> Self {
        Self(message.ptr(), PhantomData)
    }
}

impl Message<'_> {
    /// # Safety
    /// `message` must not be destroyed while this exists.
    #[inline]
    pub(super) unsafe fn borrow(message: *mut rd_kafka_message_t) -> Self {
        Self(message, PhantomData)
    }

    #[inline]
    fn fields(&self) -> &rd_kafka_message_t {
        // SAFETY: the message is live.
        unsafe { &*self.0 }
    }

    #[inline]
    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        to_result(self.fields().err).err()
    }

    /// Identifies the partition by the address of its topic and its index, which is cheaper to
    /// compare than a name. Keys can be compared only within one batch.
    #[inline]
    pub fn partition_key(&self) -> (usize, i32) {
        (self.fields().rkt.addr(), self.fields().partition)
    }

    pub fn partition(&self) -> Option<Partition> {
        let topic = NonNull::new(self.fields().rkt)?;
        // SAFETY: the message holds a reference to its topic.
        let name = unsafe { text(rd_kafka_topic_name(topic.as_ptr())) };
        Some(Partition::new(name, self.fields().partition))
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// The epoch of the leader that wrote the message, or -1 if it is not known.
    #[inline]
    pub fn leader_epoch(&self) -> i32 {
        // SAFETY: the message is live.
        unsafe { rd_kafka_message_leader_epoch(self.0) }
    }

    /// The value, or an error's description. It is empty for a tombstone.
    #[inline]
    pub fn value(&self) -> &[u8] {
        // SAFETY: the bytes live as long as the message.
        unsafe { bytes(self.fields().payload, self.fields().len) }.unwrap_or_default()
    }

    #[inline]
    pub fn is_tombstone(&self) -> bool {
        self.fields().payload.is_null()
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the bytes live as long as the message.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    /// Unix milliseconds, or -1.
    #[inline]
    pub fn timestamp(&self) -> i64 {
        // SAFETY: the message is live, and the pointer for the timestamp's type may be null.
        unsafe { rd_kafka_message_timestamp(self.0, ptr::null_mut()) }
    }

    /// Calls `visit` with the name and the value of each header. A name need not be UTF-8.
    #[inline]
    pub fn headers(&self, mut visit: impl FnMut(&[u8], Option<&[u8]>)) {
        let mut headers = ptr::null_mut();
        // SAFETY: the message is live.
        if to_result(unsafe { rd_kafka_message_headers(self.0, &mut headers) }).is_err() {
            return;
        }
        let mut name = ptr::null();
        let mut value = ptr::null();
        let mut len = 0;
        // SAFETY: the headers belong to the message, and a call with an index below their count
        // fills its out-pointers.
        unsafe {
            for index in 0..rd_kafka_header_cnt(headers) {
                rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut len);
                visit(CStr::from_ptr(name).to_bytes(), bytes(value, len));
            }
        }
    }
}

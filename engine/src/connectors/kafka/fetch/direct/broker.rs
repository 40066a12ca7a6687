//! One broker, as the direct fetcher sees it: its link, the partitions that it leads, and its share of memory.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::link::Link;
use super::request::Questions;
use super::settings::{FETCH_BYTES_MIN, FetchSize, RESPONSES_PER_BROKER};
use crate::runtime::position::Partition;

/// The request that a broker has yet to answer.
pub enum Asked {
    Metadata,
    EpochEnds(Questions),
    Fetch(Questions),
}

pub struct Broker {
    pub link: Link<Asked>,
    /// The partitions to fetch from it. It fills a response in this order.
    partitions: Vec<Partition>,
    /// Its responses of which the backlog may still hold a part.
    responses: Vec<Bytes>,
    /// The size of the last fetch.
    fetch_bytes: usize,
    /// The largest that a quota seems to let through.
    quota_bytes: usize,
}

impl Broker {
    pub fn new(address: Arc<str>, now: Instant) -> Self {
        Self {
            link: Link::new(address, now),
            partitions: Vec::new(),
            responses: Vec::new(),
            fetch_bytes: 0,
            quota_bytes: usize::MAX,
        }
    }

    pub fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    /// Those that it had already keep their turns.
    pub fn set_partitions(&mut self, led: Vec<&Partition>) {
        let mut new: HashSet<_> = led.iter().copied().collect();
        self.partitions.retain(|partition| new.remove(partition));
        let added = led.into_iter().filter(|partition| new.contains(partition));
        self.partitions.extend(added.cloned());
    }

    /// Moves the partitions that a response has served behind the others, so that none starves.
    pub fn rotate(&mut self, served: &HashSet<Partition>) {
        self.partitions
            .sort_by_cached_key(|partition| served.contains(partition));
    }

    /// The size of the next fetch, if the settings allow `size`.
    pub fn limit_fetch(&mut self, size: FetchSize) -> FetchSize {
        self.fetch_bytes = size.bytes.min(self.quota_bytes);
        FetchSize {
            bytes: self.fetch_bytes,
            ..size
        }
    }

    /// A broker sends nothing at all if the response would exceed a quota, so a large fetch might never get through.
    pub fn note_throttled(&mut self) {
        self.quota_bytes = (self.fetch_bytes / 4).max(FETCH_BYTES_MIN);
    }

    pub fn note_unthrottled(&mut self) {
        self.quota_bytes = self.quota_bytes.saturating_add(self.quota_bytes / 16);
    }

    pub fn hold(&mut self, response: Bytes) {
        self.responses.push(response);
    }

    /// Frees the responses that have been read.
    pub fn release_responses(&mut self) {
        self.responses.retain(|response| !response.is_unique());
    }

    pub fn has_room(&self) -> bool {
        self.responses.len() < RESPONSES_PER_BROKER
    }
}

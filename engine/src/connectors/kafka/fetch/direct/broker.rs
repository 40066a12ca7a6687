//! One broker, as the direct fetcher sees it: its link, the partitions that it leads, and its share of memory.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::link::Link;
use super::request::Questions;
use super::settings::RESPONSES_PER_BROKER;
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
}

impl Broker {
    pub fn new(address: Arc<str>, now: Instant) -> Self {
        Self {
            link: Link::new(address, now),
            partitions: Vec::new(),
            responses: Vec::new(),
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

//! Tells the replicas of a feed from another feed in the same group, which would take partitions away from its sink.
//!
//! A group shows only the client id of each member, so that ends in a badge: `.sink-DIGEST.TOPICS_DIGEST`.

use super::Topics;
use crate::error::Result;
use crate::observe::log;
use crate::support::text::short_digest;

const MARK: &str = ".sink-";

pub struct Badge {
    sink: String,
    topics: String,
}

impl Badge {
    /// `sink` is the same text for all replicas of the feed, and for no other sink.
    pub fn new(sink: &str, topics: &[String]) -> Self {
        let mut topics = topics.to_vec();
        topics.sort();
        Self {
            sink: short_digest(sink),
            topics: short_digest(&topics.join(",")),
        }
    }

    pub fn client_id(&self, stem: &str) -> String {
        format!("{stem}{MARK}{}.{}", self.sink, self.topics)
    }

    fn of_client(client_id: &str) -> Option<Self> {
        let (_, badge) = client_id.rsplit_once(MARK)?;
        let (sink, topics) = badge.split_once('.')?;
        Some(Self {
            sink: sink.to_owned(),
            topics: topics.to_owned(),
        })
    }

    /// Describes a member of the group that reads one of the `topics` into another sink.
    pub fn find_rival(&self, topics: &Topics) -> Result<Option<String>> {
        let group = &topics.cluster.settings.group_id;
        for member in topics.cluster.group_members(&topics.names[0])? {
            let host = member.host.trim_start_matches('/');
            let holds_a_partition = member
                .topics
                .iter()
                .any(|topic| topics.names.contains(topic));
            match Self::of_client(&member.client_id) {
                Some(other) if other.sink == self.sink => {}
                // During a rebalance no member holds anything.
                Some(other) if holds_a_partition || other.topics == self.topics => {
                    return Ok(Some(format!(
                        "a feed with another sink is running in the group `{group}`, from {host}, \
                         and the two would split the partitions"
                    )));
                }
                None if holds_a_partition => log::warn_once(format!(
                    "the client `{}` at {host} reads partitions in the group `{group}` too; they reach this sink only if it is a replica of this feed",
                    member.client_id
                )),
                _ => {}
            }
        }
        Ok(None)
    }
}

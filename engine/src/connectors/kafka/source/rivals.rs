//! Tells the replicas of a feed from a *rival*: another feed in the same group, which would take partitions away from
//! this feed's sinks.
//!
//! A group shows only the client id of each member, so that ends in a tag: `.sink-SINKS_DIGEST.TOPICS_DIGEST`.

use super::Topics;
use crate::connectors::sink::ConnectedSink;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::settings::FeedContext;
use crate::support::retry::{retry_briefly, retry_through_failover};
use crate::support::text::short_digest;

const TAG_START: &str = ".sink-";

pub struct ClientTag {
    sinks: String,
    topics: String,
}

impl ClientTag {
    /// It does not depend on the names or the order of the sinks.
    pub fn new(context: &FeedContext, sinks: &[ConnectedSink]) -> Result<Self> {
        let mut identities = Vec::new();
        for sink in sinks {
            let identity = retry_briefly(|| sink.destination.identity());
            identities.push(identity.map_err(|error| sink.label.blame(error))?);
        }
        identities.sort();
        let mut topics = context.source.topics.clone();
        topics.sort();
        Ok(Self {
            sinks: short_digest(&identities.join("\n")),
            topics: short_digest(&topics.join(",")),
        })
    }

    pub fn client_id(&self, stated_id: &str) -> String {
        format!("{stated_id}{TAG_START}{}.{}", self.sinks, self.topics)
    }

    fn of_client(client_id: &str) -> Option<Self> {
        let (_, tag) = client_id.rsplit_once(TAG_START)?;
        let (sinks, topics) = tag.split_once('.')?;
        Some(Self {
            sinks: sinks.to_owned(),
            topics: topics.to_owned(),
        })
    }

    /// Describes a member of the group that reads one of the `topics` into other sinks.
    pub fn find_rival(&self, topics: &Topics) -> Result<Option<String>> {
        let group = &topics.cluster.settings.group_id;
        for member in topics.cluster.group_members(&topics.names[0])? {
            let host = member.host.trim_start_matches('/');
            let holds_a_partition = member
                .topics
                .iter()
                .any(|topic| topics.names.contains(topic));
            match Self::of_client(&member.client_id) {
                Some(other) if other.sinks == self.sinks => {}
                // During a rebalance no member holds anything.
                Some(other) if holds_a_partition || other.topics == self.topics => {
                    return Ok(Some(format!(
                        "a feed with another sink is running in the group `{group}`, from {host}, \
                         and the two would split the partitions"
                    )));
                }
                None if holds_a_partition => log::warn_once(format!(
                    "the client `{}` at {host} also consumes in the group `{group}`; its partitions \
                     reach this sink only if that client is a replica of this feed",
                    member.client_id
                )),
                _ => {}
            }
        }
        Ok(None)
    }

    /// The rival may be this very feed, killed before its sinks were changed, so its session gets the time to end.
    pub fn refuse_rival(&self, context: &FeedContext, topics: &Topics) -> Result<()> {
        let mut rival = None;
        let outcome = retry_briefly(|| {
            rival = None;
            let found = retry_through_failover(|| self.find_rival(topics));
            rival = found?;
            match &rival {
                Some(description) => Err(Error::Transient(description.clone())),
                None => Ok(()),
            }
        });
        let Some(rival) = rival else {
            return outcome;
        };
        Err(context.file.error(
            "source.group_id",
            format_args!(
                "{rival}. Give this feed its own name and source.group_id, or stop the other consumer. A \
                 killed consumer remains a member until its session times out. To add or remove a sink, \
                 first stop the feed on every node"
            ),
        ))
    }
}

//! Names, makes and checks the state topic.

use std::sync::Arc;

use rdkafka::producer::BaseRecord;

use super::log::CHUNK_BYTES;
use super::scan::{Scanner, shorten_timeouts};
use crate::connectors::kafka::client::native::NewTopic;
use crate::connectors::kafka::client::{ClientSettings, Cluster, MessageSizeLimits, Producer};
use crate::error::{Error, Result};
use crate::runtime::position::Partition;
use crate::settings::{Connection, FeedContext};
use crate::support::text::short_digest;

/// Compaction leaves the last segment alone, and by default that takes a gigabyte. Hosted clusters refuse much less.
const SEGMENT_BYTES: &std::ffi::CStr = c"67108864";

pub struct StateTopic {
    pub name: String,
    feed_name: String,
    cluster: Arc<Cluster>,
    producer_settings: ClientSettings,
    /// The most partitions that any of the feed's topics had at its start.
    partition_count: usize,
}

fn name_for(group: &str) -> String {
    /// With the rest of the name, this stays within Kafka's limit of 249.
    const CHARACTERS_MAX: usize = 230;
    let is_legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let shortened: String = group.chars().take(CHARACTERS_MAX).collect();
    let legal = shortened.replace(|c| !is_legal(c), "_");
    if legal == group {
        return format!("{group}-state");
    }
    // Two groups must not come to share a topic.
    format!("{legal}-{}-state", short_digest(group))
}

fn count_for(partitions: &[Partition]) -> usize {
    let counts = partitions
        .iter()
        .map(|partition| partition.index as usize + 1);
    counts.max().unwrap_or(1)
}

impl StateTopic {
    /// `partitions` are all of the feed's. It is `None` for a feed that has no tracks.
    pub fn new(
        feed: &FeedContext,
        cluster: &Arc<Cluster>,
        partitions: &[Partition],
    ) -> Result<Option<Arc<Self>>> {
        if !feed.has_tracks {
            return Ok(None);
        }
        let as_source = Connection::empty(&feed.source.connection.section);
        Ok(Some(Arc::new(Self {
            name: name_for(&cluster.settings.group_id),
            feed_name: feed.name.clone(),
            cluster: Arc::clone(cluster),
            producer_settings: ClientSettings::for_output(feed, &as_source, None)?,
            partition_count: count_for(partitions),
        })))
    }

    pub(super) fn blame(&self, error: Error) -> Error {
        error.prefixed(format_args!("the state topic `{}`", self.name))
    }

    pub(super) fn scanner(&self) -> Result<Scanner> {
        Scanner::new(&self.cluster.settings, &self.feed_name)
    }

    pub(super) fn producer(&self) -> Result<Producer> {
        let mut config = self.producer_settings.producer(MessageSizeLimits {
            smallest: CHUNK_BYTES,
            largest: 2 * CHUNK_BYTES,
        });
        shorten_timeouts(&mut config, &self.producer_settings);
        // Every commit waits for these messages.
        config.set("linger.ms", "0");
        config.set("socket.nagle.disable", "true");
        // The broker would make a topic whose old messages are deleted.
        config.set("allow.auto.create.topics", "false");
        Ok(Producer::new(&self.producer_settings, &config, &self.feed_name)?.keeping_offsets())
    }

    /// Makes sure that the topic is there, and has a partition for each of these.
    pub(super) fn prepare(&self, partitions: &[Partition]) -> Result<()> {
        let count = count_for(partitions).max(self.partition_count);
        self.create(count, false)?;
        let Some(present) = self.cluster.partition_count(&self.name)? else {
            return Err(Error::Transient("it has not appeared yet".into()));
        };
        self.check_policy()?;
        if present >= count {
            return Ok(());
        }
        self.cluster
            .add_partitions(&self.name, count)
            .map_err(|error| match error {
                Error::Failed(why) => Error::Failed(format!(
                    "{why}; increase its partition count to {count}, to match the source"
                )),
                other => other,
            })
    }

    /// Returns whether it was there already. With `is_trial`, it only asks whether it could be made.
    fn create(&self, partitions: usize, is_trial: bool) -> Result<bool> {
        let topic = NewTopic {
            name: &self.name,
            partitions,
            segment_bytes: Some(SEGMENT_BYTES),
            is_trial,
        };
        self.cluster.create_compacted_topic(&topic).map_err(|error| match error {
            Error::Failed(why) => Error::Failed(format!(
                "{why}. Create it with {partitions} partitions and cleanup.policy=compact, and grant the \
                 user Read and Write on it"
            )),
            other => other,
        })
    }

    fn check_policy(&self) -> Result<()> {
        match self
            .cluster
            .topic_settings(&self.name)?
            .get("cleanup.policy")
        {
            Some(policy) if policy != "compact" => Err(Error::Failed(format!(
                "it has cleanup.policy={policy}, which would delete track state; set cleanup.policy=compact"
            ))),
            _ => Ok(()),
        }
    }

    /// For `check`: tries the permissions, and says what it has found. At most, it writes one tombstone.
    pub fn check(&self) -> Result<String> {
        let found = self.try_permissions().map_err(|error| self.blame(error))?;
        Ok(format!("the state topic `{}` {found}", self.name))
    }

    fn try_permissions(&self) -> Result<&'static str> {
        if !self.create(self.partition_count, true)? {
            return Ok("can be created");
        }
        self.check_policy()?;
        let producer = self.producer()?;
        producer.send(BaseRecord::to(&self.name).partition(0).key(&b"check"[..]))?;
        producer.flush()?;
        for (index, offset) in producer.take_offsets() {
            let partition = Partition::new(self.name.as_str(), index);
            self.scanner()?.scan(&partition, offset, offset, |_| {})?;
        }
        Ok("can be written and read")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_whose_names_no_topic_may_have_get_topics_of_their_own() {
        assert_eq!(name_for("harbour.v2"), "harbour.v2-state");
        assert!(name_for("a b").starts_with("a_b-"));
        assert_ne!(name_for("a b"), name_for("a:b"));
    }
}

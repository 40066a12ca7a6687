//! Holds a feed's topics as they were at the start of a run, and detects when one has been recreated.
//!
//! A recreated topic has the same name but a new topic id, and its offsets start again from 0.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::connectors::kafka::client::{ClientSettings, Cluster};
use crate::error::{Error, Result};
use crate::runtime::position::{Partition, TopicIds};
use crate::settings::FeedContext;
use crate::support::retry::{retry_briefly, retry_through_failover};

pub struct Topics {
    pub cluster: Arc<Cluster>,
    pub names: Vec<String>,
    pub partitions: Vec<Partition>,
    ids: TopicIds,
    /// The last time at which no topic had been recreated.
    confirmed_at: Mutex<Instant>,
}

impl Topics {
    pub fn look_up(feed: &FeedContext) -> Result<Self> {
        if feed.source.topics.is_empty() {
            return Err(feed.file.error(
                "source.topics",
                "set at least one topic, such as topics = [\"positions\"]",
            ));
        }
        let cluster = Arc::new(Cluster::connect(&ClientSettings::for_source(feed)?)?);
        retry_through_failover(|| Self::on_cluster(&cluster, &feed.source.topics))
    }

    pub fn on_cluster(cluster: &Arc<Cluster>, names: &[String]) -> Result<Self> {
        Ok(Self {
            confirmed_at: Mutex::new(Instant::now()),
            partitions: cluster.partitions(names)?,
            ids: cluster.topic_ids(names)?,
            cluster: Arc::clone(cluster),
            names: names.to_vec(),
        })
    }

    /// Empty if the brokers give topics no ids.
    pub fn id_of(&self, topic: &str) -> &str {
        self.ids.get(topic).map_or("", String::as_str)
    }

    /// Whether `id` is known to be that of another topic of this name.
    pub fn is_of_another(&self, topic: &str, id: &str) -> bool {
        !id.is_empty() && self.ids.get(topic).is_some_and(|current| current != id)
    }

    /// Fails if a topic has been recreated. Returns whether all still exist.
    pub fn check(&self) -> Result<bool> {
        let asked_at = Instant::now();
        let ids = self.cluster.topic_ids(&self.names)?;
        if let Some((topic, _)) = ids.iter().find(|(topic, id)| self.is_of_another(topic, id)) {
            return Err(Error::Restart(format!(
                "the topic `{topic}` was recreated and has a new topic ID"
            )));
        }
        let mut confirmed_at = self.confirmed_at.lock().unwrap();
        *confirmed_at = asked_at.max(*confirmed_at);
        Ok(ids.len() >= self.ids.len())
    }

    /// Makes sure that what was read before `read_at` came from these topics.
    ///
    /// librdkafka would go on at its old offsets in a recreated topic, and report no error.
    pub fn confirm(&self, read_at: Instant) -> Result<()> {
        if self.ids.is_empty() || *self.confirmed_at.lock().unwrap() >= read_at {
            return Ok(());
        }
        retry_briefly(|| self.check())?;
        Ok(())
    }
}

//! The positions that this node has last seen, which it keeps in the state file.
//!
//! Kafka forgets a group's offsets in time, and a sink forgets its own when it is dropped. Only by comparing with
//! these can a feed tell either from a first start.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::Topics;
use crate::connectors::source::SinkOutline;
use crate::connectors::state::{SinkState, StateFile, TopicState, in_topic};
use crate::error::Result;
use crate::runtime::position::{FeedPosition, FeedPositions, Partition, Position, Positions};
use crate::runtime::sink::SinkIndex;
use crate::settings::FeedContext;
use crate::support::retry::retry_through_failover;

pub struct LastSeen {
    pub sinks: Vec<SinkOutline>,
    /// For each sink: where it stood when the feed last wrote to it, if the feed has run without it since.
    pub left_at: Vec<Positions>,
    /// Whether the state file knew any of the topics.
    has_saved_state: bool,
    path: PathBuf,
    /// The cluster's id and the group, which start each key of the state file.
    key_prefix: String,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    positions: FeedPositions,
    /// For each topic, the sinks that have been given a position in it.
    delivered: BTreeMap<Arc<str>, BTreeSet<SinkIndex>>,
    /// The partitions whose positions the state file has yet to get.
    unsaved: BTreeSet<Partition>,
}

impl LastSeen {
    pub fn load(context: &FeedContext, topics: &Topics, sinks: Vec<SinkOutline>) -> Result<Self> {
        let cluster = &topics.cluster;
        let key_prefix = format!("{}/{}/", cluster.id, cluster.settings.group_id);
        let path = StateFile::path(context);
        let state = StateFile::read(&path)?;
        let mut seen = Seen::default();
        let mut left_at = vec![Positions::new(); sinks.len()];
        for topic in &topics.names {
            let Some(saved) = state.topics.get(&format!("{key_prefix}{topic}")) else {
                continue;
            };
            seen.positions.extend(saved.feed_positions(topic));
            if saved.positions.is_empty() {
                // Version 1 says only that the topic was read. Every topic has a first partition to stand for it.
                let first = Partition::new(topic.as_str(), 0);
                let earliest =
                    retry_through_failover(|| cluster.earliest(std::slice::from_ref(&first)))?;
                let position = Position {
                    topic_id: saved.id.clone(),
                    ..Position::at(earliest[&first])
                };
                seen.positions.insert(first, position.into());
            }
            for (sink, outline) in sinks.iter().enumerate() {
                let Some(address) = &outline.address else {
                    continue;
                };
                if let Some(former) = saved.former_sinks.get(address) {
                    left_at[sink].extend(in_topic(topic, former));
                    // It has had nothing of a partition that was added since.
                    for partition in topics
                        .partitions
                        .iter()
                        .filter(|partition| *partition.topic == **topic)
                    {
                        left_at[sink].entry(partition.clone()).or_insert(Position {
                            topic_id: saved.id.clone(),
                            ..Position::at(0)
                        });
                    }
                }
                if saved.sink_at(address).is_some() {
                    seen.delivered
                        .entry(topic.as_str().into())
                        .or_default()
                        .insert(sink);
                }
            }
        }
        Ok(Self {
            sinks,
            left_at,
            has_saved_state: !seen.positions.is_empty(),
            path,
            key_prefix,
            seen: Mutex::new(seen),
        })
    }

    pub fn positions(&self) -> FeedPositions {
        self.seen.lock().unwrap().positions.clone()
    }

    /// Whether a sink has been given a position in `topic`.
    pub fn has_delivered(&self, sink: SinkIndex, topic: &str) -> bool {
        let seen = self.seen.lock().unwrap();
        seen.delivered
            .get(topic)
            .is_some_and(|sinks| sinks.contains(&sink))
    }

    /// Whether this node has run the feed for other sinks, and not for this one. Only a sink that keeps rows counts.
    pub fn has_run_without(&self, sink: SinkIndex) -> bool {
        let seen = self.seen.lock().unwrap();
        let has_delivered = seen.delivered.values().any(|sinks| sinks.contains(&sink));
        self.sinks[sink].address.is_some() && self.has_saved_state && !has_delivered
    }

    /// Takes a position that a restart would find. `committed_by` lists the sinks that are known to have it.
    pub fn note(&self, partition: &Partition, position: &FeedPosition, committed_by: &[SinkIndex]) {
        let mut seen = self.seen.lock().unwrap();
        let mut is_news = seen.positions.get(partition) != Some(position);
        for &sink in committed_by {
            let sinks = seen
                .delivered
                .entry(Arc::clone(&partition.topic))
                .or_default();
            is_news |= sinks.insert(sink);
        }
        if is_news {
            seen.positions.insert(partition.clone(), position.clone());
            seen.unsaved.insert(partition.clone());
        }
    }

    /// Writes the state file, and returns whether there was anything to save. A failure is ignored, since a feed can
    /// run without a state folder.
    pub fn save(&self) -> bool {
        let mut seen = self.seen.lock().unwrap();
        let delivered = seen.delivered.clone();
        // A topic that this node has delivered nothing of is not saved, or a mere `check` would count as a run.
        let is_delivered = |partition: &Partition| delivered.contains_key(&partition.topic);
        let partitions: Vec<_> = seen
            .unsaved
            .iter()
            .filter(|partition| is_delivered(partition))
            .cloned()
            .collect();
        seen.unsaved.retain(|partition| !is_delivered(partition));
        let positions: Vec<_> = partitions
            .iter()
            .map(|partition| seen.positions[partition].clone())
            .collect();
        // The lanes must not wait for the disk.
        drop(seen);

        if partitions.is_empty() {
            return false;
        }
        let _ = StateFile::update(&self.path, |state| {
            for (partition, position) in partitions.iter().zip(&positions) {
                let key = format!("{}{}", self.key_prefix, partition.topic);
                let topic = state.topics.entry(key).or_default();
                self.update_sinks(topic, &delivered[&partition.topic]);
                topic.set_position(partition.index, position);
            }
        });
        true
    }

    /// Has the saved state of a topic list the feed's present sinks.
    fn update_sinks(&self, topic: &mut TopicState, delivered: &BTreeSet<SinkIndex>) {
        let mut present = Vec::new();
        for (sink, outline) in self.sinks.iter().enumerate() {
            let mut state = SinkState::new(outline.label.id.clone());
            if delivered.contains(&sink) {
                state.address.clone_from(&outline.address);
            }
            present.push(state);
        }
        topic.replace_sinks(present);
    }

    /// The name and the positions of a feed in this state folder that sent `topic` to the same sink in another group.
    pub fn predecessor(
        &self,
        context: &FeedContext,
        topics: &Topics,
        sink: SinkIndex,
        topic: &str,
    ) -> Option<(String, Positions)> {
        let address = self.sinks[sink].address.as_ref()?;
        let own_key = format!("{}{topic}", self.key_prefix);
        let cluster_prefix = format!("{}/", topics.cluster.id);
        for (name, state) in StateFile::of_all_feeds(context) {
            for (key, other) in state.topics {
                let is_same_topic = key.starts_with(&cluster_prefix)
                    && key.rsplit('/').next() == Some(topic)
                    && !topics.is_of_another(topic, &other.id);
                if is_same_topic
                    && key != own_key
                    && let Some(same_sink) = other.sink_at(address)
                {
                    return Some((name, in_topic(topic, &other.positions_of(same_sink))));
                }
            }
        }
        None
    }
}

//! The positions that this node has seen, by which it knows when Kafka or a sink has forgotten them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use super::Topics;
use crate::config::Feed;
use crate::connectors::state::State;
use crate::error::Result;
use crate::runtime::position::{Partition, Position, Positions};
use crate::support::retry::retry_through_failover;

pub struct Memory {
    path: PathBuf,
    /// The cluster's id and the group, which start each key of the state file.
    key_prefix: String,
    /// The address of the feed's sink.
    sink: Option<String>,
    seen: Mutex<Seen>,
    /// Where this sink was left, if the group has been used for another since.
    pub before_other_sink: Positions,
}

#[derive(Default)]
struct Seen {
    positions: Positions,
    /// The topics that have gone to the feed's present sink.
    delivered: BTreeSet<String>,
    /// The partitions whose positions the state file has yet to get.
    unsaved: BTreeSet<Partition>,
}

impl Memory {
    pub fn load(feed: &Feed, topics: &Topics, sink: Option<String>) -> Result<Self> {
        let cluster = &topics.cluster;
        let key_prefix = format!("{}/{}/", cluster.id, cluster.settings.group_id);
        let path = State::path(feed);
        let state = State::read(&path)?;
        let mut seen = Seen::default();
        let mut before_other_sink = Positions::new();
        for topic in &topics.names {
            let Some(remembered) = state.topics.get(&format!("{key_prefix}{topic}")) else {
                continue;
            };
            for (&index, position) in &remembered.positions {
                seen.positions
                    .insert(Partition::new(&**topic, index), position.clone());
            }
            if remembered.positions.is_empty() {
                // Version 1 says only that the topic was read. Every topic has a first partition to stand for it.
                let first = [Partition::new(&**topic, 0)];
                let position = Position {
                    next: retry_through_failover(|| cluster.earliest(&first))?[&first[0]],
                    topic_id: remembered.id.clone(),
                    ..Position::default()
                };
                seen.positions.insert(first[0].clone(), position);
            }
            let left_at = sink
                .as_ref()
                .and_then(|sink| remembered.former_sinks.get(sink));
            for (&index, position) in left_at.into_iter().flatten() {
                before_other_sink.insert(Partition::new(&**topic, index), position.clone());
            }
            if sink.is_some() && remembered.sink == sink {
                seen.delivered.insert(topic.clone());
            }
        }
        Ok(Self {
            path,
            key_prefix,
            sink,
            seen: Mutex::new(seen),
            before_other_sink,
        })
    }

    pub fn positions(&self) -> Positions {
        self.seen.lock().unwrap().positions.clone()
    }

    /// Whether the feed's present sink has been given a position in `topic`.
    pub fn has_delivered(&self, topic: &str) -> bool {
        self.seen.lock().unwrap().delivered.contains(topic)
    }

    /// Takes a position that a restart would find. `is_own` is false for one that another node or sink committed.
    pub fn note(&self, partition: &Partition, position: &Position, is_own: bool) {
        let mut seen = self.seen.lock().unwrap();
        let is_first = is_own && seen.delivered.insert(partition.topic.to_string());
        if is_first || seen.positions.get(partition) != Some(position) {
            seen.positions.insert(partition.clone(), position.clone());
            seen.unsaved.insert(partition.clone());
        }
    }

    /// Returns whether there was anything to save. A feed can run without a state folder, so a failure is let pass.
    pub fn save(&self) -> bool {
        let mut changes = Vec::new();
        {
            let Seen {
                positions,
                delivered,
                unsaved,
            } = &mut *self.seen.lock().unwrap();
            unsaved.retain(|partition| {
                let is_delivered = delivered.contains(&*partition.topic);
                if is_delivered {
                    changes.push((positions[partition].clone(), partition.clone()));
                }
                !is_delivered
            });
        }
        if changes.is_empty() {
            return false;
        }
        let _ = State::update(&self.path, |state| {
            for (position, partition) in changes {
                let key = format!("{}{}", self.key_prefix, partition.topic);
                let topic = state.topics.entry(key).or_default();
                topic.id.clone_from(&position.topic_id);
                if topic.sink != self.sink {
                    topic.change_sink(self.sink.clone());
                }
                topic.positions.insert(partition.index, position);
            }
        });
        true
    }

    /// The name and the positions of a feed in this state folder that sent `topic` to the same sink in another group.
    pub fn predecessor(
        &self,
        feed: &Feed,
        topics: &Topics,
        topic: &str,
    ) -> Option<(String, Positions)> {
        let own_key = format!("{}{topic}", self.key_prefix);
        let cluster_prefix = format!("{}/", topics.cluster.id);
        for (name, state) in State::of_all_feeds(feed) {
            for (key, other) in state.topics {
                let is_same_topic = key.starts_with(&cluster_prefix)
                    && key.rsplit('/').next() == Some(topic)
                    && !topics.is_of_another(topic, &other.id);
                if is_same_topic
                    && key != own_key
                    && other.sink.is_some()
                    && other.sink == self.sink
                {
                    let positions = other.positions.into_iter();
                    return Some((
                        name,
                        positions
                            .map(|(index, at)| (Partition::new(topic, index), at))
                            .collect(),
                    ));
                }
            }
        }
        None
    }
}

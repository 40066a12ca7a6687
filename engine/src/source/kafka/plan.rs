//! Which offsets a run reads: settled once at its start, and applied to each partition as it is claimed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::bounds;
use crate::config::{Bound, Feed};
use crate::error::{Error, Result};
use crate::kafka::{ClientSettings, Cluster};
use crate::ledger::Start;
use crate::log;
use crate::position::{Offsets, Partition, Position, Positions, TopicIds};
use crate::state::State;

/// A feed's topics as they are now.
pub struct Topics {
    pub cluster: Arc<Cluster>,
    pub partitions: Vec<Partition>,
    pub ids: Arc<TopicIds>,
}

pub struct Plan {
    pub topics: Topics,
    /// For partitions with no saved position. One that is not here starts at its beginning.
    starts: Offsets,
    pub ends: Option<Offsets>,
    pub losses: Losses,
}

/// What to do about records that are gone.
pub struct Losses {
    name: String,
    path: String,
    pub are_fatal: bool,
}

impl Losses {
    /// `resume` is the `seek` that goes on.
    pub fn report(&self, losses: &[String], resume: &str) -> Result<()> {
        let Self {
            name,
            path,
            are_fatal,
        } = self;
        match losses.join("; ") {
            lost if lost.is_empty() => Ok(()),
            lost if *are_fatal => Err(Error::Failed(format!(
                "{lost}. To go on with what is there, run `geosluice seek {path} --to {resume}`, \
                 or set source.fail_on_data_loss = false"
            ))),
            lost => {
                log::warn(format_args!("{name}: {lost}; going on with what is there"));
                Ok(())
            }
        }
    }
}

pub fn made_anew(topic: &str) -> String {
    format!(
        "the topic `{topic}` was deleted and made anew, and what the old one held unread is lost"
    )
}

impl Topics {
    pub fn look_up(feed: &Feed) -> Result<Self> {
        if feed.source.topics.is_empty() {
            return Err(feed.document.error(
                "source.topics",
                "name a topic, such as topics = [\"positions\"]",
            ));
        }
        let cluster = Arc::new(Cluster::connect(&ClientSettings::for_source(feed)?)?);
        let partitions = super::patiently(|| cluster.partitions(&feed.source.topics))?;
        let ids = Arc::new(super::patiently(|| cluster.topic_ids(&feed.source.topics))?);
        Ok(Self {
            cluster,
            partitions,
            ids,
        })
    }

    fn state_key(&self, topic: &str) -> String {
        format!(
            "{}/{}/{topic}",
            self.cluster.id, self.cluster.settings.group_id
        )
    }

    /// A feed that needs no state folder otherwise runs without one, so a failure is let pass.
    pub fn remember(&self, feed: &Feed) {
        let ids = self
            .ids
            .iter()
            .map(|(topic, id)| (self.state_key(topic), id.clone()));
        let _ = State::update(feed, |state| state.topics.extend(ids));
    }

    pub fn is_of_another(&self, topic: &str, id: &str) -> bool {
        !id.is_empty() && self.ids.get(topic).is_some_and(|current| current != id)
    }
}

impl Plan {
    /// `stored` is what the sink holds.
    pub fn new(feed: &Feed, topics: Topics, stored: &Positions) -> Result<Self> {
        let (cluster, partitions) = (&topics.cluster, &topics.partitions);
        // A killed node's open transaction holds them back until the broker aborts it.
        let ask = || super::patiently(|| cluster.committed(partitions));
        let in_group = ask().or_else(|_| ask())?;
        let offsets = |bound: &Option<Bound>, key, unnamed| {
            let found = bound.as_ref().map(|bound| {
                super::patiently(|| bounds::offsets(cluster, bound, unnamed, partitions))
            });
            found.transpose().map_err(|error| {
                if let Error::Config(why) = error {
                    feed.document.error(key, why)
                } else {
                    error
                }
            })
        };
        let start = feed
            .source
            .start
            .clone()
            .or(cluster.settings.starts_at_latest.then_some(Bound::Latest));
        let mut starts = offsets(&start, "source.start", Bound::EARLIEST)?.unwrap_or_default();
        let ends = offsets(&feed.source.end, "source.end", Bound::LATEST)?;
        let path = feed
            .document
            .path
            .as_ref()
            .map_or("FEED.toml".into(), |path| path.display().to_string());
        let losses = Losses {
            name: feed.name.clone(),
            path,
            are_fatal: feed.source.fail_on_data_loss != Some(false),
        };

        let read: BTreeSet<_> = stored
            .keys()
            .chain(in_group.keys())
            .map(|partition| &*partition.topic)
            .collect();
        let remembered = State::read(feed)?.topics;
        let is_anew = |topic: &&String| {
            !read.contains(&***topic)
                && remembered
                    .get(&topics.state_key(topic))
                    .is_some_and(|id| topics.is_of_another(topic, id))
        };
        let anew: Vec<_> = feed
            .source
            .topics
            .iter()
            .filter(is_anew)
            .map(String::as_str)
            .collect();
        // A topic that has positions was read before, so a partition with none was added since.
        let is_named = |partition: &Partition| matches!(&feed.source.start, Some(Bound::Offsets(named)) if named.contains_key(partition));
        starts.retain(|partition, _| {
            !anew.contains(&&*partition.topic)
                && (!read.contains(&*partition.topic) || is_named(partition))
        });
        if feed.source.start == Some(Bound::Earliest) {
            starts.clear();
        }
        let plan = Self {
            topics,
            starts,
            ends,
            losses,
        };
        let resume = plan.resume(&in_group, stored, |partition| {
            anew.contains(&&*partition.topic)
        });
        plan.losses.report(
            &anew.into_iter().map(made_anew).collect::<Vec<_>>(),
            &resume,
        )?;
        Ok(plan)
    }

    /// The argument of a `seek` that takes the `lost` partitions to their beginning, and leaves the others.
    fn resume(
        &self,
        in_group: &Positions,
        stored: &Positions,
        is_lost: impl Fn(&Partition) -> bool,
    ) -> String {
        let mut topics = serde_json::json!({});
        for partition in &self.topics.partitions {
            let saved = stored
                .get(partition)
                .or(in_group.get(partition))
                .map(|position| position.next);
            if let Some(next) = saved
                .or(self.starts.get(partition).copied())
                .filter(|_| !is_lost(partition))
            {
                topics[&*partition.topic][partition.index.to_string()] = next.into();
            }
        }
        if topics == serde_json::json!({}) {
            "earliest".into()
        } else {
            format!("'{topics}'")
        }
    }

    /// The sink's position wins, then the group's, then the feed's `start`.
    pub fn resolve(&self, partitions: &[Partition], stored: &Positions) -> Result<Vec<Start>> {
        let cluster = &self.topics.cluster;
        let (in_group, earliest) = (
            cluster.committed(partitions)?,
            cluster.earliest(partitions)?,
        );
        let latest = cluster.latest(partitions)?;
        let (mut starts, mut losses) = (Vec::new(), Vec::new());
        for partition in partitions {
            let (stored, in_group) = (stored.get(partition), in_group.get(partition));
            let (saved, first) = (stored.or(in_group), earliest[partition]);
            let next = saved
                .map(|position| position.next)
                .or(self.starts.get(partition).copied())
                .unwrap_or(first);
            let loss = self.loss(partition, saved, next, first..latest[partition])?;
            starts.push(Start {
                partition: partition.clone(),
                next: if loss.is_some() { first } else { next },
                // A partition that was added during a bounded run belongs to the next one.
                end: self
                    .ends
                    .as_ref()
                    .map(|ends| ends.get(partition).copied().unwrap_or(0)),
                stored: stored.map(|position| position.next),
                in_group: in_group
                    .map(|position| position.next)
                    .filter(|_| loss.is_none()),
                is_saved: saved.is_some() && loss.is_none(),
            });
            losses.extend(loss.map(|loss| (partition, loss)));
        }
        if !losses.is_empty() {
            let is_lost = |partition: &Partition| losses.iter().any(|(lost, _)| *lost == partition);
            let resume = self.resume(
                &cluster.committed(&self.topics.partitions)?,
                stored,
                is_lost,
            );
            let mut losses: Vec<_> = losses.iter().map(|(_, loss)| loss.clone()).collect();
            losses.dedup();
            self.losses.report(&losses, &resume)?;
        }
        Ok(starts)
    }

    fn loss(
        &self,
        partition: &Partition,
        saved: Option<&Position>,
        next: i64,
        held: std::ops::Range<i64>,
    ) -> Result<Option<String>> {
        Ok(
            if saved
                .is_some_and(|saved| self.topics.is_of_another(&partition.topic, &saved.topic_id))
            {
                Some(made_anew(&partition.topic))
            } else if next < held.start {
                Some(format!(
                    "{partition}: offsets {next} to {} were deleted before they were read",
                    held.start - 1
                ))
            } else if next > held.end && next > self.topics.cluster.log_end(partition)? {
                Some(format!(
                    "{partition}: the feed stands at offset {next}, but the partition ends at {}",
                    held.end
                ))
            } else {
                None
            },
        )
    }
}

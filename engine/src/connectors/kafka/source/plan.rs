//! Which offsets a run reads: settled once at its start, and applied to each partition as it is claimed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::loss::Loss;
use super::{Memory, Topics, bounds};
use crate::config::{Bound, Feed};
use crate::connectors::kafka::client::find_cuts;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::ledger::Start;
use crate::runtime::position::{Offsets, Partition, Position, Positions};
use crate::support::retry::retry_through_failover;

pub struct Plan {
    pub topics: Topics,
    pub memory: Arc<Memory>,
    /// The group's positions when the plan was made.
    pub in_group: Positions,
    /// For partitions with no saved position. One that is not here starts at its beginning.
    starts: Offsets,
    pub ends: Option<Offsets>,
    name: String,
    seek_command: String,
    pub fails_on_loss: bool,
}

/// Where a partition is to be read from, and why.
pub struct Located {
    pub partition: Partition,
    pub position: Position,
    stored: Option<i64>,
    in_group: Option<i64>,
    losses: Vec<Loss>,
    /// Its position is left from an earlier topic of this name.
    is_outdated: bool,
    /// Its position was saved with no leader epoch, and is to be saved again with one.
    lacks_epoch: bool,
}

impl Located {
    pub fn has_loss(&self) -> bool {
        !self.losses.is_empty()
    }

    /// Whether the sink or the group holds a position in this very topic.
    pub fn has_saved_position(&self) -> bool {
        self.stored.or(self.in_group).is_some() && !self.is_outdated
    }
}

impl Plan {
    /// `stored` is what the sink holds.
    pub fn new(
        feed: &Feed,
        topics: Topics,
        memory: Arc<Memory>,
        stored: &Positions,
    ) -> Result<Self> {
        let cluster = &topics.cluster;
        // A killed node's open transaction holds them back until the broker aborts it.
        let in_group = retry_through_failover(|| cluster.committed(&topics.partitions))?;
        for (partition, position) in in_group.iter().chain(stored) {
            memory.note(partition, position, false);
        }
        let offsets = |bound: &Bound, key, unnamed| match retry_through_failover(|| {
            bounds::offsets(cluster, bound, unnamed, &topics.partitions)
        }) {
            Err(Error::Config(why)) => Err(feed.document.error(key, why)),
            other => other,
        };
        let by_properties = cluster.settings.starts_at_latest.then_some(Bound::Latest);
        let start = feed.source.start.clone().or(by_properties);
        let mut starts = match &start {
            None | Some(Bound::Earliest) => Offsets::new(),
            Some(bound) => offsets(bound, "source.start", Bound::EARLIEST)?,
        };
        let ends = feed
            .source
            .end
            .as_ref()
            .map(|bound| offsets(bound, "source.end", Bound::LATEST))
            .transpose()?;

        // A topic that has had positions was read before, so a partition with none was added since.
        let read: BTreeSet<_> = memory
            .positions()
            .into_keys()
            .map(|partition| partition.topic)
            .collect();
        starts.retain(|partition, _| {
            let is_named =
                matches!(&start, Some(Bound::Offsets(named)) if named.contains_key(partition));
            is_named || !read.contains(&partition.topic)
        });
        Ok(Self {
            topics,
            memory,
            in_group,
            starts,
            ends,
            name: feed.name.clone(),
            seek_command: feed.seek_command(),
            fails_on_loss: feed.source.fail_on_data_loss != Some(false),
        })
    }

    /// A run that plans again takes no more than it first set out to.
    pub fn limit_ends(&mut self, earlier: &Self) {
        if let (Some(ends), Some(limits)) = (&mut self.ends, &earlier.ends) {
            for (partition, end) in ends {
                *end = limits.get(partition).map_or(0, |&limit| limit.min(*end));
            }
        }
    }

    /// The sink's position wins, then the group's, then the one that this node remembers, then the feed's `start`.
    pub fn locate(&self, partitions: &[Partition], stored: &Positions) -> Result<Vec<Located>> {
        let cluster = &self.topics.cluster;
        let in_group = cluster.committed(partitions)?;
        let earliest = cluster.earliest(partitions)?;
        let heads = cluster.heads(partitions)?;
        let remembered = self.memory.positions();

        let mut all = Vec::new();
        let mut under_other_leaders = Positions::new();
        for partition in partitions {
            let stored = stored.get(partition);
            let in_group = in_group.get(partition);
            let saved = stored.or(in_group);
            let mut losses = Vec::new();
            let mut is_outdated = false;
            let mut position = Position {
                next: earliest[partition],
                ..Position::default()
            };
            match saved.or(remembered.get(partition)) {
                Some(old) if self.topics.is_of_another(&partition.topic, &old.topic_id) => {
                    is_outdated = true;
                    // Once the feed has moved to the new topic, this is a partition that only the old one had.
                    let id = self.topics.id_of(&partition.topic);
                    if remembered.values().all(|position| position.topic_id != id) {
                        losses.push(Loss::Recreated);
                    }
                }
                Some(known) => {
                    position = known.clone();
                    if saved.is_none() {
                        losses.push(Loss::Forgotten);
                    }
                }
                None => {
                    position.next = self.starts.get(partition).copied().unwrap_or(position.next)
                }
            }
            let has_other_leader = position.leader_epoch.is_some()
                && position.leader_epoch != heads[partition].leader_epoch;
            if has_other_leader && position.next > earliest[partition] {
                under_other_leaders.insert(partition.clone(), position.clone());
            }
            all.push(Located {
                partition: partition.clone(),
                lacks_epoch: position.leader_epoch.is_none()
                    && heads[partition].leader_epoch.is_some(),
                position,
                stored: stored.map(|position| position.next),
                in_group: in_group.map(|position| position.next),
                losses,
                is_outdated,
            });
        }

        let latest = heads
            .iter()
            .map(|(partition, head)| (partition.clone(), head.next))
            .collect();
        let cuts = find_cuts(&cluster.settings, &under_other_leaders, &latest)?;
        for Located {
            partition,
            position,
            losses,
            ..
        } in &mut all
        {
            let next = position.next;
            let earliest = earliest[partition];
            let head = &heads[partition];
            if let Some(&cut) = cuts.get(partition) {
                losses.push(Loss::Truncated { next, cut });
                position.next = cut;
                position.passes.reuse(cut..next);
            } else if next < earliest {
                losses.push(Loss::Deleted { next, earliest });
                position.next = earliest;
            } else if next > head.next && next > cluster.log_end(partition)? {
                losses.push(Loss::PastEnd {
                    next,
                    end: head.next,
                });
                position.next = earliest;
                position.passes.reuse(earliest..next);
            }
            position.topic_id = self.topics.id_of(&partition.topic).to_owned();
            position.leader_epoch = head.leader_epoch;
        }
        Ok(all)
    }

    /// Fails if anything is lost, and says how to go on. `all` must hold every partition of the feed.
    pub fn refuse_losses(&self, all: &[Located]) -> Result<()> {
        match self.describe_losses(all) {
            Some(lost) if self.fails_on_loss => Err(Error::Failed(format!(
                "{lost}. To go on with what is there, run `{}`, or set source.fail_on_data_loss = false",
                self.seek_to(all)
            ))),
            _ => Ok(()),
        }
    }

    pub fn warn_of_losses(&self, located: &[Located]) {
        if let Some(lost) = self.describe_losses(located) {
            log::warn(format_args!(
                "{}: {lost}; going on with what is there",
                self.name
            ));
        }
    }

    fn describe_losses(&self, located: &[Located]) -> Option<String> {
        let group = &self.topics.cluster.settings.group_id;
        let mut texts = Vec::new();
        for Located {
            partition, losses, ..
        } in located
        {
            for text in losses.iter().map(|loss| loss.describe(partition, group)) {
                if !texts.contains(&text) {
                    texts.push(text);
                }
            }
        }
        (!texts.is_empty()).then(|| texts.join("; "))
    }

    /// The command that saves these positions. `all` must hold every partition of the feed.
    pub fn seek_to(&self, all: &[Located]) -> String {
        let mut topics = serde_json::json!({});
        // A partition that is left out goes to its beginning, which retention may have moved again by then.
        for located in all
            .iter()
            .filter(|located| !located.losses.iter().any(|loss| loss.rewinds()))
        {
            let Partition { topic, index } = &located.partition;
            topics[&**topic][index.to_string()] = located.position.next.into();
        }
        if topics == serde_json::json!({}) {
            return format!("{} earliest", self.seek_command);
        }
        format!("{} '{topics}'", self.seek_command)
    }

    /// What a lane needs to read the partitions that it has claimed. `sink_stores` says that the sink keeps positions.
    pub fn claim(
        &self,
        partitions: &[Partition],
        stored: &Positions,
        sink_stores: bool,
    ) -> Result<Vec<(Start, Position)>> {
        let located = self.locate(partitions, stored)?;
        if self.fails_on_loss && located.iter().any(Located::has_loss) {
            // The advice must name the positions that all lanes have once they have stopped.
            return Err(Error::Restart(
                "records or positions seem to be lost".into(),
            ));
        }
        self.warn_of_losses(&located);
        let start = |located: Located| {
            let saved = if sink_stores {
                located.stored
            } else {
                located.in_group
            };
            let holds = !located.has_loss() && !located.is_outdated && !located.lacks_epoch;
            let start = Start {
                next: located.position.next,
                // A partition that was added during a bounded run belongs to the next one.
                end: self
                    .ends
                    .as_ref()
                    .map(|ends| ends.get(&located.partition).copied().unwrap_or(0)),
                stored: located.stored,
                in_group: located.in_group.filter(|_| holds),
                is_saved: saved.is_some() && holds,
                partition: located.partition,
            };
            (start, located.position)
        };
        Ok(located.into_iter().map(start).collect())
    }
}

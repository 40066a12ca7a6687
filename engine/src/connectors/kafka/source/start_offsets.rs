//! Finds the offset at which each sink goes on, and whether Kafka still has what follows it.
//!
//! A sink's own position wins, then the group's, then the one that this node last saw, and then the feed's `start`.
//! The feed's `start` and `end` become offsets once, when a run begins.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::last_seen::LastSeen;
use super::loss::Loss;
use super::{KafkaSourceSettings, Topics, bounds};
use crate::connectors::kafka::client::find_truncations;
use crate::connectors::source::{Feed, SinkOutline};
use crate::error::{Error, Result};
use crate::runtime::position::{
    FeedPosition, FeedPositions, Mark, Offsets, Partition, Position, Positions,
};
use crate::runtime::sink::SinkIndex;
use crate::settings::{Bound, FeedContext};
use crate::support::retry::retry_through_failover;

/// All that is needed to find where each sink goes on, as it was when the lanes were started.
pub struct StartOffsets {
    pub context: FeedContext,
    pub sinks: Vec<SinkOutline>,
    pub topics: Topics,
    pub last_seen: Arc<LastSeen>,
    /// The group's positions when the run began.
    pub in_group: FeedPositions,
    /// For partitions with no saved position. One that is not here starts at its beginning.
    starts: Offsets,
    /// Where each partition ends, in a bounded run.
    pub ends: Option<Offsets>,
    pub fails_on_loss: bool,
}

/// Where one sink goes on in one partition, and why.
pub struct Located {
    pub partition: Partition,
    /// After any loss, this is the nearest place that Kafka still has.
    pub position: Position,
    /// The position that the sink or the group holds.
    pub saved: Option<Position>,
    /// What the sink itself stores.
    pub stored: Option<Mark>,
    pub losses: Vec<Loss>,
    /// Its position is left from an earlier topic of this name.
    pub is_outdated: bool,
    /// Its position was saved with no leader epoch, and is to be saved again with one.
    pub lacks_epoch: bool,
}

/// Where all sinks go on in some partitions.
pub struct Locations {
    /// For each sink, one for each partition.
    pub by_sink: Vec<Vec<Located>>,
    /// For each partition, the offsets that can be read now.
    pub available: Vec<Range<i64>>,
    pub in_group: FeedPositions,
}

impl Locations {
    pub fn has_loss(&self) -> bool {
        let mut all = self.by_sink.iter().flatten();
        all.any(|located| !located.losses.is_empty())
    }
}

/// What the cluster and this node know of some partitions at one moment.
struct Evidence {
    in_group: FeedPositions,
    last_seen: FeedPositions,
    earliest: Offsets,
    /// The latest offsets, with the epochs of the present leaders.
    latest_positions: Positions,
}

impl StartOffsets {
    /// `stored` has the positions that each sink stores. It may be empty if they cannot be asked yet.
    pub fn load(
        settings: &KafkaSourceSettings,
        feed: &dyn Feed,
        topics: Topics,
        stored: &[Positions],
    ) -> Result<Self> {
        let last_seen = LastSeen::load(feed.context(), &topics, feed.sink_outlines()?)?;
        Self::new(
            settings,
            feed.context(),
            topics,
            Arc::new(last_seen),
            stored,
        )
    }

    /// As [`Self::load`], for a caller that has read the group's offsets itself.
    pub fn with_group_offsets(
        settings: &KafkaSourceSettings,
        feed: &dyn Feed,
        topics: Topics,
        stored: &[Positions],
        in_group: FeedPositions,
    ) -> Result<Self> {
        let last_seen = Arc::new(LastSeen::load(
            feed.context(),
            &topics,
            feed.sink_outlines()?,
        )?);
        Self::resolve(
            settings,
            feed.context(),
            topics,
            last_seen,
            stored,
            in_group,
        )
    }

    pub fn new(
        settings: &KafkaSourceSettings,
        context: &FeedContext,
        topics: Topics,
        last_seen: Arc<LastSeen>,
        stored: &[Positions],
    ) -> Result<Self> {
        // A killed node's open transaction holds the group's offsets back until the broker aborts it.
        let in_group = retry_through_failover(|| topics.cluster.committed(&topics.partitions))?;
        Self::resolve(settings, context, topics, last_seen, stored, in_group)
    }

    fn resolve(
        settings: &KafkaSourceSettings,
        context: &FeedContext,
        topics: Topics,
        last_seen: Arc<LastSeen>,
        stored: &[Positions],
        in_group: FeedPositions,
    ) -> Result<Self> {
        let cluster = &topics.cluster;
        let sinks = last_seen.sinks.clone();
        for (partition, position) in latest_known(&sinks, stored, &in_group, &last_seen.positions())
        {
            last_seen.note(&partition, &position, &[]);
        }

        let resolve = |bound: &Bound, key, unnamed| {
            let ask = || bounds::offsets(cluster, bound, unnamed, &topics.partitions);
            match retry_through_failover(ask) {
                Err(Error::Config(why)) => Err(context.file.error(key, why)),
                other => other,
            }
        };
        let start = match &settings.start {
            Some(bound) => bound,
            None if cluster.settings.starts_at_latest => &Bound::Latest,
            None => &Bound::Earliest,
        };
        let mut starts = match start {
            Bound::Earliest => Offsets::new(),
            bound => resolve(bound, "source.start", Bound::EARLIEST)?,
        };
        let ends = match &settings.end {
            Some(bound) => Some(resolve(bound, "source.end", Bound::LATEST)?),
            None => None,
        };

        // A topic that has had positions was read before, so a partition with none was added since.
        let seen = last_seen.positions();
        let read_topics: BTreeSet<_> = seen.keys().map(|partition| &partition.topic).collect();
        starts.retain(|partition, _| {
            let is_named = matches!(start, Bound::Offsets(named) if named.contains_key(partition));
            is_named || !read_topics.contains(&partition.topic)
        });
        Ok(Self {
            context: context.clone(),
            sinks,
            topics,
            last_seen,
            in_group,
            starts,
            ends,
            fails_on_loss: settings.fail_on_data_loss != Some(false),
        })
    }

    /// Keeps a restarted bounded run from reading past the ends that it first had.
    pub fn limit_ends(&mut self, earlier: &Self) {
        if let (Some(ends), Some(limits)) = (&mut self.ends, &earlier.ends) {
            for (partition, end) in ends {
                *end = limits.get(partition).map_or(0, |&limit| limit.min(*end));
            }
        }
    }

    /// Finds where each sink goes on in every partition of the feed.
    pub fn locate_all(&self, stored: &[Positions]) -> Result<Locations> {
        retry_through_failover(|| self.locate(&self.topics.partitions, stored))
    }

    /// Finds where each sink goes on in these partitions. `stored` is as for [`Self::load`].
    pub fn locate(&self, partitions: &[Partition], stored: &[Positions]) -> Result<Locations> {
        let in_group = self.topics.cluster.committed(partitions)?;
        self.locate_from(partitions, stored, in_group)
    }

    /// As [`Self::locate`], for a caller that has read the group's offsets itself.
    pub fn locate_from(
        &self,
        partitions: &[Partition],
        stored: &[Positions],
        in_group: FeedPositions,
    ) -> Result<Locations> {
        let cluster = &self.topics.cluster;
        let evidence = Evidence {
            in_group,
            earliest: cluster.earliest(partitions)?,
            latest_positions: cluster.latest_positions(partitions)?,
            last_seen: self.last_seen.positions(),
        };
        let mut by_sink = Vec::new();
        for sink in 0..self.sinks.len() {
            let mut located = Vec::new();
            for partition in partitions {
                let stored = stored.get(sink).and_then(|own| own.get(partition));
                located.push(self.choose_position(sink, partition, stored, &evidence));
            }
            self.check_against_log(&mut located, &evidence)?;
            by_sink.push(located);
        }
        let available =
            |partition| evidence.earliest[partition]..evidence.latest_positions[partition].next;
        Ok(Locations {
            by_sink,
            available: partitions.iter().map(available).collect(),
            in_group: evidence.in_group,
        })
    }

    fn choose_position(
        &self,
        sink: SinkIndex,
        partition: &Partition,
        stored: Option<&Position>,
        evidence: &Evidence,
    ) -> Located {
        let id = &self.sinks[sink].label.id;
        let in_group = evidence.in_group.get(partition).map(|all| all.of_sink(id));
        let last_seen = evidence.last_seen.get(partition).map(|all| all.of_sink(id));
        // A returning sink stores no position in a partition that was added while it was away.
        let left_at = self.last_seen.left_at[sink].get(partition);
        let was_added_meanwhile =
            |left: &&Position| self.sinks[sink].stores_positions && left.next == 0;
        let saved = stored.or(left_at.filter(was_added_meanwhile)).or(in_group);
        let mut located = Located {
            partition: partition.clone(),
            position: Position::at(evidence.earliest[partition]),
            saved: saved.cloned(),
            stored: stored.map(Position::mark),
            losses: Vec::new(),
            is_outdated: false,
            lacks_epoch: false,
        };
        match saved.or(last_seen) {
            Some(old) if self.topics.is_of_another(&partition.topic, &old.topic_id) => {
                located.is_outdated = true;
                // Once the feed has moved to the new topic, this is a partition that only the old one had.
                let new_id = self.topics.id_of(&partition.topic);
                let mut all_seen = evidence.last_seen.values();
                if all_seen.all(|position| position.lowest.topic_id != new_id) {
                    located.losses.push(Loss::Recreated);
                }
            }
            Some(known) => {
                located.position = known.clone();
                if saved.is_none() {
                    located.losses.push(Loss::Forgotten);
                }
            }
            None => {
                if let Some(&start) = self.starts.get(partition) {
                    located.position.next = start;
                }
            }
        }
        located
    }

    /// Moves each position that the log no longer has, and gives all the topic's id and the leader's epoch.
    fn check_against_log(&self, all: &mut [Located], evidence: &Evidence) -> Result<()> {
        let cluster = &self.topics.cluster;
        let cuts = self.find_truncations(all, evidence)?;
        for located in all {
            let partition = &located.partition;
            let position = &mut located.position;
            let next = position.next;
            let earliest = evidence.earliest[partition];
            let head = &evidence.latest_positions[partition];
            if let Some(&cut) = cuts.get(partition) {
                located.losses.push(Loss::Truncated { next, cut });
                position.move_to(cut);
                position.passes.reuse(cut..next);
            } else if next < earliest {
                located.losses.push(Loss::Deleted { next, earliest });
                position.move_to(earliest);
            } else if next > head.next && next > cluster.high_watermark(partition)? {
                let end = head.next;
                located.losses.push(Loss::PastEnd { next, end });
                position.move_to(earliest);
                position.passes.reuse(earliest..next);
            }
            located.lacks_epoch = position.leader_epoch.is_none() && head.leader_epoch.is_some();
            position.topic_id = self.topics.id_of(&partition.topic).to_owned();
            position.leader_epoch = head.leader_epoch;
        }
        Ok(())
    }

    /// Where a log was cut before a position. Only a change of leader can do that.
    fn find_truncations(&self, all: &[Located], evidence: &Evidence) -> Result<Offsets> {
        let mut suspects = Positions::new();
        let mut latest = Offsets::new();
        for Located {
            partition,
            position,
            ..
        } in all
        {
            let head = &evidence.latest_positions[partition];
            let has_other_leader =
                position.leader_epoch.is_some() && position.leader_epoch != head.leader_epoch;
            if has_other_leader && position.next > evidence.earliest[partition] {
                suspects.insert(partition.clone(), position.clone());
            }
            latest.insert(partition.clone(), head.next);
        }
        find_truncations(&self.topics.cluster.settings, &suspects, &latest)
    }
}

/// The partitions in which a sink or the group holds a position, and in which that of every sink is known.
fn latest_known(
    sinks: &[SinkOutline],
    stored: &[Positions],
    in_group: &FeedPositions,
    last_seen: &FeedPositions,
) -> FeedPositions {
    let stored_partitions = stored.iter().flat_map(Positions::keys);
    let mut all = FeedPositions::new();
    for partition in in_group.keys().chain(stored_partitions) {
        // Where the group has expired, only this node still knows where the sinks stood that store nothing.
        let of_feed = in_group.get(partition).or(last_seen.get(partition));
        let positions = sinks.iter().enumerate().map(|(sink, outline)| {
            let id = &outline.label.id;
            let own = stored.get(sink).and_then(|own| own.get(partition));
            Some((id, own.or(of_feed.map(|all| all.of_sink(id)))?))
        });
        // A sink with no known position has lost none. At a first start, the sinks commit theirs one by one.
        if let Some(positions) = positions.collect::<Option<Vec<_>>>()
            && let Some(position) = FeedPosition::of_sinks(positions)
        {
            all.insert(partition.clone(), position);
        }
    }
    all
}

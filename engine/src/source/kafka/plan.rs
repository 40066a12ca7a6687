//! Which offsets a run reads: settled once at its start, and applied to each partition as it is claimed.

use std::sync::Arc;

use crate::config::{Bound, Feed};
use crate::error::Result;
use crate::kafka::Cluster;
use crate::ledger::Start;
use crate::position::{Offsets, Partition, Positions, TopicIds};

pub struct Plan {
    pub cluster: Arc<Cluster>,
    pub partitions: Vec<Partition>,
    pub topic_ids: Arc<TopicIds>,
    /// For partitions with no saved position. One that is not here starts at its beginning.
    starts: Offsets,
    pub ends: Option<Offsets>,
}

impl Plan {
    /// `stored` is what the sink holds.
    pub fn new(feed: &Feed, cluster: Arc<Cluster>, stored: &Positions) -> Result<Self> {
        let partitions = cluster.partitions(&feed.source.topics)?;
        let topic_ids = Arc::new(cluster.topic_ids(&feed.source.topics)?);
        let in_group = cluster.committed(&partitions)?;
        // A topic that has positions was read before, so a partition with none was added since.
        let is_unread =
            |partition: &&Partition| !stored.keys().chain(in_group.keys()).any(|read| read.topic == partition.topic);
        let unread: Vec<_> = partitions.iter().filter(is_unread).cloned().collect();
        let starts = match feed.source.start {
            Some(Bound::Latest) => cluster.latest(&unread)?,
            _ => Offsets::new(),
        };
        let ends = feed.source.end.as_ref().map(|_| cluster.latest(&partitions)).transpose()?;
        Ok(Self { cluster, partitions, topic_ids, starts, ends })
    }

    /// The sink's position wins, then the group's, then the feed's `start`.
    pub fn resolve(&self, partitions: &[Partition], stored: &Positions) -> Result<Vec<Start>> {
        let (in_group, earliest) = (self.cluster.committed(partitions)?, self.cluster.earliest(partitions)?);
        let start = |partition: &Partition| {
            let (stored, in_group) = (stored.get(partition), in_group.get(partition));
            let saved = stored.or(in_group).map(|position| position.next);
            let next = saved.or(self.starts.get(partition).copied()).unwrap_or(earliest[partition]);
            Start {
                partition: partition.clone(),
                next,
                // A partition that was added during a bounded run belongs to the next one.
                end: self.ends.as_ref().map(|ends| ends.get(partition).copied().unwrap_or(0)),
                stored: stored.map(|position| position.next),
                in_group: in_group.map(|position| position.next),
                is_saved: saved.is_some(),
            }
        };
        Ok(partitions.iter().map(start).collect())
    }
}

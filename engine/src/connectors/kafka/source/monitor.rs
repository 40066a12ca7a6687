//! Watches a running feed from outside its lanes: its end, its lag and its topics.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::shared::{LogEnd, Shared};
use crate::connectors::kafka::client::Watermarks;
use crate::connectors::sink::{ConnectedSink, own_positions};
use crate::error::{Error, Result};
use crate::observe::metrics::PartitionLag;
use crate::runtime::observer::Trouble;
use crate::runtime::position::{Offsets, Partition};

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Monitor<'a> {
    shared: &'a Shared,
    sinks: &'a [ConnectedSink],
    /// The partitions in which some sink has yet to reach the end of a bounded run.
    unfinished: Vec<Partition>,
    checked_at: Instant,
    has_saved_state: bool,
    /// Only a feed with tracks comes to have it.
    watermarks: Option<Watermarks>,
}

impl<'a> Monitor<'a> {
    pub fn new(shared: &'a Shared, sinks: &'a [ConnectedSink]) -> Self {
        Self {
            shared,
            sinks,
            unfinished: shared.offsets.topics.partitions.clone(),
            checked_at: Instant::now(),
            has_saved_state: false,
            watermarks: None,
        }
    }

    /// Whether the saved positions of a bounded run have all reached their ends.
    pub fn is_finished(&mut self) -> bool {
        let Some(ends) = &self.shared.offsets.ends else {
            return false;
        };
        let statuses = self.shared.partitions.lock().unwrap();
        self.unfinished.retain(|partition| {
            let saved = statuses
                .get(partition)
                .and_then(|status| status.saved.as_ref());
            saved.is_none_or(|saved| saved.lowest.next < ends[partition])
        });
        self.unfinished.is_empty()
    }

    /// Call this often. It fails only if a topic has been recreated. Any other failed request is repeated later.
    pub fn check(&mut self) -> Result<()> {
        let Shared {
            offsets, metrics, ..
        } = self.shared;
        let health = &metrics.health;
        let is_due = self.checked_at.elapsed() >= INTERVAL;
        // The first save does not wait for the interval, since it records that the feed has run at all.
        if is_due || !self.has_saved_state {
            self.has_saved_state |= offsets.last_seen.save();
        }
        if !is_due {
            return Ok(());
        }
        offsets.topics.cluster.serve_events();
        match offsets.topics.check() {
            Ok(all_exist) => {
                health.note(Trouble::SourceUnreachable, self.measure_lag().is_err());
                health.note(Trouble::TopicDeleted, !all_exist);
                if let Some(ends) = &offsets.ends {
                    let _ = self.ask_about_other_nodes(ends);
                } else if offsets.context.has_tracks {
                    let _ = self.publish_ends();
                }
            }
            Err(recreated @ Error::Restart(_)) => return Err(recreated),
            Err(_) => health.note(Trouble::SourceUnreachable, true),
        }
        self.checked_at = Instant::now();
        Ok(())
    }

    fn measure_lag(&self) -> Result<()> {
        let offsets = &self.shared.offsets;
        let mut owned = self.shared.partitions.lock().unwrap().clone();
        owned.retain(|_, status| status.lane.is_some());
        let ends = match &offsets.ends {
            Some(ends) => ends.clone(),
            None => offsets
                .topics
                .cluster
                .latest(&Vec::from_iter(owned.keys().cloned()))?,
        };
        let mut by_partition = BTreeMap::new();
        let mut by_sink = vec![0; self.sinks.len()];
        for (partition, status) in owned {
            let Some(&end) = ends.get(&partition) else {
                continue;
            };
            let saved = status.saved.as_ref().or(offsets.in_group.get(&partition));
            let Some(read) = status.read.or(saved.map(|saved| saved.lowest.next)) else {
                continue;
            };
            for (lag, sink) in by_sink.iter_mut().zip(self.sinks) {
                let committed = saved.map_or(read, |saved| saved.of_sink(&sink.label.id).next);
                *lag += (end - committed).max(0);
            }
            by_partition.insert(partition, PartitionLag::new(read, end));
        }
        self.shared.metrics.set_lag(by_partition, &by_sink);
        Ok(())
    }

    /// Tells the lanes where their partitions end, since their steps let the wall clock count once they have read that
    /// far. Records that wait behind an open transaction are no silence, so those are counted in.
    fn publish_ends(&mut self) -> Result<()> {
        let mut owned = self.shared.partitions.lock().unwrap().clone();
        owned.retain(|_, status| status.lane.is_some());
        if owned.is_empty() {
            return Ok(());
        }
        let watermarks = match self.watermarks.take() {
            Some(watermarks) => watermarks,
            None => Watermarks::new(&self.shared.offsets.topics.cluster.settings)?,
        };
        let time = jiff::Timestamp::now().as_millisecond();
        let ends = watermarks.high(&Vec::from_iter(owned.into_keys()))?;
        self.watermarks = Some(watermarks);
        let mut statuses = self.shared.partitions.lock().unwrap();
        for (partition, offset) in ends {
            statuses.entry(partition).or_default().end = Some(LogEnd { offset, time });
        }
        Ok(())
    }

    /// Other nodes may be finishing the partitions that this process does not own.
    fn ask_about_other_nodes(&mut self, ends: &Offsets) -> Result<()> {
        let topics = &self.shared.offsets.topics;
        let statuses = self.shared.partitions.lock().unwrap().clone();
        let mut elsewhere = self.unfinished.clone();
        elsewhere.retain(|partition| {
            statuses
                .get(partition)
                .is_none_or(|status| status.lane.is_none())
        });
        if elsewhere.is_empty() {
            return Ok(());
        }
        let stored = self
            .sinks
            .iter()
            .map(|sink| sink.destination.stored_positions());
        let stored = own_positions(&stored.collect::<Result<Vec<_>>>()?);
        let in_group = topics.cluster.committed(&elsewhere)?;
        let is_done = |partition: &Partition| {
            self.sinks.iter().zip(&stored).all(|(sink, own)| {
                let in_group = in_group
                    .get(partition)
                    .map(|all| all.of_sink(&sink.label.id));
                own.get(partition).or(in_group).is_some_and(|saved| {
                    saved.next >= ends[partition]
                        && !topics.is_of_another(&partition.topic, &saved.topic_id)
                })
            })
        };
        elsewhere.retain(is_done);
        self.unfinished
            .retain(|partition| !elsewhere.contains(partition));
        Ok(())
    }
}

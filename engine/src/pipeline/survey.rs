//! Watches a running Kafka feed from outside its lanes: its end, its lag and its topics.

use std::time::{Duration, Instant};

use super::Ending;
use super::reader::Shared;
use crate::error::Result;
use crate::metrics::{Progress, Trouble};
use crate::position::Partition;
use crate::sink::Destination;
use crate::source::kafka::made_anew;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Survey<'a> {
    shared: &'a Shared,
    destination: &'a dyn Destination,
    unfinished: Vec<Partition>,
    looked_at: Instant,
}

impl<'a> Survey<'a> {
    pub fn new(shared: &'a Shared, destination: &'a dyn Destination) -> Self {
        Self {
            shared,
            destination,
            unfinished: shared.plan.topics.partitions.clone(),
            looked_at: Instant::now(),
        }
    }

    /// Whether a bounded run's saved positions have all reached their ends.
    pub fn is_finished(&mut self) -> bool {
        let (Some(ends), saved) = (&self.shared.plan.ends, self.shared.saved.lock().unwrap())
        else {
            return false;
        };
        self.unfinished.retain(|at| {
            saved
                .get(at)
                .and_then(|standing| standing.saved)
                .is_none_or(|next| next < ends[at])
        });
        self.unfinished.is_empty()
    }

    /// Says if the run must end. A question that fails only delays the answer.
    pub fn look_around(&mut self) -> Result<Option<Ending>> {
        if self.looked_at.elapsed() < INTERVAL {
            return Ok(None);
        }
        let Shared {
            plan,
            metrics,
            topics,
            ..
        } = self.shared;
        plan.topics.cluster.serve_events();
        let ids = plan.topics.cluster.topic_ids(topics);
        metrics.health.note(
            Trouble::Unreachable,
            ids.is_err() || self.measure_lag().is_err(),
        );
        if let Ok(ids) = ids {
            let is_anew = |topic: &&String| matches!((plan.topics.ids.get(&***topic), ids.get(&***topic)), (Some(a), Some(b)) if a != b);
            let anew: Vec<_> = topics
                .iter()
                .filter(is_anew)
                .map(|topic| made_anew(topic))
                .collect();
            if !anew.is_empty() {
                // Planning again reports it, with the `seek` for all that the feed has.
                return if topics.len() == 1 && plan.losses.are_fatal {
                    plan.losses.report(&anew, "earliest").map(|()| None)
                } else {
                    Ok(Some(Ending::Again))
                };
            }
            metrics
                .health
                .note(Trouble::TopicGone, ids.len() < plan.topics.ids.len());
            self.ask_other_nodes();
        }
        self.looked_at = Instant::now();
        Ok(None)
    }

    fn measure_lag(&self) -> Result<()> {
        let Shared {
            plan,
            metrics,
            saved,
            ..
        } = self.shared;
        let owned: Vec<_> = saved
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, standing)| standing.lane.is_some())
            .map(|(at, standing)| (at.clone(), standing.read))
            .collect();
        let partitions: Vec<_> = owned
            .iter()
            .map(|(partition, _)| partition.clone())
            .collect();
        let ends = plan
            .ends
            .clone()
            .map_or_else(|| plan.topics.cluster.latest(&partitions), Ok)?;
        let progress = |(partition, next): (Partition, i64)| {
            Some((
                ends.get(&partition).map(|&end| Progress {
                    first: next,
                    next,
                    end,
                })?,
                partition,
            ))
        };
        metrics.set_progress(
            owned
                .into_iter()
                .filter_map(progress)
                .map(|(progress, partition)| (partition, progress))
                .collect(),
        );
        Ok(())
    }

    fn ask_other_nodes(&mut self) {
        let (plan, saved) = (&self.shared.plan, self.shared.saved.lock().unwrap().clone());
        let is_elsewhere = |partition: &&Partition| {
            saved
                .get(partition)
                .is_none_or(|standing| standing.lane.is_none())
        };
        let elsewhere: Vec<_> = self
            .unfinished
            .iter()
            .filter(is_elsewhere)
            .cloned()
            .collect();
        let Some(ends) = plan.ends.as_ref().filter(|_| !elsewhere.is_empty()) else {
            return;
        };
        if let (Ok(stored), Ok(in_group)) = (
            self.destination.positions(),
            plan.topics.cluster.committed(&elsewhere),
        ) {
            let is_done = |at: &Partition| {
                let position = stored.get(at).or(in_group.get(at));
                position.is_some_and(|saved| {
                    saved.next >= ends[at] && !plan.topics.is_of_another(&at.topic, &saved.topic_id)
                })
            };
            self.unfinished
                .retain(|partition| !(elsewhere.contains(partition) && is_done(partition)));
        }
    }
}

//! Watches a running Kafka feed from outside its lanes: its end, its lag and its topics.

use std::time::{Duration, Instant};

use super::shared::Shared;
use crate::error::{Error, Result};
use crate::observe::metrics::{Progress, Trouble};
use crate::runtime::position::Partition;
use crate::sink::Destination;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Survey<'a> {
    shared: &'a Shared,
    destination: &'a dyn Destination,
    unfinished: Vec<Partition>,
    looked_at: Instant,
    has_saved: bool,
}

impl<'a> Survey<'a> {
    pub fn new(shared: &'a Shared, destination: &'a dyn Destination) -> Self {
        Self {
            shared,
            destination,
            unfinished: shared.plan.topics.partitions.clone(),
            looked_at: Instant::now(),
            has_saved: false,
        }
    }

    /// Whether a bounded run's saved positions have all reached their ends.
    pub fn is_finished(&mut self) -> bool {
        let Some(ends) = &self.shared.plan.ends else {
            return false;
        };
        let saved = self.shared.saved.lock().unwrap();
        self.unfinished.retain(|at| {
            saved
                .get(at)
                .and_then(|standing| standing.saved)
                .is_none_or(|next| next < ends[at])
        });
        self.unfinished.is_empty()
    }

    /// Fails if a topic has been recreated. Any other question that fails only delays its answer.
    pub fn look_around(&mut self) -> Result<()> {
        let Shared { plan, metrics, .. } = self.shared;
        let is_due = self.looked_at.elapsed() >= INTERVAL;
        // That the feed has run at all is saved at once.
        if is_due || !self.has_saved {
            self.has_saved |= plan.memory.save();
        }
        if !is_due {
            return Ok(());
        }
        plan.topics.cluster.serve_events();
        match plan.topics.check() {
            Ok(all_exist) => {
                metrics
                    .health
                    .note(Trouble::Unreachable, self.measure_lag().is_err());
                metrics.health.note(Trouble::TopicGone, !all_exist);
                self.ask_other_nodes();
            }
            Err(recreated @ Error::Restart(_)) => return Err(recreated),
            Err(_) => metrics.health.note(Trouble::Unreachable, true),
        }
        self.looked_at = Instant::now();
        Ok(())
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
        let plan = &self.shared.plan;
        let saved = self.shared.saved.lock().unwrap().clone();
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
        if let Ok(holdings) = self.destination.holdings()
            && let Ok(in_group) = plan.topics.cluster.committed(&elsewhere)
        {
            let stored = holdings.unwrap_or_default().own;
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

//! Tells from a feed's positions whether a rejected record has been read again.

use std::collections::BTreeSet;

use crate::config::{Feed, SourceType};
use crate::connectors::file::positions;
use crate::connectors::kafka::client::{ClientSettings, Cluster};
use crate::connectors::state::State;
use crate::error::Result;
use crate::observe::log;
use crate::rejects::Record;
use crate::runtime::passes::Verdict;
use crate::runtime::position::{Partition, Positions};
use crate::sink::Keeper;
use crate::support::retry::retry_through_failover;

pub struct Judge {
    feed: Feed,
    keeper: Keeper,
    positions: Positions,
    /// The topics whose positions in the group have been looked for.
    asked: BTreeSet<String>,
}

impl Judge {
    /// `stored` is what the sink holds.
    pub fn new(feed: &Feed, keeper: Keeper, stored: Positions) -> Result<Self> {
        let has_positions_in_folder =
            feed.source.kind == SourceType::File && keeper != Keeper::Sink;
        let positions = if has_positions_in_folder {
            State::read(&State::path(feed))?.file_positions()
        } else {
            stored
        };
        Ok(Self {
            feed: feed.clone(),
            keeper,
            positions,
            asked: BTreeSet::new(),
        })
    }

    pub fn judge(&mut self, record: &Record) -> Result<Verdict> {
        let Some((partition, offset)) = record.place() else {
            return Ok(Verdict::Unknown);
        };
        if record.topic.is_some() {
            self.ask_group(&partition)?;
        }
        let Some(position) = positions::follow_moves(&self.positions, &partition) else {
            return Ok(Verdict::Unknown);
        };
        let topic_id = record.topic.as_ref().and(record.source_id.as_ref());
        if !position.topic_id.is_empty() && topic_id.is_some_and(|id| *id != position.topic_id) {
            return Ok(Verdict::Unknown);
        }
        Ok(position.passes.judge(offset, record.pass, position.next))
    }

    fn ask_group(&mut self, partition: &Partition) -> Result<()> {
        let source = &self.feed.source;
        let topic = partition.topic.to_string();
        let is_read = source.kind == SourceType::Kafka && source.topics.contains(&topic);
        if !is_read || self.positions.contains_key(partition) || !self.asked.insert(topic.clone()) {
            return Ok(());
        }
        match group_positions(&self.feed, topic) {
            Ok(positions) => {
                for (partition, position) in positions {
                    self.positions.entry(partition).or_insert(position);
                }
            }
            Err(error) if self.keeper == Keeper::Transaction => return Err(error),
            // Such a sink has its own positions or may get repeats, so a replay does not need the source.
            Err(error) => log::warn(format_args!(
                "{}: {error}; records that the feed has read again will be sent all the same",
                self.feed.name
            )),
        }
        Ok(())
    }
}

fn group_positions(feed: &Feed, topic: String) -> Result<Positions> {
    let cluster = Cluster::connect(&ClientSettings::for_source(feed)?)?;
    retry_through_failover(|| {
        let count = cluster.partition_count(&topic)?.unwrap_or(0) as i32;
        let partitions: Vec<_> = (0..count)
            .map(|index| Partition::new(&*topic, index))
            .collect();
        cluster.committed(&partitions)
    })
}

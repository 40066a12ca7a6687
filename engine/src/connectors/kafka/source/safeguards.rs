//! Refuses a start that would leave rows out of a sink, or write them twice. `seek` is the way past each refusal.

use super::start_offsets::{Locations, StartOffsets};
use crate::connectors::sink::{ConnectedSink, StoredPositions, own_positions};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::{Partition, Positions};
use crate::runtime::sink::SinkIndex;

/// What each sink stores, or `None` for one that stores no positions.
pub fn read_stored(sinks: &[ConnectedSink]) -> Result<Vec<Option<StoredPositions>>> {
    sinks.iter().map(ConnectedSink::stored_positions).collect()
}

/// Checks every sink, and returns where each goes on.
pub fn check_start(
    offsets: &StartOffsets,
    sinks: &[ConnectedSink],
    stored: &[Option<StoredPositions>],
) -> Result<Locations> {
    for (sink, connected) in sinks.iter().enumerate() {
        let safeguard = Safeguard { offsets, sink };
        let checked = match &stored[sink] {
            Some(stored) => safeguard.check_rows_remain(connected, stored),
            None => safeguard.check_returning_sink(),
        };
        checked
            .and_then(|()| safeguard.check_no_predecessor(stored[sink].as_ref()))
            .map_err(|error| connected.label.blame(error))?;
    }
    let all = offsets.locate_all(&own_positions(stored))?;
    offsets.refuse_losses(&all)?;
    Ok(all)
}

/// Says which sinks will start without the records that the feed has read before.
pub fn announce_new_sinks(offsets: &StartOffsets, stored: &[Option<StoredPositions>]) {
    for (sink, outline) in offsets.sinks.iter().enumerate() {
        let label = &outline.label;
        let is_new = match &stored[sink] {
            Some(stored) => stored.own.is_empty(),
            None => !label.is_only && offsets.last_seen.has_run_without(sink),
        };
        let mut in_group = offsets.in_group.values();
        if !is_new || in_group.all(|position| position.of_sink(&label.id).next == 0) {
            continue;
        }
        if label.is_only {
            log::info(format_args!(
                "{}: this sink is new, and starts at the group's committed offsets; use --from-start to backfill it",
                offsets.context.name
            ));
        } else {
            log::info(offsets.context.new_sink_notice(label));
        }
    }
}

/// For a feed that has no definition yet. A sink that stores positions cannot be asked then, and is checked later.
pub fn check_start_unconnected(offsets: &StartOffsets) -> Result<()> {
    for (sink, outline) in offsets.sinks.iter().enumerate() {
        if !outline.stores_positions {
            let safeguard = Safeguard { offsets, sink };
            safeguard
                .check_returning_sink()
                .and_then(|()| safeguard.check_no_predecessor(None))
                .map_err(|error| outline.label.blame(error))?;
        }
    }
    if offsets.sinks.iter().any(|outline| outline.stores_positions) {
        return Ok(());
    }
    offsets.refuse_losses(&offsets.locate_all(&[])?)
}

/// Another feed that has sent a topic to the same sink, where this feed has no position.
pub struct Predecessor {
    name: String,
    topic: String,
    /// The positions to take over, in every topic that has a predecessor. `name` and `topic` are those of the first.
    pub positions: Positions,
}

/// The checks of one sink.
pub struct Safeguard<'a> {
    pub offsets: &'a StartOffsets,
    pub sink: SinkIndex,
}

impl Safeguard<'_> {
    /// Fails if a sink that stores positions has lost them, since its rows have then gone too.
    fn check_rows_remain(&self, connected: &ConnectedSink, stored: &StoredPositions) -> Result<()> {
        let has_forgotten = |topic: &String| {
            !has_topic(stored.own.keys(), topic)
                && self.offsets.last_seen.has_delivered(self.sink, topic)
        };
        if !stored.is_replaced && !self.offsets.topics.names.iter().any(has_forgotten) {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "the {} that this feed filled has been dropped or replaced. To fill it again, run `{}`; to \
             continue without the earlier rows, run `{}`",
            connected.destination.description(),
            self.seek_to_earliest(),
            self.seek_to(&stored.own)?
        )))
    }

    /// A sink that comes back to a group would miss what the group has read without it. If the group has gone back
    /// meanwhile, it would get records twice.
    fn check_returning_sink(&self) -> Result<()> {
        let offsets = self.offsets;
        let is_back = |topic: &String| offsets.last_seen.has_delivered(self.sink, topic);
        if offsets.topics.names.iter().all(is_back) {
            return Ok(());
        }
        let left_at = &offsets.last_seen.left_at[self.sink];
        let mut distances = Vec::new();
        for (partition, left) in left_at {
            let Some(in_group) = offsets.in_group.get(partition) else {
                continue;
            };
            let now = in_group.of_sink(&offsets.sinks[self.sink].label.id);
            if now.topic_id == left.topic_id {
                distances.push(now.next - left.next);
            }
        }
        if distances.iter().any(|&distance| distance > 0) {
            let cause = if offsets.sinks[self.sink].label.is_only {
                "the group has committed later offsets for another sink; two feeds each need their own \
                 name and source.group_id"
            } else {
                "the feed has advanced without it"
            };
            return Err(Error::Failed(format!(
                "since this sink was last written, {cause}. To give this sink the records in between, \
                 run `{}`; to skip them, run `{}`",
                self.seek_to(left_at)?,
                self.seek_to(&Positions::new())?
            )));
        }
        if distances.iter().any(|&distance| distance < 0) {
            return Err(Error::Failed(format!(
                "this sink has stored later offsets than the group has committed. To continue where the \
                 sink stopped, run `{}`; to write the records in between again, run `{}`",
                self.seek_to(left_at)?,
                self.seek_to(&Positions::new())?
            )));
        }
        Ok(())
    }

    fn check_no_predecessor(&self, stored: Option<&StoredPositions>) -> Result<()> {
        let Some(Predecessor {
            name,
            topic,
            mut positions,
        }) = self.predecessor(stored)
        else {
            return Ok(());
        };
        if let Some(stored) = stored {
            positions.extend(stored.own.clone());
        }
        Err(Error::Failed(format!(
            "this feed has no stored offsets for the topic `{topic}`, which the feed `{name}` has \
             already sent to the same sink. To continue where that feed stopped, run `{}`; to write the \
             rows again, run `{}`",
            self.seek_to(&positions)?,
            self.seek_to_earliest()
        )))
    }

    pub fn predecessor(&self, stored: Option<&StoredPositions>) -> Option<Predecessor> {
        let mut found: Option<Predecessor> = None;
        for topic in &self.offsets.topics.names {
            let Some((name, positions)) = self.predecessor_in(stored, topic) else {
                continue;
            };
            match &mut found {
                Some(first) => first.positions.extend(positions),
                None => {
                    let topic = topic.clone();
                    found = Some(Predecessor {
                        name,
                        topic,
                        positions,
                    });
                }
            }
        }
        found
    }

    /// The name and the positions of another feed that has sent this topic.
    fn predecessor_in(
        &self,
        stored: Option<&StoredPositions>,
        topic: &str,
    ) -> Option<(String, Positions)> {
        let StartOffsets {
            topics,
            last_seen,
            context,
            ..
        } = self.offsets;
        let Some(stored) = stored else {
            if has_topic(last_seen.positions().keys(), topic) {
                return None;
            }
            // A topic does not say who filled it, so only the state folder can.
            return last_seen.predecessor(context, topics, self.sink, topic);
        };
        if has_topic(stored.own.keys(), topic) {
            return None;
        }
        for (name, positions) in &stored.others {
            let mut positions = positions.clone();
            // A topic of the same name on another cluster is another source.
            positions.retain(|partition, position| {
                *partition.topic == *topic && !topics.is_of_another(topic, &position.topic_id)
            });
            if !positions.is_empty() {
                return Some((name.clone(), positions));
            }
        }
        None
    }

    /// The command that moves this sink to `positions`, and elsewhere to where the group stands.
    fn seek_to(&self, positions: &Positions) -> Result<String> {
        let stored = vec![positions.clone(); self.offsets.sinks.len()];
        let all = self.offsets.locate_all(&stored)?;
        Ok(self
            .offsets
            .seek_command(self.sink, &all.by_sink[self.sink]))
    }

    fn seek_to_earliest(&self) -> String {
        let label = &self.offsets.sinks[self.sink].label;
        format!(
            "{} earliest",
            self.offsets.context.seek_command(Some(label))
        )
    }
}

fn has_topic<'a>(mut partitions: impl Iterator<Item = &'a Partition>, topic: &str) -> bool {
    partitions.any(|partition| *partition.topic == *topic)
}

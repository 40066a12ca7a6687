//! The half of the Kafka source on a [lane's](crate::runtime#glossary) worker thread. It finds each sink's position,
//! and keeps the messages of a recreated topic from the sinks.
//!
//! A fetch that names its topic, as librdkafka's and those to older brokers may, goes on at its old offsets in a
//! recreated one. So the topics' ids are checked before messages are delivered, and again before they are committed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::shared::Shared;
use super::start_offsets::Located;
use crate::decode::MessageDecoder;
use crate::error::{Error, Result};
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::{Flow, Pipeline};
use crate::runtime::position::{Partition, Positions};
use crate::runtime::progress::{Claim, SinkStart};
use crate::runtime::source::Emitter;

/// Messages are delivered only if the topics' ids were checked this recently. A commit needs a check that is newer
/// than its messages, so this bounds only what an at-least-once sink can get of a recreated topic.
const TOPIC_CHECK_AGE_MAX: Duration = Duration::from_secs(2);

pub struct KafkaEmitter {
    shared: Arc<Shared>,
    decoder: MessageDecoder,
    /// When the last parcel was delivered.
    delivered_at: Option<Instant>,
}

impl KafkaEmitter {
    pub fn new(shared: &Arc<Shared>, decoder: MessageDecoder) -> Self {
        Self {
            shared: Arc::clone(shared),
            decoder,
            delivered_at: None,
        }
    }

    fn refuse_rival(&self) -> Result<()> {
        let shared = &*self.shared;
        let Some(rival) = shared.tag.find_rival(&shared.offsets.topics)? else {
            shared.was_in_group_first.store(true, Ordering::Relaxed);
            return Ok(());
        };
        // The feed that was there first waits for the other to leave.
        if shared.was_in_group_first.load(Ordering::Relaxed) {
            return Err(Error::Transient(rival));
        }
        Err(Error::Restart(rival))
    }
}

impl Emitter for KafkaEmitter {
    fn locate(&mut self, partitions: &[Partition], stored: &[Positions]) -> Result<Vec<Claim>> {
        self.refuse_rival()?;
        self.delivered_at = None;
        let offsets = &self.shared.offsets;
        let mut locations = offsets.locate(partitions, stored)?;
        if offsets.fails_on_loss && locations.has_loss() {
            // The advice must name the positions that all lanes have once they have stopped.
            return Err(Error::Restart(
                "records or committed offsets appear to be lost".into(),
            ));
        }
        offsets.warn_of_losses(&locations);

        let mut claims = Vec::new();
        for (index, partition) in partitions.iter().enumerate() {
            let mut sinks = Vec::new();
            for (outline, located) in offsets.sinks.iter().zip(&locations.by_sink) {
                sinks.push(sink_start(&located[index], outline.stores_positions));
            }
            // A partition that was added during a bounded run belongs to the next one.
            let end = offsets
                .ends
                .as_ref()
                .map(|ends| ends.get(partition).copied().unwrap_or(0));
            claims.push(Claim {
                partition: partition.clone(),
                sinks,
                in_source: locations.in_group.remove(partition),
                end,
                available: locations.available[index].clone(),
            });
        }
        Ok(claims)
    }

    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow> {
        let now = Instant::now();
        let checked_since = now.checked_sub(TOPIC_CHECK_AGE_MAX).unwrap_or(now);
        match self.shared.offsets.topics.confirm(checked_since) {
            Ok(()) => {}
            Err(recreated @ Error::Restart(_)) => return Ok(Flow::Halt(recreated)),
            Err(error) => return Err(error),
        }
        self.delivered_at = Some(now);
        pipeline.deliver(&mut self.decoder, parcel)
    }

    fn before_commit(&mut self) -> Result<()> {
        match self.delivered_at {
            Some(delivered_at) => self.shared.offsets.topics.confirm(delivered_at),
            None => Ok(()),
        }
    }
}

fn sink_start(located: &Located, stores_positions: bool) -> SinkStart {
    let has_saved = if stores_positions {
        located.stored.is_some()
    } else {
        located.saved.is_some()
    };
    let is_unchanged = located.losses.is_empty() && !located.is_outdated && !located.lacks_epoch;
    SinkStart {
        position: located.position.clone(),
        stored: located.stored,
        is_saved: has_saved && is_unchanged,
        forwarding: None,
    }
}

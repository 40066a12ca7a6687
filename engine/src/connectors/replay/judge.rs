//! Tells from one sink's positions whether a rejected record has been read again for that sink.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::connectors::sink::ConnectedSink;
use crate::connectors::source::SourceConnector;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::passes::Verdict;
use crate::runtime::position::{Positions, follow_moves};
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::{PositionStore, SinkLabel};
use crate::settings::FeedContext;

/// Judges a reject by all the `positions` of one sink.
pub fn verdict(positions: &Positions, reject: &RejectRecord) -> Verdict {
    let Some((partition, offset)) = reject.place() else {
        return Verdict::Unknown;
    };
    let Some(position) = follow_moves(positions, &partition) else {
        return Verdict::Unknown;
    };
    let is_of_recreated_topic = reject.topic.is_some()
        && !position.topic_id.is_empty()
        && reject
            .source_id
            .as_ref()
            .is_some_and(|id| *id != position.topic_id);
    if is_of_recreated_topic {
        return Verdict::Unknown;
    }
    position.passes.judge(offset, reject.pass, position.next)
}

/// Asks the source for the positions that the sink does not store, when a reject first needs them.
pub struct Judge {
    context: FeedContext,
    source: Arc<dyn SourceConnector>,
    sink: SinkLabel,
    store: PositionStore,
    positions: Positions,
    /// The topics that the source has been asked about. `None` stands for all files.
    asked: BTreeSet<Option<String>>,
}

impl Judge {
    /// `stored` is what the sink holds.
    pub fn new(
        context: &FeedContext,
        source: &Arc<dyn SourceConnector>,
        sink: &ConnectedSink,
        stored: Positions,
    ) -> Self {
        Self {
            context: context.clone(),
            source: Arc::clone(source),
            sink: sink.label.clone(),
            store: sink.destination.position_store(),
            positions: stored,
            asked: BTreeSet::new(),
        }
    }

    pub fn judge(&mut self, reject: &RejectRecord) -> Result<Verdict> {
        let Some((partition, _)) = reject.place() else {
            return Ok(Verdict::Unknown);
        };
        // The state file says nothing of a sink that stores its positions, while a group has a copy of them.
        let may_be_in_source = reject.topic.is_some() || self.store != PositionStore::Sink;
        if may_be_in_source && !self.positions.contains_key(&partition) {
            self.ask_source(&reject.topic)?;
        }
        Ok(verdict(&self.positions, reject))
    }

    fn ask_source(&mut self, topic: &Option<String>) -> Result<()> {
        if !self.asked.insert(topic.clone()) {
            return Ok(());
        }
        match self
            .source
            .kept_positions(&self.context, &self.sink, topic.as_deref())
        {
            Ok(positions) => {
                for (partition, position) in positions {
                    self.positions.entry(partition).or_insert(position);
                }
            }
            Err(error @ Error::Config(_)) if topic.is_none() => return Err(error),
            Err(error) if self.store == PositionStore::Transaction => return Err(error),
            // Such a sink has its own positions or may get repeats, so a replay does not need the source.
            Err(error) => log::warn_once(format!(
                "{}: {error}; records that the feed has read again may be delivered twice",
                self.context.name
            )),
        }
        Ok(())
    }
}

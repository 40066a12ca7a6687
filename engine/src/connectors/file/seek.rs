//! Has the next run load every file again, or take every file as loaded: for one sink, or for all.

use std::collections::BTreeMap;

use super::FileSourceSettings;
use super::resume::{Resumption, count_records, first_position};
use super::snapshot::Snapshot;
use crate::connectors::sink::{ConnectedSink, needs_state_file};
use crate::connectors::source::Feed;
use crate::connectors::state::StateFile;
use crate::connectors::state_log;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::{
    FeedPosition, FeedPositions, Position, Positions, positions_of_sink,
};
use crate::runtime::progress::SinkStart;
use crate::runtime::sink::{PositionStore, SinkIndex};
use crate::settings::Bound;
use crate::support::stop::Stop;

pub fn seek(
    settings: &FileSourceSettings,
    feed: &mut dyn Feed,
    to: &Bound,
    only: Option<SinkIndex>,
) -> Result<()> {
    let outcome = match to {
        Bound::Earliest => "will be loaded again, in addition to the rows that the sink has",
        Bound::Latest => "is marked as loaded",
        Bound::Time(_) | Bound::Offsets(_) => {
            return Err(Error::Config(
                "for the file source, --to must be earliest or latest".into(),
            ));
        }
    };
    state_log::clear(feed.context())?;
    if settings.ensure_definition(feed)? {
        move_positions(settings, feed, *to == Bound::Latest, only)?;
    }
    let mut subject = feed.context().name.clone();
    if let Some(sink) = only {
        subject = format!("{subject}: {}", feed.sink_outlines()?[sink].label);
    }
    log::info(format_args!(
        "{subject}: each file that source.paths matches {outcome}"
    ));
    Ok(())
}

fn move_positions(
    settings: &FileSourceSettings,
    feed: &dyn Feed,
    to_end: bool,
    only: Option<SinkIndex>,
) -> Result<()> {
    let context = feed.context();
    let sinks = feed.connect_sinks(&Stop::default())?;
    let before = read_positions(feed, &sinks)?;
    let mut changes = vec![Positions::new(); sinks.len()];
    let mut in_state = FeedPositions::new();
    for path in settings.paths(context)? {
        let file = Snapshot::take(context, &path)?;
        let records = if to_end {
            count_records(feed.decoding(), &file)?
        } else {
            0
        };
        let mut starts = Vec::new();
        // The present starts matter only if some sinks stay where they are.
        if only.is_some() {
            for (sink, own) in sinks.iter().zip(&before) {
                starts.push(present_start(feed, sink, &file, own));
            }
        }
        let mut after = Vec::new();
        for (sink, own) in before.iter().enumerate() {
            let position = if only.is_none_or(|only| only == sink) {
                Position {
                    passes: file.history_in(own)?.passes,
                    ..file.position(records, to_end)
                }
            } else if let Some(start) = &starts[sink] {
                after.push(start.position.clone());
                continue;
            } else {
                // A new sink is held where the feed stands now, or it would follow the one that moves.
                first_position(&file, own.is_empty(), &starts)
            };
            changes[sink].insert(file.partition.clone(), position.clone());
            after.push(position);
        }
        let ids = sinks.iter().map(|sink| &sink.label.id);
        let all = FeedPosition::of_sinks(ids.zip(&after)).expect("a feed has a sink");
        in_state.insert(file.partition, all);
    }

    for (sink, positions) in sinks.iter().zip(&changes) {
        if sink.destination.position_store() == PositionStore::Sink && !positions.is_empty() {
            sink.open()?.seek(positions)?;
        }
    }
    if needs_state_file(&sinks) {
        StateFile::save_file_positions(context, &in_state)?;
    }
    Ok(())
}

/// Where a sink would go on in a file, or `None` if it has never had it.
fn present_start(
    feed: &dyn Feed,
    sink: &ConnectedSink,
    file: &Snapshot,
    own: &Positions,
) -> Option<SinkStart> {
    let resumption = Resumption {
        decoding: feed.decoding(),
        sink: &sink.label,
        file,
    };
    // A sink that would refuse the file keeps its position, and so goes on refusing it.
    resumption.find(own, &BTreeMap::new()).unwrap_or_else(|_| {
        Some(SinkStart {
            position: own.get(&file.partition)?.clone(),
            ..SinkStart::default()
        })
    })
}

/// Each sink's positions: its own, or its part of the state file's.
fn read_positions(feed: &dyn Feed, sinks: &[ConnectedSink]) -> Result<Vec<Positions>> {
    let mut all = Vec::new();
    for sink in sinks {
        all.push(match sink.stored_positions()? {
            Some(stored) => stored.own,
            None => {
                let state = StateFile::read(&StateFile::path(feed.context()))?;
                positions_of_sink(&state.file_positions(), &sink.label.id)
            }
        });
    }
    Ok(all)
}

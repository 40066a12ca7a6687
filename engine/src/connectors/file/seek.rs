//! Has the next run load every file again, or take every file as loaded: for one sink, or for all.

use super::FileSourceSettings;
use super::resume::count_records;
use super::snapshot::Snapshot;
use super::source::needs_state_file;
use crate::connectors::sink::ConnectedSink;
use crate::connectors::source::Feed;
use crate::connectors::state::State;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::{
    FeedPosition, FeedPositions, Position, Positions, positions_of_sink,
};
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
        Bound::Earliest => "will be loaded again",
        Bound::Latest => "is taken as loaded",
        Bound::Time(_) | Bound::Offsets(_) => {
            return Err(Error::Config(
                "the file source can only be moved to earliest or latest".into(),
            ));
        }
    };
    if settings.ensure_definition(feed)? {
        move_positions(settings, feed, *to == Bound::Latest, only)?;
    }
    let name = &feed.context().name;
    log::info(format_args!(
        "{name}: each file that source.paths matches {outcome}"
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
        let saved = before.iter().filter_map(|own| own.get(&file.partition));
        let lowest = saved.min_by_key(|position| position.next);
        let mut after = Vec::new();
        for (sink, own) in before.iter().enumerate() {
            let unchanged = own.get(&file.partition);
            let position = if only.is_none_or(|only| only == sink) {
                Position {
                    passes: file.history_in(own)?.passes,
                    ..file.position(records, to_end)
                }
            } else {
                // A new sink is held where the feed stands now, or it would follow the one that moves.
                unchanged
                    .or(lowest)
                    .cloned()
                    .unwrap_or_else(|| file.position(0, false))
            };
            if unchanged != Some(&position) || only.is_none_or(|only| only == sink) {
                changes[sink].insert(file.partition.clone(), position.clone());
            }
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
        State::save_file_positions(context, &in_state)?;
    }
    Ok(())
}

/// Each sink's positions: its own, or its part of the state file's.
fn read_positions(feed: &dyn Feed, sinks: &[ConnectedSink]) -> Result<Vec<Positions>> {
    let mut all = Vec::new();
    for sink in sinks {
        all.push(match sink.stored_positions()? {
            Some(stored) => stored.own,
            None => {
                let state = State::read(&State::path(feed.context()))?;
                positions_of_sink(&state.file_positions(), &sink.label.id)
            }
        });
    }
    Ok(all)
}

//! Moves the positions of a stopped feed: those of one sink, or of all.

use super::loss::Loss;
use super::safeguards::{self, Safeguard};
use super::start_offsets::{Locations, StartOffsets};
use super::{KafkaSourceSettings, Topics, bounds};
use crate::connectors::kafka::state::{KafkaStateStore, StateTopic};
use crate::connectors::sink::{StoredPositions, own_positions};
use crate::connectors::source::Feed;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::{FeedPosition, FeedPositions, Offsets, Position, Positions};
use crate::runtime::sink::SinkIndex;
use crate::runtime::state::StateStore;
use crate::settings::Bound;
use crate::support::retry::retry_through_failover;
use crate::support::stop::Stop;

pub fn seek(
    settings: &KafkaSourceSettings,
    feed: &dyn Feed,
    to: &Bound,
    only: Option<SinkIndex>,
) -> Result<()> {
    let topics = Topics::look_up(feed.context())?;
    let targets = retry_through_failover(|| targets(&topics, to))?;
    // A feed that has no definition yet has written nothing, and its sinks cannot be asked.
    let sinks = if feed.decoding().has_definition() {
        feed.connect_sinks(&Stop::default())?
    } else {
        Vec::new()
    };
    let stored = safeguards::read_stored(&sinks)?;
    let mut known = own_positions(&stored);
    let offsets = StartOffsets::load(settings, feed, topics, &known)?;
    let moved = match only {
        Some(sink) => vec![sink],
        None => Vec::from_iter(0..offsets.sinks.len()),
    };

    known.resize(offsets.sinks.len(), Positions::new());
    let stored_by = |sink: SinkIndex| stored.get(sink).and_then(Option::as_ref);
    for &sink in &moved {
        // A renamed feed takes over what its predecessor knew of the rejects.
        let safeguard = Safeguard {
            offsets: &offsets,
            sink,
        };
        if let Some(predecessor) = safeguard.predecessor(stored_by(sink)) {
            known[sink].extend(predecessor.positions);
        }
    }
    let before = offsets.locate_all(&known)?;
    let after = new_positions(&offsets, &before, &moved, &targets)?;

    let written_until: Vec<_> = moved
        .iter()
        .map(|&sink| written_until(&offsets, sink, stored_by(sink), &known[sink], &before))
        .collect();

    // The group goes first, as it refuses while the feed runs.
    let in_group = combine(&offsets, &after);
    retry_through_failover(|| offsets.topics.cluster.commit(&in_group))?;
    for &sink in &moved {
        if stored_by(sink).is_some() {
            sinks[sink].open()?.seek(&after[sink])?;
        }
    }
    let committed_by = if sinks.is_empty() { &[] } else { &moved[..] };
    for (partition, position) in &in_group {
        offsets.last_seen.note(partition, position, committed_by);
    }
    offsets.last_seen.save();

    for (&sink, from) in moved.iter().zip(&written_until) {
        report(&offsets, sink, from, &targets);
    }
    clear_tracks(&offsets)
}

/// The tracks are of the old positions, so they must go.
fn clear_tracks(offsets: &StartOffsets) -> Result<()> {
    let Topics {
        cluster,
        partitions,
        ..
    } = &offsets.topics;
    let Some(topic) = StateTopic::new(&offsets.context, cluster, partitions)? else {
        return Ok(());
    };
    let store: &mut dyn StateStore = &mut KafkaStateStore::new(&topic);
    retry_through_failover(|| store.clear(partitions))?;
    log::warn(offsets.context.tracks_cleared_notice());
    Ok(())
}

/// The offsets up to which a sink has rows that could be written again. `known` has its own and its predecessor's.
fn written_until(
    offsets: &StartOffsets,
    sink: SinkIndex,
    stored: Option<&StoredPositions>,
    known: &Positions,
    before: &Locations,
) -> Offsets {
    let mut written = Offsets::new();
    match stored {
        // It is new, or has lost its rows.
        Some(stored) if known.is_empty() || stored.is_replaced => {}
        // It is new, or has been away. The group's position is that of the other sinks.
        None if offsets.last_seen.has_run_without(sink) => {
            for (partition, position) in &offsets.last_seen.left_at[sink] {
                written.insert(partition.clone(), position.next);
            }
        }
        _ => {
            for located in &before.by_sink[sink] {
                if located.saved.is_some() && !located.is_outdated {
                    written.insert(located.partition.clone(), located.position.next);
                }
            }
        }
    }
    written
}

fn targets(topics: &Topics, to: &Bound) -> Result<Offsets> {
    let cluster = &topics.cluster;
    let earliest = cluster.earliest(&topics.partitions)?;
    let targets = bounds::offsets(cluster, to, Bound::EARLIEST, &topics.partitions)?;
    let latest = cluster.latest(&topics.partitions)?;
    for (partition, next) in &targets {
        let first = earliest[partition];
        let last = latest[partition];
        if !(first..=last).contains(next) {
            return Err(Error::Config(format!(
                "{partition} has no offset {next}; choose one from {first} to {last}"
            )));
        }
    }
    Ok(targets)
}

/// The positions of each sink once the `moved` ones stand at their `targets`.
fn new_positions(
    offsets: &StartOffsets,
    before: &Locations,
    moved: &[SinkIndex],
    targets: &Offsets,
) -> Result<Vec<Positions>> {
    let mut all = Vec::new();
    for (sink, partitions) in before.by_sink.iter().enumerate() {
        let mut positions = Positions::new();
        for located in partitions {
            let mut position = located.position.clone();
            if moved.contains(&sink) {
                position.move_to(targets[&located.partition]);
            } else if located.losses.contains(&Loss::Recreated) {
                return Err(Error::Failed(format!(
                    "the topic `{}` was recreated, so the offsets of all sinks must be reset; run `{} earliest`",
                    located.partition.topic,
                    offsets.context.seek_command(None)
                )));
            } else if let Some(saved) = &located.saved
                && !located.is_outdated
            {
                // Moving another sink must not hide what this one has lost.
                position = Position {
                    topic_id: position.topic_id,
                    ..saved.clone()
                };
            }
            if !moved.contains(&sink) && located.losses.contains(&Loss::Forgotten) {
                let group = &offsets.topics.cluster.settings.group_id;
                let loss = Loss::Forgotten.describe(&located.partition, group);
                log::warn_once(format!("{}: {loss}", offsets.sinks[sink].label));
            }
            positions.insert(located.partition.clone(), position);
        }
        all.push(positions);
    }
    Ok(all)
}

/// The positions of all sinks as the group keeps them.
fn combine(offsets: &StartOffsets, by_sink: &[Positions]) -> FeedPositions {
    let mut all = FeedPositions::new();
    for partition in &offsets.topics.partitions {
        let ids = offsets.sinks.iter().map(|outline| &outline.label.id);
        let positions = by_sink.iter().map(|own| &own[partition]);
        let position = FeedPosition::of_sinks(ids.zip(positions)).expect("a feed has a sink");
        all.insert(partition.clone(), position);
    }
    all
}

fn report(offsets: &StartOffsets, sink: SinkIndex, before: &Offsets, targets: &Offsets) {
    let label = &offsets.sinks[sink].label;
    let prefix = if label.is_only {
        String::new()
    } else {
        format!("{label}: ")
    };
    let mut repeated = 0;
    let mut skipped = 0;
    for (partition, next) in targets {
        let Some(from) = before.get(partition) else {
            log::info(format_args!("{prefix}{partition}: set to offset {next}"));
            continue;
        };
        log::info(format_args!(
            "{prefix}{partition}: moved from offset {from} to {next}"
        ));
        repeated += (from - next).max(0);
        skipped += (next - from).max(0);
    }
    let feed = &offsets.context.name;
    if repeated > 0 {
        log::warn(format_args!(
            "{feed}: {prefix}the rows of up to {repeated} messages will be written again"
        ));
    }
    if skipped > 0 {
        log::warn(format_args!(
            "{feed}: {prefix}{skipped} offsets are skipped and will not be read"
        ));
    }
}

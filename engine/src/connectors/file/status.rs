//! Finds how many records of each file each sink has, and how many remain.
//!
//! A file that some sink has not loaded completely is decoded, to count its records.

use super::FileSourceSettings;
use super::resume::{Resumption, count_records, first_position};
use super::snapshot::Snapshot;
use crate::connectors::sink::StoredPositions;
use crate::connectors::source::{Feed, SinkOutline};
use crate::connectors::state::StateFile;
use crate::connectors::status::{PartitionName, PartitionProgress, SinkProgress, SourceStatus};
use crate::decode::Decoding;
use crate::error::Result;
use crate::runtime::position::positions_of_sink;

pub fn status(
    settings: &FileSourceSettings,
    feed: &dyn Feed,
    stored: &[Option<StoredPositions>],
) -> Result<SourceStatus> {
    let context = feed.context();
    let outlines = feed.sink_outlines()?;
    let in_state = StateFile::read(&StateFile::path(context))?.file_positions();
    let mut sinks = Vec::new();
    for (outline, stored) in outlines.iter().zip(stored) {
        let mut progress = SinkProgress::default();
        if let Some(stored) = stored {
            progress.positions = stored.own.clone();
        } else if !outline.stores_positions {
            progress.positions = positions_of_sink(&in_state, &outline.label.id);
        }
        sinks.push(progress);
    }
    for path in settings.paths(context)? {
        let file = Snapshot::take(context, &path)?;
        add_file(feed.decoding(), &file, &outlines, stored, &mut sinks)?;
    }
    Ok(SourceStatus { group: None, sinks })
}

fn add_file(
    decoding: &Decoding,
    file: &Snapshot,
    outlines: &[SinkOutline],
    stored: &[Option<StoredPositions>],
    sinks: &mut [SinkProgress],
) -> Result<()> {
    let nothing_stored = StoredPositions::default();
    let mut starts = Vec::new();
    let mut is_refused = vec![false; sinks.len()];
    for (sink, progress) in sinks.iter_mut().enumerate() {
        let resumption = Resumption {
            decoding,
            sink: &outlines[sink].label,
            file,
        };
        let other_feeds = &stored[sink].as_ref().unwrap_or(&nothing_stored).others;
        let found = resumption.find(&progress.positions, other_feeds);
        if let Err(refusal) = &found {
            progress.warnings.push(refusal.to_string());
            is_refused[sink] = true;
        }
        starts.push(found.unwrap_or(None));
    }

    let mut positions = starts.iter().flatten().map(|start| &start.position);
    let end = match positions.find(|position| file.is_whole_at(position)) {
        Some(position) => position.next,
        // The files of a feed that can infer no definition hold no record.
        None if !decoding.has_definition() => 0,
        None => count_records(decoding, file)?,
    };
    for (sink, progress) in sinks.iter_mut().enumerate() {
        let is_unreachable = stored[sink].is_none() && outlines[sink].stores_positions;
        let offset = starts[sink].as_ref().map(|start| start.position.next);
        let is_new = stored[sink].is_none() || progress.positions.is_empty();
        let start = match offset {
            Some(offset) => offset,
            None if is_refused[sink] => 0,
            None => first_position(file, is_new, &starts).next,
        };
        progress.partitions.push(PartitionProgress {
            name: PartitionName::File {
                file: file.path.display().to_string(),
            },
            offset,
            end: Some(end),
            lag: Some((end - start).max(0)).filter(|_| !is_unreachable),
        });
    }
    Ok(())
}

//! One lane's writer for a `geoparquet` sink.
//!
//! Rows go to files on this machine. A commit stages those in the lake, and adds an entry to its commit log. That fails
//! if another writer has moved the same positions.

use std::io;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};

use super::columns::widened_to_double;
use super::commit_files::CommitFiles;
use super::lake::Lake;
use super::log::{Change, CommitLog};
use super::stored_longs::find_inexact;
use crate::connectors::columns;
use crate::encode::{Column, Values};
use crate::error::Result;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, PositionUpdate, Sink};

pub struct LakeWriter {
    lake: Arc<Lake>,
    log: CommitLog,
    files: CommitFiles,
    /// The last piece of the replay journal that this writer has read or made.
    last_replay: Option<String>,
}

impl LakeWriter {
    pub fn new(lake: Lake) -> Self {
        let lake = Arc::new(lake);
        Self {
            log: lake.log.clone(),
            files: CommitFiles::new(&lake),
            lake,
            last_replay: None,
        }
    }

    /// Completes or discards what crashed writers have left.
    fn recover(&mut self) -> io::Result<()> {
        self.files.drafts.delete_abandoned();
        self.log.catch_up()?;
        self.log.publish()?;
        self.log.sweep()
    }

    /// Until this feed's first files have widened a column, other nodes may add longs that a double lacks.
    fn check_widening(&self) -> io::Result<()> {
        let to_double = widened_to_double(&self.log.columns, &self.lake.columns);
        match find_inexact(&self.log, &to_double)? {
            Some(why) => Err(io::Error::new(io::ErrorKind::InvalidData, why)),
            None => Ok(()),
        }
    }

    /// The outer error is a failure of I/O. The inner one says that another writer has done this work.
    fn commit_to_log(&mut self, checkpoint: &Checkpoint) -> io::Result<Result<()>> {
        let finished = self.files.finish()?;
        if !finished.is_empty() {
            self.log.catch_up()?;
            self.check_widening()?;
        }
        let mut files = Vec::new();
        for file in finished {
            files.push(self.log.stage(&file.path, file.folder)?);
        }
        self.files.clear();
        let mut replay = None;
        if !checkpoint.replayed.is_empty() {
            let earlier = self.last_replay.clone();
            let piece = self.log.stage_journal(&checkpoint.replayed, earlier)?;
            self.last_replay = Some(piece.id.clone());
            replay = Some(piece);
        }
        if files.is_empty() && checkpoint.updates.is_empty() && replay.is_none() {
            return Ok(Ok(()));
        }
        self.log.commit(&Change {
            feed: &self.lake.feed,
            updates: &checkpoint.updates,
            files: &files,
            columns: &self.lake.columns,
            replay,
        })
    }
}

impl Sink for LakeWriter {
    fn claim(&mut self) -> Result<Positions> {
        let recovered = self.recover();
        self.lake.classify(recovered)?;
        Ok(self
            .log
            .positions
            .get(&self.lake.feed)
            .cloned()
            .unwrap_or_default())
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        self.claim()?;
        self.last_replay = self.log.last_replay();
        self.lake.classify(self.log.replay_journal()).map(Some)
    }

    /// A row is refused if one of its geometries is not in the spatial reference of its column.
    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        let columns = Column::all(events.columns());
        let mut geometry_columns = Vec::new();
        for column in &columns {
            if let Values::Geometry(values, reference) = column.values {
                geometry_columns.push((column, values, reference));
            }
        }
        let mut refusals = Refusals::new();
        for row in 0..events.len() {
            for (column, values, reference) in &geometry_columns {
                if column.is_null(row) {
                    continue;
                }
                let geometry = values.value(row);
                if let Err(fault) = columns::check_reference(geometry, *reference, column.name) {
                    refusals.push((row, fault));
                    break;
                }
            }
        }
        Ok(refusals)
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let refusals = self.refusals(events)?;
        let accepted = without_refused(events.columns(), &refusals);
        if accepted.num_rows() > 0 {
            self.lake.classify(self.files.write(accepted))?;
        }
        Ok(refusals)
    }

    fn is_due(&self) -> bool {
        self.files.is_due()
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        let committed = self.commit_to_log(checkpoint);
        self.lake.classify(committed)??;
        Ok(Commit::Done)
    }

    fn seek(&mut self, positions: &Positions) -> Result<()> {
        let stored = self.claim()?;
        let mut checkpoint = Checkpoint::default();
        for (partition, position) in positions {
            checkpoint.updates.push(PositionUpdate {
                partition: partition.clone(),
                from: stored.get(partition).map(|stored| stored.mark()),
                to: position.clone(),
            });
        }
        self.commit(&checkpoint).map(drop)
    }

    /// Files that are staged stay, since their commit may have succeeded. A later sweep deletes them if it has not.
    fn abort(&mut self) {
        self.files.clear();
    }
}

fn without_refused(rows: &RecordBatch, refusals: &Refusals) -> RecordBatch {
    if refusals.is_empty() {
        return rows.clone();
    }
    let mut keep = vec![true; rows.num_rows()];
    for (row, _) in refusals {
        keep[*row] = false;
    }
    arrow_select::filter::filter_record_batch(rows, &BooleanArray::from(keep)).expect("same length")
}

//! One lane's writer for a `geoparquet` sink.
//!
//! Rows go to a staged file, which readers of the folder do not see. A commit finishes that file and
//! appends an entry to the commit log. It fails if another writer has moved the same positions.

use std::fs::File;
use std::io::{self, ErrorKind};

use arrow_array::{BooleanArray, RecordBatch};

use super::file::GeoParquetWriter;
use super::folder::Folder;
use crate::connectors::columns::{self, Columns};
use crate::encode::{Column, Values};
use crate::error::{Doing, Error, Result};
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, PositionUpdate, Sink};
use crate::support::durable;

pub struct FolderWriter {
    folder: Folder,
    /// Encodes rows into the staged file, until a commit finishes it.
    file_writer: Option<GeoParquetWriter>,
    staged: Option<StagedFile>,
    /// The last entry of the replay journal that this writer has read or made.
    last_replay: Option<u64>,
}

struct StagedFile {
    id: String,
    /// The lock on it keeps other writers from discarding the file as abandoned.
    handle: File,
}

impl FolderWriter {
    pub fn new(folder: Folder) -> Self {
        Self {
            folder,
            file_writer: None,
            staged: None,
            last_replay: None,
        }
    }

    fn stage_new_file(&mut self) -> io::Result<GeoParquetWriter> {
        let id = format!("{:016x}", fastrand::u64(..));
        let handle = File::create_new(self.folder.log.staged_path(&id))?;
        let staged = self.staged.insert(StagedFile { id, handle });
        staged.handle.lock()?;
        Ok(GeoParquetWriter::new(
            staged.handle.try_clone()?,
            &self.folder.layout,
        )?)
    }

    fn write_rows(&mut self, rows: &RecordBatch) -> Result<()> {
        let file_writer = match self.file_writer.take() {
            Some(file_writer) => file_writer,
            None => {
                let staged = self.stage_new_file();
                self.folder.classify(staged)?
            }
        };
        let file_writer = self.file_writer.insert(file_writer);
        file_writer.write(rows).or_retry(self.folder.error_prefix())
    }

    /// Completes or discards what crashed writers have left in the folder.
    fn recover(&mut self) -> io::Result<()> {
        let log = &mut self.folder.log;
        log.verify()?;
        log.publish()?;
        log.discard_abandoned()
    }

    /// Commits the checkpoint, with the staged file if there is one.
    ///
    /// The outer error is a failure of I/O. The inner one says that another writer has done this work.
    fn append_to_log(&mut self, checkpoint: &Checkpoint) -> io::Result<Result<()>> {
        let log = &mut self.folder.log;
        let file_id = self.staged.as_ref().map(|staged| staged.id.clone());
        if let Some(id) = &file_id {
            let path = log.staged_path(id);
            if !path.try_exists()? {
                return Err(io::Error::other("the staged file has gone"));
            }
            durable::sync_folder(durable::folder_of(&path))?;
        }
        let is_replay = !checkpoint.replayed.is_empty();
        // If another writer appends first, the entry is built again on top of that writer's.
        loop {
            log.catch_up()?;
            if is_replay && log.last_replay() != self.last_replay {
                return Ok(Err(Error::replayed_meanwhile()));
            }
            let mut entry = log.newest.clone();
            entry.file.clone_from(&file_id);
            entry.replayed.clone_from(&checkpoint.replayed);
            let added = added_columns(&entry.columns, &self.folder.columns)?;
            if file_id.is_some() {
                entry.columns.extend(added);
            }
            for update in &checkpoint.updates {
                let previous = entry.set_position(&self.folder.feed, &update.partition, &update.to);
                if previous != update.from {
                    return Ok(Err(Error::fenced()));
                }
            }
            if log.append(entry)? {
                if is_replay {
                    self.last_replay = log.last_replay();
                }
                return Ok(Ok(()));
            }
        }
    }
}

impl Sink for FolderWriter {
    fn claim(&mut self) -> Result<Positions> {
        let recovered = self.recover();
        self.folder.classify(recovered)?;
        let mut positions = self.folder.log.newest.positions();
        Ok(positions.remove(&self.folder.feed).unwrap_or_default())
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        self.claim()?;
        self.last_replay = self.folder.log.last_replay();
        let entries = self.folder.classify(self.folder.log.replay_journal())?;
        Ok(Some(entries))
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
            self.write_rows(&accepted)?;
        }
        Ok(refusals)
    }

    fn is_due(&self) -> bool {
        self.file_writer
            .as_ref()
            .is_some_and(|writer| writer.byte_len() >= self.folder.file_bytes)
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        if let Some(file_writer) = self.file_writer.take() {
            file_writer.finish().or_retry(self.folder.error_prefix())?;
        } else if checkpoint.updates.is_empty() && checkpoint.replayed.is_empty() {
            return Ok(Commit::Done);
        }
        let appended = self.append_to_log(checkpoint);
        self.folder.classify(appended)??;
        self.staged = None;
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
        let appended = self.append_to_log(&checkpoint);
        self.folder.classify(appended)?
    }

    fn abort(&mut self) {
        self.file_writer = None;
        if let Some(staged) = self.staged.take() {
            let log = &mut self.folder.log;
            // What cannot be deleted now is discarded at a later claim.
            let _ = log.discard(&log.staged_path(&staged.id));
        }
    }
}

/// The writer's `own` columns that the folder lacks.
fn added_columns(stored: &Columns, own: &Columns) -> io::Result<Columns> {
    match columns::additions(stored, own) {
        Ok(added) => Ok(added),
        // During an upgrade, nodes that lack the newly added columns still write.
        Err(_) if columns::additions(own, stored).is_ok() => Ok(Columns::new()),
        Err(why) => Err(io::Error::new(ErrorKind::InvalidData, why)),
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

//! A folder of GeoParquet files, which lanes, feeds and nodes share.

mod file;
mod log;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use arrow_array::BooleanArray;
use arrow_schema::SchemaRef;
use geosluice_parse::schema;

use self::file::{Layout, Part};
use self::log::Log;
use super::columns::{self, Columns};
use crate::config::Feed;
use crate::encode::{Column, Values};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Partition, Position, Positions};
use crate::sink::{Batch, Checkpoint, Destination, Holdings, Keeper, Refused, Sink, Update};
use crate::support::durable;

const FILE_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Folder {
    feed: String,
    log: Log,
    layout: Arc<Layout>,
    columns: Columns,
    file_bytes: usize,
}

impl Folder {
    pub fn new(feed: &Feed, events: &SchemaRef) -> Result<Self> {
        let refuse = |why: String| feed.document.error("sink.path", why);
        let path = feed
            .sink
            .path
            .as_ref()
            .ok_or_else(|| refuse("name the folder for the files".into()))?;
        if path.to_string_lossy().contains("://") {
            return Err(refuse(
                "name a folder of a file system; object stores are not supported".into(),
            ));
        }
        let column = |field: &arrow_schema::FieldRef| {
            (
                field.name().clone(),
                schema::reference(field).map_or_else(
                    || schema::kind(field).to_string(),
                    |reference| format!("{}{reference}", columns::GEOMETRY_IN),
                ),
            )
        };
        let mut folder = Self {
            feed: feed.name.clone(),
            log: Log::new(feed.document.resolve(path)),
            layout: Arc::new(
                Layout::new(events).map_err(|why| feed.document.error("geometry", why))?,
            ),
            columns: events.fields().iter().map(column).collect(),
            file_bytes: feed.sink.file_size.map_or(FILE_BYTES, |size| size.0),
        };
        folder
            .log
            .verify()
            .map_err(|error| refuse(error.to_string()))?;
        columns::additions(&folder.log.newest.columns, &folder.columns).map_err(refuse)?;
        Ok(folder)
    }

    fn doing(&self) -> String {
        format!("cannot write to {}", self.log.folder.display())
    }

    /// A disk that is full or away may come back.
    fn judge<T>(&self, outcome: io::Result<T>) -> Result<T> {
        match outcome.as_ref().map_err(io::Error::kind) {
            Err(
                ErrorKind::InvalidData
                | ErrorKind::PermissionDenied
                | ErrorKind::Unsupported
                | ErrorKind::NotFound,
            ) => outcome.or_fail(self.doing()),
            _ => outcome.or_retry(self.doing()),
        }
    }
}

impl Destination for Folder {
    fn open(&self) -> Result<Box<dyn Sink>> {
        self.log.make_folders().or_config(self.doing())?;
        Ok(Box::new(Writer {
            folder: self.clone(),
            part: None,
            staged: None,
            last_replay: None,
        }))
    }

    fn check(&self) -> Result<()> {
        durable::may_write(&self.log.staged_path("")).or_config(self.doing())
    }

    fn keeper(&self) -> Keeper {
        Keeper::Sink
    }

    fn identity(&self) -> Result<String> {
        self.log.make_folders().or_config(self.doing())?;
        Ok(format!(
            "geoparquet {} {}",
            self.judge(self.log.folder_id())?,
            self.feed
        ))
    }

    fn holdings(&self) -> Result<Option<Holdings>> {
        let mut log = self.log.clone();
        self.judge(log.catch_up())?;
        let mut others = log.newest.positions();
        let own = others.remove(&self.feed).unwrap_or_default();
        Ok(Some(Holdings {
            own,
            others,
            is_replaced: false,
        }))
    }

    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(60))
    }
}

struct Writer {
    folder: Folder,
    part: Option<Part>,
    /// Its id, and the handle whose lock keeps it from being swept away.
    staged: Option<(String, File)>,
    /// The last entry of the replay journal that this writer has read or made.
    last_replay: Option<u64>,
}

impl Writer {
    fn stage(&mut self) -> io::Result<Part> {
        let id = format!("{:016x}", fastrand::u64(..));
        let file = File::create_new(self.folder.log.staged_path(&id))?;
        let (_, file) = self.staged.insert((id, file));
        file.lock()?;
        Ok(Part::new(file.try_clone()?, &self.folder.layout)?)
    }

    /// The inner error says that another writer has done this work.
    fn append(&mut self, checkpoint: &Checkpoint) -> io::Result<Result<()>> {
        let Folder {
            feed, log, columns, ..
        } = &mut self.folder;
        let id = self.staged.as_ref().map(|(id, _)| id.clone());
        if let Some(path) = id.as_ref().map(|id| log.staged_path(id)) {
            if !path.try_exists()? {
                return Err(io::Error::other("the staged file has gone"));
            }
            durable::sync_folder(durable::folder_of(&path))?;
        }
        loop {
            log.catch_up()?;
            let mut entry = log.newest.clone();
            entry.file.clone_from(&id);
            entry.replayed.clone_from(&checkpoint.replayed);
            if !entry.replayed.is_empty() && log.last_replay() != self.last_replay {
                return Ok(Err(Error::replayed_meanwhile()));
            }
            // During an upgrade, nodes without the added columns still write.
            let stored = &entry.columns;
            let own = &*columns;
            let added = columns::additions(stored, own).or_else(|why| {
                columns::additions(own, stored)
                    .map(|_| Vec::new())
                    .map_err(|_| why)
            });
            entry.columns.extend(
                added
                    .map_err(|why| io::Error::new(ErrorKind::InvalidData, why))?
                    .into_iter()
                    .filter(|_| id.is_some()),
            );
            for Update {
                partition,
                from,
                to,
                ..
            } in &checkpoint.updates
            {
                if entry.set_position(feed, partition, to) != *from {
                    return Ok(Err(Error::fenced()));
                }
            }
            if log.append(entry)? {
                if !checkpoint.replayed.is_empty() {
                    self.last_replay = log.last_replay();
                }
                return Ok(Ok(()));
            }
        }
    }
}

impl Sink for Writer {
    fn claim(&mut self, _: &[Partition]) -> Result<Positions> {
        let log = &mut self.folder.log;
        let recovered = log
            .verify()
            .and_then(|()| log.publish())
            .and_then(|()| log.sweep());
        self.folder.judge(recovered)?;
        let mut positions = self.folder.log.newest.positions();
        Ok(positions.remove(&self.folder.feed).unwrap_or_default())
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        self.claim(&[])?;
        self.last_replay = self.folder.log.last_replay();
        self.folder
            .judge(self.folder.log.replay_journal())
            .map(Some)
    }

    fn refusals(&mut self, batch: &Batch) -> Result<Refused> {
        let columns = Column::all(batch.events);
        let mut shapes = Vec::new();
        for column in &columns {
            if let Values::Geometry(values, reference) = column.values {
                shapes.push((column, values, reference));
            }
        }
        let refusal = |row| {
            let mut filled = shapes.iter().filter(|(column, ..)| !column.is_null(row));
            let fault = filled.find_map(|(column, values, reference)| {
                columns::check_reference(values.value(row), *reference, column.name).err()
            })?;
            Some((row, fault))
        };
        Ok((0..batch.events.num_rows()).filter_map(refusal).collect())
    }

    fn write(&mut self, batch: &Batch) -> Result<Refused> {
        let refused = self.refusals(batch)?;
        let mut events = batch.events.clone();
        if !refused.is_empty() {
            let mut keep = vec![true; events.num_rows()];
            refused.iter().for_each(|(row, _)| keep[*row] = false);
            events = arrow_select::filter::filter_record_batch(&events, &BooleanArray::from(keep))
                .expect("same length");
        }
        if events.num_rows() > 0 {
            let part = self.part.take().map_or_else(|| self.stage(), Ok);
            self.part
                .insert(self.folder.judge(part)?)
                .write(&events)
                .or_retry(self.folder.doing())?;
        }
        Ok(refused)
    }

    fn is_due(&self) -> bool {
        self.part
            .as_ref()
            .is_some_and(|part| part.byte_len() >= self.folder.file_bytes)
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if self.part.is_none() && checkpoint.updates.is_empty() && checkpoint.replayed.is_empty() {
            return Ok(());
        }
        self.part
            .take()
            .map(Part::finish)
            .transpose()
            .or_retry(self.folder.doing())?;
        let appended = self.append(checkpoint);
        self.folder.judge(appended)??;
        self.staged = None;
        Ok(())
    }

    fn seek(&mut self, positions: &Positions) -> Result<()> {
        let stored = self.claim(&[])?;
        let update = |(partition, position): (&Partition, &Position)| {
            let from = stored.get(partition).map(|stored| stored.next);
            Update::new(partition, from, position.clone())
        };
        self.commit(&Checkpoint {
            updates: positions.iter().map(update).collect(),
            ..Checkpoint::default()
        })
    }

    fn abort(&mut self) {
        self.part = None;
        if let Some((id, _lock)) = self.staged.take() {
            // What cannot be deleted now is swept at a later claim.
            let _ = self.folder.log.discard(&self.folder.log.staged_path(&id));
        }
    }
}

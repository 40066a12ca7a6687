//! The `geoparquet` sink writes to a folder of GeoParquet files, which lanes, feeds and nodes share.
//!
//! A writer stages one file at a time. Its commit links an entry with that file and the new positions into the
//! folder's log, and only then brings the file into view.

mod file;
mod log;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::BooleanArray;
use arrow_schema::SchemaRef;
use geosluice_parse::schema;
use serde::Deserialize;

use self::file::{Layout, Part};
use self::log::Log;
use super::columns::{self, Columns};
use crate::connectors::sink::{Destination, SinkConnector, SinkContext, StoredPositions};
use crate::encode::{Column, Values};
use crate::error::{Doing, Error, Result};
use crate::observe::log::warn_once;
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::{Partition, Position, Positions};
use crate::runtime::sink::{Checkpoint, Commit, PositionStore, PositionUpdate, Sink};
use crate::settings::Size;
use crate::support::durable;
use crate::support::stop::Stop;

const FILE_BYTES: usize = 128 << 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GeoparquetSettings {
    path: Option<PathBuf>,
    file_size: Option<Size>,
}

impl SinkConnector for GeoparquetSettings {
    fn target(&self) -> String {
        self.path.clone().unwrap_or_default().display().to_string()
    }

    fn address(&self, context: &SinkContext) -> Result<Option<String>> {
        let path = context
            .section
            .resolve(self.path.clone().unwrap_or_default());
        let path = std::path::absolute(&path).unwrap_or(path);
        Ok(Some(format!("geoparquet:{}", path.display())))
    }

    fn stores_positions(&self) -> bool {
        true
    }

    fn connect(
        &self,
        context: &SinkContext,
        schema: &SchemaRef,
        _: &Stop,
    ) -> Result<Arc<dyn Destination>> {
        let folder = Folder::new(self, context, schema)?;
        if context.feed.source.is_mqtt {
            warn_once(format!(
                "{}: MQTT waits for each acknowledgement, so the files will be small; go through Kafka",
                context.feed.name
            ));
        }
        Ok(Arc::new(folder))
    }
}

#[derive(Clone)]
struct Folder {
    feed: String,
    /// As the feed file has it.
    stated_path: PathBuf,
    log: Log,
    layout: Arc<Layout>,
    columns: Columns,
    file_bytes: usize,
}

impl Folder {
    fn new(
        settings: &GeoparquetSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let refuse = |why: String| context.section.error("path", why);
        let path = settings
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
            feed: context.feed.name.clone(),
            stated_path: path.clone(),
            log: Log::new(context.section.resolve(path)),
            layout: Arc::new(
                Layout::new(events).map_err(|why| context.feed.file.error("geometry", why))?,
            ),
            columns: events.fields().iter().map(column).collect(),
            file_bytes: settings.file_size.map_or(FILE_BYTES, |size| size.0),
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
        Ok(Box::new(FolderWriter {
            folder: self.clone(),
            part: None,
            staged: None,
            last_replay: None,
        }))
    }

    fn check(&self) -> Result<()> {
        durable::may_write(&self.log.staged_path("")).or_config(self.doing())
    }

    fn description(&self) -> String {
        format!("folder {}", self.stated_path.display())
    }

    fn position_store(&self) -> PositionStore {
        PositionStore::Sink
    }

    fn identity(&self) -> Result<String> {
        self.log.make_folders().or_config(self.doing())?;
        Ok(format!(
            "geoparquet {} {}",
            self.judge(self.log.folder_id())?,
            self.feed
        ))
    }

    fn stored_positions(&self) -> Result<Option<StoredPositions>> {
        let mut log = self.log.clone();
        self.judge(log.catch_up())?;
        let mut others = log.newest.positions();
        let own = others.remove(&self.feed).unwrap_or_default();
        Ok(Some(StoredPositions {
            own,
            others,
            is_replaced: false,
        }))
    }

    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        asked.unwrap_or(Duration::from_secs(60))
    }
}

struct FolderWriter {
    folder: Folder,
    part: Option<Part>,
    /// Its id, and the handle whose lock keeps it from being swept away.
    staged: Option<(String, File)>,
    /// The last entry of the replay journal that this writer has read or made.
    last_replay: Option<u64>,
}

impl FolderWriter {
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
            for PositionUpdate {
                partition,
                from,
                to,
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

impl Sink for FolderWriter {
    fn claim(&mut self) -> Result<Positions> {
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
        self.claim()?;
        self.last_replay = self.folder.log.last_replay();
        self.folder
            .judge(self.folder.log.replay_journal())
            .map(Some)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        let columns = Column::all(events.columns());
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
        Ok((0..events.len()).filter_map(refusal).collect())
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let refusals = self.refusals(events)?;
        let mut taken = events.columns().clone();
        if !refusals.is_empty() {
            let mut keep = vec![true; taken.num_rows()];
            refusals.iter().for_each(|(row, _)| keep[*row] = false);
            taken = arrow_select::filter::filter_record_batch(&taken, &BooleanArray::from(keep))
                .expect("same length");
        }
        if taken.num_rows() > 0 {
            let part = self.part.take().map_or_else(|| self.stage(), Ok);
            self.part
                .insert(self.folder.judge(part)?)
                .write(&taken)
                .or_retry(self.folder.doing())?;
        }
        Ok(refusals)
    }

    fn is_due(&self) -> bool {
        self.part
            .as_ref()
            .is_some_and(|part| part.byte_len() >= self.folder.file_bytes)
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        if self.part.is_none() && checkpoint.updates.is_empty() && checkpoint.replayed.is_empty() {
            return Ok(Commit::Done);
        }
        self.part
            .take()
            .map(Part::finish)
            .transpose()
            .or_retry(self.folder.doing())?;
        let appended = self.append(checkpoint);
        self.folder.judge(appended)??;
        self.staged = None;
        Ok(Commit::Done)
    }

    fn seek(&mut self, positions: &Positions) -> Result<()> {
        let stored = self.claim()?;
        let update = |(partition, position): (&Partition, &Position)| PositionUpdate {
            partition: partition.clone(),
            from: stored.get(partition).map(|stored| stored.next),
            to: position.clone(),
        };
        let appended = self.append(&Checkpoint {
            updates: positions.iter().map(update).collect(),
            ..Checkpoint::default()
        });
        self.folder.judge(appended)?
    }

    fn abort(&mut self) {
        self.part = None;
        if let Some((id, _lock)) = self.staged.take() {
            // What cannot be deleted now is swept at a later claim.
            let _ = self.folder.log.discard(&self.folder.log.staged_path(&id));
        }
    }
}

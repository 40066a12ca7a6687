//! Turns the rows of one commit into files on this machine, one for each folder that the rows fall in.
//!
//! Rows are buffered, and are arranged and encoded when the buffer is full. So memory depends neither on the number of
//! folders nor on that of columns.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::take::take_record_batch;
use geosluice_parse::{Tag, schema};

use super::buffer::RowBuffer;
use super::drafts::Drafts;
use super::file::GeoParquetWriter;
use super::lake::Lake;
use super::partition::times_of;
use super::row_groups::Axes;

/// Each file takes several requests, and a stop or a rebalance must not wait too long for its commit.
const UPLOADS_DUE: usize = 32;

pub struct CommitFiles {
    lake: Arc<Lake>,
    pub drafts: Drafts,
    buffer: RowBuffer,
    /// By their folders.
    open: BTreeMap<String, GeoParquetWriter>,
    /// What the open files hold in memory until they are finished.
    footer_bytes: usize,
    /// A full file stays open for the few rows that come before the commit, which would otherwise make a tiny one.
    has_full_file: bool,
    /// Before the commit, these are the files whose footers there was no memory for.
    finished: Vec<FinishedFile>,
}

pub struct FinishedFile {
    pub path: PathBuf,
    /// Where it is to be published. This is empty, or ends in a slash.
    pub folder: String,
    len: usize,
}

impl CommitFiles {
    pub fn new(lake: &Arc<Lake>) -> Self {
        Self {
            lake: Arc::clone(lake),
            drafts: Drafts::new(lake.drafts_folder.clone()),
            buffer: RowBuffer::new(&lake.events),
            open: BTreeMap::new(),
            footer_bytes: 0,
            has_full_file: false,
            finished: Vec::new(),
        }
    }

    pub fn is_due(&self) -> bool {
        let has_many_uploads = !self.lake.is_local && self.open.len() >= UPLOADS_DUE;
        has_many_uploads || self.has_full_file || !self.finished.is_empty()
    }

    pub fn write(&mut self, rows: RecordBatch) -> io::Result<()> {
        self.buffer.push(rows).map_err(io::Error::other)?;
        if self.buffer.memory_bytes() >= self.lake.buffer_bytes.min(self.lake.file_bytes) {
            self.flush()?;
        }
        Ok(())
    }

    /// Completes all files, and returns the largest first. They stay until `clear` is called, unless they are moved away.
    pub fn finish(&mut self) -> io::Result<Vec<FinishedFile>> {
        self.flush()?;
        while let Some((folder, file)) = self.open.pop_first() {
            self.finish_file(folder, file)?;
        }
        self.finished
            .sort_by_key(|file| std::cmp::Reverse(file.len));
        Ok(std::mem::take(&mut self.finished))
    }

    pub fn clear(&mut self) {
        self.drafts.clear();
        *self = Self::new(&self.lake);
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.memory_bytes() == 0 {
            return Ok(());
        }
        let rows = self.buffer.take().map_err(io::Error::other)?;
        let events = &self.lake.events;
        let times = schema::tagged(events, Tag::TimeStart).map(|time| times_of(rows.column(time)));
        let geometries =
            schema::primary_geometry(events).map(|geometry| rows.column(geometry).as_binary());
        let axes = Axes::new(geometries, times.as_ref());
        let folders = match self.lake.partition_by.zip(times) {
            Some((partition_by, times)) => partition_by.divide(&times),
            None => vec![(String::new(), (0..rows.num_rows() as u32).collect())],
        };
        for (folder, own_rows) in folders {
            self.write_to_folder(folder, &rows, axes.divide(own_rows))?;
        }
        Ok(())
    }

    fn write_to_folder(
        &mut self,
        folder: String,
        rows: &RecordBatch,
        groups: Vec<Vec<u32>>,
    ) -> io::Result<()> {
        let mut file = match self.open.remove(&folder) {
            Some(file) => {
                self.footer_bytes -= file.memory_bytes();
                file
            }
            None => GeoParquetWriter::new(self.drafts.create()?, &self.lake.layout)?,
        };
        for group in groups {
            if group.len() == rows.num_rows() {
                file.write_row_group(rows)?;
            } else {
                let group = take_record_batch(rows, &UInt32Array::from(group));
                file.write_row_group(&group.map_err(io::Error::other)?)?;
            }
        }
        let footer_bytes = self.footer_bytes + file.memory_bytes();
        self.has_full_file |= file.byte_len() >= self.lake.file_bytes;
        if footer_bytes >= self.lake.buffer_bytes {
            return self.finish_file(folder, file);
        }
        file.pause()?;
        self.footer_bytes = footer_bytes;
        self.open.insert(folder, file);
        Ok(())
    }

    fn finish_file(&mut self, folder: String, file: GeoParquetWriter) -> io::Result<()> {
        let len = file.byte_len();
        let path = file.finish()?;
        self.finished.push(FinishedFile { path, folder, len });
        Ok(())
    }
}

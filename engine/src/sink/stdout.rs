//! One event a line on standard output.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::{Checkpoint, Destination, Refused, Sink};
use crate::config::Feed;
use crate::encode::json::Object;
use crate::error::{Doing, Result};

const WRITING: &str = "cannot write to standard output";

/// Keeps the lines of different lanes and feeds apart.
static TURN: Mutex<()> = Mutex::new(());

pub struct Stdout;

impl Stdout {
    pub fn new(_feed: &Feed, _schema: &SchemaRef) -> Result<Self> {
        Ok(Self)
    }
}

impl Destination for Stdout {
    fn open(&self) -> Result<Box<dyn Sink>> {
        // As a file it skips the standard library's search for line ends.
        let file = File::from(std::io::stdout().as_fd().try_clone_to_owned().or_fail(WRITING)?);
        let is_regular = file.metadata().or_fail(WRITING)?.is_file();
        Ok(Box::new(Lines { file, is_regular, buffer: Vec::new() }))
    }
}

struct Lines {
    file: File,
    is_regular: bool,
    buffer: Vec<u8>,
}

impl Sink for Lines {
    fn write(&mut self, events: &RecordBatch) -> Result<Refused> {
        self.buffer.clear();
        let object = Object::new(events.schema_ref().fields(), events.columns());
        for row in 0..events.num_rows() {
            object.write(row, &mut self.buffer);
            self.buffer.push(b'\n');
        }
        let _turn = TURN.lock().unwrap();
        self.file.write_all(&self.buffer).or_fail(WRITING)?;
        Ok(Refused::new())
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        if self.is_regular && !checkpoint.moves.is_empty() {
            self.file.sync_data().or_fail(WRITING)?;
        }
        Ok(())
    }
}

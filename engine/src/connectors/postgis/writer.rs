//! One lane's writer for a `postgis` sink.
//!
//! Rows are buffered, and are sent at a commit. So no transaction stays open while the source is quiet. If the table
//! refuses some, the transaction stays open with the others until the rejects are durable, and is then committed.

use std::ops::Range;
use std::sync::Arc;

use postgres::Client;

use super::database::{Database, LOCK_FOR_DDL};
use super::journal;
use super::layout::Layout;
use super::load::Load;
use super::pending::PendingRows;
use super::session::{CALL_TIMEOUT, Session};
use crate::error::{Error, Result};
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, LateRefusals, Sink};

/// With this much in its buffer, a writer asks for a commit.
const DUE_BYTES: usize = 16 << 20;
/// Where refusals are expected, rows are sent this many at a time, so that a failed statement wastes little work.
const CHUNK_ROWS: usize = 1000;
/// Refusals are expected until this many rows in a row have been stored.
const CLEAN_ROWS_MIN: usize = 500_000;

pub struct TableWriter {
    database: Arc<Database>,
    session: Session,
    layout: Arc<Layout>,
    pending: PendingRows,
    /// The rows that the table has refused in the open transaction, until a commit reports them.
    refused: Vec<LateRefusals>,
    /// How many rows have been stored since a statement last failed.
    clean_rows: usize,
}

impl TableWriter {
    pub fn new(database: Database, layout: Layout) -> Self {
        Self {
            session: Session::new(&database.server, CALL_TIMEOUT),
            database: Arc::new(database),
            layout: Arc::new(layout),
            pending: PendingRows::default(),
            refused: Vec::new(),
            clean_rows: CLEAN_ROWS_MIN,
        }
    }

    fn commit_after<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Database, &mut Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let database = Arc::clone(&self.database);
        self.session
            .commit_after(move |client| work(&database, client))
    }

    /// Opens the transaction. A value in the binary form of one type would be misread as another, so this fails if the
    /// table has changed since the rows were encoded. The next claim reads it again.
    fn begin(&mut self) -> Result<()> {
        if self.session.is_in_transaction() {
            return Ok(());
        }
        let database = Arc::clone(&self.database);
        let layout = self
            .session
            .call(move |client| database.table.lock_layout(client))?;
        if layout != *self.layout {
            return Err(Error::Transient(
                "the table's columns have changed, so the uncommitted rows are written again"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Moves the buffered rows into the open transaction.
    fn flush(&mut self) -> Result<()> {
        self.begin()?;
        let pending = std::mem::take(&mut self.pending);
        let refused = self.store(pending)?;
        self.refused.extend(refused);
        Ok(())
    }

    fn store(&mut self, pending: PendingRows) -> Result<Vec<LateRefusals>> {
        let pending = Arc::new(pending);
        let count = pending.len();
        if count > CHUNK_ROWS
            && self.clean_rows >= CLEAN_ROWS_MIN
            && self.try_all(&pending, 0..count)?
        {
            return Ok(Vec::new());
        }
        let mut refused = Refusals::new();
        for first in (0..count).step_by(CHUNK_ROWS) {
            let chunk = first..count.min(first + CHUNK_ROWS);
            if self.try_all(&pending, chunk.clone())? {
                continue;
            }
            for (row, fault) in self.load(&pending, chunk, |load, client| load.sift(client))? {
                refused.push((first + row, fault));
            }
        }
        Ok(pending.by_batch(refused))
    }

    fn try_all(&mut self, pending: &Arc<PendingRows>, rows: Range<usize>) -> Result<bool> {
        let count = rows.len();
        // A timeout counts as a failure too, since a slow table may never take a whole buffer in time.
        let clean_before = std::mem::take(&mut self.clean_rows);
        let is_stored = self.load(pending, rows, |load, client| load.try_all(client))?;
        if is_stored {
            self.clean_rows = clean_before + count;
        }
        Ok(is_stored)
    }

    fn load<T: Send + 'static>(
        &mut self,
        pending: &Arc<PendingRows>,
        rows: Range<usize>,
        send: fn(&Load, &mut Client) -> Result<T>,
    ) -> Result<T> {
        let database = Arc::clone(&self.database);
        let layout = Arc::clone(&self.layout);
        let pending = Arc::clone(pending);
        self.session.call(move |client| {
            let load = Load {
                table: &database.table,
                layout: &layout,
                rows: pending.encoded(rows),
            };
            send(&load, client)
        })
    }

    /// The positions are updated last, so that a writer that freezes within its COPY holds no lock on them.
    fn try_commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        self.flush()?;
        let database = Arc::clone(&self.database);
        let updates = checkpoint.updates.clone();
        let replayed = checkpoint.replayed.clone();
        let save_checkpoint = move |client: &mut Client| {
            journal::append(&database.table, client, &replayed)?;
            database.positions().update(client, &updates)
        };
        if self.refused.is_empty() {
            self.session.commit_after(save_checkpoint)?;
            return Ok(Commit::Done);
        }
        // A writer that has been fenced may have met its successor's rows, and those are no rejects.
        self.undoing(|writer| writer.session.call(save_checkpoint))?;
        Ok(Commit::Refused(std::mem::take(&mut self.refused)))
    }

    /// Runs `try_out`, and then takes back all that it has done in the open transaction.
    fn undoing<T>(&mut self, try_out: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.session
            .call(|client| Ok(client.batch_execute("SAVEPOINT trial")?))?;
        let result = try_out(self)?;
        self.session
            .call(|client| Ok(client.batch_execute("ROLLBACK TO trial; RELEASE trial")?))?;
        Ok(result)
    }
}

impl Sink for TableWriter {
    fn claim(&mut self) -> Result<Positions> {
        // All rows are committed or aborted by now, but a trial may have left its transaction open.
        self.session.roll_back();
        let (positions, layout) = self.commit_after(|database, client| {
            let positions = database.own_positions(client)?;
            Ok((positions, database.table.lock_layout(client)?))
        })?;
        self.layout = Arc::new(layout);
        Ok(positions)
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        let conflicts = &self.database.table.conflicts;
        Ok(self.pending.add(events, &self.layout, conflicts))
    }

    /// Only the table knows what its constraints refuse, and that depends on the rows before these.
    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        self.flush()?;
        let mut trial = PendingRows::default();
        let mut refusals = trial.add(events, &self.layout, &self.database.table.conflicts);
        for batch in self.undoing(|writer| writer.store(trial))? {
            refusals.extend(batch.rows);
        }
        Ok(refusals)
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        self.commit_after(|database, client| {
            client.batch_execute(LOCK_FOR_DDL)?;
            journal::read(&database.table, client).map(Some)
        })
    }

    fn is_due(&self) -> bool {
        self.session.is_in_transaction() || self.pending.memory_bytes() >= DUE_BYTES
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        match self.try_commit(checkpoint) {
            // A dropped table may be the cause, and `claim` has the better message for that.
            Err(Error::Failed(why)) => match self.claim() {
                Err(gone @ Error::Failed(_)) => Err(gone),
                _ => Err(Error::Failed(why)),
            },
            outcome => outcome,
        }
    }

    fn abort(&mut self) {
        self.pending = PendingRows::default();
        self.refused.clear();
        self.session.roll_back();
    }

    fn seek(&mut self, positions: &Positions) -> Result<()> {
        let positions = positions.clone();
        self.commit_after(move |database, client| {
            database.positions().overwrite(client, &positions)
        })
    }
}

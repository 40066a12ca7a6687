//! What the runtime asks of the place that holds state logs.

use crate::error::Result;
use crate::runtime::position::Partition;

/// One lane's access to the state logs. A log is a list of entries and a small *head*, and both are opaque here.
///
/// After any error, a log is fenced and read again before it is written.
pub trait StateStore: Send {
    /// Makes this lane the writer of these logs. From now on, a former writer's [`Self::sync`] fails.
    fn fence(&mut self, partitions: &[Partition]) -> Result<()>;

    /// The log as some `sync` has left it, and with all that a successful one has. `None` if there is no log yet.
    fn read(&mut self, partition: &Partition) -> Result<Option<StoredLog>>;

    /// Adds an entry, which counts from the next `sync` on.
    fn append(&mut self, partition: &Partition, entry: &[u8]) -> Result<()>;

    /// Makes the entries and the new heads durable. It fails if another writer has fenced one of these logs.
    fn sync(&mut self, updates: &[LogUpdate]) -> Result<()>;

    /// Forgets a log that the lane has given up.
    fn release(&mut self, _partition: &Partition) {}
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct StoredLog {
    /// It is empty once the log has been cleared.
    pub head: Vec<u8>,
    pub entries: Vec<Vec<u8>>,
}

pub struct LogUpdate {
    pub partition: Partition,
    pub head: Vec<u8>,
    /// So many entries at the log's start are no longer needed.
    pub dropped: usize,
}

impl dyn StateStore {
    /// Empties these logs, so that their partitions start with no state.
    pub fn clear(&mut self, partitions: &[Partition]) -> Result<()> {
        self.fence(partitions)?;
        let mut updates = Vec::new();
        for partition in partitions {
            let log = self.read(partition)?.unwrap_or_default();
            updates.push(LogUpdate {
                partition: partition.clone(),
                head: Vec::new(),
                dropped: log.entries.len(),
            });
        }
        self.sync(&updates)
    }
}

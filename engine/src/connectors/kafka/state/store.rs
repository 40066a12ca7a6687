//! One lane's logs in the state topic.

use std::collections::BTreeMap;
use std::sync::Arc;

use rdkafka::producer::BaseRecord;

use super::log::{CHUNK_BYTES, Found, OwnedLog};
use super::message::{Key, VERSION};
use super::scan::Scanner;
use super::topic::StateTopic;
use crate::connectors::kafka::client::Producer;
use crate::error::{Error, Result};
use crate::runtime::position::Partition;
use crate::runtime::state::{LogUpdate, StateStore, StoredLog};

/// A log's head is looked for among so many messages before a claim, and then among ever more.
const FIRST_WINDOW: i64 = 16;

pub struct KafkaStateStore {
    topic: Arc<StateTopic>,
    /// They are dropped after an error, since a client that has failed may refuse everything.
    clients: Option<Clients>,
    /// The logs that this lane has claimed, and is not known to have lost.
    logs: BTreeMap<Partition, OwnedLog>,
    /// By the number of a partition of the state topic.
    checks: BTreeMap<i32, Check>,
}

struct Clients {
    producer: Producer,
    scanner: Scanner,
}

/// How much of a partition of the state topic is known to have no other lane's claim of these logs.
#[derive(Default)]
struct Check {
    /// All before this offset is.
    checked: i64,
    /// The offset of this lane's last message.
    last_own: i64,
}

fn taken_over(partition: &Partition) -> Error {
    Error::Transient(format!(
        "another consumer has taken over the tracks of {partition}, so this consumer's uncommitted work is discarded"
    ))
}

impl KafkaStateStore {
    pub fn new(topic: &Arc<StateTopic>) -> Self {
        Self {
            topic: Arc::clone(topic),
            clients: None,
            logs: BTreeMap::new(),
            checks: BTreeMap::new(),
        }
    }

    /// Runs one of the store's operations. After a failure, every log must be claimed again.
    fn attempt<T>(&mut self, operation: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = self.connect().and_then(|()| operation(self));
        outcome.map_err(|error| {
            self.clients = None;
            self.logs.clear();
            self.checks.clear();
            self.topic.blame(error)
        })
    }

    fn connect(&mut self) -> Result<()> {
        if self.clients.is_none() {
            self.clients = Some(Clients {
                producer: self.topic.producer()?,
                scanner: self.topic.scanner()?,
            });
        }
        Ok(())
    }

    fn clients(&self) -> &Clients {
        self.clients.as_ref().expect("each attempt connects")
    }

    fn log(&mut self, partition: &Partition) -> Result<&mut OwnedLog> {
        self.logs
            .get_mut(partition)
            .ok_or_else(|| taken_over(partition))
    }

    fn checked(&self, partition: &Partition) -> i64 {
        self.checks
            .get(&partition.index)
            .map_or(0, |check| check.checked)
    }

    /// With no `value`, it deletes the key.
    fn send(&self, partition: &Partition, key: Key, value: Option<&[u8]>) -> Result<()> {
        let key = key.to_text(&partition.topic);
        let mut record = BaseRecord::to(&self.topic.name)
            .partition(partition.index)
            .key(key.as_bytes());
        record.payload = value;
        self.clients().producer.send(record)
    }

    /// Waits for all that was sent, and returns the partition and the offset of each message.
    fn flush(&mut self) -> Result<Vec<(i32, i64)>> {
        let producer = &self.clients().producer;
        producer.flush()?;
        let delivered = producer.take_offsets();
        for &(index, offset) in &delivered {
            let check = self.checks.entry(index).or_default();
            if offset < check.checked {
                return Err(Error::Transient("it has lost messages".into()));
            }
            check.last_own = offset;
            if offset == check.checked {
                check.checked += 1;
            }
        }
        Ok(delivered)
    }

    /// Reads a partition of the state topic from the offset `from`, and gives up the logs that others have claimed.
    ///
    /// Returns the messages of the log of `partition`.
    fn scan(&mut self, partition: &Partition, from: i64) -> Result<Found> {
        let index = partition.index;
        let clients = self.clients.as_ref().expect("each attempt connects");
        let check = self.checks.entry(index).or_default();
        let mut found = Found::default();
        let place = Partition::new(self.topic.name.as_str(), index);
        check.checked = clients
            .scanner
            .scan(&place, from, check.last_own, |message| {
                let Some((topic, key)) = Key::parse(message.key().unwrap_or_default()) else {
                    return;
                };
                if key == Key::Claim {
                    let is_superseded = |own: &Partition, log: &OwnedLog| {
                        own.index == index && *own.topic == *topic && log.claim < message.offset()
                    };
                    self.logs.retain(|own, log| !is_superseded(own, log));
                } else if *partition.topic == *topic {
                    let value = Some(message.value()).filter(|_| !message.is_tombstone());
                    found.add(key, message.offset(), value);
                }
            })?;
        Ok(found)
    }

    /// Makes sure that the log was still this lane's when all that it has sent was written. Flush first.
    fn confirm(&mut self, partition: &Partition) -> Result<()> {
        let check = self.checks.entry(partition.index).or_default();
        if check.checked <= check.last_own {
            let from = check.checked;
            self.scan(partition, from)?;
        }
        self.log(partition).map(drop)
    }

    fn claim(&mut self, partitions: &[Partition]) -> Result<()> {
        self.topic.prepare(partitions)?;
        self.flush()?;
        for partition in partitions {
            self.logs.remove(partition);
            self.send(partition, Key::Claim, Some(VERSION.to_string().as_bytes()))?;
        }
        let mut delivered = self.flush()?;
        for partition in partitions {
            // The messages of one partition are reported in the order in which they were sent.
            let own = delivered
                .iter()
                .position(|&(index, _)| index == partition.index);
            let (_, claim) = delivered.remove(own.expect("each message is reported"));
            let is_alone = self.logs.keys().all(|other| other.index != partition.index);
            if is_alone {
                self.checks.entry(partition.index).or_default().checked = claim + 1;
            }
            self.logs.insert(partition.clone(), OwnedLog::new(claim));
        }
        Ok(())
    }

    fn read_log(&mut self, partition: &Partition) -> Result<Option<StoredLog>> {
        self.flush()?;
        let claim = self.log(partition)?.claim;
        let mut window = FIRST_WINDOW;
        let mut from = (claim - window).min(self.checked(partition)).max(0);
        loop {
            let found = self.scan(partition, from)?;
            self.log(partition)?;
            window *= FIRST_WINDOW;
            let needed_from = match found.head()? {
                Some((extent, _)) => extent.offset,
                None => (from - window).max(0),
            };
            if needed_from >= from {
                return self.log(partition)?.adopt(found);
            }
            from = needed_from;
        }
    }

    fn append_entry(&mut self, partition: &Partition, entry: &[u8]) -> Result<()> {
        let offset = self.checked(partition);
        let mut chunks = entry.chunks(CHUNK_BYTES).peekable();
        while let Some(bytes) = chunks.next() {
            let is_continued = chunks.peek().is_some();
            let (key, value) = self.log(partition)?.add_chunk(bytes, is_continued, offset);
            self.send(partition, key, Some(&value))?;
        }
        Ok(())
    }

    fn sync_logs(&mut self, updates: &[LogUpdate]) -> Result<()> {
        // A message that has failed need not keep a later one from being written, so a head waits for its chunks.
        self.flush()?;
        for update in updates {
            let checked = self.checked(&update.partition);
            let log = self.log(&update.partition)?;
            log.drop_entries(update.dropped);
            let (key, value) = log.head_message(&update.head, checked);
            self.send(&update.partition, key, Some(&value))?;
        }
        self.flush()?;
        for LogUpdate { partition, .. } in updates {
            self.confirm(partition)?;
        }
        for LogUpdate { partition, .. } in updates {
            for key in std::mem::take(&mut self.log(partition)?.garbage) {
                self.send(partition, key, None)?;
            }
        }
        self.flush().map(drop)
    }
}

impl StateStore for KafkaStateStore {
    fn fence(&mut self, partitions: &[Partition]) -> Result<()> {
        self.attempt(|store| store.claim(partitions))
    }

    fn read(&mut self, partition: &Partition) -> Result<Option<StoredLog>> {
        self.attempt(|store| store.read_log(partition))
    }

    fn append(&mut self, partition: &Partition, entry: &[u8]) -> Result<()> {
        self.attempt(|store| store.append_entry(partition, entry))
    }

    fn sync(&mut self, updates: &[LogUpdate]) -> Result<()> {
        self.attempt(|store| store.sync_logs(updates))
    }

    fn release(&mut self, partition: &Partition) {
        self.logs.remove(partition);
    }
}

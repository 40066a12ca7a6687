//! Looks up where partitions end, counting the records of open transactions too.

use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::Consumer;

use super::{Client, ClientCallbacks, ClientSettings, log_positions, partition_list};
use crate::error::{Doing, Result};
use crate::runtime::position::{Offsets, Partition};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// It takes a client of its own, since the isolation level is a client's. Drop it after an error.
pub struct Watermarks(Client);

impl Watermarks {
    pub fn new(settings: &ClientSettings) -> Result<Self> {
        let mut config = settings.standalone_consumer();
        config.set("isolation.level", "read_uncommitted");
        Ok(Self(Client::new(
            settings,
            &config,
            ClientCallbacks::default(),
        )?))
    }

    /// The high watermarks. A partition that has no leader is left out.
    pub fn high(&self, partitions: &[Partition]) -> Result<Offsets> {
        // Its queue of logs and errors would otherwise grow.
        while self.0.poll(Duration::ZERO).is_some() {}
        let asked = partition_list(partitions.iter().map(|partition| (partition, Offset::End)));
        let list = self.0.offsets_for_times(asked, REQUEST_TIMEOUT);
        let positions = log_positions(&list.or_retry("cannot look up offsets")?)?;
        Ok(positions
            .into_iter()
            .map(|(partition, position)| (partition, position.next))
            .collect())
    }
}

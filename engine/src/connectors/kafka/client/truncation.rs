//! Detects log truncation (KIP-320): a new leader has dropped messages that were already read.
//!
//! librdkafka has no call that asks a broker where a leader epoch ends. But a consumer that may
//! reset its offset does ask when it seeks with an epoch, and then fetches from the truncation
//! point. So the offset of the first message or end-of-partition event after such a seek shows
//! where the log was cut.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;

use super::native::FetchQueue;
use super::{
    Client, ClientCallbacks, ClientSettings, fetch_list, is_lasting, lasting_reason,
    partition_list, without_offsets,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Offsets, Positions};

const ERROR_CONTEXT: &str = "cannot check the offsets for log truncation";
/// How long to wait for the next partition to answer.
const TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
const BATCH_MESSAGES_MAX: usize = 256;

/// The offset at which each partition's log was truncated, if its entry in `positions` lies past
/// that.
///
/// `readable` has any offset within each partition's log, at which it can be assigned before the
/// seek.
pub fn find_truncations(
    settings: &ClientSettings,
    positions: &Positions,
    readable: &Offsets,
) -> Result<Offsets> {
    let mut cuts = Offsets::new();
    if positions.is_empty() {
        return Ok(cuts);
    }
    let mut deadline = Instant::now() + TIMEOUT;
    let client = probing_client(settings)?;
    let mut fetch_queue = FetchQueue::unparking(&client);
    for partition in positions.keys() {
        fetch_queue.receive_from(partition);
    }
    let initial_offsets = positions
        .keys()
        .map(|partition| (partition, Offset::Offset(readable[partition])));
    client
        .assign(&partition_list(initial_offsets))
        .or_retry(ERROR_CONTEXT)?;
    seek_once_assigned(&client, positions, deadline)?;

    let mut unanswered = positions.clone();
    let mut permanent_error = None;
    while !unanswered.is_empty() {
        let mut answered = Vec::new();
        let count = fetch_queue.read(BATCH_MESSAGES_MAX, |message| match message.error() {
            None | Some(RDKafkaErrorCode::PartitionEOF) => {
                if let Some(partition) = message.partition()
                    && let Some((partition, position)) = unanswered.remove_entry(&partition)
                {
                    if message.offset() < position.next {
                        cuts.insert(partition.clone(), message.offset());
                    }
                    answered.push(partition);
                }
            }
            Some(code) if is_lasting(code) => permanent_error = Some(code),
            Some(_) => {}
        });
        if let Some(code) = permanent_error {
            return Err(Error::Failed(format!(
                "{ERROR_CONTEXT}: {}",
                lasting_reason(code)
            )));
        }
        if !answered.is_empty() {
            deadline = Instant::now() + TIMEOUT;
        }
        // Unless it is paused, an answered partition with a backlog would fill every fetch.
        client
            .pause(&without_offsets(&answered))
            .or_retry(ERROR_CONTEXT)?;
        if Instant::now() >= deadline {
            return Err(Error::Transient(format!("{ERROR_CONTEXT}: no response")));
        }
        if count == 0 {
            std::thread::park_timeout(POLL_INTERVAL);
        }
    }
    Ok(cuts)
}

fn probing_client(settings: &ClientSettings) -> Result<Client> {
    let mut config = settings.standalone_consumer();
    config.set("auto.offset.reset", "earliest");
    config.set("isolation.level", "read_uncommitted");
    config.set("fetch.wait.max.ms", "10");
    Client::new(settings, &config, ClientCallbacks::default())
}

/// An assignment takes effect in the background, and a seek is refused until it has.
fn seek_once_assigned(client: &Client, positions: &Positions, deadline: Instant) -> Result<()> {
    loop {
        let starts = positions.iter().map(|(partition, position)| {
            (
                partition,
                Offset::Offset(position.next),
                position.leader_epoch,
            )
        });
        match super::seek(client, fetch_list(starts)) {
            Err(_) if Instant::now() < deadline => std::thread::sleep(POLL_INTERVAL),
            outcome => return outcome.or_retry(ERROR_CONTEXT),
        }
    }
}

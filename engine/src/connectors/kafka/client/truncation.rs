//! Finds where a new leader has cut a log (KIP-320).
//!
//! librdkafka has no call that asks a broker where an epoch ends. But a consumer that may reset its offset does ask
//! when it seeks with an epoch, and then fetches from the cut. So the first thing that it returns tells the place.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;

use super::native::Inbox;
use super::{
    Client, ClientSettings, Context, fetch_list, is_lasting, lasting_reason, partition_list,
};
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Offsets, Positions};

const DOING: &str = "cannot check the positions against the leaders' logs";
const TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(5);

/// The offset from which the log differs from what was read, for those of the `positions` that lie past it.
///
/// `readable` has an offset within each partition's log.
pub fn find_cuts(
    settings: &ClientSettings,
    positions: &Positions,
    readable: &Offsets,
) -> Result<Offsets> {
    let mut cuts = Offsets::new();
    if positions.is_empty() {
        return Ok(cuts);
    }
    let mut deadline = Instant::now() + TIMEOUT;
    let mut config = settings.observer();
    config.set("auto.offset.reset", "earliest");
    config.set("isolation.level", "read_uncommitted");
    config.set("fetch.wait.max.ms", "10");
    let client = Client::new(&config, Context::default())?;
    let mut inbox = Inbox::new(&client);
    for partition in positions.keys() {
        inbox.receive_from(partition);
    }
    let anywhere = positions
        .keys()
        .map(|partition| (partition, Offset::Offset(readable[partition])));
    client.assign(&partition_list(anywhere)).or_retry(DOING)?;
    seek(&client, positions, deadline)?;

    let mut unanswered = positions.clone();
    let mut refusal = None;
    while !unanswered.is_empty() {
        let mut answered = Vec::new();
        let count = inbox.read(256, |message| match message.error() {
            None | Some(RDKafkaErrorCode::PartitionEOF) => {
                if let Some((partition, position)) = message
                    .partition()
                    .and_then(|at| unanswered.remove_entry(&at))
                {
                    if message.offset() < position.next {
                        cuts.insert(partition.clone(), message.offset());
                    }
                    answered.push(partition);
                }
            }
            Some(code) if is_lasting(code) => refusal = Some(code),
            Some(_) => {}
        });
        if let Some(code) = refusal {
            return Err(Error::Failed(format!("{DOING}: {}", lasting_reason(code))));
        }
        if !answered.is_empty() {
            deadline = Instant::now() + TIMEOUT;
        }
        // A partition with a backlog would otherwise fill every fetch.
        let answered = answered
            .iter()
            .map(|partition| (partition, Offset::Invalid));
        client.pause(&partition_list(answered)).or_retry(DOING)?;
        if Instant::now() >= deadline {
            return Err(Error::Transient(format!("{DOING}: no answer")));
        }
        if count == 0 {
            std::thread::park_timeout(PAUSE);
        }
    }
    Ok(cuts)
}

/// An assignment takes effect in the background, and a seek is refused until it has.
fn seek(client: &Client, positions: &Positions, deadline: Instant) -> Result<()> {
    loop {
        let starts = positions
            .iter()
            .map(|(at, position)| (at, Offset::Offset(position.next), position.leader_epoch));
        match super::seek(client, fetch_list(starts)) {
            Err(_) if Instant::now() < deadline => std::thread::sleep(PAUSE),
            outcome => return outcome.or_retry(DOING),
        }
    }
}

//! Samples a topic, to infer or check a definition.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use geosluice_parse::infer::SAMPLE_RECORDS;
use rdkafka::consumer::Consumer;

use crate::connectors::kafka::client::{Browsed, Cluster, browse};
use crate::error::Result;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::Offsets;
use crate::support::stop::Stop;

const SETTLE_AFTER: Duration = Duration::from_secs(2);
const SAMPLE_BYTES_MAX: usize = 32 << 20;

/// Whether the client has passed all of `ends`, counting markers and aborted records.
fn has_reached(cluster: &Cluster, from: &Offsets, ends: &Offsets) -> bool {
    let positions = cluster.client().position().unwrap_or_default();
    ends.iter().all(|(partition, &end)| {
        let position = positions
            .find_partition(&partition.topic, partition.index)
            .and_then(|at| at.offset().to_raw());
        position.unwrap_or(0).max(from[partition]) >= end
    })
}

/// The first records at `from`. With nothing there, the last ones before it; with none at all, it waits `patience`.
pub fn sample(
    cluster: &Cluster,
    from: &Offsets,
    patience: Duration,
    stop: &Stop,
) -> Result<Parcel> {
    let partitions: Vec<_> = from.keys().cloned().collect();
    let earliest = cluster.earliest(&partitions)?;
    let latest = cluster.latest(&partitions)?;
    let back = if from
        .iter()
        .all(|(partition, &next)| next >= latest[partition])
    {
        SAMPLE_RECORDS as i64
    } else {
        0
    };
    let from: Offsets = from
        .iter()
        .map(|(at, next)| {
            (
                at.clone(),
                (*next.min(&latest[at]) - back).max(earliest[at]),
            )
        })
        .collect();
    // Each partition gives its first message, since a header may stand in any.
    let mut unseen: BTreeSet<_> = partitions
        .iter()
        .filter(|&at| from[at] < latest[at])
        .cloned()
        .collect();
    let mut parcel = Parcel::default();
    let mut records = 0;
    let began = Instant::now();
    let mut first_at = None;
    browse(cluster, &from, |browsed| {
        let has_enough = records > SAMPLE_RECORDS || parcel.byte_len() > SAMPLE_BYTES_MAX;
        if let Browsed::Message(message) = browsed
            && !message.value().trim_ascii().is_empty()
            && let Some(partition) = message.partition()
        {
            let is_first = unseen.remove(&partition);
            if !has_enough || is_first && parcel.byte_len() < 2 * SAMPLE_BYTES_MAX {
                records += message
                    .value()
                    .trim_ascii()
                    .split(|&byte| byte == b'\n')
                    .count();
                first_at.get_or_insert_with(Instant::now);
                parcel.envelopes.set_topic(&partition.topic);
                super::member::push(message, partition.index, &mut parcel);
            }
        }
        let is_over = first_at.map_or_else(
            || {
                began.elapsed() >= patience
                    && (has_reached(cluster, &from, &latest)
                        || began.elapsed() > patience + 5 * SETTLE_AFTER)
            },
            |first_at| first_at.elapsed() >= SETTLE_AFTER,
        );
        Ok(is_over || has_enough && unseen.is_empty() || stop.is_requested())
    })?;
    Ok(parcel)
}

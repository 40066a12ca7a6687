//! Turns a `start` or an `end` into offsets.

use rdkafka::Offset;

use crate::connectors::kafka::client::Cluster;
use crate::error::{Error, Result};
use crate::runtime::position::{Offsets, Partition};
use crate::settings::Bound;

/// `unnamed` is what holds for a partition that offsets JSON leaves out.
pub fn offsets(
    cluster: &Cluster,
    bound: &Bound,
    unnamed: i64,
    partitions: &[Partition],
) -> Result<Offsets> {
    // The latest offsets are asked for first, so that no record can slip in between the two answers.
    let latest = cluster.latest(partitions)?;
    let earliest = cluster.earliest(partitions)?;
    let (named, unnamed) = match bound {
        Bound::Earliest => return Ok(earliest),
        Bound::Latest => return Ok(latest),
        Bound::Time(millis) => (
            cluster.offsets_at(partitions, Offset::Offset(*millis))?,
            Bound::LATEST,
        ),
        Bound::Offsets(named) => match named
            .keys()
            .find(|partition| !partitions.contains(partition))
        {
            Some(stray) => {
                return Err(Error::Config(format!(
                    "the offsets name {stray}, which the feed does not have"
                )));
            }
            None => (named.clone(), unnamed),
        },
    };
    let offset = |partition: &Partition| match named.get(partition).copied().unwrap_or(unnamed) {
        Bound::EARLIEST => earliest[partition],
        Bound::LATEST => latest[partition],
        offset => offset,
    };
    Ok(partitions
        .iter()
        .map(|partition| (partition.clone(), offset(partition)))
        .collect())
}

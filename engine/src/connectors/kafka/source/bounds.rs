//! Resolves a feed's `start` or `end` to an offset in each partition.

use rdkafka::Offset;

use crate::connectors::kafka::client::Cluster;
use crate::error::{Error, Result};
use crate::runtime::position::{Offsets, Partition};
use crate::settings::Bound;

/// `unnamed` applies to the partitions that a list of offsets leaves out. It is an offset, or else
/// [`Bound::EARLIEST`] or [`Bound::LATEST`].
pub fn offsets(
    cluster: &Cluster,
    bound: &Bound,
    mut unnamed: i64,
    partitions: &[Partition],
) -> Result<Offsets> {
    // The latest offsets are asked for first, so that no record can slip in between the two answers.
    let latest = cluster.latest(partitions)?;
    let earliest = cluster.earliest(partitions)?;
    let named = match bound {
        Bound::Earliest => return Ok(earliest),
        Bound::Latest => return Ok(latest),
        Bound::Time(millis) => {
            // A partition with no record from that time on gives no offset.
            unnamed = Bound::LATEST;
            cluster.offsets_at(partitions, Offset::Offset(*millis))?
        }
        Bound::Offsets(named) => {
            check_partitions_exist(named, partitions)?;
            named.clone()
        }
    };
    let mut offsets = Offsets::new();
    for partition in partitions {
        let offset = match named.get(partition).copied().unwrap_or(unnamed) {
            Bound::EARLIEST => earliest[partition],
            Bound::LATEST => latest[partition],
            offset => offset,
        };
        offsets.insert(partition.clone(), offset);
    }
    Ok(offsets)
}

fn check_partitions_exist(named: &Offsets, partitions: &[Partition]) -> Result<()> {
    for partition in named.keys() {
        if !partitions.contains(partition) {
            return Err(Error::Config(format!(
                "the offsets include {partition}, which the feed does not read"
            )));
        }
    }
    Ok(())
}

//! Joins sources to sinks.

mod delivery;
mod file_feed;
mod files;
pub mod inference;

mod kafka_feed;
mod keys;
mod mqtt_feed;
mod projection;
mod reader;
mod reading;
mod replay;
pub mod safeguards;
mod shared;
mod survey;
mod worker;

use std::sync::Arc;
use std::time::Duration;

pub use self::delivery::Delivery;
pub use self::file_feed::FileFeed;
pub use self::files::deliver_file;
pub use self::kafka_feed::KafkaFeed;
pub use self::mqtt_feed::run_mqtt;
use arrow_schema::SchemaRef;

use self::projection::Projection;
pub use self::reading::Reading;
pub use self::replay::{Replay, Skips};
use crate::config::Feed;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::observe::metrics::{Metrics, Trouble};
use crate::sink::{self, Destination};
use crate::support::stop::Stop;

/// The columns that the feed's sink gets.
pub fn output_schema(feed: &Feed) -> Result<SchemaRef> {
    let events = Arc::clone(Reading::of_values(feed)?.decoder.schema());
    Ok(
        Projection::new(feed, &events)?
            .map_or(events, |projection| Arc::clone(projection.schema())),
    )
}

/// Checks the feed against its sink, and changes nothing yet.
pub fn destination(feed: &Feed, stop: &Stop) -> Result<Arc<dyn Destination>> {
    sink::destination(feed, &output_schema(feed)?, stop)
}

/// Tries `work` until it succeeds or fails for good. Returns `None` if a stop came first.
fn retrying<T>(
    name: &str,
    metrics: &Metrics,
    stop: &Stop,
    mut work: impl FnMut() -> Result<T>,
) -> Result<Option<T>> {
    let mut pause = Duration::from_millis(100);
    let warnings = log::Throttle::default();
    while !stop.is_requested() {
        match work() {
            Err(Error::Transient(reason)) => {
                metrics.sink_retries.add(1);
                warnings.warn((), format_args!("{name}: {reason}; trying again"));
                metrics.health.note(Trouble::Failing(0), true);
                stop.sleep(pause);
                pause = (2 * pause).min(Duration::from_secs(5));
            }
            outcome => {
                metrics.health.note(Trouble::Failing(0), false);
                return outcome.map(Some);
            }
        }
    }
    Ok(None)
}

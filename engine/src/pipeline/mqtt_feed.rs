//! Runs a feed of the `mqtt` source. A message is acknowledged once it is in the sink or the rejects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Delivery, inference, retrying};
use crate::config::{Feed, SinkType};
use crate::error::Result;
use crate::kafka::patiently;
use crate::metrics::{Metrics, Trouble};
use crate::sink::Checkpoint;
use crate::source::Parcel;
use crate::source::mqtt::{self, Session, Settings};
use crate::stop::Stop;
use crate::{log, rejects};

const TICK: Duration = Duration::from_millis(100);
/// A broker sends only so much before it is acknowledged, so a pause this short ends a batch.
const LULL: Duration = Duration::from_millis(1);
const BATCH_MAX: usize = 10_000;

pub fn run_mqtt(mut feed: Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<()> {
    let settings = Settings::new(&feed)?;
    let open = |feed: &Feed| {
        Delivery::new(
            feed,
            super::destination(feed, stop)?.open()?,
            rejects::open(feed)?,
            metrics,
        )
    };
    let ready = feed.has_definition().then(|| open(&feed)).transpose()?;
    let (mut session, mut parcel) = (patiently(|| Session::open(&settings))?, Parcel::default());
    while !feed.has_definition() {
        if stop.is_requested() {
            return Ok(());
        }
        parcel = mqtt::sample(&mut session, TICK)?;
        let sample = inference::sample_of(&feed, &parcel);
        if !inference::infer_and_save(&mut feed, &sample)? {
            session.acknowledge()?;
        }
    }
    let (mut delivery, mut first) = (ready.map_or_else(|| open(&feed), Ok)?, Some(session));
    if feed.sink.kind == SinkType::Geoparquet {
        log::warn(format_args!(
            "{}: MQTT waits for each acknowledgement, so the files will be small; go through Kafka",
            feed.name
        ));
    }
    let work = || {
        delivery.outlet.sink.claim(&[])?;
        let mut session = first.take().map_or_else(|| Session::open(&settings), Ok)?;
        metrics.health.set_ready(true);
        let outcome = pump(&mut session, &mut delivery, &mut parcel, stop);
        metrics.health.set_ready(false);
        parcel.clear();
        outcome.inspect_err(|_| delivery.outlet.sink.abort())
    };
    retrying(&feed.name, metrics, stop, work).map(drop)
}

fn pump(
    session: &mut Session,
    delivery: &mut Delivery,
    parcel: &mut Parcel,
    stop: &Stop,
) -> Result<()> {
    let (mut committed_at, metrics) = (Instant::now(), Arc::clone(&delivery.outlet.metrics));
    loop {
        metrics.health.note(Trouble::Stalled(0), false);
        session.fill(
            parcel,
            if session.unacknowledged() > 0 {
                LULL
            } else {
                TICK
            },
        )?;
        metrics.health.note(Trouble::Stalled(0), true);
        let (is_lull, is_stopping) = (parcel.values.is_empty(), stop.is_requested());
        if !is_lull {
            delivery.deliver(parcel)?;
            parcel.clear();
        }
        let is_time = is_lull || committed_at.elapsed() >= TICK;
        if session.unacknowledged() > 0
            && (is_time
                || is_stopping
                || session.unacknowledged() >= BATCH_MAX
                || delivery.outlet.sink.is_due())
        {
            delivery.outlet.commit(&Checkpoint {
                is_acknowledged: true,
                ..Checkpoint::default()
            })?;
            session.acknowledge()?;
            committed_at = Instant::now();
        }
        if session.unacknowledged() == 0 {
            metrics.health.note(Trouble::Failing(0), false);
        }
        if is_stopping {
            return Ok(());
        }
    }
}

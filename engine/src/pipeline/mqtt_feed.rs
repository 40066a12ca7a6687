//! Runs a feed of the `mqtt` source. A message leaves the inbox, and is acknowledged, only once it
//! is durable in the sink or the rejects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Delivery, inference, retrying};
use crate::config::{Feed, SinkType};
use crate::connectors::mqtt::{self, Inbox, Settings};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::observe::metrics::{Metrics, Trouble};
use crate::rejects;
use crate::runtime::parcel::Parcel;
use crate::sink::Checkpoint;
use crate::support::stop::Stop;

const TICK: Duration = Duration::from_millis(100);
/// A broker sends only so much before it is acknowledged, so a pause this short ends a batch.
const LULL: Duration = Duration::from_millis(1);
const BATCH_MAX: usize = 10_000;

pub fn run_mqtt(mut feed: Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<()> {
    let settings = Settings::new(&feed)?;
    // A sink that cannot be opened should stop the feed before it takes any message.
    let delivery = if feed.has_definition() {
        Some(open_delivery(&feed, metrics, stop)?)
    } else {
        None
    };
    let inbox = mqtt::start(&feed, settings)?;
    let delivered = deliver_all(&mut feed, delivery, &inbox, metrics, stop);
    metrics.health.set_ready(false);
    let outcome = delivered.and(inbox.close());

    let lost = inbox.qos0_count();
    if lost == 0 {
        return outcome;
    }
    let loss =
        format!("{lost} QoS 0 messages were not committed, and the broker will not repeat them");
    match outcome {
        Ok(()) => Err(Error::Failed(loss)),
        Err(error) => {
            log::error(format_args!("{}: {loss}", feed.name));
            Err(error)
        }
    }
}

fn open_delivery(feed: &Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<Delivery> {
    let sink = super::destination(feed, stop)?.open()?;
    Delivery::new(feed, sink, rejects::open(feed)?, metrics)
}

fn deliver_all(
    feed: &mut Feed,
    delivery: Option<Delivery>,
    inbox: &Inbox,
    metrics: &Arc<Metrics>,
    stop: &Stop,
) -> Result<()> {
    let delivery = match delivery {
        Some(delivery) => delivery,
        None if infer_definition(feed, inbox, stop)? => open_delivery(feed, metrics, stop)?,
        None => return Ok(()),
    };
    if feed.sink.kind == SinkType::Geoparquet {
        log::warn(format_args!(
            "{}: MQTT waits for each acknowledgement, so the files will be small; go through Kafka",
            feed.name
        ));
    }
    let mut pump = Pump {
        delivery,
        inbox,
        metrics,
        stop,
    };
    if retrying(&feed.name, metrics, stop, || pump.attempt())?.is_some() {
        return Ok(());
    }

    // The stop came while the sink was failing. Only QoS 0 messages are worth waiting for.
    inbox.drain();
    let deadline = Instant::now() + feed.source.drain_timeout();
    let attempt = || {
        if inbox.qos0_count() == 0 || Instant::now() > deadline {
            return Ok(());
        }
        pump.attempt()
    };
    retrying(&feed.name, metrics, &Stop::default(), attempt).map(drop)
}

/// Waits for records. Returns false if the client ended first.
fn infer_definition(feed: &mut Feed, inbox: &Inbox, stop: &Stop) -> Result<bool> {
    while inbox.outcome().is_none() {
        if stop.is_requested() {
            inbox.drain();
        }
        let sample = inference::sample_of(feed, &mqtt::sample(inbox, TICK))?;
        if inference::infer_and_save(feed, &sample)? {
            inbox.rewind();
            return Ok(true);
        }
        inbox.release(inbox.taken());
    }
    Ok(false)
}

/// Moves messages from the inbox to the sink.
struct Pump<'a> {
    delivery: Delivery,
    inbox: &'a Inbox,
    metrics: &'a Metrics,
    stop: &'a Stop,
}

impl Pump<'_> {
    /// Runs until the client ends or the sink fails. The next attempt starts at the last commit.
    fn attempt(&mut self) -> Result<()> {
        self.delivery.outlet.sink.claim(&[])?;
        let outcome = self.run();
        if outcome.is_err() {
            self.metrics.health.set_ready(false);
            self.delivery.outlet.abort();
            self.inbox.rewind();
        }
        outcome
    }

    fn run(&mut self) -> Result<()> {
        let health = &self.metrics.health;
        let mut parcel = Parcel::default();
        let mut committed_at = Instant::now();
        while self.inbox.taken() > 0 || self.inbox.outcome().is_none() {
            if self.stop.is_requested() {
                self.inbox.drain();
            }
            let is_subscribed = self.inbox.is_subscribed();
            health.set_ready(is_subscribed);
            health.note(Trouble::Unreachable, !is_subscribed);

            let patience = if self.inbox.taken() > 0 { LULL } else { TICK };
            parcel.clear();
            self.inbox.fill(&mut parcel, patience);

            health.note(Trouble::Stalled(0), true);
            let is_lull = parcel.values.is_empty();
            if !is_lull {
                self.deliver(&mut parcel)?;
            }
            let taken = self.inbox.taken();
            let is_due = is_lull
                || committed_at.elapsed() >= TICK
                || taken >= BATCH_MAX
                || self.delivery.outlet.sink.is_due();
            if taken > 0 && is_due {
                self.commit(taken)?;
                committed_at = Instant::now();
            }
            health.note(Trouble::Stalled(0), false);
            if self.inbox.taken() == 0 {
                health.note(Trouble::Failing(0), false);
            }
        }
        Ok(())
    }

    fn deliver(&mut self, parcel: &mut Parcel) -> Result<()> {
        let taken_before = self.inbox.taken() - parcel.values.len();
        let outcome = self.delivery.deliver(parcel);
        // With `rejects.stop`, the messages before the bad one are still delivered.
        if let Some(bad_message) = self.delivery.outlet.stopped_at.take() {
            self.commit(taken_before + bad_message)?;
        }
        outcome
    }

    fn commit(&mut self, messages: usize) -> Result<()> {
        self.delivery.outlet.commit(&mut Checkpoint {
            is_acknowledged: true,
            ..Checkpoint::default()
        })?;
        self.inbox.release(messages);
        Ok(())
    }
}

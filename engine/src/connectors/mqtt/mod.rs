//! The `mqtt` source, for MQTT 3.1.1.
//!
//! A thread of its own talks to the broker, so that nothing a sink does can end the connection. It puts messages into
//! an [`Inbox`], where they stay until the feed has committed them. Only then are they acknowledged.

mod client;
mod clock;
mod connection;
mod filter;
mod inbox;
mod record;
mod session;
mod settings;
mod socket;
mod source;
mod strays;

use std::sync::Arc;
use std::time::Duration;

use self::inbox::Inbox;
use self::settings::ClientOptions;
pub use self::settings::MqttSourceSettings;
use self::source::OpenSinks;
use super::source::{Feed, MessageSample, Resources, SourceConnector, SourceSample};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::runtime::sink::SinkIndex;
use crate::settings::{Bound, Section, SourceFacts};
use crate::support::stop::Stop;

/// How long a sample goes on after its first message.
const SAMPLE_TIME: Duration = Duration::from_secs(2);
/// How soon a feed that waits for its first message notices a stop.
const TICK: Duration = Duration::from_millis(100);

impl SourceConnector for MqttSourceSettings {
    fn facts(&self, section: &Section) -> SourceFacts {
        SourceFacts {
            topics: self.topics.clone(),
            is_mqtt: true,
            ..SourceFacts::new(section)
        }
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn check_connection(&self, feed: &dyn Feed) -> Result<()> {
        let inbox = client::start_temporary(ClientOptions::new(self, feed.context())?)?;
        inbox.await_subscription();
        inbox.close()?;
        log::info("ok: the connection, the login and the subscriptions");
        Ok(())
    }

    /// It uses a temporary session, which takes nothing from the feed's and leaves nothing behind.
    fn sample(&self, feed: &dyn Feed, wait: Duration) -> Result<Box<dyn SourceSample>> {
        let inbox = client::start_temporary(ClientOptions::new(self, feed.context())?)?;
        inbox.await_subscription();
        let parcel = take_sample(&inbox, wait);
        inbox.close()?;
        Ok(Box::new(MessageSample::new(feed.decoding(), parcel)?))
    }

    fn run(&self, feed: &mut dyn Feed, resources: &Resources) -> Result<()> {
        let settings = ClientOptions::new(self, feed.context())?;
        // A sink that cannot be opened should stop the feed before it takes any message.
        let mut sinks = None;
        if feed.decoding().has_definition() {
            sinks = Some(OpenSinks::new(feed, resources)?);
        }
        let inbox = client::start(feed.context(), settings)?;
        let delivered = deliver(feed, sinks, &inbox, resources);
        resources.metrics.health.set_ready(false);
        let outcome = delivered.and(inbox.close());

        let lost = inbox.qos0_count();
        if lost == 0 {
            return outcome;
        }
        let loss = format!(
            "{lost} QoS 0 messages were not committed, and the broker will not redeliver them"
        );
        if outcome.is_ok() {
            return Err(Error::Failed(loss));
        }
        log::error(format_args!("{}: {loss}", feed.context().name));
        outcome
    }

    fn seek(&self, feed: &mut dyn Feed, to: &Bound, sink: Option<SinkIndex>) -> Result<()> {
        if *to != Bound::Latest || sink.is_some() {
            return Err(Error::Config(
                "the mqtt source has no offsets to move; use `seek --to latest` to continue after a lost session".into(),
            ));
        }
        client::accept_loss(feed.context(), &ClientOptions::new(self, feed.context())?)
    }
}

/// `sinks` is `None` if the feed has no definition yet.
fn deliver(
    feed: &mut dyn Feed,
    sinks: Option<OpenSinks>,
    inbox: &Arc<Inbox>,
    resources: &Resources,
) -> Result<()> {
    let sinks = match sinks {
        Some(sinks) => sinks,
        None if infer_definition(feed, inbox, resources.stop)? => OpenSinks::new(feed, resources)?,
        None => return Ok(()),
    };
    sinks.run(feed, inbox, resources)
}

/// Waits for records. Returns false if the client ended first.
fn infer_definition(feed: &mut dyn Feed, inbox: &Inbox, stop: &Stop) -> Result<bool> {
    while inbox.outcome().is_none() {
        if stop.is_requested() {
            inbox.drain();
        }
        let parcel = take_sample(inbox, TICK);
        if feed.infer_and_save(&feed.decoding().sample_of(&parcel))? {
            // The sampled messages stay in the inbox, where the lane will start.
            return Ok(true);
        }
        inbox.release_to(inbox.released() + parcel.values.len() as i64);
    }
    Ok(false)
}

/// Takes what comes within `wait`, and for a short time after the first message.
fn take_sample(inbox: &Inbox, wait: Duration) -> Parcel {
    let mut parcel = Parcel::default();
    inbox.fill(&mut parcel, wait);
    while !parcel.values.is_empty() && !parcel.is_full() && inbox.outcome().is_none() {
        let Some(left) = SAMPLE_TIME.checked_sub(parcel.manifest.read_at.elapsed()) else {
            break;
        };
        inbox.fill(&mut parcel, left);
    }
    parcel
}

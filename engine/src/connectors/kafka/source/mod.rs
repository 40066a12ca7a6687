//! The `kafka` source reads topics in a consumer group, of which each [lane](crate::runtime#glossary) is one member.
//!
//! | Module | Job |
//! |---|---|
//! | [`supervisor`], [`monitor`], [`shared`] | Start the lanes, and watch them |
//! | [`consumer`], [`emitter`] | The two halves of one lane's source |
//! | [`start_offsets`], [`loss`], [`last_seen`] | Find where each sink stands, and whether Kafka has lost anything |
//! | [`safeguards`], [`rivals`], [`keying`], [`advice`] | Refuse a start that would lose or repeat rows, and say how to go on |
//! | [`seek`], [`sample`], [`status`] | The commands that join no group |

mod advice;
mod bounds;
mod consumer;
mod emitter;
mod keying;
mod last_seen;
mod loss;
mod monitor;
mod rivals;
mod safeguards;
mod sample;
mod seek;
mod shared;
mod start_offsets;
mod status;
mod supervisor;
mod topics;

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use self::start_offsets::StartOffsets;
use self::supervisor::Supervisor;
use self::topics::Topics;
use super::client::{ClientSettings, Cluster};
use super::fetch::{FetcherChoice, FetcherSetting};
use super::state::StateTopic;
use crate::connectors::sink::{ConnectedSink, StoredPositions, own_positions};
use crate::connectors::source::{Feed, MessageSample, Resources, SourceConnector, SourceSample};
use crate::connectors::status::SourceStatus;
use crate::error::Result;
use crate::observe::log;
use crate::runtime::position::{Partition, Positions, positions_of_sink};
use crate::runtime::sink::{SinkIndex, SinkLabel};
use crate::settings::{
    Auth, Bound, Connection, FeedContext, PropertyList, Section, SourceFacts, values,
};
use crate::support::retry::{retry_briefly, retry_through_failover};
use crate::support::stop::Stop;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct KafkaSourceSettings {
    #[serde(deserialize_with = "values::list")]
    brokers: Vec<String>,
    #[serde(deserialize_with = "values::list")]
    topics: Vec<String>,
    group_id: Option<String>,
    consumers: Option<NonZero<u8>>,
    pin: Pinning,
    fetcher: FetcherSetting,
    #[serde(deserialize_with = "Bound::deserialize_start")]
    start: Option<Bound>,
    end: Option<Bound>,
    fail_on_data_loss: Option<bool>,
    properties_file: Option<PathBuf>,
    properties: PropertyList,
    auth: Auth,
}

/// Whether each lane thread is pinned to a core.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
enum Pinning {
    /// Only if there are enough cores.
    #[default]
    Auto,
    Always,
    Never,
}

impl TryFrom<Value> for Pinning {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match values::scalar(value).as_deref() {
            Some("auto") => Ok(Self::Auto),
            Some("true") => Ok(Self::Always),
            Some("false") => Ok(Self::Never),
            _ => Err("expected \"auto\", true or false"),
        }
    }
}

impl SourceConnector for KafkaSourceSettings {
    fn facts(&self, section: &Section) -> SourceFacts {
        SourceFacts {
            connection: Connection {
                section: section.clone(),
                brokers: self.brokers.clone(),
                properties_file: self.properties_file.clone(),
                properties: self.properties.clone(),
                auth: self.auth.clone(),
            },
            topics: self.topics.clone(),
            group_id: self.group_id.clone(),
            is_kafka: true,
            is_mqtt: false,
        }
    }

    fn is_bounded(&self) -> bool {
        self.end.is_some()
    }

    fn start(&self) -> Bound {
        self.start.clone().unwrap_or(Bound::Earliest)
    }

    fn lanes_wanted(&self, by_cores: usize) -> usize {
        self.consumers.map_or(by_cores, |count| count.get().into())
    }

    fn check_connection(&self, feed: &dyn Feed) -> Result<()> {
        let partitions = Topics::look_up(feed.context())?.partitions.len();
        log::info(format_args!(
            "ok: the connection, the login and the topics, with {partitions} partitions"
        ));
        let lanes = self.lanes_wanted(1);
        if lanes > partitions {
            log::warn(format_args!(
                "{lanes} consumers for {partitions} partitions: {} will be idle; lower source.consumers",
                lanes - partitions
            ));
        }
        Ok(())
    }

    fn check_positions(&self, feed: &dyn Feed, sinks: &[ConnectedSink]) -> Result<()> {
        let stored = safeguards::read_stored(sinks)?;
        let topics = Topics::look_up(feed.context())?;
        let offsets = StartOffsets::load(self, feed, topics, &own_positions(&stored))?;
        offsets.warn_of_losses(&safeguards::check_start(&offsets, sinks, &stored)?);
        safeguards::announce_new_sinks(&offsets, &stored);
        log::info(format_args!(
            "ok: the offsets of the group `{}`",
            offsets.topics.cluster.settings.group_id
        ));
        let Topics {
            cluster,
            partitions,
            ..
        } = &offsets.topics;
        let Some(state_topic) = StateTopic::new(feed.context(), cluster, partitions)? else {
            return Ok(());
        };
        log::info(format_args!(
            "ok: {}",
            retry_briefly(|| state_topic.check())?
        ));
        let fetcher = FetcherChoice::new(self.fetcher, feed.context(), &cluster.settings)?;
        keying::check(feed, &offsets, sinks, &fetcher)
    }

    fn sample(&self, feed: &dyn Feed, wait: Duration) -> Result<Box<dyn SourceSample>> {
        let topics = Topics::look_up(feed.context())?;
        let cluster = &topics.cluster;
        let fetcher = FetcherChoice::new(self.fetcher, feed.context(), &cluster.settings)?;
        let parcel = retry_briefly(|| {
            let from =
                bounds::offsets(cluster, &self.start(), Bound::EARLIEST, &topics.partitions)?;
            sample::take_sample(cluster, &fetcher, &from, wait, &Stop::default())
        })?;
        Ok(Box::new(MessageSample::new(feed.decoding(), parcel)?))
    }

    fn run(&self, feed: &mut dyn Feed, resources: &Resources) -> Result<()> {
        if !feed.decoding().has_definition()
            && !sample::infer_definition(self, feed, resources.stop)?
        {
            return Ok(());
        }
        Supervisor::prepare(self, feed, resources)?.run()
    }

    fn seek(&self, feed: &mut dyn Feed, to: &Bound, sink: Option<SinkIndex>) -> Result<()> {
        seek::seek(self, feed, to, sink)
    }

    fn status(&self, feed: &dyn Feed, stored: &[Option<StoredPositions>]) -> Result<SourceStatus> {
        status::status(self, feed, stored)
    }

    fn kept_positions(
        &self,
        context: &FeedContext,
        sink: &SinkLabel,
        topic: Option<&str>,
    ) -> Result<Positions> {
        let Some(topic) = topic.filter(|topic| self.topics.iter().any(|read| read == topic)) else {
            return Ok(Positions::new());
        };
        let cluster = Cluster::connect(&ClientSettings::for_source(context)?)?;
        let in_group = retry_through_failover(|| {
            let count = cluster.partition_count(topic)?.unwrap_or(0) as i32;
            let partitions: Vec<_> = (0..count)
                .map(|index| Partition::new(topic, index))
                .collect();
            cluster.committed(&partitions)
        })?;
        Ok(positions_of_sink(&in_group, &sink.id))
    }
}

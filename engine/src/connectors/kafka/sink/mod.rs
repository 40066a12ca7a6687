//! The `kafka` sink writes events as messages.
//!
//! On the source's own cluster it writes them in transactions, which also commit the consumer group's offsets. That
//! makes delivery exactly once. On any other cluster it is at least once.

mod avro;
mod encoder;
mod everyware;
mod field;
mod inspection;
mod journal;
mod settings;
mod writer;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;
use geosluice_parse::{Cause, Fault};

use self::encoder::FieldEncoder;
use self::everyware::TopicRules;
pub use self::settings::KafkaSinkSettings;
use self::writer::KafkaWriter;
use super::client::{ClientSettings, Cluster, TargetTopics, TopicLimits};
use crate::connectors::sink::{Destination, SinkContext};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::SinkId;
use crate::runtime::sink::{PositionStore, Sink};
use crate::support::retry::retry_through_failover;

/// How long a topic that cannot be written to is not asked about again.
const UNUSABLE_TOPIC_MEMORY: Duration = Duration::from_secs(30);

/// How the topic of each message is chosen.
enum Routing {
    OneTopic(String),
    Rules(TopicRules),
}

struct KafkaDestination(Arc<SharedByLanes>);

struct SharedByLanes {
    feed_name: String,
    sink_id: SinkId,
    is_on_source_cluster: bool,
    /// The group whose offsets are committed with the messages. With none, there are no transactions.
    transactional_group: Option<String>,
    journal_topic: String,
    routing: Routing,
    /// As the feed file has them.
    rule_texts: Vec<String>,
    key: FieldEncoder,
    value: FieldEncoder,
    targets: TargetTopics,
    /// Topics that a rule gave and that cannot be written to, each with when and why that was found.
    unusable_topics: Mutex<HashMap<String, (Instant, Fault)>>,
}

impl KafkaDestination {
    fn connect(
        settings: &KafkaSinkSettings,
        context: &SinkContext,
        events: &SchemaRef,
    ) -> Result<Self> {
        let routing = Routing::new(settings, context)?;
        let key = FieldEncoder::for_key(settings, context, events)?;
        let value = FieldEncoder::for_value(settings, context, events)?;
        let connection = settings.connection(&context.section);
        let client_settings = ClientSettings::for_output(context.feed, &connection, None)?;
        let cluster = Cluster::connect(&client_settings)?;
        let wants_transactions = settings.transactions != Some(false);
        let source_group = source_group_on(&cluster, context, wants_transactions)?;
        if source_group.is_some() && routing.leads_back_to(&context.feed.source.topics) {
            let message =
                "the feed also reads this topic, so it would consume its own output and never end";
            return Err(context.section.error("topic", message));
        }
        let journal_name = settings.topic.as_ref().or(source_group.as_ref());
        let journal_topic = journal::topic_of(journal_name.map_or("", String::as_str));
        Ok(Self(Arc::new(SharedByLanes {
            feed_name: context.feed.name.clone(),
            sink_id: context.label.id.clone(),
            is_on_source_cluster: source_group.is_some(),
            transactional_group: if wants_transactions {
                source_group
            } else {
                None
            },
            journal_topic,
            routing,
            rule_texts: settings.topic_rules.clone(),
            key,
            value,
            targets: TargetTopics::new(cluster),
            unusable_topics: Mutex::default(),
        })))
    }
}

/// The feed's consumer group, if its source is `cluster`.
fn source_group_on(
    cluster: &Cluster,
    context: &SinkContext,
    wants_transactions: bool,
) -> Result<Option<String>> {
    let feed = context.feed;
    if !feed.source.is_kafka {
        return Ok(None);
    }
    let source = Cluster::connect(&ClientSettings::for_source(feed)?)?;
    if retry_through_failover(|| source.is_same_as(cluster, &feed.source.topics))? {
        return Ok(Some(source.settings.group_id.clone()));
    }
    if source.id == cluster.id && wants_transactions {
        log::warn_once(format!(
            "{}: {}'s brokers have the source's cluster id, but not its topics, so they are treated as \
             another cluster, and delivery to them is at least once",
            feed.name, context.label
        ));
    }
    Ok(None)
}

impl Routing {
    fn new(settings: &KafkaSinkSettings, context: &SinkContext) -> Result<Self> {
        let has_rules = !settings.topic_rules.is_empty();
        match &settings.topic {
            Some(topic) if !has_rules && everyware::is_legal_topic(topic) => {
                Ok(Self::OneTopic(topic.clone()))
            }
            // MQTT has a default rule.
            None if has_rules || context.feed.source.is_mqtt => {
                TopicRules::new(&settings.topic_rules)
                    .map(Self::Rules)
                    .map_err(|why| context.section.error("topic_rules", why))
            }
            _ => Err(context.section.error(
                "topic",
                "set one topic whose name consists of letters, digits, `.`, `_` and `-`, or set topic_rules",
            )),
        }
    }

    /// The topic for a message that was read from `source_topic`.
    fn topic_for(&self, source_topic: &str) -> Result<Cow<'_, str>, Fault> {
        match self {
            Self::OneTopic(topic) => Ok(topic.into()),
            Self::Rules(rules) => rules.destination(source_topic).map(Cow::from),
        }
    }

    /// Whether a message of one of these topics would be written to one of them.
    fn leads_back_to(&self, source_topics: &[String]) -> bool {
        let is_read = |topic: Cow<str>| source_topics.iter().any(|read| *read == topic);
        let mut sources = source_topics.iter();
        sources.any(|source| self.topic_for(source).is_ok_and(is_read))
    }
}

impl SharedByLanes {
    /// A topic's limits on messages. The inner error says that a rule has given a topic which cannot be written to.
    ///
    /// Any MQTT device can publish under an account that has no Kafka topic, which must not stop the feed.
    fn limits(&self, topic: &str) -> Result<Result<TopicLimits, Fault>> {
        let mut unusable = self.unusable_topics.lock().unwrap();
        unusable.retain(|_, (since, _)| since.elapsed() < UNUSABLE_TOPIC_MEMORY);
        if let Some((_, fault)) = unusable.get(topic) {
            return Ok(Err(fault.clone()));
        }
        match self.targets.limits(topic) {
            Ok(limits) => Ok(Ok(limits)),
            Err(Error::Failed(why)) if matches!(self.routing, Routing::Rules(_)) => {
                let fault = Fault::new(Cause::Sink, why);
                unusable.insert(topic.into(), (Instant::now(), fault.clone()));
                Ok(Err(fault))
            }
            Err(error) => Err(error),
        }
    }
}

impl Destination for KafkaDestination {
    fn open(&self) -> Result<Box<dyn Sink>> {
        let shared = &self.0;
        shared.key.register()?;
        shared.value.register()?;
        if let Routing::OneTopic(topic) = &shared.routing {
            retry_through_failover(|| shared.targets.limits(topic))?;
        }
        Ok(Box::new(KafkaWriter::new(Arc::clone(shared))))
    }

    fn check(&self) -> Result<()> {
        let Routing::OneTopic(topic) = &self.0.routing else {
            return Ok(());
        };
        let cluster = &self.0.targets.cluster;
        if cluster.partition_count(topic)?.is_none() {
            let missing = cluster.missing(topic);
            log::warn(format_args!(
                "{missing}; the feed will ask the broker to create it"
            ));
        }
        Ok(())
    }

    fn place(&self) -> Result<Option<String>> {
        let shared = &self.0;
        let Routing::OneTopic(topic) = &shared.routing else {
            return Ok(None);
        };
        // Two clusters may have one cluster id.
        let cluster = &shared.targets.cluster;
        let mut ids = cluster.topic_ids(std::slice::from_ref(topic))?;
        let topic_id = ids.remove(&**topic).unwrap_or_default();
        Ok(Some(format!(
            "kafka {} {} {topic} {topic_id}\n",
            cluster.id, shared.is_on_source_cluster
        )))
    }

    fn identity(&self) -> Result<String> {
        let shared = &self.0;
        let cluster = &shared.targets.cluster;
        let topics = match &shared.routing {
            Routing::Rules(_) => shared.rule_texts.join("\n"),
            Routing::OneTopic(topic) if shared.is_on_source_cluster => topic.clone(),
            // The id tells it from the topic of that name on a cluster with the same cluster id.
            Routing::OneTopic(topic) => {
                shared.targets.limits(topic)?;
                let mut ids = cluster.topic_ids(std::slice::from_ref(topic))?;
                format!("{topic} {}", ids.remove(topic.as_str()).unwrap_or_default())
            }
        };
        Ok(format!("kafka {} {topics}", cluster.id))
    }

    fn position_store(&self) -> PositionStore {
        match self.0.transactional_group {
            Some(_) => PositionStore::Transaction,
            None => PositionStore::Source,
        }
    }

    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        if self.0.transactional_group.is_none() {
            return asked.unwrap_or(Duration::from_secs(1));
        }
        // Consumers see nothing of a transaction until it ends, and the broker aborts one that lasts too long.
        let interval = asked.unwrap_or(Duration::from_millis(100));
        interval.min(writer::TRANSACTION_TIMEOUT / 4)
    }
}

//! Events as Kafka messages. On the source's own cluster they are written in transactions, with the positions.

mod everyware;
mod journal;
mod part;
mod writer;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_schema::SchemaRef;
use geosluice_parse::{Cause, Fault};

use self::everyware::Rules;
use self::part::Part;
use crate::config::{Feed, SourceType};
use crate::connectors::kafka::client::{ClientSettings, Cluster, Targets, Terms};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::sink::{Destination, Keeper, Sink};
use crate::support::retry::retry_through_failover;

enum Topics {
    One(String),
    Rules(Rules),
}

/// What the lanes share.
struct Outbound {
    feed: String,
    is_on_source_cluster: bool,
    /// The topic of the replay's journal.
    journal: String,
    topics: Topics,
    /// As the feed file has them.
    rules: Vec<String>,
    key: Part,
    value: Part,
    targets: Targets,
    /// Topics that a rule gave and that cannot be written to, with when that was found.
    closed: Mutex<HashMap<String, (Instant, Fault)>>,
    /// The group whose positions are committed with the messages, if they are.
    group: Option<String>,
}

pub struct Kafka(Arc<Outbound>);

impl Kafka {
    pub fn new(feed: &Feed, events: &SchemaRef) -> Result<Self> {
        let sink = &feed.sink;
        let document = &feed.document;
        let topics = match &sink.topic {
            Some(topic) if sink.topic_rules.is_empty() && everyware::is_legal_topic(topic) => {
                Topics::One(topic.clone())
            }
            None if !sink.topic_rules.is_empty() || feed.source.kind == SourceType::Mqtt => {
                Topics::Rules(
                    Rules::new(&sink.topic_rules)
                        .map_err(|why| document.error("sink.topic_rules", why))?,
                )
            }
            _ => {
                return Err(document.error(
                    "sink.topic",
                    "name one topic of letters, digits, `.`, `_` and `-`, or set topic_rules",
                ));
            }
        };
        let key = Part::key(feed, events)?;
        let value = Part::value(feed, events)?;
        let cluster = Cluster::connect(&ClientSettings::for_sink(feed)?)?;
        let group = group_on(&cluster, feed)?;
        let is_read = |topic: &String| match &topics {
            Topics::One(own) => own == topic,
            Topics::Rules(rules) => feed
                .source
                .topics
                .iter()
                .any(|source| rules.destination(source).as_ref() == Ok(topic)),
        };
        if group.is_some() && feed.source.topics.iter().any(is_read) {
            return Err(document.error(
                "sink.topic",
                "the feed reads this topic, so it would never end",
            ));
        }
        let is_on_source_cluster = group.is_some();
        let journal = journal::topic_of(
            sink.topic
                .as_deref()
                .or(group.as_deref())
                .unwrap_or_default(),
        );
        let rules = sink.topic_rules.clone();
        let group = group.filter(|_| sink.transactions != Some(false));
        Ok(Self(Arc::new(Outbound {
            feed: feed.name.clone(),
            is_on_source_cluster,
            journal,
            rules,
            topics,
            key,
            value,
            targets: Targets::new(cluster),
            closed: Mutex::default(),
            group,
        })))
    }
}

/// The feed's group, if its source is `cluster`.
fn group_on(cluster: &Cluster, feed: &Feed) -> Result<Option<String>> {
    if feed.source.kind != SourceType::Kafka {
        return Ok(None);
    }
    let source = Cluster::connect(&ClientSettings::for_source(feed)?)?;
    if retry_through_failover(|| source.is_same_as(cluster, &feed.source.topics))? {
        return Ok(Some(source.settings.group_id.clone()));
    }
    if source.id == cluster.id && feed.sink.transactions != Some(false) {
        log::warn_once(format!(
            "{}: the sink's brokers have the source's cluster id, but do not show its topics, \
             so they are taken for another cluster and get each record at least once",
            feed.name
        ));
    }
    Ok(None)
}

impl Outbound {
    /// Any device can name an account that has no topic, which must not stop the route for all others.
    fn terms(&self, topic: &str) -> Result<Result<Terms, Fault>> {
        const ASK_AGAIN_AFTER: Duration = Duration::from_secs(30);
        let mut closed = self.closed.lock().unwrap();
        closed.retain(|_, (since, _)| since.elapsed() < ASK_AGAIN_AFTER);
        if let Some((_, fault)) = closed.get(topic) {
            return Ok(Err(fault.clone()));
        }
        match (self.targets.terms(topic), &self.topics) {
            (Err(Error::Failed(why)), Topics::Rules(_)) => Ok(Err(closed
                .entry(topic.into())
                .or_insert((Instant::now(), Fault::new(Cause::Sink, why)))
                .1
                .clone())),
            (terms, _) => terms.map(Ok),
        }
    }

    fn topic(&self, source: &str) -> Result<Cow<'_, str>, Fault> {
        match &self.topics {
            Topics::One(topic) => Ok(topic.into()),
            Topics::Rules(rules) => rules.destination(source).map(Cow::from),
        }
    }
}

impl Destination for Kafka {
    fn open(&self) -> Result<Box<dyn Sink>> {
        self.0.key.register()?;
        self.0.value.register()?;
        if let Topics::One(topic) = &self.0.topics {
            retry_through_failover(|| self.0.targets.terms(topic))?;
        }
        Ok(Box::new(writer::Writer::new(Arc::clone(&self.0))))
    }

    fn check(&self) -> Result<()> {
        let Topics::One(topic) = &self.0.topics else {
            return Ok(());
        };
        let cluster = &self.0.targets.cluster;
        if cluster.partition_count(topic)?.is_none() {
            let missing = cluster.missing(topic);
            log::warn(format_args!(
                "{missing}; the feed will ask the broker to make it"
            ));
        }
        Ok(())
    }

    fn identity(&self) -> Result<String> {
        let Outbound {
            topics, targets, ..
        } = &*self.0;
        let destination = match topics {
            Topics::Rules(_) => self.0.rules.join("\n"),
            Topics::One(topic) if self.0.is_on_source_cluster => topic.clone(),
            // The id tells it from the topic of that name on a cluster with the same cluster id.
            Topics::One(topic) => {
                targets.terms(topic)?;
                let mut ids = targets.cluster.topic_ids(std::slice::from_ref(topic))?;
                format!("{topic} {}", ids.remove(&**topic).unwrap_or_default())
            }
        };
        Ok(format!("kafka {} {destination}", targets.cluster.id))
    }

    fn keeper(&self) -> Keeper {
        if self.0.group.is_some() {
            Keeper::Transaction
        } else {
            Keeper::Group
        }
    }

    /// Readers see nothing of a transaction until it ends.
    fn commit_interval(&self, asked: Option<Duration>) -> Duration {
        match self.0.group {
            Some(_) => asked
                .unwrap_or(Duration::from_millis(100))
                .min(writer::TRANSACTION_TIMEOUT / 4),
            None => asked.unwrap_or(Duration::from_secs(1)),
        }
    }
}

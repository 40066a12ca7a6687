//! Produces the messages of one [lane](crate::runtime#glossary) of the Kafka sink, in transactions where those apply.

use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::{Cause, Fault};
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::Header;
use rdkafka::producer::{BaseRecord, Producer as _, PurgeConfig};

use super::encoder::FieldEncoder;
use super::{SharedByLanes, journal};
use crate::connectors::kafka::client::{MessageSizeLimits, Producer, TopicLimits, commit_list};
use crate::error::{Error, Result};
use crate::runtime::events::{Events, Refusals};
use crate::runtime::position::Positions;
use crate::runtime::sink::{Checkpoint, Commit, Sink};

/// A killed node's open transaction holds consumers up for this long.
pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);
/// The most that a header takes in a message beside its name and value.
const HEADER_OVERHEAD: usize = 10;

pub struct KafkaWriter {
    shared: Arc<SharedByLanes>,
    /// Stays with the lane, so that its next producer ends what the last one left open.
    transactional_id: String,
    producer: Option<Producer>,
    /// The smallest and the largest message limit of the topics that were known when the producer was made.
    producer_limits: MessageSizeLimits,
    is_in_transaction: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

/// Decides whether a transaction's failure is transient. It is, unless a permission or a feature is missing or the
/// timeout is invalid.
fn classify<T>(outcome: KafkaResult<T>) -> Result<T> {
    use RDKafkaErrorCode::*;
    let error = match outcome {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let code = match &error {
        KafkaError::Transaction(inner) => Some(inner.code()),
        other => other.rdkafka_error_code(),
    };
    let is_lasting = matches!(
        code,
        Some(
            TransactionalIdAuthorizationFailed
                | ClusterAuthorizationFailed
                | GroupAuthorizationFailed
                | TopicAuthorizationFailed
                | UnsupportedFeature
                | InvalidTransactionTimeout
        )
    );
    if is_lasting {
        return Err(Error::Failed(format!(
            "{error}; grant the user Write on the transactional IDs that start with the group's name, or \
             set sink.transactions = false"
        )));
    }
    Err(Error::Transient(error.to_string()))
}

fn check_fits(limits: TopicLimits, topic: &str, has_key: bool, len: usize) -> Result<(), Fault> {
    let most = limits.record_bytes_max();
    if len > most {
        let reason = format!(
            "the message has {len} bytes, but `{topic}` accepts at most {most}; raise its max.message.bytes"
        );
        return Err(Fault::new(Cause::Sink, reason));
    }
    if limits.needs_key && !has_key {
        let reason = format!("`{topic}` is compacted, so every message needs a key; see sink.key");
        return Err(Fault::new(Cause::Sink, reason));
    }
    Ok(())
}

impl KafkaWriter {
    pub(super) fn new(shared: Arc<SharedByLanes>) -> Self {
        let group = shared.transactional_group.as_deref().unwrap_or_default();
        Self {
            transactional_id: format!("{group}-{:016x}", fastrand::u64(..)),
            shared,
            producer: None,
            producer_limits: MessageSizeLimits::default(),
            is_in_transaction: false,
            key: Vec::new(),
            value: Vec::new(),
        }
    }

    fn is_transactional(&self) -> bool {
        self.shared.transactional_group.is_some()
    }

    /// Makes a producer if there is none.
    fn connect(&mut self) -> Result<()> {
        if self.producer.is_some() {
            return Ok(());
        }
        let limits = self.shared.targets.size_limits();
        let mut config = self.shared.targets.producer_config();
        if self.is_transactional() {
            if config.get("transaction.timeout.ms").is_none() {
                let millis = TRANSACTION_TIMEOUT.as_millis().to_string();
                config.set("transaction.timeout.ms", millis);
            }
            config.set("transactional.id", &self.transactional_id);
            // librdkafka derives these from the transaction's timeout.
            config.remove("delivery.timeout.ms");
            config.remove("socket.timeout.ms");
        }
        let settings = &self.shared.targets.cluster.settings;
        let producer = Producer::new(settings, &config, &self.shared.feed_name)?;
        if self.is_transactional() {
            classify(producer.client.init_transactions(TRANSACTION_TIMEOUT))?;
        }
        self.producer = Some(producer);
        self.producer_limits = limits;
        Ok(())
    }

    fn producer(&self) -> &Producer {
        self.producer.as_ref().expect("the caller has connected")
    }

    /// Connects, and begins a transaction if one is needed and none is open.
    fn begin(&mut self) -> Result<()> {
        self.connect()?;
        if self.is_transactional() && !self.is_in_transaction {
            // It is set first, since a producer that fails to begin must be dropped too.
            self.is_in_transaction = true;
            classify(self.producer().client.begin_transaction())?;
        }
        Ok(())
    }

    /// Hands `take` the message of each event that its topic can hold, and returns the others.
    fn encode(
        &mut self,
        events: &Events,
        take: impl Fn(&Producer, BaseRecord<[u8], [u8]>) -> Result<()>,
    ) -> Result<Refusals> {
        let shared = &*self.shared;
        let producer = self.producer.as_ref().expect("the caller has connected");
        let key_columns = shared.key.select(events.columns());
        let value_columns = shared.value.select(events.columns());
        let write_key = shared.key.row_writer(events, &key_columns);
        let write_value = shared.value.row_writer(events, &value_columns);
        // The original bytes may need their headers, as for a schema's id.
        let copies_headers = matches!(shared.value, FieldEncoder::SourceValue);

        let mut refusals = Refusals::new();
        let mut last_topic = String::new();
        let mut limits = Ok(TopicLimits::default());
        for row in 0..events.len() {
            let envelope = events.envelope(row);
            self.key.clear();
            self.value.clear();
            let encoded = shared
                .routing
                .topic_for(envelope.topic())
                .and_then(|topic| {
                    let has_key = write_key(row, &mut self.key)?;
                    let has_value = write_value(row, &mut self.value)?;
                    Ok((topic, has_key, has_value))
                });
            let (topic, has_key, has_value) = match encoded {
                Ok(encoded) => encoded,
                Err(fault) => {
                    refusals.push((row, fault));
                    continue;
                }
            };
            if last_topic != topic {
                last_topic = topic.to_string();
                limits = shared.limits(&topic)?;
                // Trying again makes a producer for the new limits.
                if shared.targets.size_limits() != self.producer_limits {
                    return Err(Error::Transient(format!(
                        "the topic `{topic}` has a different message size limit, so the producer is recreated"
                    )));
                }
            }

            let mut record = BaseRecord::to(&topic);
            if has_key {
                record = record.key(&self.key[..]);
            }
            if has_value {
                record = record.payload(&self.value[..]);
            }
            let mut len = self.key.len() + self.value.len();
            if copies_headers {
                for (name, value) in envelope.headers() {
                    len += name.len() + value.map_or(0, <[u8]>::len) + HEADER_OVERHEAD;
                    let key = &String::from_utf8_lossy(name);
                    let headers = record.headers.unwrap_or_default();
                    record.headers = Some(headers.insert(Header { key, value }));
                }
            }
            let fits = |limits| check_fits(limits, &topic, has_key, len);
            match limits.clone().and_then(fits) {
                Ok(()) => take(producer, record)?,
                Err(fault) => refusals.push((row, fault)),
            }
        }
        producer.poll_deliveries()?;
        Ok(refusals)
    }

    /// Adds the consumer group's offsets to the open transaction. The broker refuses them from a former member.
    fn send_offsets(&self, checkpoint: &Checkpoint) -> Result<()> {
        if checkpoint.source_positions.is_empty() {
            return Ok(());
        }
        let membership = checkpoint.membership.clone();
        let membership = membership.and_then(|any| any.downcast::<ConsumerGroupMetadata>().ok());
        let membership = membership.expect("only a Kafka source has transactions");
        let offsets = commit_list(&checkpoint.source_positions);
        // librdkafka ignores this call's timeout while it waits for a coordinator that has gone.
        self.producer().client.call(
            TRANSACTION_TIMEOUT,
            "cannot add the offsets to the transaction",
            move |client| {
                classify(client.send_offsets_to_transaction(
                    &offsets,
                    &membership,
                    TRANSACTION_TIMEOUT,
                ))
            },
        )
    }

    /// A producer that has failed may refuse everything, so it is kept only if it had nothing under way.
    fn may_keep(&self, producer: &Producer) -> bool {
        self.is_transactional()
            && !self.is_in_transaction
            && producer.client.client().fatal_error().is_none()
            && self.producer_limits == self.shared.targets.size_limits()
    }
}

impl Sink for KafkaWriter {
    fn claim(&mut self) -> Result<Positions> {
        self.connect()?;
        Ok(Positions::new())
    }

    fn write(&mut self, events: &Events) -> Result<Refusals> {
        self.begin()?;
        self.encode(events, Producer::send)
    }

    fn refusals(&mut self, events: &Events) -> Result<Refusals> {
        self.connect()?;
        self.encode(events, |_, _| Ok(()))
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        let Some(group) = &self.shared.transactional_group else {
            return Ok(None);
        };
        // All replays to this sink have one id, so that each ends and fences the one before it.
        self.transactional_id = format!("{group}-replay-{}", self.shared.sink_id);
        self.producer = None;
        self.connect()?;
        journal::read(&self.shared.targets.cluster, &self.shared.journal_topic).map(Some)
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<Commit> {
        self.begin()?;
        let producer = self.producer();
        if !self.is_transactional() {
            producer.flush()?;
            return Ok(Commit::Done);
        }
        journal::append(producer, &self.shared.journal_topic, &checkpoint.replayed)?;
        producer.flush()?;
        self.send_offsets(checkpoint)?;
        classify(producer.client.commit_transaction(TRANSACTION_TIMEOUT))?;
        self.is_in_transaction = false;
        Ok(Commit::Done)
    }

    fn abort(&mut self) {
        let Some(producer) = self.producer.take() else {
            return;
        };
        if self.may_keep(&producer) {
            self.producer = Some(producer);
            return;
        }
        if self.is_in_transaction {
            self.is_in_transaction = false;
            producer.client.purge(PurgeConfig::default().queue());
            // If these fail, the lane's next producer or the broker ends the transaction.
            let _ = producer.client.flush(Duration::from_secs(1));
            let _ = producer.client.abort_transaction(Duration::from_secs(2));
        }
    }
}

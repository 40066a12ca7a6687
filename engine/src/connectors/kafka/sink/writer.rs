//! One lane's producer.

use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::{Cause, Fault};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::Header;
use rdkafka::producer::{BaseRecord, Producer as _};

use super::part::Part;
use super::{Outbound, journal};
use crate::connectors::kafka::client::{Producer, Terms, commit_list};
use crate::error::{Error, Result};
use crate::runtime::position::{Partition, Positions};
use crate::sink::{Batch, Checkpoint, Refused, Sink};

/// A killed node's open transaction holds readers up for this long.
pub const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Writer {
    outbound: Arc<Outbound>,
    /// Stays with the lane, so that its next producer ends what the last one left open.
    transactional_id: String,
    /// With the range of sizes that it was made for.
    producer: Option<(Producer, (usize, usize))>,
    is_in_transaction: bool,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn transacted<T>(outcome: KafkaResult<T>) -> Result<T> {
    use RDKafkaErrorCode::*;
    outcome.map_err(|error| {
        let code = if let KafkaError::Transaction(error) = &error { Some(error.code()) } else { error.rdkafka_error_code() };
        match code {
            Some(TransactionalIdAuthorizationFailed | ClusterAuthorizationFailed | GroupAuthorizationFailed | TopicAuthorizationFailed | UnsupportedFeature | InvalidTransactionTimeout) => {
                Error::Failed(format!("{error}; ask for Write on transactional ids that start with the group's name, or set sink.transactions = false"))
            }
            _ => Error::Transient(error.to_string()),
        }
    })
}

fn fits(terms: Terms, topic: &str, has_key: bool, len: usize) -> Result<(), Fault> {
    let reason = match terms.record_bytes_max() {
        most if len > most => {
            format!(
                "the message has {len} bytes, and `{topic}` takes {most}; raise its max.message.bytes"
            )
        }
        _ if terms.needs_key && !has_key => {
            format!("`{topic}` is compacted, and takes no message without a key; see sink.key")
        }
        _ => return Ok(()),
    };
    Err(Fault::new(Cause::Sink, reason))
}

impl Writer {
    pub(super) fn new(outbound: Arc<Outbound>) -> Self {
        let transactional_id = format!(
            "{}-{:016x}",
            outbound.group.as_deref().unwrap_or_default(),
            fastrand::u64(..)
        );
        Self {
            outbound,
            transactional_id,
            producer: None,
            is_in_transaction: false,
            key: Vec::new(),
            value: Vec::new(),
        }
    }

    fn connect(&mut self) -> Result<&Producer> {
        let Outbound {
            targets,
            group,
            feed,
            ..
        } = &*self.outbound;
        if self.producer.is_none() {
            let range = targets.range();
            let mut config = targets.producer_config();
            if group.is_some() {
                let timeout = config
                    .get("transaction.timeout.ms")
                    .map_or(TRANSACTION_TIMEOUT.as_millis().to_string(), str::to_owned);
                config
                    .set("transactional.id", &self.transactional_id)
                    .set("transaction.timeout.ms", timeout);
                config
                    .remove("delivery.timeout.ms")
                    .remove("socket.timeout.ms");
            }
            let producer = Producer::new(&config, feed)?;
            if group.is_some() {
                transacted(producer.client.init_transactions(TRANSACTION_TIMEOUT))?;
            }
            self.producer = Some((producer, range));
        }
        Ok(&self.producer.as_ref().expect("it was just made").0)
    }

    /// Hands `take` the message of each event that its topic can hold. The producer must exist.
    fn encode(
        &mut self,
        batch: &Batch,
        take: impl Fn(&Producer, BaseRecord<[u8], [u8]>) -> Result<()>,
    ) -> Result<Refused> {
        let outbound = &*self.outbound;
        let Some((producer, range)) = &self.producer else {
            unreachable!("the caller has connected")
        };
        let keys = outbound.key.select(batch.events);
        let values = outbound.value.select(batch.events);
        let write_key = outbound.key.writer(batch, &keys);
        let write_value = outbound.value.writer(batch, &values);
        let mut refused = Refused::new();
        let mut known = (String::new(), Ok(Terms::default()));
        for row in 0..batch.events.num_rows() {
            let envelope = batch.envelope(row);
            self.key.clear();
            self.value.clear();
            let encoded = outbound.topic(envelope.topic()).and_then(|topic| {
                Ok((
                    topic,
                    write_key(row, &mut self.key)?,
                    write_value(row, &mut self.value)?,
                ))
            });
            let Ok((topic, has_key, has_value)) =
                encoded.map_err(|fault| refused.push((row, fault)))
            else {
                continue;
            };
            if known.0 != topic {
                known = (topic.to_string(), outbound.terms(&topic)?);
                if outbound.targets.range() != *range {
                    return Err(Error::Transient(format!(
                        "the topic `{topic}` takes messages of another size"
                    )));
                }
            }
            let mut record = BaseRecord::to(&topic);
            (record.key, record.payload) = (
                has_key.then_some(&self.key[..]),
                has_value.then_some(&self.value[..]),
            );
            let mut len = self.key.len() + self.value.len();
            // The original bytes may need their headers, as for a schema's id.
            for (name, value) in envelope
                .headers()
                .filter(|_| matches!(outbound.value, Part::SourceValue))
            {
                len += name.len() + value.map_or(0, <[u8]>::len) + 10;
                record.headers = Some(record.headers.unwrap_or_default().insert(Header {
                    key: &String::from_utf8_lossy(name),
                    value,
                }));
            }
            match known
                .1
                .clone()
                .and_then(|terms| fits(terms, &topic, has_key, len))
            {
                Ok(()) => take(producer, record)?,
                Err(fault) => refused.push((row, fault)),
            }
        }
        producer.check().map(|()| refused)
    }

    fn begin(&mut self) -> Result<()> {
        let is_needed = self.outbound.group.is_some() && !self.is_in_transaction;
        let producer = self.connect()?;
        if is_needed {
            let begun = producer.client.begin_transaction();
            // A producer that fails to begin must be dropped too.
            self.is_in_transaction = true;
            transacted(begun)?;
        }
        Ok(())
    }
}

impl Sink for Writer {
    fn claim(&mut self, _: &[Partition]) -> Result<Positions> {
        self.connect().map(|_| Positions::new())
    }

    fn write(&mut self, batch: &Batch) -> Result<Refused> {
        self.begin()?;
        self.encode(batch, Producer::send)
    }

    fn refusals(&mut self, batch: &Batch) -> Result<Refused> {
        self.connect()?;
        self.encode(batch, |_, _| Ok(()))
    }

    fn replay_journal(&mut self) -> Result<Option<Vec<String>>> {
        let Some(group) = self.outbound.group.clone() else {
            return Ok(None);
        };
        // All replays of a feed have one id, so that each ends and fences the one before it.
        self.transactional_id = format!("{group}-replay");
        self.producer = None;
        self.connect()?;
        journal::read(&self.outbound.targets.cluster, &self.outbound.journal).map(Some)
    }

    fn commit(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.begin()?;
        let is_open = self.is_in_transaction;
        let outbound = Arc::clone(&self.outbound);
        let producer = self.connect()?;
        if is_open {
            journal::append(producer, &outbound.journal, &checkpoint.replayed)?;
        }
        producer.settle()?;
        if is_open {
            if let Some(member) = checkpoint
                .member
                .as_ref()
                .filter(|_| !checkpoint.updates.is_empty())
            {
                let offsets = commit_list(
                    checkpoint
                        .updates
                        .iter()
                        .map(|update| (&update.partition, &update.to)),
                );
                let member = Arc::clone(member);
                // librdkafka ignores this call's timeout while it waits for a coordinator that has gone.
                producer.client.call(
                    TRANSACTION_TIMEOUT,
                    "cannot add the positions to the transaction",
                    move |client| {
                        transacted(client.send_offsets_to_transaction(
                            &offsets,
                            &member,
                            TRANSACTION_TIMEOUT,
                        ))
                    },
                )?;
            }
            transacted(producer.client.commit_transaction(TRANSACTION_TIMEOUT))?;
        }
        self.is_in_transaction = false;
        Ok(())
    }

    /// A producer that has failed may refuse everything, so it is kept only if it had nothing under way.
    fn abort(&mut self) {
        let is_idle = self.outbound.group.is_some() && !self.is_in_transaction;
        let Some((producer, _)) = self.producer.take_if(|(producer, range)| {
            !is_idle
                || producer.client.client().fatal_error().is_some()
                || *range != self.outbound.targets.range()
        }) else {
            return;
        };
        if std::mem::take(&mut self.is_in_transaction) {
            producer
                .client
                .purge(rdkafka::producer::PurgeConfig::default().queue());
            // If this fails, the lane's next producer or the broker ends the transaction.
            let _ = producer.client.flush(Duration::from_secs(1));
            let _ = producer.client.abort_transaction(Duration::from_secs(2));
        }
    }
}

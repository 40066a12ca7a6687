//! A producer that knows whether all it was given has arrived.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::{Context, Handle};
use crate::error::{Error, Result};

/// How long to wait for the next delivery report. An election of a leader takes less.
const REPORT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Receipts {
    logs: Context,
    awaited: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

impl ClientContext for Receipts {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logs.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logs.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            self.failure
                .lock()
                .unwrap()
                .get_or_insert_with(|| judge(error, message.topic()));
        }
        self.awaited.fetch_sub(1, Ordering::Relaxed);
    }
}

fn judge(error: &KafkaError, topic: &str) -> Error {
    use RDKafkaErrorCode::*;
    let text = format!("cannot write to the topic `{topic}`: {error}");
    match error.rdkafka_error_code() {
        Some(TopicAuthorizationFailed | ClusterAuthorizationFailed) => {
            Error::Failed(format!("{text}; ask for Write on it"))
        }
        Some(MessageSizeTooLarge | MessageBatchTooLarge) => Error::Failed(format!(
            "{text}; set message.max.bytes in the properties to what the topic takes"
        )),
        Some(InvalidRecord | InvalidTopic | InvalidTimestamp) => Error::Failed(text),
        _ => Error::Transient(text),
    }
}

pub struct Producer {
    pub client: Handle<BaseProducer<Receipts>>,
}

impl Producer {
    pub fn new(config: &ClientConfig, feed: &str) -> Result<Self> {
        let receipts = Receipts {
            logs: Context::logging_as(feed),
            awaited: AtomicUsize::new(0),
            failure: Mutex::new(None),
        };
        let client = Handle::new(config, receipts)?;
        Ok(Self { client })
    }

    fn receipts(&self) -> &Receipts {
        rdkafka::producer::Producer::context(&*self.client)
    }

    /// Waits while the client's queue is full.
    pub fn send(&self, mut record: BaseRecord<[u8], [u8]>) -> Result<()> {
        loop {
            match self.client.send(record) {
                Ok(()) => {
                    self.receipts().awaited.fetch_add(1, Ordering::Relaxed);
                    return Ok(());
                }
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), refused)) => {
                    record = refused;
                    self.await_report()?;
                    self.check()?;
                }
                Err((error, refused)) => return Err(judge(&error, refused.topic)),
            }
        }
    }

    /// Takes the receipts that have come, and returns the first failure among them.
    pub fn check(&self) -> Result<()> {
        let mut awaited = usize::MAX;
        while std::mem::replace(
            &mut awaited,
            self.receipts().awaited.load(Ordering::Relaxed),
        ) != awaited
        {
            self.client.poll(Duration::ZERO);
        }
        self.receipts()
            .failure
            .lock()
            .unwrap()
            .take()
            .map_or(Ok(()), Err)
    }

    /// Returns once everything has arrived or failed. The client's own flush does not tell which.
    pub fn settle(&self) -> Result<()> {
        while self.awaited() > 0 {
            self.await_report()?;
        }
        self.check()
    }

    fn awaited(&self) -> usize {
        self.receipts().awaited.load(Ordering::Relaxed)
    }

    fn await_report(&self) -> Result<()> {
        let awaited = self.awaited();
        let deadline = Instant::now() + REPORT_TIMEOUT;
        while self.awaited() == awaited {
            if Instant::now() >= deadline {
                let seconds = REPORT_TIMEOUT.as_secs();
                return Err(Error::Transient(format!(
                    "Kafka has taken no message for {seconds} seconds"
                )));
            }
            self.client.poll(Duration::from_millis(1));
        }
        Ok(())
    }
}

//! A Kafka producer that counts delivery reports, so that it knows when every message is
//! acknowledged.
//!
//! Sending is asynchronous. A failed delivery is kept, and returned by a later `poll_deliveries` or `flush`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};
use rdkafka::types::RDKafka;
use rdkafka::{ClientConfig, ClientContext, Message};

use super::credentials::KafkaClient;
use super::{ClientCallbacks, ClientHandle, ClientSettings};
use crate::error::{Error, Result};

/// How long to wait for the next delivery report. An election of a leader takes less.
const REPORT_TIMEOUT: Duration = Duration::from_secs(30);

/// Receives the producer's callbacks.
pub struct DeliveryTracker {
    logs: ClientCallbacks,
    /// How many messages have been sent and have no delivery report yet.
    in_flight: AtomicUsize,
    /// The first failed delivery that has not been returned yet.
    failure: Mutex<Option<Error>>,
    /// The partition and the offset of each delivered message, if they have been asked for.
    offsets: OnceLock<Mutex<Vec<(i32, i64)>>>,
}

impl ClientContext for DeliveryTracker {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.logs.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.logs.error(error, reason);
    }
}

impl ProducerContext for DeliveryTracker {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            let mut failure = self.failure.lock().unwrap();
            if failure.is_none() {
                *failure = Some(delivery_error(error, message.topic()));
            }
        }
        if let (Ok(message), Some(offsets)) = (result, self.offsets.get()) {
            offsets
                .lock()
                .unwrap()
                .push((message.partition(), message.offset()));
        }
        self.in_flight.fetch_sub(1, Ordering::Relaxed);
    }
}

/// An error is transient unless sending the same message again would fail in the same way.
fn delivery_error(error: &KafkaError, topic: &str) -> Error {
    use RDKafkaErrorCode::*;
    let text = format!("cannot write to the topic `{topic}`: {error}");
    match error.rdkafka_error_code() {
        Some(TopicAuthorizationFailed | ClusterAuthorizationFailed) => {
            Error::Failed(format!("{text}; grant the user Write on it"))
        }
        Some(MessageSizeTooLarge | MessageBatchTooLarge) => Error::Failed(format!(
            "{text}; set message.max.bytes in the properties to the topic's max.message.bytes"
        )),
        Some(InvalidRecord | InvalidTopic | InvalidTimestamp) => Error::Failed(text),
        _ => Error::Transient(text),
    }
}

impl KafkaClient for BaseProducer<DeliveryTracker> {
    fn native_ptr(&self) -> *mut RDKafka {
        rdkafka::producer::Producer::client(self).native_ptr()
    }

    fn take_failed_login(&self) -> bool {
        let context = rdkafka::producer::Producer::context(self);
        context.logs.take_failed_login()
    }
}

pub struct Producer {
    pub client: ClientHandle<BaseProducer<DeliveryTracker>>,
}

impl Producer {
    pub fn new(settings: &ClientSettings, config: &ClientConfig, feed: &str) -> Result<Self> {
        let tracker = DeliveryTracker {
            logs: ClientCallbacks::logging_as(feed),
            in_flight: AtomicUsize::new(0),
            failure: Mutex::new(None),
            offsets: OnceLock::new(),
        };
        let client = ClientHandle::new(settings, config, tracker)?;
        Ok(Self { client })
    }

    /// Has it note where its messages land, for [`Self::take_offsets`].
    pub fn keeping_offsets(self) -> Self {
        self.tracker().offsets.get_or_init(Mutex::default);
        self
    }

    /// The partition and the offset of each message that was reported since the last call.
    pub fn take_offsets(&self) -> Vec<(i32, i64)> {
        let offsets = self.tracker().offsets.get().expect("it keeps offsets");
        std::mem::take(&mut offsets.lock().unwrap())
    }

    fn tracker(&self) -> &DeliveryTracker {
        rdkafka::producer::Producer::context(&*self.client)
    }

    /// Queues a message, and waits for room if the client's queue is full.
    pub fn send(&self, mut record: BaseRecord<[u8], [u8]>) -> Result<()> {
        loop {
            match self.client.send(record) {
                Ok(()) => {
                    self.tracker().in_flight.fetch_add(1, Ordering::Relaxed);
                    return Ok(());
                }
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), refused)) => {
                    record = refused;
                    self.wait_for_report()?;
                    self.poll_deliveries()?;
                }
                Err((error, refused)) => return Err(delivery_error(&error, refused.topic)),
            }
        }
    }

    /// Handles the delivery reports that have come, and returns the first failure among them.
    pub fn poll_deliveries(&self) -> Result<()> {
        // One poll may leave reports in the queue, so this goes on until one brings none.
        loop {
            let before = self.in_flight();
            self.client.poll(Duration::ZERO);
            if self.in_flight() == before {
                break;
            }
        }
        let failure = self.tracker().failure.lock().unwrap().take();
        match failure {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Waits until every message is acknowledged or has failed, and returns the first failure.
    /// librdkafka's own flush does not report failures.
    pub fn flush(&self) -> Result<()> {
        while self.in_flight() > 0 {
            self.wait_for_report()?;
        }
        self.poll_deliveries()
    }

    fn in_flight(&self) -> usize {
        self.tracker().in_flight.load(Ordering::Relaxed)
    }

    fn wait_for_report(&self) -> Result<()> {
        let before = self.in_flight();
        let deadline = Instant::now() + REPORT_TIMEOUT;
        while self.in_flight() == before {
            if Instant::now() >= deadline {
                let seconds = REPORT_TIMEOUT.as_secs();
                return Err(Error::Transient(format!(
                    "Kafka has not acknowledged any message for {seconds} seconds"
                )));
            }
            self.client.poll(Duration::from_millis(1));
        }
        Ok(())
    }
}

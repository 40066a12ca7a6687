//! Receives librdkafka's callbacks for one client.
//!
//! Rebalances and the results of commits are only queued here, so that the client's owner can act
//! on them when it is ready. Logs and errors become throttled warnings, and the latest errors are
//! kept to explain a failure to connect.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::{RDKafka, RDKafkaRespErr};
use rdkafka::{ClientContext, TopicPartitionList};

use super::credentials::KafkaClient;
use super::handle::ClientHandle;
use crate::oauth;
use crate::observe::log::{self, Throttle};
use crate::runtime::position::Partition;

pub type KafkaConsumer = BaseConsumer<ClientCallbacks>;
pub type Client = ClientHandle<KafkaConsumer>;

impl KafkaClient for KafkaConsumer {
    fn native_ptr(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }

    fn take_failed_login(&self) -> bool {
        self.context().take_failed_login()
    }
}

const RECENT_ERRORS_MAX: usize = 16;

/// An error that librdkafka has reported through its error callback.
#[derive(Clone)]
pub struct ClientError {
    pub code: RDKafkaErrorCode,
    pub reason: String,
}

#[derive(Debug)]
pub enum GroupEvent {
    /// The rebalance waits until the owner assigns the partitions.
    Assigned(Vec<Partition>),
    /// The rebalance waits until the owner unassigns the partitions.
    Revoked {
        partitions: Vec<Partition>,
        /// Another member may own the partitions already, so a commit would fail.
        is_lost: bool,
    },
    Committed(KafkaResult<()>),
}

#[derive(Default)]
pub struct ClientCallbacks {
    /// The feed to name in warnings. With none, no warning is logged.
    feed: Option<String>,
    events: Mutex<VecDeque<GroupEvent>>,
    recent_errors: Mutex<VecDeque<ClientError>>,
    has_failed_login: AtomicBool,
    throttle: Throttle<String>,
}

impl ClientCallbacks {
    pub fn logging_as(feed: &str) -> Self {
        Self {
            feed: Some(feed.to_owned()),
            ..Self::default()
        }
    }

    pub fn next_event(&self) -> Option<GroupEvent> {
        self.events.lock().unwrap().pop_front()
    }

    /// The latest errors, oldest first.
    pub fn recent_errors(&self) -> Vec<ClientError> {
        self.recent_errors.lock().unwrap().iter().cloned().collect()
    }

    /// Whether a broker has rejected the credentials since the last call.
    pub fn take_failed_login(&self) -> bool {
        self.has_failed_login.swap(false, Relaxed)
    }

    fn push_event(&self, event: GroupEvent) {
        self.events.lock().unwrap().push_back(event);
    }

    /// Logs a warning, unless one of the same `kind` was logged a moment ago.
    pub fn warn(&self, kind: String, message: &str) {
        if let Some(feed) = &self.feed {
            self.throttle
                .warn(kind, format_args!("{feed}: Kafka: {message}"));
        }
    }
}

impl ClientContext for ClientCallbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = &oauth::redact(message);
        match level {
            RDKafkaLogLevel::Debug => log::info(format_args!("{facility}: {message}")),
            // What is logged as `FAIL` also reaches the error callback.
            _ if facility == "FAIL" || facility == "CONFWARN" => {}
            _ => self.warn(facility.to_owned(), message),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else {
            return;
        };
        // This one only sums up the errors of the single brokers, which say more.
        if code == RDKafkaErrorCode::AllBrokersDown {
            return;
        }
        // The end of a partition is no fault, and whoever polls is told of it too.
        if code == RDKafkaErrorCode::PartitionEOF {
            return;
        }
        if code == RDKafkaErrorCode::Authentication {
            self.has_failed_login.store(true, Relaxed);
        }
        let reason = oauth::redact(reason);
        self.warn(format!("{code:?}"), &reason);
        let mut errors = self.recent_errors.lock().unwrap();
        if errors.len() == RECENT_ERRORS_MAX {
            errors.pop_front();
        }
        errors.push_back(ClientError { code, reason });
    }
}

impl ConsumerContext for ClientCallbacks {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let partitions = list
            .elements()
            .iter()
            .map(|element| Partition::new(element.topic(), element.partition()))
            .collect();
        if kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            self.push_event(GroupEvent::Assigned(partitions));
        } else {
            self.push_event(GroupEvent::Revoked {
                partitions,
                is_lost: consumer.assignment_lost(),
            });
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        // A commit can succeed as a whole and still fail for a partition.
        let result = result.and_then(|()| check_each_partition(offsets));
        self.push_event(GroupEvent::Committed(result));
    }
}

fn check_each_partition(offsets: &TopicPartitionList) -> KafkaResult<()> {
    for element in offsets.elements() {
        element.error()?;
    }
    Ok(())
}

//! Takes a client's callbacks, so that its owner can act on them in its own time.

use std::collections::VecDeque;
use std::sync::Mutex;

use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use crate::observe::log::{self, Throttle};
use crate::runtime::position::Partition;

#[derive(Debug)]
pub enum GroupEvent {
    /// The group waits until this is answered with an assign.
    Assigned(Vec<Partition>),
    /// The group waits until this is answered with an unassign.
    Revoked {
        partitions: Vec<Partition>,
        is_lost: bool,
    },
    Committed(KafkaResult<()>),
}

#[derive(Default)]
pub struct Context {
    /// The feed to name in warnings. With none, faults are only kept.
    feed: Option<String>,
    events: Mutex<VecDeque<GroupEvent>>,
    faults: Mutex<VecDeque<(RDKafkaErrorCode, String)>>,
    throttle: Throttle<String>,
}

impl Context {
    pub fn logging_as(feed: &str) -> Self {
        Self {
            feed: Some(feed.to_owned()),
            ..Self::default()
        }
    }

    pub fn next_event(&self) -> Option<GroupEvent> {
        self.events.lock().unwrap().pop_front()
    }

    /// The latest faults, oldest first.
    pub fn faults(&self) -> Vec<(RDKafkaErrorCode, String)> {
        self.faults.lock().unwrap().iter().cloned().collect()
    }

    pub fn warn(&self, kind: String, message: &str) {
        if let Some(feed) = &self.feed {
            self.throttle
                .warn(kind, format_args!("{feed}: Kafka: {message}"));
        }
    }
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        match level {
            RDKafkaLogLevel::Debug => log::info(format_args!("{facility}: {message}")),
            // A failure also arrives as an error.
            _ if facility == "FAIL" || facility == "CONFWARN" => {}
            _ => self.warn(facility.to_owned(), message),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        const KEPT: usize = 16;
        let Some(code) = error
            .rdkafka_error_code()
            .filter(|&code| code != RDKafkaErrorCode::AllBrokersDown)
        else {
            return;
        };
        self.warn(format!("{code:?}"), reason);
        let mut faults = self.faults.lock().unwrap();
        if faults.len() == KEPT {
            faults.pop_front();
        }
        faults.push_back((code, reason.to_owned()));
    }
}

impl ConsumerContext for Context {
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
        self.events.lock().unwrap().push_back(match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => {
                GroupEvent::Assigned(partitions)
            }
            _ => GroupEvent::Revoked {
                partitions,
                is_lost: consumer.assignment_lost(),
            },
        });
    }

    fn commit_callback(&self, result: KafkaResult<()>, offsets: &TopicPartitionList) {
        let result = result.and_then(|()| {
            offsets
                .elements()
                .iter()
                .try_for_each(|element| element.error())
        });
        self.events
            .lock()
            .unwrap()
            .push_back(GroupEvent::Committed(result));
    }
}

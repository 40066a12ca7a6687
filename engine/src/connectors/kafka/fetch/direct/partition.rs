//! Where the fetching of one partition stands, and what a leader's answers mean for it. It has no I/O and no clock.
//!
//! It runs ahead of the partition's [cursor](crate::connectors::kafka::fetch::cursor) by what the backlog holds.

use std::ops::Range;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::offset_for_leader_epoch_response::EpochEndOffset;
use rdkafka::error::RDKafkaErrorCode;

use super::backlog::{Batches, Fault};
use super::metadata::{Leader, TopicMetadata};
use crate::connectors::kafka::batch::{AbortedTransaction, Damage, find_extent};
use crate::connectors::kafka::client::lasting_reason;
use crate::connectors::kafka::fetch::cursor::Cursor;
use crate::error::Error;
use crate::runtime::position::Partition;

const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// How often a batch is fetched before its damage counts as lasting.
const DAMAGE_ATTEMPTS: u32 = 5;
/// A leader that lags behind our epoch for this many fetches has another log, such as one restored from a backup.
const UNKNOWN_EPOCH_ATTEMPTS: u32 = 50;

pub struct PartitionFetch {
    /// The offsets that are yet to be fetched.
    wanted: Range<i64>,
    topic_id: String,
    /// A leader epoch whose log holds all that has been fetched. A later leader is asked before it is read from.
    leader_epoch: Option<i32>,
    retry_at: Option<Instant>,
    /// A fault waits in the backlog.
    is_stopped: bool,
    unknown_epoch_count: u32,
    /// The offset at which damage was last found, and how often.
    damage: (i64, u32),
}

/// What a leader is asked about a partition. Its answer counts only if this would still be asked.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    Fetch {
        offset: i64,
        leader_epoch: Option<i32>,
    },
    /// Where does the epoch `known` end in the log of the leader `current`? (KIP-320)
    EpochEnd { known: i32, current: i32 },
}

/// What comes of an answer.
pub enum Outcome {
    Nothing,
    Batches(Batches),
    Fault(Fault),
    /// It is asked again after a pause, and the metadata is refreshed.
    Retry(ResponseError),
}

impl PartitionFetch {
    pub fn new(cursor: &Cursor) -> Self {
        Self {
            wanted: cursor.wanted.clone(),
            topic_id: cursor.topic_id.clone(),
            leader_epoch: cursor.leader_epoch,
            retry_at: None,
            is_stopped: false,
            unknown_epoch_count: 0,
            damage: (0, 0),
        }
    }

    pub fn is_active(&self) -> bool {
        !self.is_stopped && !self.wanted.is_empty()
    }

    /// Goes back to `cursor`, at which a batch is damaged. Returns whether it is worth fetching again.
    pub fn retry_damage(&mut self, cursor: &Cursor, now: Instant) -> bool {
        let offset = cursor.wanted.start;
        let (last_offset, count) = self.damage;
        let attempts = if last_offset == offset { count + 1 } else { 1 };
        *self = Self {
            damage: (offset, attempts),
            retry_at: Some(now + RETRY_PAUSE),
            is_stopped: attempts >= DAMAGE_ATTEMPTS,
            ..Self::new(cursor)
        };
        !self.is_stopped
    }

    /// Looks at new metadata of the partition's topic.
    pub fn check_topic(&mut self, partition: &Partition, topic: &TopicMetadata) -> Outcome {
        if topic.error == Some(ResponseError::TopicAuthorizationFailed) {
            return self.stop(no_permission(partition));
        }
        match topic.id_text() {
            Some(id) if self.topic_id.is_empty() => self.topic_id = id,
            Some(id) if self.topic_id != id => {
                let reason = format!("the topic `{}` has another id", partition.topic);
                return self.stop(Fault::Error(Error::Restart(reason)));
            }
            _ => {}
        }
        Outcome::Nothing
    }

    /// What to ask `leader` now, if anything.
    pub fn question(&self, leader: &Leader, now: Instant) -> Option<Question> {
        if !self.is_active() || self.retry_at.is_some_and(|retry_at| now < retry_at) {
            return None;
        }
        match (self.leader_epoch, leader.epoch) {
            (Some(known), Some(current)) if current > known => {
                Some(Question::EpochEnd { known, current })
            }
            // If the metadata is behind what we know, this makes a former leader refuse the fetch.
            (known, current) => Some(Question::Fetch {
                offset: self.wanted.start,
                leader_epoch: known.max(current),
            }),
        }
    }

    /// Whether the answer to `question` still means anything. There may have been a seek, or another leader's answer.
    pub fn awaits(&self, question: Question) -> bool {
        let is_current = match question {
            Question::Fetch {
                offset,
                leader_epoch,
            } => {
                let is_same_log = self.leader_epoch.is_none() || self.leader_epoch == leader_epoch;
                offset == self.wanted.start && is_same_log
            }
            Question::EpochEnd { known, .. } => self.leader_epoch == Some(known),
        };
        is_current && self.is_active()
    }

    /// `is_first` says that no partition before it in the response had records, so its first batch must be whole.
    pub fn take_records(
        &mut self,
        partition: &Partition,
        data: PartitionData,
        leader_epoch: Option<i32>,
        is_first: bool,
        now: Instant,
    ) -> Outcome {
        if let Some(error) = ResponseError::try_from_code(data.error_code) {
            return self.take_error(partition, error, now);
        }
        self.unknown_epoch_count = 0;
        self.leader_epoch = leader_epoch;
        let mut bytes = data.records.unwrap_or_default();
        let asked = self.wanted.start;
        let stable_end = match data.last_stable_offset {
            offset @ 0.. => offset,
            _ => data.high_watermark,
        };
        let extent = match find_extent(&bytes, asked, stable_end) {
            Ok(Some(extent)) => extent,
            Ok(None) if is_first && !bytes.is_empty() && asked < stable_end => {
                return self.stop(Fault::Damage(Damage::Length));
            }
            Ok(None) => return Outcome::Nothing,
            Err(damage) => return self.stop(Fault::Damage(damage)),
        };
        bytes.truncate(extent.len);
        self.wanted.start = extent.next_offset;
        let mut aborted = Vec::new();
        for listed in data.aborted_transactions.unwrap_or_default() {
            aborted.push(AbortedTransaction {
                producer_id: listed.producer_id.0,
                first_offset: listed.first_offset,
            });
        }
        Outcome::Batches(Batches {
            bytes,
            aborted,
            leader_epoch,
        })
    }

    /// Takes the answer of the leader with the epoch `current`.
    pub fn take_epoch_end(
        &mut self,
        partition: &Partition,
        answer: &EpochEndOffset,
        current: i32,
        now: Instant,
    ) -> Outcome {
        if let Some(error) = ResponseError::try_from_code(answer.error_code) {
            return self.take_error(partition, error, now);
        }
        // A leader that does not know the epoch answers -1.
        if answer.end_offset < self.wanted.start {
            return self.stop(Fault::Error(Error::Restart(format!(
                "{partition}: the new leader's log lacks records before offset {}",
                self.wanted.start
            ))));
        }
        self.leader_epoch = Some(current);
        Outcome::Nothing
    }

    fn take_error(&mut self, partition: &Partition, error: ResponseError, now: Instant) -> Outcome {
        if error == ResponseError::UnknownLeaderEpoch {
            self.unknown_epoch_count += 1;
        }
        // Checking the positions finds out what was lost.
        let restart = |why: String| Fault::Error(Error::Restart(format!("{partition}: {why}")));
        match error {
            ResponseError::OffsetOutOfRange => self.stop(restart(format!(
                "offset {} is out of range",
                self.wanted.start
            ))),
            ResponseError::UnknownLeaderEpoch
                if self.unknown_epoch_count >= UNKNOWN_EPOCH_ATTEMPTS =>
            {
                self.stop(restart("its leader epoch has gone back".into()))
            }
            ResponseError::TopicAuthorizationFailed => self.stop(no_permission(partition)),
            ResponseError::CorruptMessage => self.stop(Fault::Damage(Damage::Reported)),
            _ => {
                self.postpone(now);
                Outcome::Retry(error)
            }
        }
    }

    pub fn postpone(&mut self, now: Instant) {
        self.retry_at = Some(now + RETRY_PAUSE);
    }

    fn stop(&mut self, fault: Fault) -> Outcome {
        self.is_stopped = true;
        Outcome::Fault(fault)
    }
}

fn no_permission(partition: &Partition) -> Fault {
    let reason = lasting_reason(RDKafkaErrorCode::TopicAuthorizationFailed);
    Fault::Error(Error::Failed(format!("{partition}: {reason}")))
}

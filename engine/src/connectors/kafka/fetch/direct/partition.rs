//! Where the fetching of one partition stands, and what a leader's answers mean for it. It has no I/O and no clock.
//!
//! It runs ahead of the partition's [cursor](crate::connectors::kafka::fetch::cursor) by what the backlog holds.

use std::ops::Range;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::offset_for_leader_epoch_response::EpochEndOffset;
use rdkafka::error::RDKafkaErrorCode;

use super::backlog::{Batches, Fault, believable_epoch};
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
    /// The epoch of the last batch that was fetched, or that of the start. A new leader is asked where it ends.
    fetched_epoch: Option<i32>,
    /// The latest leader whose log is known to hold all that has been fetched.
    verified_epoch: Option<i32>,
    retry_at: Option<Instant>,
    /// When its leader last answered without an error, or had no need to.
    heard_at: Instant,
    /// A fault waits in the backlog.
    is_stopped: bool,
    unknown_epoch_count: u32,
    /// Where damage was last found, and how often.
    damaged_offset: i64,
    damage_count: u32,
}

/// What a leader is asked about a partition. Its answer counts only if this would still be asked.
///
/// A broker whose epoch is not `current_epoch` refuses to answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    Fetch {
        offset: i64,
        current_epoch: Option<i32>,
    },
    /// Where does `epoch` end in the leader's log? (KIP-320)
    EpochEnd { epoch: i32, current_epoch: i32 },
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
    pub fn new(cursor: &Cursor, now: Instant) -> Self {
        Self {
            wanted: cursor.wanted.clone(),
            topic_id: cursor.topic_id.clone(),
            fetched_epoch: cursor.leader_epoch,
            verified_epoch: cursor.leader_epoch,
            retry_at: None,
            heard_at: now,
            is_stopped: false,
            unknown_epoch_count: 0,
            damaged_offset: 0,
            damage_count: 0,
        }
    }

    pub fn is_active(&self) -> bool {
        !self.is_stopped && !self.wanted.is_empty()
    }

    /// For how long it has waited in vain for its leader.
    pub fn silence(&self, now: Instant) -> Duration {
        if !self.is_active() {
            return Duration::ZERO;
        }
        now.saturating_duration_since(self.heard_at)
    }

    pub fn note_heard(&mut self, now: Instant) {
        self.heard_at = now;
    }

    /// Goes back to `cursor`, at which a batch is damaged. Returns whether it is worth fetching again.
    pub fn retry_damage(&mut self, cursor: &Cursor, now: Instant) -> bool {
        let offset = cursor.wanted.start;
        let mut attempts = 1;
        if self.damaged_offset == offset {
            attempts += self.damage_count;
        }
        *self = Self {
            damaged_offset: offset,
            damage_count: attempts,
            retry_at: Some(now + RETRY_PAUSE),
            is_stopped: attempts >= DAMAGE_ATTEMPTS,
            ..Self::new(cursor, now)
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
                let reason = format!(
                    "the topic `{}` was recreated and has a new topic ID",
                    partition.topic
                );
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
        Some(self.question_for(leader.epoch))
    }

    fn question_for(&self, leader_epoch: Option<i32>) -> Question {
        let mut current_epoch = leader_epoch;
        if let (Some(leader_epoch), Some(verified)) = (leader_epoch, self.verified_epoch) {
            if leader_epoch > verified
                && let Some(epoch) = self.fetched_epoch
            {
                return Question::EpochEnd {
                    epoch,
                    current_epoch: leader_epoch,
                };
            }
            // If the metadata is behind what we know, this makes a former leader refuse the fetch.
            current_epoch = Some(leader_epoch.max(verified));
        }
        Question::Fetch {
            offset: self.wanted.start,
            current_epoch,
        }
    }

    /// Whether the answer to `question` still means anything. There may have been a seek, or another leader's answer.
    pub fn awaits(&self, question: Question) -> bool {
        let leader_epoch = match question {
            Question::Fetch { current_epoch, .. } => current_epoch,
            Question::EpochEnd { current_epoch, .. } => Some(current_epoch),
        };
        self.is_active() && self.question_for(leader_epoch) == question
    }

    /// `is_first` says that no partition before it in the response had records, so its first batch must be whole.
    pub fn take_records(
        &mut self,
        partition: &Partition,
        data: PartitionData,
        sender_epoch: Option<i32>,
        is_first: bool,
        now: Instant,
    ) -> Outcome {
        if let Some(error) = ResponseError::try_from_code(data.error_code) {
            return self.take_error(partition, error, now);
        }
        self.unknown_epoch_count = 0;
        self.heard_at = now;
        self.verified_epoch = sender_epoch.or(self.verified_epoch);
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
        // Any epoch counts as later than none.
        let batch_epoch = believable_epoch(extent.writer_epoch, sender_epoch);
        self.fetched_epoch = self.fetched_epoch.max(batch_epoch);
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
            sender_epoch,
        })
    }

    /// Takes the answer of the leader with `current_epoch`.
    pub fn take_epoch_end(
        &mut self,
        partition: &Partition,
        answer: &EpochEndOffset,
        current_epoch: i32,
        now: Instant,
    ) -> Outcome {
        if let Some(error) = ResponseError::try_from_code(answer.error_code) {
            return self.take_error(partition, error, now);
        }
        // A leader that does not know the epoch answers -1.
        if answer.end_offset < self.wanted.start {
            return self.stop(Fault::Error(Error::Restart(format!(
                "{partition}: the new leader's log is missing records before offset {}",
                self.wanted.start
            ))));
        }
        self.verified_epoch = Some(current_epoch);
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
                self.stop(restart("its leader epoch has decreased".into()))
            }
            ResponseError::TopicAuthorizationFailed => self.stop(no_permission(partition)),
            ResponseError::CorruptMessage => self.stop(Fault::Damage(Damage::Reported)),
            ResponseError::UnsupportedCompressionType
            | ResponseError::UnsupportedForMessageFormat
            | ResponseError::UnsupportedVersion
            | ResponseError::InvalidRequest => self.stop(Fault::Unsupported(format!(
                "{partition}: the broker returned {error}"
            ))),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn at_offset_100_in_epoch_3() -> PartitionFetch {
        let cursor = Cursor {
            wanted: 100..i64::MAX,
            topic_id: String::new(),
            leader_epoch: Some(3),
        };
        PartitionFetch::new(&cursor, Instant::now())
    }

    fn answer(fetch: &mut PartitionFetch, current_epoch: i32, end_offset: i64) -> Outcome {
        let answer = EpochEndOffset::default().with_end_offset(end_offset);
        fetch.take_epoch_end(
            &Partition::new("t", 0),
            &answer,
            current_epoch,
            Instant::now(),
        )
    }

    #[test]
    fn each_new_leader_is_asked_about_the_epoch_of_the_last_record() {
        let mut fetch = at_offset_100_in_epoch_3();
        let epoch_end = |current_epoch| Question::EpochEnd {
            epoch: 3,
            current_epoch,
        };
        assert_eq!(fetch.question_for(Some(5)), epoch_end(5));
        assert!(matches!(answer(&mut fetch, 5, 100), Outcome::Nothing));
        assert!(!fetch.awaits(epoch_end(5)));
        assert_eq!(fetch.question_for(Some(6)), epoch_end(6));
        let cut = answer(&mut fetch, 6, 50);
        assert!(matches!(
            cut,
            Outcome::Fault(Fault::Error(Error::Restart(_)))
        ));
    }

    #[test]
    fn a_fetch_names_the_latest_known_epoch_unless_the_broker_tells_none() {
        let mut fetch = at_offset_100_in_epoch_3();
        let under = |current_epoch| Question::Fetch {
            offset: 100,
            current_epoch,
        };
        assert_eq!(fetch.question_for(Some(2)), under(Some(3)));
        assert_eq!(fetch.question_for(None), under(None));

        // The former leader's late answer must not be added to the new one's log.
        answer(&mut fetch, 5, 100);
        assert!(!fetch.awaits(under(Some(3))));
        assert!(fetch.awaits(under(Some(5))));
    }
}

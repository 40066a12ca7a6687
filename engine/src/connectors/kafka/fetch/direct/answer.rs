//! Takes in what the brokers have answered.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::{FetchResponse, MetadataResponse, OffsetForLeaderEpochResponse};

use super::DirectFetcher;
use super::broker::Asked;
use super::metadata::Metadata;
use super::partition::{Outcome, PartitionFetch, Question};
use super::request::Questions;
use crate::connectors::kafka::wire::{OpenError, Response};
use crate::runtime::position::Partition;

/// A leader that is this late with a fetch may have been replaced, long before its connection times out.
const LATE_ANSWER: Duration = Duration::from_secs(2);

impl DirectFetcher<'_> {
    pub(super) fn take_answers(&mut self, now: Instant) {
        let mut metadata = None;
        for index in 0..self.brokers.len() {
            match self.take_answer(index, now) {
                Ok(None) => {}
                Ok(newer) => metadata = newer,
                Err(error) => self.drop_link(index, &error, now),
            }
            let broker = &self.brokers[index];
            let is_late = broker.link.silence(now) > self.settings.fetch_wait_max + LATE_ANSWER;
            if is_late && !broker.partitions().is_empty() {
                self.refresh.note_fault(now);
            }
        }
        if let Some(metadata) = metadata {
            self.metadata = metadata;
            self.refresh
                .note_answered(self.settings.metadata_interval, now);
            self.update_brokers(now);
            self.route(now);
        }
    }

    /// Closes the link to a broker, which may no longer be the leader.
    pub(super) fn drop_link(&mut self, index: usize, error: &OpenError, now: Instant) {
        let link = &mut self.brokers[index].link;
        link.fail(&self.settings, now);
        let text = format!("cannot fetch from {}: {error}", link.address);
        match error {
            OpenError::Unsupported { .. } => self.failure = Some(self.fall_back(&text)),
            OpenError::Io(_) => self.warn("link", &text),
        }
        self.refresh.note_fault(now);
    }

    /// Returns metadata, which changes the list of brokers, and so cannot be taken in here.
    fn take_answer(&mut self, index: usize, now: Instant) -> Result<Option<Metadata>, OpenError> {
        let Some((asked, response)) = self.brokers[index].link.poll(&self.settings, now)? else {
            return Ok(None);
        };
        let mut metadata = None;
        let throttle_ms = match asked {
            Asked::Metadata => {
                let decoded: MetadataResponse = response.decode()?;
                metadata = Some(Metadata::new(&decoded, response.version));
                decoded.throttle_time_ms
            }
            Asked::EpochEnds(questions) => self.take_epoch_ends(questions, &response, now)?,
            Asked::Fetch(questions) => self.take_fetch(index, questions, response, now)?,
        };
        let link = &mut self.brokers[index].link;
        link.succeed(throttle_ms, now);
        if throttle_ms > 0 {
            let text = format!(
                "a quota on {} throttles the feed for {throttle_ms} ms",
                link.address
            );
            self.warn("quota", &text);
        }
        Ok(metadata)
    }

    /// Returns the throttle time.
    fn take_fetch(
        &mut self,
        index: usize,
        mut questions: Questions,
        response: Response,
        now: Instant,
    ) -> io::Result<i32> {
        let decoded: FetchResponse = response.decode()?;
        if let Some(error) = ResponseError::try_from_code(decoded.error_code) {
            return Err(io::Error::other(error));
        }
        let mut served = HashSet::new();
        let mut has_seen_records = false;
        for topic in decoded.responses {
            let name = questions.name_of(&topic);
            for data in topic.partitions {
                let partition = Partition::new(Arc::clone(&name), data.partition_index);
                let is_first = !has_seen_records;
                has_seen_records |= data.records.as_ref().is_some_and(|bytes| !bytes.is_empty());
                let Some((fetch, Question::Fetch { current_epoch, .. })) =
                    self.awaiting(&partition, &mut questions)
                else {
                    continue;
                };
                let outcome = fetch.take_records(&partition, data, current_epoch, is_first, now);
                if matches!(outcome, Outcome::Batches(_)) {
                    served.insert(partition.clone());
                }
                self.apply(&partition, outcome, now);
            }
        }
        let broker = &mut self.brokers[index];
        if !served.is_empty() {
            broker.rotate(&served);
            broker.hold(response.frame);
        }
        if decoded.throttle_time_ms > 0 {
            broker.note_throttled();
        } else if served.is_empty() {
            self.postpone_unanswered(&questions, now);
        } else {
            broker.note_unthrottled();
        }
        Ok(decoded.throttle_time_ms)
    }

    /// Returns the throttle time.
    fn take_epoch_ends(
        &mut self,
        mut questions: Questions,
        response: &Response,
        now: Instant,
    ) -> io::Result<i32> {
        let decoded: OffsetForLeaderEpochResponse = response.decode()?;
        for topic in &decoded.topics {
            for answer in &topic.partitions {
                let partition = Partition::new(topic.topic.as_str(), answer.partition);
                if let Some((fetch, Question::EpochEnd { current_epoch, .. })) =
                    self.awaiting(&partition, &mut questions)
                {
                    let outcome = fetch.take_epoch_end(&partition, answer, current_epoch, now);
                    self.apply(&partition, outcome, now);
                }
            }
        }
        self.postpone_unanswered(&questions, now);
        Ok(decoded.throttle_time_ms)
    }

    /// The partition's state and its question, if it still waits for the answer.
    fn awaiting(
        &mut self,
        partition: &Partition,
        questions: &mut Questions,
    ) -> Option<(&mut PartitionFetch, Question)> {
        let question = questions.take(partition)?;
        let fetch = self.partitions.get_mut(partition)?;
        fetch.awaits(question).then_some((fetch, question))
    }

    /// Without a pause, a broker that leaves a partition out would be asked in a tight loop.
    fn postpone_unanswered(&mut self, questions: &Questions, now: Instant) {
        for partition in questions.unanswered() {
            if let Some(fetch) = self.partitions.get_mut(partition) {
                fetch.postpone(now);
            }
        }
    }

    fn apply(&mut self, partition: &Partition, outcome: Outcome, now: Instant) {
        match outcome {
            Outcome::Nothing => {}
            Outcome::Batches(batches) => self.backlog.push(partition, Ok(batches)),
            Outcome::Fault(fault) => self.backlog.push(partition, Err(fault)),
            Outcome::Retry(error) => {
                self.refresh.note_fault(now);
                if !is_leader_change(error) {
                    self.warn(&format!("{error:?}"), &format!("{partition}: {error}"));
                }
            }
        }
    }
}

/// Whether an error is an ordinary part of a partition's move to another leader.
fn is_leader_change(error: ResponseError) -> bool {
    matches!(
        error,
        ResponseError::NotLeaderOrFollower
            | ResponseError::FencedLeaderEpoch
            | ResponseError::UnknownLeaderEpoch
            | ResponseError::OffsetNotAvailable
    )
}

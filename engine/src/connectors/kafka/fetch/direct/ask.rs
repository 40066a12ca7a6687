//! Decides what each broker is asked next.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::DirectFetcher;
use super::broker::{Asked, Broker};
use super::metadata::Metadata;
use super::request::{self, Versions};
use super::settings::FetchSize;
use crate::connectors::kafka::wire::OpenError;

/// How long metadata waits for the links that there are, before one more is opened for it.
const SPARE_LINK_DELAY: Duration = Duration::from_secs(1);
/// How long it waits for another broker than the last, whose view may be outdated. An idle fetch takes 500 ms.
const OTHER_INFORMANT_DELAY: Duration = Duration::from_millis(600);

impl DirectFetcher<'_> {
    /// Metadata is asked of a broker that has no request under way, so never of one that hangs.
    pub(super) fn ask_for_metadata(&mut self, now: Instant) {
        let Some(overdue) = self.refresh.overdue(now) else {
            return;
        };
        let open_count = self
            .brokers
            .iter()
            .filter(|broker| broker.link.is_open())
            .count();
        let takes_any = open_count == 1 || overdue >= OTHER_INFORMANT_DELAY;
        let can_answer = |broker: &Broker| {
            let is_other = self.informant.as_ref() != Some(&broker.link.address);
            broker.link.ready(now).is_some() && (is_other || takes_any)
        };
        let Some(index) = self.brokers.iter().position(can_answer) else {
            return self.open_spare_link(overdue, now);
        };
        self.informant = Some(Arc::clone(&self.brokers[index].link.address));
        match self.send_metadata_request(index, now) {
            Ok(()) => self.refresh.note_asked(now),
            Err(error) => self.drop_link(index, &error, now),
        }
    }

    fn send_metadata_request(&mut self, index: usize, now: Instant) -> Result<(), OpenError> {
        let versions = self.versions_of(index, now)?;
        let request = Metadata::request(&self.settings.topics);
        let link = &mut self.brokers[index].link;
        Ok(link.send(&request, versions.metadata, Asked::Metadata)?)
    }

    fn open_spare_link(&mut self, overdue: Duration, now: Instant) {
        let are_all_down = self.brokers.iter().all(|broker| broker.link.is_down());
        let is_last_recent = self
            .spare_opened_at
            .is_some_and(|opened_at| now < opened_at + SPARE_LINK_DELAY);
        if !are_all_down && (overdue < SPARE_LINK_DELAY || is_last_recent) {
            return;
        }
        let links = self.brokers.iter_mut().map(|broker| &mut broker.link);
        let candidates: Vec<_> = links.filter(|link| link.can_connect(now)).collect();
        if let Some(link) = fastrand::choice(candidates) {
            link.connect(&self.settings, &self.doorbell.waker(), now);
            self.spare_opened_at = Some(now);
        }
    }

    pub(super) fn ask_leaders(&mut self, now: Instant) {
        let is_leader = |broker: &&Broker| !broker.partitions().is_empty();
        let leader_count = self.brokers.iter().filter(is_leader).count();
        let size = self.settings.fetch_size(leader_count);
        for index in 0..self.brokers.len() {
            let broker = &mut self.brokers[index];
            if broker.partitions().is_empty() || !broker.has_room() {
                continue;
            }
            if broker.link.can_connect(now) {
                broker
                    .link
                    .connect(&self.settings, &self.doorbell.waker(), now);
            }
            if broker.link.ready(now).is_some()
                && let Err(error) = self.ask_leader(index, size, now)
            {
                self.drop_link(index, &error, now);
            }
        }
    }

    fn ask_leader(&mut self, index: usize, size: FetchSize, now: Instant) -> Result<(), OpenError> {
        let versions = self.versions_of(index, now)?;
        let broker = &mut self.brokers[index];
        let mut questions = Vec::new();
        for partition in broker.partitions() {
            let leader = self.metadata.leader(partition).expect("it was routed");
            if let Some(question) = self.partitions[partition].question(leader, now) {
                questions.push((partition, question));
            }
        }
        if questions.is_empty() {
            return Ok(());
        }
        if let Some((request, sent)) = request::epoch_ends(&questions) {
            let asked = Asked::EpochEnds(sent);
            return Ok(broker.link.send(&request, versions.epoch_end, asked)?);
        }
        let (request, version, sent) =
            request::fetch(&questions, &self.metadata, versions, &self.settings, size);
        Ok(broker.link.send(&request, version, Asked::Fetch(sent))?)
    }

    fn versions_of(&self, index: usize, now: Instant) -> Result<Versions, OpenError> {
        let connection = self.brokers[index].link.ready(now);
        let connection = connection.ok_or(io::Error::from(io::ErrorKind::NotConnected))?;
        Versions::of(connection).ok_or(OpenError::OldBroker)
    }
}

//! Decides what each broker is asked next.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::DirectFetcher;
use super::broker::{Asked, Broker};
use super::link::Link;
use super::metadata::Metadata;
use super::request::{self, Versions};
use super::settings::FetchSize;
use crate::connectors::kafka::wire::OpenError;

/// How long metadata waits for the links that there are, before one more is opened for it.
const EXTRA_LINK_DELAY: Duration = Duration::from_secs(1);
/// How long it waits for another broker than the last, whose view may be outdated. An idle fetch takes 500 ms.
const OTHER_BROKER_DELAY: Duration = Duration::from_millis(600);

impl DirectFetcher<'_> {
    /// Metadata is asked of a broker that has no request under way, so never of one that hangs.
    pub(super) fn ask_for_metadata(&mut self, now: Instant) {
        let Some(overdue) = self.refresh.overdue(now) else {
            return;
        };
        let links = || self.brokers.iter().map(|broker| &broker.link);
        let has_one_link = links().filter(|link| link.is_open()).count() == 1;
        let may_ask_again = has_one_link || overdue >= OTHER_BROKER_DELAY;
        let can_answer = |link: &Link<Asked>| {
            let was_last = self.last_metadata_broker.as_ref() == Some(&link.address);
            link.ready(now).is_some() && (may_ask_again || !was_last)
        };
        let Some(index) = links().position(can_answer) else {
            if links().all(Link::is_down) {
                self.extra_link_opened_at = None;
                self.open_extra_link(now);
            } else if overdue >= EXTRA_LINK_DELAY {
                self.open_extra_link(now);
            }
            return;
        };
        // A leader that is cut off from its cluster goes on naming itself, so a second broker is kept at hand.
        let is_listed = |link: &&Link<Asked>| self.metadata.brokers.contains(&link.address);
        let listed_in_use = links()
            .filter(is_listed)
            .filter(|link| !link.is_down())
            .count();
        if listed_in_use < 2 && self.metadata.brokers.len() > 1 {
            self.open_extra_link(now);
        }
        self.last_metadata_broker = Some(Arc::clone(&self.brokers[index].link.address));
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

    /// Connects to any further broker, only to ask it for metadata.
    fn open_extra_link(&mut self, now: Instant) {
        let is_recent = |opened_at: Instant| now < opened_at + EXTRA_LINK_DELAY;
        if self.extra_link_opened_at.is_some_and(is_recent) {
            return;
        }
        let links = self.brokers.iter_mut().map(|broker| &mut broker.link);
        let candidates: Vec<_> = links.filter(|link| link.can_connect(now)).collect();
        if let Some(link) = fastrand::choice(candidates) {
            link.connect(&self.settings, &self.doorbell.waker(), now);
            self.extra_link_opened_at = Some(now);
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
        let size = broker.limit_fetch(size);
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
        Versions::of(connection)
    }
}

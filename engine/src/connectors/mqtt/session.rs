//! Tracks the client's session at the broker: whether it has been lost, and which subscriptions it has.
//!
//! Every SUBSCRIBE makes the broker send the retained messages again, so a filter is sent only if
//! the session may lack it. The record is saved before each step that changes the session, so a
//! kill at any point can repeat a SUBSCRIBE but never skip one.
//!
//! A subscription is *settled* once the feed has committed its retained messages. Only a settled one is
//! not sent again after a restart.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::filter;
use super::record::{SessionFile, Status};
use super::settings::ClientOptions;
use crate::error::{Error, Result};
use crate::observe::log;
use crate::settings::FeedContext;
use crate::support::durable;

pub struct Session {
    settings: Arc<ClientOptions>,
    /// Where the record is saved. That of a temporary session is not.
    path: Option<PathBuf>,
    record: SessionFile,
    /// The record as it is on disk.
    saved: SessionFile,
    /// The filters that are subscribed, and whose retained messages are at least in the inbox.
    subscribed: BTreeSet<String>,
    /// `subscribed` is settled once the inbox has released this many messages.
    settles_at: Option<u64>,
    /// A CONNECT went unanswered. If the broker had lost the session, that CONNECT made an empty
    /// one, which the broker now reports as present.
    is_in_doubt: bool,
}

/// Stops the feed, or warns if it is set to go on. `remedy` leads up to the `seek` command.
pub fn report_loss(settings: &ClientOptions, loss: &str, remedy: &str) -> Result<()> {
    if settings.fails_on_data_loss {
        return Err(Error::Failed(format!(
            "{loss}. {remedy} `geosluice seek FEED.toml --to latest`, \
             or set source.fail_on_data_loss = false"
        )));
    }
    log::warn(format_args!("{}: {loss}", settings.feed_name));
    Ok(())
}

impl Session {
    pub fn temporary(settings: &Arc<ClientOptions>) -> Self {
        Self::new(settings, None, SessionFile::default())
    }

    pub fn load(feed: &FeedContext, settings: &Arc<ClientOptions>) -> Result<Self> {
        let path = SessionFile::path(feed, &settings.client_id);
        let mut record = SessionFile::read(&path)?;
        // A record that cannot be written may be out of date.
        if durable::may_write(durable::folder_of(&path)).is_err() {
            record.settled.clear();
        }
        let mut session = Self::new(settings, Some(path), record);
        session.check_loss()?;
        Ok(session)
    }

    fn new(settings: &Arc<ClientOptions>, path: Option<PathBuf>, saved: SessionFile) -> Self {
        let record = SessionFile {
            client_id: settings.client_id.clone(),
            has_default_id: settings.other_default_id.is_some(),
            settled: &saved.settled & &settings.filters,
            ..saved.clone()
        };
        Self {
            settings: Arc::clone(settings),
            path,
            subscribed: record.settled.clone(),
            settles_at: None,
            is_in_doubt: false,
            record,
            saved,
        }
    }

    /// Call this before each CONNECT.
    pub fn begin_connect(&mut self) {
        self.is_in_doubt = self.record.is_connecting;
        self.record.is_connecting = true;
        self.save();
    }

    /// A refused CONNECT makes no session.
    pub fn handle_refusal(&mut self) {
        self.record.is_connecting = self.is_in_doubt;
        self.save();
    }

    /// Takes in the broker's answer to CONNECT. Call `check_loss` next.
    pub fn handle_connack(&mut self, is_session_present: bool) {
        let record = &mut self.record;
        if is_session_present {
            if record.filters.is_empty() {
                record.is_inherited = true;
            }
        } else {
            if record.status == Status::Established {
                record.status = Status::Lost;
            }
            record.is_inherited = false;
            record.filters.clear();
            record.settled.clear();
            self.subscribed.clear();
            self.settles_at = None;
        }
        if record.status == Status::New {
            record.status = Status::Established;
        }
        record.filters.extend(self.settings.filters.iter().cloned());
        // With no subscription to rely on, there is nothing to doubt.
        if self.subscribed.is_empty() {
            self.is_in_doubt = false;
        }
        record.is_connecting = self.is_in_doubt;
        self.save();
    }

    /// Fails at every start until the loss is accepted.
    pub fn check_loss(&mut self) -> Result<()> {
        if self.record.status != Status::Lost {
            return Ok(());
        }
        let loss = format!(
            "the broker has lost the session of the client `{}`, including its queued messages and those \
             published before the feed subscribed again",
            self.settings.client_id
        );
        report_loss(&self.settings, &loss, "To continue without them, run")?;
        self.record.status = Status::Established;
        self.save();
        Ok(())
    }

    pub fn is_in_doubt(&self) -> bool {
        self.is_in_doubt
    }

    /// Call this once the session has shown that it has its subscriptions.
    pub fn end_doubt(&mut self) {
        self.is_in_doubt = false;
        self.record.is_connecting = false;
        self.save();
    }

    /// The filters to subscribe to.
    pub fn missing_filters(&self) -> BTreeSet<String> {
        &self.settings.filters - &self.subscribed
    }

    /// The filters to unsubscribe from. Doing so again does no harm.
    pub fn old_filters(&self) -> BTreeSet<String> {
        let wanted = &self.settings.filters;
        let mut filters = self.record.filters.clone();
        if self.record.is_inherited {
            // The session may be from before `group_id` was set.
            let unshared = wanted.iter().map(|filter| filter::unshared(filter));
            filters.extend(unshared.map(str::to_owned));
        }
        &filters - wanted
    }

    /// Whether a message on `topic` is due only to a filter that the feed no longer has.
    pub fn is_stray(&self, topic: &str) -> bool {
        let selects = |filter: &String| filter::selects(filter, topic);
        if self.settings.filters.iter().any(selects) {
            return false;
        }
        // A broker may rewrite topics, so a message is dropped only if an old filter may have caused it.
        self.record.is_inherited || self.explains(topic)
    }

    /// Whether a filter that the record knows explains a message on `topic`.
    pub fn explains(&self, topic: &str) -> bool {
        let mut filters = self.record.filters.iter();
        filters.any(|filter| filter::selects(filter, topic))
    }

    /// All filters are subscribed. Their retained QoS 0 messages are among the inbox's first
    /// `pushed`, and the session keeps those with QoS 1 until they are acknowledged.
    pub fn handle_subscribed(&mut self, pushed: u64) {
        self.subscribed.clone_from(&self.settings.filters);
        self.settles_at = Some(pushed);
    }

    /// The feed has now committed `released` messages in all.
    pub fn handle_released(&mut self, released: u64) {
        if self.settles_at.is_some_and(|needed| released >= needed) {
            self.settles_at = None;
            self.record.settled.clone_from(&self.subscribed);
            self.save();
        }
    }

    pub fn is_settling(&self) -> bool {
        self.settles_at.is_some()
    }

    /// A failure is only a warning, so that a feed can run without a writable state folder.
    fn save(&mut self) {
        let Some(path) = &self.path else {
            return;
        };
        if self.record == self.saved {
            return;
        }
        match self.record.write(path) {
            Ok(()) => self.saved = self.record.clone(),
            Err(error) => log::warn_once(format!(
                "{}: cannot write {} (see --state-dir): {error}; after a restart, a lost session may go \
                 unnoticed and retained messages may be delivered again",
                self.settings.feed_name,
                path.display()
            )),
        }
    }
}

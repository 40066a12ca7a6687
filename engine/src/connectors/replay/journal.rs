//! Lists the rejects that a sink needs no more, so that a second replay does not deliver them again.
//!
//! An exactly-once sink commits the list with its rows. For any other it is a file in the state folder. In an entry,
//! `IDENTITY` is a digest of the record, and `PASS` is the [pass](crate::runtime#glossary) that rejected it.
//!
//! | Entry | Says |
//! |---|---|
//! | `IDENTITY/PASS` | The reject was delivered. The pass is empty if it has none. |
//! | `IDENTITY/PASS#ATTEMPT` | Delivering it made further rejects, which name this entry as their `replay_of`. |
//! | `~IDENTITY/PASS` | It was found superseded, which the position may since have forgotten. |
//! | `-IDENTITY/PASS` | It gave neither an event nor a reject, as a header row does. A replay still decodes it again. |
//! | `IDENTITY` | Version 1 delivered it. |

use std::collections::HashSet;

use super::local_journal::{self, LocalJournal};
use crate::error::Result;
use crate::runtime::passes::Verdict;
use crate::runtime::position::{Partition, Positions, VERSION_1_REPLAY_MARK};
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::SinkLabel;
use crate::settings::FeedContext;

/// What has become of a reject, for one sink.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    /// A replay has delivered it.
    Delivered,
    /// The feed has read it again, or a later replay has stored it again.
    Superseded,
    /// The feed has not committed it, and may read it again.
    Uncommitted,
    /// Only a replay will bring it to the sink.
    Missing,
}

#[derive(Default)]
pub struct Journal {
    entries: HashSet<String>,
    /// The identities of the records that were delivered, from whichever pass.
    delivered: HashSet<String>,
    /// Entries that have yet to be handed to the sink.
    unsaved: Vec<String>,
    /// The file for a sink that keeps no journal.
    local: Option<LocalJournal>,
}

fn identity_in(entry: &str) -> &str {
    entry.split('/').next().unwrap_or(entry)
}

impl Journal {
    /// `in_sink` is the sink's own journal, if it keeps one, and `stored` are its positions.
    pub fn open(
        feed: &FeedContext,
        sink: &SinkLabel,
        in_sink: Option<Vec<String>>,
        stored: &Positions,
    ) -> Result<Self> {
        let local = match in_sink {
            Some(_) => None,
            None => Some(LocalJournal::open(feed, sink)?),
        };
        let journal = Self::read(feed, sink, in_sink, stored)?;
        Ok(Self { local, ..journal })
    }

    /// As [`Self::open`], but it creates and locks no file, and so can save nothing.
    pub fn read(
        feed: &FeedContext,
        sink: &SinkLabel,
        in_sink: Option<Vec<String>>,
        stored: &Positions,
    ) -> Result<Self> {
        // A journal file of version 1 needs this number to tell whether the sink has committed its last batch.
        let mark = stored.get(&Partition::new(VERSION_1_REPLAY_MARK, 0));
        let mark = mark.map(|position| position.next);
        let mut journal = Self::default();
        let Some(in_sink) = in_sink else {
            for entry in local_journal::read(feed, sink, mark)? {
                journal.learn(entry);
            }
            return Ok(journal);
        };
        for entry in in_sink {
            journal.learn(entry);
        }
        // What version 1 delivered moves to the sink. Later entries in the folder are those of another sink.
        for entry in local_journal::read(feed, sink, mark)? {
            if identity_in(&entry) == entry {
                journal.add(entry);
            }
        }
        Ok(journal)
    }

    pub fn take_unsaved(&mut self) -> Vec<String> {
        std::mem::take(&mut self.unsaved)
    }

    fn learn(&mut self, entry: String) {
        if !entry.starts_with(['~', '-']) {
            self.delivered.insert(identity_in(&entry).to_owned());
        }
        self.entries.insert(entry);
    }

    pub fn add(&mut self, entry: String) {
        if !self.entries.contains(&entry) {
            self.unsaved.push(entry.clone());
            self.learn(entry);
        }
    }

    pub fn add_superseded(&mut self, entry: &str) {
        self.add(format!("~{entry}"));
    }

    pub fn add_skipped(&mut self, entry: &str) {
        self.add(format!("-{entry}"));
    }

    /// Whether a replay has found that this reject holds no record.
    pub fn has_skipped(&self, entry: &str) -> bool {
        self.entries.contains(&format!("-{entry}"))
    }

    /// `entry` is the reject's, and `verdict` is what the sink's positions say of it.
    pub fn standing(&self, reject: &RejectRecord, entry: &str, verdict: Verdict) -> Standing {
        if self.has_delivered(entry, verdict) {
            Standing::Delivered
        } else if verdict == Verdict::Superseded || self.is_superseded(reject, entry) {
            Standing::Superseded
        } else if verdict == Verdict::Pending {
            Standing::Uncommitted
        } else {
            Standing::Missing
        }
    }

    /// Whether a replay has delivered this reject. One of the same record from another pass counts only if the
    /// position cannot judge this one, since a record that was rejected again later is missing again.
    fn has_delivered(&self, entry: &str, verdict: Verdict) -> bool {
        let has_delivered_record = self.delivered.contains(identity_in(entry));
        self.entries.contains(entry) || (verdict == Verdict::Unknown && has_delivered_record)
    }

    /// Whether the journal shows that something newer has taken this reject's place.
    fn is_superseded(&self, record: &RejectRecord, entry: &str) -> bool {
        // An attempt that was never committed has left its rejects behind, and another has taken its place.
        let is_of_failed_attempt = record.replay_of.as_ref().is_some_and(|attempt| {
            let parent = attempt.split('#').next().unwrap_or_default();
            self.entries.contains(parent) && !self.entries.contains(attempt)
        });
        is_of_failed_attempt || self.entries.contains(&format!("~{entry}"))
    }

    /// Call this once the sink has committed the `entries`.
    pub fn committed(&mut self, entries: &[String]) -> Result<()> {
        match &mut self.local {
            Some(local) => local.append(entries),
            None => Ok(()),
        }
    }
}

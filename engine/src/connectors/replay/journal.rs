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
//! | `IDENTITY` | Version 1 delivered it. |

use std::collections::HashSet;

use super::local_journal::{self, LocalJournal};
use crate::error::Result;
use crate::runtime::passes::Verdict;
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::SinkLabel;
use crate::settings::FeedContext;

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
    /// `in_sink` is the sink's own journal, if it keeps one. `mark` is the one that version 1 left in it.
    pub fn open(
        feed: &FeedContext,
        sink: &SinkLabel,
        in_sink: Option<Vec<String>>,
        mark: Option<i64>,
    ) -> Result<Self> {
        let mut journal = Self {
            entries: HashSet::new(),
            delivered: HashSet::new(),
            unsaved: Vec::new(),
            local: None,
        };
        let Some(in_sink) = in_sink else {
            journal.local = Some(LocalJournal::open(feed, sink)?);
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
        if !entry.starts_with('~') {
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

    /// Whether a replay has delivered this reject. One of the same record from another pass counts only if the
    /// position cannot judge this one, since a record that was rejected again later is missing again.
    pub fn has_delivered(&self, entry: &str, verdict: Verdict) -> bool {
        let has_delivered_record = self.delivered.contains(identity_in(entry));
        self.entries.contains(entry) || (verdict == Verdict::Unknown && has_delivered_record)
    }

    /// Whether the journal shows that something newer has taken this reject's place.
    pub fn is_superseded(&self, record: &RejectRecord, entry: &str) -> bool {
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

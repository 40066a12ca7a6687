//! Finds the [outstanding](super::outstanding) rejects by the rules of a replay, without delivering any.

use std::collections::HashSet;

use super::emitter::read_reject;
use super::journal::{Journal, Standing};
use super::judge::verdict;
use super::outstanding::{Cause, Outstanding};
use crate::connectors::sink::SinkInspection;
use crate::error::{Error, Result};
use crate::runtime::position::Positions;
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::{SinkLabel, Stream};
use crate::settings::FeedContext;

/// What one sink's rejects are judged by.
pub struct SinkEvidence {
    positions: Positions,
    journal: Result<Journal>,
}

impl SinkEvidence {
    pub fn new(
        context: &FeedContext,
        sink: &SinkLabel,
        inspection: Result<SinkInspection>,
        positions: Positions,
    ) -> Self {
        let in_sink = inspection.and_then(|inspection| inspection.journal);
        Self {
            journal: in_sink.and_then(|in_sink| Journal::read(context, sink, in_sink, &positions)),
            positions,
        }
    }
}

#[derive(Default)]
pub struct AuditSummary {
    pub outstanding: Outstanding,
    /// The identities of those outstanding records whose offsets the feed has yet to commit.
    pub uncommitted: HashSet<String>,
    /// Lines that are not rejects.
    pub unreadable: u64,
    /// Why a journal that was needed could not be read. Rejects that a replay has delivered are then counted too.
    pub journal_error: Option<Error>,
}

pub struct Audit {
    labels: Vec<SinkLabel>,
    sinks: Vec<SinkEvidence>,
    pub summary: AuditSummary,
}

impl Audit {
    pub fn new(labels: Vec<SinkLabel>, sinks: Vec<SinkEvidence>) -> Self {
        Self {
            labels,
            sinks,
            summary: AuditSummary::default(),
        }
    }

    pub fn take_line(&mut self, line: &[u8]) {
        match read_reject(line) {
            Ok(Some(reject)) => self.take_reject(&reject),
            Ok(None) => {}
            Err(_) => self.summary.unreadable += 1,
        }
    }

    fn take_reject(&mut self, reject: &RejectRecord) {
        let summary = &mut self.summary;
        let Some(recipients) = reject.recipients(&self.labels) else {
            summary.outstanding.add_stored(reject);
            return;
        };
        let identity = reject.identity();
        let entry = reject.journal_entry();
        let empty_journal = Journal::default();
        for sink in recipients {
            let label = &self.labels[sink];
            if label.stream == Stream::Alerts && !reject.is_refusal() {
                continue;
            }
            let evidence = &self.sinks[sink];
            let journal = evidence.journal.as_ref().unwrap_or(&empty_journal);
            match journal.standing(reject, &entry, verdict(&evidence.positions, reject)) {
                Standing::Delivered | Standing::Superseded => continue,
                Standing::Missing if journal.has_skipped(&entry) => continue,
                Standing::Missing => {}
                Standing::Uncommitted => {
                    summary.uncommitted.insert(identity.clone());
                }
            }
            summary.outstanding.add(identity.clone(), Cause::of(reject));
            if let Err(error) = &evidence.journal {
                let blamed = || label.blame(error.clone());
                summary.journal_error.get_or_insert_with(blamed);
            }
        }
    }
}

//! Sends stored rejects through a mended feed, each once.

mod journal;
mod judge;
mod local_journal;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use geosluice_parse::{FormatType, reassemble};

use self::journal::Journal;
use self::judge::Judge;
use super::{Delivery, Reading};
use crate::config::Feed;
use crate::connectors::file::binary_file::BinaryFile;
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::rejects::{self, Contents, Keeper, Record, SharedTexts};
use crate::runtime::parcel::Parcel;
use crate::runtime::passes::Verdict;
use crate::runtime::position::{Partition, VERSION_1_REPLAY_MARK};
use crate::sink::Checkpoint;
use crate::support::stop::Stop;

const COMMIT_EVERY: usize = 20_000;

/// Holds a replay's rejects back, since one that fails again is stored already.
struct Held(Sender<Record>);

impl Keeper for Held {
    fn keep(&mut self, record: &Record) -> Result<()> {
        self.0.send(record.clone()).or_fail("the replay has ended")
    }
}

/// What has become of the rejects that gave no event.
#[derive(Default)]
pub struct Skips {
    pub failed: u64,
    pub repeated: u64,
    pub superseded: u64,
    pub pending: u64,
}

pub struct Replay {
    feed: Feed,
    delivery: Delivery,
    /// Reads single records, above which there are no title rows.
    record_decoder: Reading,
    held: Receiver<Record>,
    rejects: Box<dyn Keeper>,
    journal: Journal,
    judge: Judge,
    /// The identities of the records that this run has decoded.
    tried: HashSet<String>,
    texts: SharedTexts,
    /// Rejects that came before the one that holds their key or header row, as they may in a topic.
    incomplete: Vec<Record>,
    commit_interval: Duration,
    committed_at: Instant,
    /// The Avro file whose schema is in force.
    container: Option<String>,
    /// A header that was rejected as data, and the message that it opened.
    header: Option<(Record, Vec<u8>)>,
    pub skips: Skips,
}

impl Replay {
    pub fn new(mut feed: Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<Self> {
        let destination = super::destination(&feed, stop)?;
        let mut sink = destination.open()?;
        let rejects = rejects::open(&feed)?;
        let stored = sink.claim(&[])?;
        let mark = stored
            .get(&Partition::new(VERSION_1_REPLAY_MARK, 0))
            .map(|position| position.next);
        let journal = Journal::open(&feed, &mut *sink, mark)?;
        let judge = Judge::new(&feed, destination.keeper(), stored)?;
        let (sender, held) = mpsc::channel();
        feed.rejects.stop = false;
        let delivery = Delivery::new(&feed, sink, Box::new(Held(sender)), metrics)?;
        feed.format.skip_rows = None;
        Ok(Self {
            record_decoder: Reading::of_values(&feed)?,
            commit_interval: destination
                .commit_interval(feed.sink.commit_interval.map(|span| span.0)),
            feed,
            delivery,
            held,
            rejects,
            journal,
            judge,
            tried: HashSet::new(),
            texts: SharedTexts::default(),
            incomplete: Vec::new(),
            committed_at: Instant::now(),
            container: None,
            header: None,
            skips: Skips::default(),
        })
    }

    pub fn take(&mut self, record: Record) -> Result<()> {
        self.texts.learn(&record);
        match self.texts.complete(&record) {
            Some(whole) => self.take_whole(&whole),
            None => {
                self.incomplete.push(record);
                Ok(())
            }
        }
    }

    pub fn finish(&mut self) -> Result<()> {
        for record in std::mem::take(&mut self.incomplete) {
            match self.texts.complete(&record) {
                Some(whole) => self.take_whole(&whole)?,
                None => {
                    log::warn_once(format!(
                        "{}: some rejects lack the one of their message that holds its key, headers or header row, \
                         which has the same envelope_id or header_row_id; replay them together",
                        self.feed.name
                    ));
                    self.skips.failed += 1;
                }
            }
        }
        self.commit()
    }

    fn take_whole(&mut self, record: &Record) -> Result<()> {
        let entry = record.entry();
        let verdict = self.judge.judge(record)?;
        if self.journal.has_delivered(&entry, verdict) {
            self.skips.repeated += 1;
        } else if self.journal.is_superseded(record, &entry) {
            self.skips.superseded += 1;
        } else if verdict == Verdict::Superseded {
            self.journal.add_superseded(&entry);
            self.skips.superseded += 1;
        } else if verdict == Verdict::Pending {
            self.skips.pending += 1;
        } else if !self.tried.insert(record.identity()) {
            self.skips.repeated += 1;
        } else if record.extent.as_deref() == Some("truncated") {
            log::warn(format_args!(
                "only the start is kept of {record}; read it again from its source"
            ));
            self.skips.failed += 1;
        } else {
            self.try_again(record, entry)?;
        }
        let has_waited =
            !self.journal.unsaved.is_empty() && self.committed_at.elapsed() >= self.commit_interval;
        if has_waited
            || self.journal.unsaved.len() >= COMMIT_EVERY
            || self.delivery.outlet.sink.is_due()
        {
            self.commit()?;
        }
        Ok(())
    }

    fn try_again(&mut self, record: &Record, entry: String) -> Result<()> {
        let events_before = self.delivery.outlet.uncommitted.events;
        self.follow_container(&record.file)?;
        self.deliver(record)?;
        let again: Vec<_> = self.held.try_iter().collect();
        self.skips.failed += again.len() as u64;
        if self.delivery.outlet.uncommitted.events > events_before {
            self.keep_parts(record, &entry, again)?;
            self.journal.add(entry);
        } else if again.is_empty()
            && record.extent.is_none()
            && self.feed.format.kind() == FormatType::Delimited
        {
            self.remember_header(record)?;
        }
        Ok(())
    }

    /// Stores the rejects within a message of which other records have now been delivered.
    fn keep_parts(&mut self, whole: &Record, entry: &str, parts: Vec<Record>) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let attempt = format!("{entry}#{:08x}", fastrand::u32(..));
        for mut part in parts {
            part.replay_of = Some(attempt.clone());
            // The parts of a file's reject are numbered from its start, not from the file's.
            if whole.topic.is_some() {
                part.pass = whole.pass;
                part.source_id.clone_from(&whole.source_id);
            }
            self.rejects.keep(&part)?;
        }
        self.journal.add(attempt);
        Ok(())
    }

    fn remember_header(&mut self, record: &Record) -> Result<()> {
        let format = &self.feed.format;
        let separator = format
            .record_separator
            .as_deref()
            .map_or("\n".into(), geosluice_parse::unescape);
        let raw = record.contents().or_fail(record)?.raw;
        let text = reassemble(format, &[], &raw, separator.as_bytes())
            .map_err(|error| self.feed.explain(error))?;
        self.header = Some((record.clone(), text["\u{FEFF}".len()..].to_vec()));
        Ok(())
    }

    fn deliver(&mut self, record: &Record) -> Result<()> {
        let Contents {
            raw,
            mut header,
            envelopes,
        } = record.contents().or_fail(record)?;
        let place = |record: &Record| {
            (
                record.file.clone(),
                record.topic.clone(),
                record.partition,
                record.offset,
            )
        };
        if let Some((_, text)) = self
            .header
            .as_ref()
            .filter(|(first, _)| header.is_empty() && place(first) == place(record))
        {
            header.clone_from(text);
        }
        if self.feed.format.kind.unwrap_or_default() == FormatType::Delimited
            && self.feed.format.header != Some(true)
        {
            header.clear();
        }
        let message = reassemble(&self.feed.format, &header, &raw, record.trailer.as_bytes())
            .map_err(|error| self.feed.explain(error))?;
        let mut parcel = Parcel {
            values: Default::default(),
            envelopes,
            read_at: Instant::now(),
        };
        parcel.values.push(&message);
        self.delivery.outlet.is_from_file = record.file.is_some();
        self.delivery.outlet.record_number = record.extent.is_none().then_some(record.record);
        let decoder = if record.extent.is_none() {
            &mut self.record_decoder
        } else {
            &mut self.delivery.reading
        };
        self.delivery.outlet.deliver(decoder, &mut parcel)
    }

    fn commit(&mut self) -> Result<()> {
        self.rejects.sync()?;
        let mut checkpoint = Checkpoint {
            replayed: std::mem::take(&mut self.journal.unsaved),
            is_acknowledged: true,
            ..Checkpoint::default()
        };
        self.delivery.outlet.commit(&mut checkpoint)?;
        self.committed_at = Instant::now();
        self.journal.committed(&checkpoint.replayed)
    }

    /// A record of an Avro file is read with that file's schema, if the file is still there.
    fn follow_container(&mut self, file: &Option<String>) -> Result<()> {
        if self.feed.format.kind() == FormatType::Avro && self.container != *file {
            self.container.clone_from(file);
            let open = |path: &String| {
                BinaryFile::open(
                    Box::new(std::fs::File::open(path).ok()?),
                    path.clone(),
                    &self.feed,
                )
                .ok()
            };
            let opened = file.as_ref().and_then(open);
            for reading in [&mut self.record_decoder, &mut self.delivery.reading] {
                reading.set_container(opened.as_ref().and_then(BinaryFile::schema));
            }
        }
        Ok(())
    }
}

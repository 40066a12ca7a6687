//! Sends stored rejects through a mended feed, each once.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use geosluice_parse::reassemble;

use super::{Delivery, Reading};
use crate::config::Feed;
use crate::error::{Doing, Result};
use crate::metrics::Metrics;
use crate::rejects::{self, Contents, Keeper, Record};
use crate::sink::Checkpoint;
use crate::source::Parcel;
use crate::stop::Stop;
use crate::{durable, log};

const JOURNAL_HEADING: &str = "geosluice replayed 1\n";
const COMMIT_EVERY: usize = 20_000;

/// Holds a replay's rejects back, since one that fails again is stored already.
struct Held(Sender<Record>);

impl Keeper for Held {
    fn keep(&mut self, record: &Record) -> Result<()> {
        self.0.send(record.clone()).or_fail("the replay has ended")
    }
}

/// The identities of the rejects that have been replayed, one a line.
struct Journal {
    file: File,
    doing: String,
    known: HashSet<String>,
    unsaved: Vec<String>,
}

impl Journal {
    fn open(feed: &Feed) -> Result<Self> {
        let path = feed.state_file("replayed");
        let (doing, mut text) = (format!("cannot keep {} (see --state-dir)", path.display()), String::new());
        if !path.exists() {
            durable::create(&path, JOURNAL_HEADING.as_bytes()).or_config(&doing)?;
        }
        let mut file = File::options().read(true).append(true).open(&path).or_config(&doing)?;
        file.try_lock().or_fail("another replay of this feed is running")?;
        file.read_to_string(&mut text).or_config(&doing)?;
        let lines = text.strip_prefix(JOURNAL_HEADING).ok_or("a later release wrote it").or_config(&doing)?;
        Ok(Self { known: lines.lines().map(str::to_owned).collect(), file, doing, unsaved: Vec::new() })
    }

    fn save(&mut self) -> Result<()> {
        // The first line end closes what a crash may have left open.
        let lines: String = self.unsaved.drain(..).map(|identity| format!("\n{identity}")).collect();
        self.file.write_all(lines.as_bytes()).and_then(|()| self.file.sync_data()).or_fail(&self.doing)
    }
}

pub struct Replay {
    feed: Feed,
    delivery: Delivery,
    /// Reads single records, above which there are no title rows.
    record_decoder: Reading,
    held: Receiver<Record>,
    rejects: Box<dyn Keeper>,
    journal: Journal,
    /// A header that was rejected as data, and the message that it opened.
    header: Option<(Record, Vec<u8>)>,
    pub repeated: u64,
    pub failed: u64,
}

impl Replay {
    pub fn new(mut feed: Feed, metrics: &Arc<Metrics>) -> Result<Self> {
        let sink = super::destination(&feed, &Stop::default())?.open()?;
        let (rejects, journal, (sender, held)) = (rejects::open(&feed)?, Journal::open(&feed)?, mpsc::channel());
        feed.rejects.stop = false;
        let mut delivery = Delivery::new(&feed, sink, Box::new(Held(sender)), metrics)?;
        delivery.outlet.sink.claim(&[])?;
        feed.format.skip_rows = None;
        Ok(Self {
            record_decoder: Reading::of_values(&feed)?,
            feed,
            delivery,
            held,
            rejects,
            journal,
            header: None,
            repeated: 0,
            failed: 0,
        })
    }

    pub fn take(&mut self, record: &Record) -> Result<()> {
        let identity = record.identity();
        if !self.journal.known.insert(identity.clone()) {
            self.repeated += 1;
            return Ok(());
        } else if record.extent.as_deref() == Some("truncated") {
            log::warn(format_args!("only the start is kept of {record}; read it again from its source"));
            self.failed += 1;
            return Ok(());
        }
        let events_before = self.delivery.outlet.metrics.events.get();
        self.deliver(record)?;
        let again: Vec<_> = self.held.try_iter().collect();
        self.failed += again.len() as u64;
        if self.delivery.outlet.metrics.events.get() > events_before {
            again.iter().try_for_each(|record| self.rejects.keep(record))?;
            self.journal.unsaved.push(identity);
        } else if again.is_empty()
            && record.extent.is_none()
            && self.feed.format.kind() == geosluice_parse::FormatType::Delimited
        {
            let separator = self.feed.format.record_separator.as_deref().map_or("\n".into(), geosluice_parse::unescape);
            let raw = record.contents().or_fail(record)?.raw;
            let text = reassemble(&self.feed.format, &[], &raw, separator.as_bytes())
                .map_err(|error| self.feed.explain(error))?;
            self.header = Some((record.clone(), text["\u{FEFF}".len()..].to_vec()));
        }
        if self.journal.unsaved.len() >= COMMIT_EVERY || self.delivery.outlet.sink.is_due() {
            self.commit()
        } else {
            Ok(())
        }
    }

    fn deliver(&mut self, record: &Record) -> Result<()> {
        let Contents { raw, mut header, envelopes } = record.contents().or_fail(record)?;
        let place = |record: &Record| (record.file.clone(), record.topic.clone(), record.partition, record.offset);
        if let Some((_, text)) =
            self.header.as_ref().filter(|(first, _)| header.is_empty() && place(first) == place(record))
        {
            header.clone_from(text);
        }
        if self.feed.format.kind.unwrap_or_default() == geosluice_parse::FormatType::Delimited
            && self.feed.format.header != Some(true)
        {
            header.clear();
        }
        let message = reassemble(&self.feed.format, &header, &raw, record.trailer.as_bytes())
            .map_err(|error| self.feed.explain(error))?;
        let mut parcel = Parcel { values: Default::default(), envelopes, read_at: std::time::Instant::now() };
        parcel.values.push(&message);
        self.delivery.outlet.is_from_file = record.file.is_some();
        self.delivery.outlet.record_number = record.extent.is_none().then_some(record.record);
        let decoder = if record.extent.is_none() { &mut self.record_decoder } else { &mut self.delivery.reading };
        self.delivery.outlet.deliver(decoder, &mut parcel)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.rejects.sync()?;
        self.delivery.outlet.commit(&Checkpoint { is_last: true, ..Checkpoint::default() })?;
        self.journal.save()
    }
}

//! Sends stored rejects through a mended feed, each once.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use geosluice_parse::reassemble;

use super::journal::Journal;
use super::{Delivery, Reading};
use crate::config::Feed;
use crate::error::{Doing, Result};
use crate::log;
use crate::metrics::Metrics;
use crate::position::{Partition, Position};
use crate::rejects::{self, Contents, Keeper, Record};
use crate::sink::{Checkpoint, Update};
use crate::source::BinaryFile;
use crate::source::Parcel;
use crate::stop::Stop;

const COMMIT_EVERY: usize = 20_000;

/// Holds a replay's rejects back, since one that fails again is stored already.
struct Held(Sender<Record>);

impl Keeper for Held {
    fn keep(&mut self, record: &Record) -> Result<()> {
        self.0.send(record.clone()).or_fail("the replay has ended")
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
    /// That of the last replayed batch, if the sink keeps one.
    mark: Option<i64>,
    /// The Avro file whose schema is in force.
    container: Option<String>,
    /// A header that was rejected as data, and the message that it opened.
    header: Option<(Record, Vec<u8>)>,
    pub repeated: u64,
    pub failed: u64,
}

/// No topic can have this name.
fn mark_s_place() -> Partition {
    Partition::new("replay:", 0)
}

impl Replay {
    pub fn new(mut feed: Feed, metrics: &Arc<Metrics>) -> Result<Self> {
        let sink = super::destination(&feed, &Stop::default())?.open()?;
        let (rejects, (sender, held)) = (rejects::open(&feed)?, mpsc::channel());
        feed.rejects.stop = false;
        let mut delivery = Delivery::new(&feed, sink, Box::new(Held(sender)), metrics)?;
        let mark = delivery
            .outlet
            .sink
            .claim(&[mark_s_place()])?
            .get(&mark_s_place())
            .map(|stored| stored.next);
        let journal = Journal::open(&feed, mark)?;
        feed.format.skip_rows = None;
        Ok(Self {
            record_decoder: Reading::of_values(&feed)?,
            feed,
            delivery,
            held,
            rejects,
            journal,
            mark,
            container: None,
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
            log::warn(format_args!(
                "only the start is kept of {record}; read it again from its source"
            ));
            self.failed += 1;
            return Ok(());
        }
        let events_before = self.delivery.outlet.metrics.events.get();
        self.follow_container(&record.file)?;
        self.deliver(record)?;
        let again: Vec<_> = self.held.try_iter().collect();
        self.failed += again.len() as u64;
        if self.delivery.outlet.metrics.events.get() > events_before {
            again
                .iter()
                .try_for_each(|record| self.rejects.keep(record))?;
            self.journal.unsaved.push(identity);
        } else if again.is_empty()
            && record.extent.is_none()
            && self.feed.format.kind() == geosluice_parse::FormatType::Delimited
        {
            let separator = self
                .feed
                .format
                .record_separator
                .as_deref()
                .map_or("\n".into(), geosluice_parse::unescape);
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
        if self.feed.format.kind.unwrap_or_default() == geosluice_parse::FormatType::Delimited
            && self.feed.format.header != Some(true)
        {
            header.clear();
        }
        let message = reassemble(&self.feed.format, &header, &raw, record.trailer.as_bytes())
            .map_err(|error| self.feed.explain(error))?;
        let mut parcel = Parcel {
            values: Default::default(),
            envelopes,
            read_at: std::time::Instant::now(),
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

    pub fn commit(&mut self) -> Result<()> {
        self.rejects.sync()?;
        let next = fastrand::i64(0..);
        let position = Position {
            next,
            ..Position::default()
        };
        let updates = vec![Update::new(
            &mark_s_place(),
            self.mark.replace(next),
            position,
        )];
        self.journal.announce(next)?;
        self.delivery.outlet.commit(&Checkpoint {
            updates,
            is_last: true,
            ..Checkpoint::default()
        })?;
        self.journal.confirm()
    }

    /// A record of an Avro file is read with that file's schema, if the file is still there.
    fn follow_container(&mut self, file: &Option<String>) -> Result<()> {
        if self.feed.format.kind() == geosluice_parse::FormatType::Avro && self.container != *file {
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
                *reading = Reading::of_values(&self.feed)?;
                opened
                    .as_ref()
                    .and_then(BinaryFile::schema)
                    .inspect(|schema| reading.decoder.set_schema(schema));
            }
        }
        Ok(())
    }
}

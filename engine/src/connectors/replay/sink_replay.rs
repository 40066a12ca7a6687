//! Sends stored [rejects](crate::runtime#glossary) through the feed again, for one sink.
//!
//! A reject is skipped if the sink's [`Journal`] says that a replay has delivered it, or if the [`Judge`] finds that
//! the feed has read its record again or is about to. Any other is made into a message and decoded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use geosluice_parse::avro::Schema;
use geosluice_parse::{FormatType, Slab, reassemble};

use super::journal::{Journal, Standing};
use super::judge::Judge;
use super::outstanding::{Cause, Outstanding};
use super::{FindContainerSchema, SkipCounts};
use crate::connectors::sink::ConnectedSink;
use crate::connectors::source::SourceConnector;
use crate::decode::{Decoding, MessageDecoder};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::runtime::passes::Verdict;
use crate::runtime::pipeline::Pipeline;
use crate::runtime::rejects::RejectRecord;
use crate::runtime::sink::{SinkIndex, SinkLabel, Stream};
use crate::settings::FeedContext;

/// One sink's share of a replay.
pub struct SinkReplay {
    sink: SinkIndex,
    pub label: SinkLabel,
    journal: Journal,
    judge: Judge,
    /// The identities of the records that this run has decoded.
    tried: HashSet<String>,
    /// By their journal entry: the identities of the records that await a commit, each with its cause if it fails.
    uncommitted: HashMap<String, (String, Cause)>,
    /// The journal entries of the attempts that await a commit, whose parts are counted as outstanding already.
    attempts: HashSet<String>,
    pub skips: SkipCounts,
    pub outstanding: Outstanding,
}

impl SinkReplay {
    /// Claims the sink, and loads its journal.
    pub fn open(
        context: &FeedContext,
        source: &Arc<dyn SourceConnector>,
        sink: SinkIndex,
        connected: &ConnectedSink,
        pipeline: &mut Pipeline,
    ) -> Result<Self> {
        let stored = pipeline.call_sink(sink, |writer| writer.claim())?;
        let in_sink = pipeline.call_sink(sink, |writer| writer.replay_journal())?;
        let mut journal = Journal::open(context, &connected.label, in_sink, &stored)?;
        for entry in journal.take_unsaved() {
            pipeline.add_journal_entry(sink, entry);
        }
        Ok(Self {
            sink,
            label: connected.label.clone(),
            journal,
            judge: Judge::new(context, source, connected, stored),
            tried: HashSet::new(),
            uncommitted: HashMap::new(),
            attempts: HashSet::new(),
            skips: SkipCounts::default(),
            outstanding: Outstanding::default(),
        })
    }

    /// Delivers the reject if the sink still lacks it, and otherwise counts why it was skipped.
    pub fn deliver_or_skip(
        &mut self,
        reject: &RejectRecord,
        decoder: &mut RejectDecoder,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        if self.label.stream == Stream::Alerts {
            self.skip_alert(reject);
            return Ok(());
        }
        let entry = reject.journal_entry();
        let verdict = self.judge.judge(reject)?;
        match self.journal.standing(reject, &entry, verdict) {
            Standing::Delivered => self.skips.repeated += 1,
            Standing::Superseded => {
                if verdict == Verdict::Superseded {
                    self.journal.add_superseded(&entry);
                }
                self.skips.superseded += 1;
            }
            Standing::Uncommitted => {
                self.skips.pending += 1;
                self.outstanding.add_stored(reject);
            }
            Standing::Missing => self.deliver_once(reject, entry, decoder, pipeline)?,
        }
        for entry in self.journal.take_unsaved() {
            pipeline.add_journal_entry(self.sink, entry);
        }
        Ok(())
    }

    /// Call this once the sink has committed these journal `entries`.
    ///
    /// A sink may reject a row as late as its commit. The pipeline then takes the record's entry out, or adds an
    /// attempt if the row was one of several in its message.
    pub fn committed(&mut self, entries: &[String]) -> Result<()> {
        for entry in entries {
            let is_late_attempt = entry.contains('#') && !self.attempts.remove(entry);
            if is_late_attempt {
                self.outstanding.add(entry.clone(), late_refusal(None));
            }
            self.uncommitted.remove(entry);
        }
        for (_, (identity, cause)) in self.uncommitted.drain() {
            self.outstanding.add(identity, cause);
        }
        self.journal.committed(entries)
    }

    /// A replayed record raises no alert, and an alert that this sink has refused is no record.
    fn skip_alert(&mut self, reject: &RejectRecord) {
        if reject.is_refusal() {
            log::warn_once(format!(
                "alerts that {} rejected cannot be replayed; the `raw` key of each reject holds the alert",
                self.label
            ));
            self.skips.impossible += 1;
            self.outstanding.add_stored(reject);
        }
    }

    fn deliver_once(
        &mut self,
        reject: &RejectRecord,
        entry: String,
        decoder: &mut RejectDecoder,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        if !self.tried.insert(reject.identity()) {
            self.skips.repeated += 1;
            return Ok(());
        }
        if reject.is_truncated() {
            log::warn(format_args!(
                "only the start was stored of {reject}; it cannot be replayed, so read it again from the source"
            ));
            self.skips.impossible += 1;
            self.outstanding.add_stored(reject);
            return Ok(());
        }
        self.deliver(reject, entry, decoder, pipeline)
    }

    fn deliver(
        &mut self,
        reject: &RejectRecord,
        entry: String,
        decoder: &mut RejectDecoder,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        let settled_before = pipeline.settled_records(self.sink);
        let rejected_again =
            pipeline.holding_rejects(|pipeline| decoder.deliver(reject, self.sink, pipeline))?;
        if pipeline.settled_records(self.sink) > settled_before {
            if !rejected_again.is_empty() {
                for part in &rejected_again {
                    self.outstanding.add_stored(part);
                }
                let attempt =
                    pipeline.store_parts(self.sink, &reject.as_replayed(), rejected_again)?;
                self.attempts.insert(attempt.clone());
                self.journal.add(attempt);
            }
            let if_refused = (reject.identity(), late_refusal(Some(reject)));
            self.uncommitted.insert(entry.clone(), if_refused);
            self.journal.add(entry);
        } else if let Some(first) = rejected_again.first() {
            self.outstanding.add(reject.identity(), Cause::of(first));
        } else {
            self.journal.add_skipped(&entry);
            decoder.note_header(reject)?;
        }
        Ok(())
    }
}

/// The cause of a row that a sink rejects at its commit. Its field is known only if the `stored` reject was such a row.
fn late_refusal(stored: Option<&RejectRecord>) -> Cause {
    let cause = geosluice_parse::Cause::Sink.name();
    match stored {
        Some(stored) if stored.cause == cause => Cause::of(stored),
        _ => Cause {
            cause: cause.to_owned(),
            field: None,
        },
    }
}

/// Makes a message of a reject again, and decodes it.
pub struct RejectDecoder {
    /// The feed's settings, without `format.skip_rows` and `format.skip_after_header`.
    decoding: Decoding,
    /// For a reject that is a whole message.
    message_decoder: MessageDecoder,
    /// For one that is a single record, which those keys would skip.
    record_decoder: MessageDecoder,
    find_container_schema: FindContainerSchema,
    /// The last Avro file that a reject named, with its schema.
    container: Option<(String, Option<Arc<Schema>>)>,
    /// The last reject that has turned out to be a header row, with its text. The later rejects of its message were
    /// stored with no header, and need this one.
    recovered_header: Option<(RejectRecord, Vec<u8>)>,
}

impl RejectDecoder {
    pub fn new(decoding: &Decoding, find_container_schema: FindContainerSchema) -> Result<Self> {
        let message_decoder = decoding.message_decoder()?;
        let mut decoding = decoding.clone();
        decoding.settings.format.skip_rows = None;
        decoding.settings.format.skip_after_header = None;
        Ok(Self {
            message_decoder,
            record_decoder: decoding.message_decoder()?,
            decoding,
            find_container_schema,
            container: None,
            recovered_header: None,
        })
    }

    fn deliver(
        &mut self,
        reject: &RejectRecord,
        sink: SinkIndex,
        pipeline: &mut Pipeline,
    ) -> Result<()> {
        let contents = reject.contents().or_fail(reject)?;
        let header = self.header_for(reject, &contents.header);
        let message = reassemble(
            self.decoding.format(),
            header,
            &contents.raw,
            reject.trailer.as_bytes(),
        )
        .map_err(|error| self.decoding.explain(error))?;
        let mut parcel = Parcel::holding(Slab::default());
        parcel.values.push(&message);
        // Only a record that started its message can have a prefix or be compressed.
        let is_from_within = !header.is_empty() || (reject.is_one_record() && reject.record > 1);
        parcel.values.is_unwrapped = reject.unwrapped || is_from_within;
        parcel.manifest.envelopes = contents.envelopes;
        parcel.manifest.only_for = Some(sink);
        parcel.manifest.replayed = Some(Arc::new(reject.as_replayed()));
        parcel.container_schema = self.container_schema(reject);
        let decoder = if reject.is_one_record() {
            parcel.manifest.first_record = Some(reject.record);
            &mut self.record_decoder
        } else {
            &mut self.message_decoder
        };
        pipeline.deliver(decoder, &mut parcel)?.into_result()
    }

    /// The text that must come before the reject's bytes, such as a CSV header row. `own` is the one stored with it.
    fn header_for<'a>(&'a self, reject: &RejectRecord, own: &'a [u8]) -> &'a [u8] {
        let format = self.decoding.format();
        if format.kind() == FormatType::Delimited && format.header != Some(true) {
            return &[];
        }
        match &self.recovered_header {
            Some((header, text)) if own.is_empty() && header.is_of_same_message(reject) => text,
            _ => own,
        }
    }

    /// Remembers a delimited record that now gives neither an event nor a reject, since that makes it a header row.
    fn note_header(&mut self, reject: &RejectRecord) -> Result<()> {
        let format = self.decoding.format();
        if !reject.is_one_record() || format.kind() != FormatType::Delimited {
            return Ok(());
        }
        let separator = match &format.record_separator {
            Some(escaped) => geosluice_parse::unescape(escaped),
            None => "\n".into(),
        };
        let raw = reject.contents().or_fail(reject)?.raw;
        let text = reassemble(format, &[], &raw, separator.as_bytes())
            .map_err(|error| self.decoding.explain(error))?;
        // A reassembled message starts with a byte-order mark.
        self.recovered_header = Some((reject.clone(), text["\u{FEFF}".len()..].to_vec()));
        Ok(())
    }

    /// A record of an Avro file is read with that file's schema, if the file is still there.
    fn container_schema(&mut self, reject: &RejectRecord) -> Option<Arc<Schema>> {
        let path = reject.file.as_ref()?;
        if self.decoding.format().kind() != FormatType::Avro {
            return None;
        }
        let is_cached = matches!(&self.container, Some((cached_path, _)) if cached_path == path);
        if !is_cached {
            self.container = Some((path.clone(), (self.find_container_schema)(path)));
        }
        let (_, schema) = self.container.as_ref()?;
        schema.clone()
    }
}

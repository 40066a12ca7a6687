//! The half of a replay on a [lane's](crate::runtime#glossary) worker thread. It reads each line as a reject, and
//! offers that to the sinks which it is for.

use std::sync::{Arc, Mutex};

use super::sink_replay::{RejectDecoder, SinkReplay};
use super::{FindContainerSchema, ReplaySummary};
use crate::decode::Decoding;
use crate::error::Result;
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::runtime::pipeline::{Flow, Pipeline};
use crate::runtime::position::{Partition, Positions};
use crate::runtime::progress::Claim;
use crate::runtime::rejects::{RejectRecord, SharedTexts, VERSION};
use crate::runtime::sink::{Checkpoint, SinkIndex, SinkLabel};
use crate::runtime::source::Emitter;

pub struct ReplayEmitter {
    feed_name: String,
    input_name: String,
    lines_read: u64,
    decoder: RejectDecoder,
    replays: Vec<SinkReplay>,
    labels: Vec<SinkLabel>,
    texts: SharedTexts,
    /// Rejects that came before the one that holds their key or header row, as they may in a topic.
    incomplete: Vec<RejectRecord>,
    unusable: u64,
    /// It is brought up to date after each parcel.
    summary: Arc<Mutex<ReplaySummary>>,
}

impl ReplayEmitter {
    pub fn new(
        decoding: &Decoding,
        input_name: String,
        find_container_schema: FindContainerSchema,
        replays: Vec<SinkReplay>,
        summary: &Arc<Mutex<ReplaySummary>>,
    ) -> Result<Self> {
        let emitter = Self {
            feed_name: decoding.context.name.clone(),
            input_name,
            lines_read: 0,
            decoder: RejectDecoder::new(decoding, find_container_schema)?,
            labels: replays.iter().map(|replay| replay.label.clone()).collect(),
            replays,
            texts: SharedTexts::default(),
            incomplete: Vec::new(),
            unusable: 0,
            summary: Arc::clone(summary),
        };
        emitter.publish_summary();
        Ok(emitter)
    }

    fn publish_summary(&self) {
        *self.summary.lock().unwrap() = ReplaySummary {
            unusable: self.unusable,
            sinks: self.replays.iter().map(|replay| replay.skips).collect(),
        };
    }

    fn take_line(&mut self, line: &[u8], pipeline: &mut Pipeline) -> Result<()> {
        self.lines_read += 1;
        let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line);
        if line.trim_ascii().is_empty() {
            return Ok(());
        }
        let reject = match read_reject(line) {
            Ok(reject) => reject,
            Err(why) => {
                log::warn(format_args!(
                    "line {} of {} {why}",
                    self.lines_read, self.input_name
                ));
                self.unusable += 1;
                return Ok(());
            }
        };
        self.texts.learn(&reject);
        match self.texts.complete(&reject) {
            Some(whole) => self.offer(&whole, pipeline)?,
            None => self.incomplete.push(reject),
        }
        Ok(())
    }

    /// At the end of the input, every shared text that will come has come.
    fn take_incomplete(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        for reject in std::mem::take(&mut self.incomplete) {
            if let Some(whole) = self.texts.complete(&reject) {
                self.offer(&whole, pipeline)?;
                continue;
            }
            log::warn_once(format!(
                "{}: some rejects lack the one of their message that holds its key, headers or header row, \
                 which has the same envelope_id or header_row_id; replay them together",
                self.feed_name
            ));
            self.unusable += 1;
        }
        Ok(())
    }

    fn offer(&mut self, reject: &RejectRecord, pipeline: &mut Pipeline) -> Result<()> {
        let replays = match (reject.find_sink(&self.labels), &reject.sink) {
            (Some(sink), _) => &mut self.replays[sink..=sink],
            (None, None) => &mut self.replays[..],
            // The feed's other sinks have this record.
            (None, Some(name)) => {
                log::warn_once(format!(
                    "{}: some rejects are for the sink `{name:.200}`, which the feed does not have; \
                     give that name to the sink that is to get them",
                    self.feed_name
                ));
                self.unusable += 1;
                return Ok(());
            }
        };
        for replay in replays {
            if !reject.not_for.contains(&replay.label.id) {
                replay.deliver_or_skip(reject, &mut self.decoder, pipeline)?;
            }
        }
        Ok(())
    }
}

/// An error completes the sentence "line N of the input …".
fn read_reject(line: &[u8]) -> Result<RejectRecord, &'static str> {
    let reject: RejectRecord =
        serde_json::from_slice(line.trim_ascii()).map_err(|_| "is no reject")?;
    if reject.raw.is_none() && reject.raw_base64.is_none() {
        return Err("is no reject");
    }
    if reject.version > VERSION {
        return Err("is from a later release");
    }
    Ok(reject)
}

impl Emitter for ReplayEmitter {
    fn locate(&mut self, _: &[Partition], _: &[Positions]) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow> {
        for line in 0..parcel.values.len() {
            self.take_line(parcel.values.message(line), pipeline)?;
        }
        if parcel.is_last {
            self.take_incomplete(pipeline)?;
        }
        self.publish_summary();
        Ok(Flow::Continue)
    }

    fn after_commit(&mut self, sink: SinkIndex, checkpoint: &Checkpoint) -> Result<()> {
        self.replays[sink].journal.committed(&checkpoint.replayed)
    }
}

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
    /// It is brought up to date after each parcel and each commit.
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
        let mut emitter = Self {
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

    fn publish_summary(&mut self) {
        let mut summary = self.summary.lock().unwrap();
        summary.unusable = self.unusable;
        summary.sinks = self.replays.iter().map(|replay| replay.skips).collect();
        for replay in &mut self.replays {
            summary.outstanding.append(&mut replay.outstanding);
        }
    }

    /// Counts a reject that no sink can be offered.
    fn give_up(&mut self, reject: &RejectRecord) {
        self.unusable += 1;
        self.summary.lock().unwrap().outstanding.add_stored(reject);
    }

    fn take_line(&mut self, line: &[u8], pipeline: &mut Pipeline) -> Result<()> {
        self.lines_read += 1;
        let reject = match read_reject(line) {
            Ok(Some(reject)) => reject,
            Ok(None) => return Ok(()),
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
                "{}: some rejects share their key, headers or header row with a reject that is not in the input; \
                 replay all rejects with the same envelope_id or header_row_id together",
                self.feed_name
            ));
            self.give_up(&reject);
        }
        Ok(())
    }

    fn offer(&mut self, reject: &RejectRecord, pipeline: &mut Pipeline) -> Result<()> {
        let Some(recipients) = reject.recipients(&self.labels) else {
            let name = reject.sink.as_deref().unwrap_or_default();
            log::warn_once(format!(
                "{}: some rejects are for the sink `{name:.200}`, which the feed does not have; \
                 give that name to the sink that should receive them",
                self.feed_name
            ));
            self.give_up(reject);
            return Ok(());
        };
        for sink in recipients {
            self.replays[sink].deliver_or_skip(reject, &mut self.decoder, pipeline)?;
        }
        Ok(())
    }
}

/// `None` for a blank line. An error completes the sentence "line N of the input …".
pub fn read_reject(line: &[u8]) -> Result<Option<RejectRecord>, &'static str> {
    let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line);
    let line = line.trim_ascii();
    if line.is_empty() {
        return Ok(None);
    }
    let reject: RejectRecord = serde_json::from_slice(line).map_err(|_| "is not a reject")?;
    if reject.raw.is_none() && reject.raw_base64.is_none() {
        return Err("is not a reject");
    }
    if reject.version > VERSION {
        return Err("was written by a newer version of geosluice");
    }
    Ok(Some(reject))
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
        self.replays[sink].committed(&checkpoint.replayed)?;
        self.publish_summary();
        Ok(())
    }
}

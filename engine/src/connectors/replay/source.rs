//! The half of a replay on a [lane's](crate::runtime#glossary) reader thread. It puts the lines of stored rejects
//! into parcels.
//!
//! A thread of its own reads them, since a pipe or a topic may keep it waiting.

use crossbeam_channel::{Receiver, TryRecvError, bounded};

use crate::error::{Error, Result};
use crate::runtime::parcel::Parcel;
use crate::runtime::position::FeedPositions;
use crate::runtime::progress::Start;
use crate::runtime::source::{Fill, Source, SourceEvent};
use crate::support::cores;

const QUEUED_LINES_MAX: usize = 64;
/// No reject is as long, and a parcel could not hold many times more.
const LINE_BYTES_MAX: usize = 1 << 30;

/// Shows its argument each line, until that returns false.
pub type ReadLines = Box<dyn FnOnce(&mut dyn FnMut(&[u8]) -> bool) -> Result<()> + Send>;

pub struct ReplaySource {
    /// An error is the last item. The end of the input closes the channel.
    lines: Receiver<Result<Vec<u8>>>,
    is_exhausted: bool,
    event: Option<SourceEvent>,
}

impl ReplaySource {
    /// Call this on the reader's thread.
    pub fn start(read_lines: ReadLines) -> Self {
        let (sender, lines) = bounded(QUEUED_LINES_MAX);
        let reader = std::thread::current();
        cores::spawn("rejects".into(), None, move || {
            let outcome = read_lines(&mut |line| {
                let start = &line[..line.len().min(LINE_BYTES_MAX)];
                let is_wanted = sender.send(Ok(start.to_vec())).is_ok();
                reader.unpark();
                is_wanted
            });
            if let Err(error) = outcome {
                let _ = sender.send(Err(error));
            }
            drop(sender);
            reader.unpark();
        });
        Self {
            lines,
            is_exhausted: false,
            event: None,
        }
    }
}

impl Source for ReplaySource {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        Ok(self.event.take())
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        if self.is_exhausted {
            return Ok(Fill::Exhausted);
        }
        while !parcel.is_full() {
            match self.lines.try_recv() {
                Ok(line) => parcel.values.push(&line?),
                Err(TryRecvError::Empty) => return Ok(Fill::Idle),
                Err(TryRecvError::Disconnected) => {
                    parcel.is_last = true;
                    self.is_exhausted = true;
                    break;
                }
            }
        }
        Ok(Fill::More)
    }

    fn seek(&mut self, _: &[Start]) -> Result<()> {
        Err(Error::Failed(
            "a replay cannot rewind its input; run it again".into(),
        ))
    }

    /// It has no partitions, so it is given no positions.
    fn acknowledge(&mut self, _: &FeedPositions) {
        self.event = Some(SourceEvent::Acknowledged(Ok(())));
    }

    fn finish_assignment(&mut self) -> bool {
        self.event = Some(SourceEvent::Ended);
        true
    }
}

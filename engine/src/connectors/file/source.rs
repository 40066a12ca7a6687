//! The half of the file source on a [lane's](crate::runtime#glossary) reader thread. It assigns the lane one file
//! after another, and reads each into parcels.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use super::assigned::{AssignedFile, SharedFile};
use super::emitter::FileEmitter;
use super::input::Input;
use super::reader::FileReader;
use super::snapshot::Snapshot;
use crate::connectors::sink::needs_state_file;
use crate::connectors::source::{Feed, Resources, usual_policy};
use crate::connectors::state::StateFile;
use crate::connectors::state_log;
use crate::decode::Decoding;
use crate::error::{Doing, Error, Result};
use crate::runtime::lane::Lane;
use crate::runtime::observer::Observer;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{FeedPositions, Partition};
use crate::runtime::progress::Start;
use crate::runtime::source::{Fill, Source, SourceEvent};
use crate::support::durable;

pub fn run(feed: &dyn Feed, mut paths: Vec<PathBuf>, resources: &Resources) -> Result<()> {
    let context = feed.context();
    let sinks = feed.connect_sinks(resources.stop)?;
    if needs_state_file(&sinks) {
        let path = StateFile::path(context);
        durable::try_writing_beside(&path).or_config(format_args!(
            "cannot write {} (see --state-dir)",
            path.display()
        ))?;
    }
    // The tracks may be ahead of a sink in that file, so it must be finished before another changes them.
    if let Some(last) = state_log::last_file(context)? {
        paths
            .sort_by_key(|path| Snapshot::partition_of(context, path).ok().as_ref() != Some(&last));
    }
    let assigned = SharedFile::default();
    let lane = Lane {
        number: 0,
        policy: usual_policy(context, &sinks),
        pipeline: feed.open_pipeline(&sinks, resources.metrics, state_log::open(context))?,
        emitter: Box::new(FileEmitter::new(feed.decoding(), &sinks, &assigned)?),
        observer: Arc::clone(resources.metrics) as Arc<dyn Observer>,
        memory: resources.memory,
        worker_core: None,
    };
    let mut source = FileSource {
        decoding: feed.decoding(),
        uses_state_file: needs_state_file(&sinks),
        paths: paths.into(),
        assigned,
        stage: Stage::BetweenFiles,
        acknowledgement: None,
    };
    resources.metrics.health.set_ready(true);
    lane.run(&mut source, resources.stop)?;
    if !matches!(source.stage, Stage::Done) {
        return Err(Error::unfinished());
    }
    Ok(())
}

struct FileSource<'a> {
    decoding: &'a Decoding,
    uses_state_file: bool,
    /// The files that have not been assigned yet.
    paths: VecDeque<PathBuf>,
    assigned: SharedFile,
    stage: Stage,
    /// The result of saving positions, until the lane has heard it.
    acknowledgement: Option<Result<()>>,
}

/// A file goes through these in order. After a failure, `seek` takes it back to `Reading`.
enum Stage {
    BetweenFiles,
    /// The lane has yet to answer an assignment or a revocation.
    Waiting,
    Reading(Box<FileReader>),
    /// The file has been read, and the sinks have yet to commit it.
    Read,
    Committed,
    /// There is no further file.
    Done,
}

impl FileSource<'_> {
    fn snapshot(&self) -> Arc<Snapshot> {
        let assigned = self.assigned.lock().unwrap();
        Arc::clone(&assigned.as_ref().expect("a file is assigned").snapshot)
    }

    fn assign_next_file(&mut self) -> Result<SourceEvent> {
        let Some(path) = self.paths.pop_front() else {
            self.stage = Stage::Done;
            return Ok(SourceEvent::Ended);
        };
        self.stage = Stage::Waiting;
        let snapshot = Snapshot::take(&self.decoding.context, &path)?;
        let partition = snapshot.partition.clone();
        *self.assigned.lock().unwrap() = Some(AssignedFile {
            snapshot: Arc::new(snapshot),
            forwarding: FeedPositions::new(),
        });
        Ok(SourceEvent::Assigned(vec![partition]))
    }

    fn save(&self, positions: &FeedPositions) -> Result<()> {
        if !self.uses_state_file {
            return Ok(());
        }
        let mut positions = positions.clone();
        if let Some(file) = &mut *self.assigned.lock().unwrap() {
            positions.append(&mut file.forwarding);
        }
        StateFile::save_file_positions(&self.decoding.context, &positions)
    }
}

impl Source for FileSource<'_> {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        if let Some(result) = self.acknowledgement.take() {
            return Ok(Some(SourceEvent::Acknowledged(result)));
        }
        match self.stage {
            Stage::BetweenFiles => self.assign_next_file().map(Some),
            Stage::Committed => {
                self.stage = Stage::Waiting;
                let partition = self.snapshot().partition.clone();
                Ok(Some(SourceEvent::Revoked(vec![partition])))
            }
            Stage::Waiting | Stage::Reading(_) | Stage::Read | Stage::Done => Ok(None),
        }
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        match &mut self.stage {
            Stage::Reading(reader) => {
                if let Err(error) = reader.fill(parcel) {
                    parcel.clear();
                    return Err(error);
                }
                if parcel.is_last {
                    self.stage = Stage::Read;
                }
                Ok(Fill::More)
            }
            Stage::Read => Ok(Fill::Exhausted),
            _ => Ok(Fill::Idle),
        }
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        let [start] = starts else {
            return Ok(());
        };
        // Only a file that every sink has whole has an end.
        if start.end == Some(start.position.next) {
            self.stage = Stage::Read;
            return Ok(());
        }
        let file = self.snapshot();
        let input = Input::new(&file.path)?.up_to(file.len);
        let skipped = start.position.next as u64;
        let reader = FileReader::open(input, &self.decoding.settings, skipped)?;
        self.stage = Stage::Reading(Box::new(reader));
        Ok(())
    }

    fn unassign(&mut self, _: &[Partition]) -> Result<()> {
        self.stage = Stage::BetweenFiles;
        Ok(())
    }

    fn acknowledge(&mut self, positions: &FeedPositions) {
        self.acknowledgement = Some(self.save(positions));
    }

    fn finish_assignment(&mut self) -> bool {
        self.stage = Stage::Committed;
        true
    }
}

//! The half of the file source on a [lane's](crate::runtime#glossary) reader thread. It assigns the lane its files,
//! and reads one after another into parcels.
//!
//! Every assignment ends with a commit. So small files are assigned many at a time, or each would become a file in a lake.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use super::assigned::{AssignedFiles, SharedFiles};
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
use crate::runtime::parcel::{Numbering, Parcel};
use crate::runtime::position::{FeedPositions, Partition};
use crate::runtime::progress::Start;
use crate::runtime::source::{Fill, Source, SourceEvent};
use crate::support::durable;

const ASSIGNED_FILES_MAX: usize = 2000;
/// A file is read once for its digest when it is assigned. Up to this much is still in the system's cache at its turn.
const ASSIGNED_BYTES_MAX: u64 = 256 << 20;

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
    let assigned = SharedFiles::default();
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
        order: Vec::new(),
        unread: VecDeque::new(),
        reading: None,
        stage: Stage::Unassigned,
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
    assigned: SharedFiles,
    /// The assigned files, in the order of their loading.
    order: Vec<Arc<Snapshot>>,
    /// Those that have yet to be opened, each with the number of records to leave out.
    unread: VecDeque<(Arc<Snapshot>, u64)>,
    reading: Option<(Partition, FileReader)>,
    stage: Stage,
    /// The result of saving positions, until the lane has heard it.
    acknowledgement: Option<Result<()>>,
}

/// An assignment goes through these in order. After a failure, `seek` takes it back to `Reading`.
enum Stage {
    Unassigned,
    /// The lane has yet to answer an assignment or a revocation.
    Waiting,
    /// The files are being read, or the sinks have yet to commit them.
    Reading,
    Committed,
    /// There is no further file.
    Done,
}

impl FileSource<'_> {
    fn partitions(&self) -> Vec<Partition> {
        self.order
            .iter()
            .map(|file| file.partition.clone())
            .collect()
    }

    fn assign_next_files(&mut self) -> Result<SourceEvent> {
        if self.paths.is_empty() {
            self.stage = Stage::Done;
            return Ok(SourceEvent::Ended);
        }
        self.stage = Stage::Waiting;
        self.order = self.take_snapshots()?;
        let by_partition = self
            .order
            .iter()
            .map(|file| (file.partition.clone(), Arc::clone(file)));
        *self.assigned.lock().unwrap() = AssignedFiles {
            snapshots: by_partition.collect(),
            forwarding: FeedPositions::new(),
        };
        Ok(SourceEvent::Assigned(self.partitions()))
    }

    /// Takes the files that can be loaded together.
    fn take_snapshots(&mut self) -> Result<Vec<Arc<Snapshot>>> {
        let context = &self.decoding.context;
        // The tracks' log follows one file at a time.
        let count_max = if context.has_tracks {
            1
        } else {
            ASSIGNED_FILES_MAX
        };
        let mut snapshots = Vec::new();
        let mut partitions = HashSet::new();
        let mut contents = HashSet::new();
        let mut bytes = 0;
        while snapshots.len() < count_max
            && bytes < ASSIGNED_BYTES_MAX
            && let Some(path) = self.paths.front()
        {
            let file = match Snapshot::take(context, path) {
                Ok(file) => file,
                Err(error) if snapshots.is_empty() => return Err(error),
                // It fails again at its turn, once the files before it are loaded.
                Err(_) => break,
            };
            // A copy of a file is known by the position of that file, which must be committed first.
            let content = (path.file_name().map(ToOwned::to_owned), file.digest.clone());
            if !contents.insert(content) || !partitions.insert(file.partition.clone()) {
                break;
            }
            bytes += file.len;
            snapshots.push(Arc::new(file));
            self.paths.pop_front();
        }
        Ok(snapshots)
    }

    fn fill_from_files(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        let (partition, reader) = match &mut self.reading {
            Some(reading) => reading,
            none => {
                let Some((file, skipped)) = self.unread.pop_front() else {
                    return Ok(Fill::Exhausted);
                };
                file.check_is_unchanged()?;
                let input = Input::new(&file.path)?.up_to(file.len);
                let reader = FileReader::open(input, &self.decoding.settings, skipped)?;
                none.insert((file.partition.clone(), reader))
            }
        };
        reader.fill(parcel)?;
        parcel.manifest.numbering = Numbering::ByRecord(partition.clone());
        if parcel.is_last {
            self.reading = None;
        }
        Ok(Fill::More)
    }

    fn save(&self, positions: &FeedPositions) -> Result<()> {
        if !self.uses_state_file {
            return Ok(());
        }
        let mut positions = positions.clone();
        positions.append(&mut self.assigned.lock().unwrap().forwarding);
        StateFile::save_file_positions(&self.decoding.context, &positions)
    }
}

impl Source for FileSource<'_> {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        if let Some(result) = self.acknowledgement.take() {
            return Ok(Some(SourceEvent::Acknowledged(result)));
        }
        match self.stage {
            Stage::Unassigned => self.assign_next_files().map(Some),
            Stage::Committed => {
                self.stage = Stage::Waiting;
                Ok(Some(SourceEvent::Revoked(self.partitions())))
            }
            Stage::Waiting | Stage::Reading | Stage::Done => Ok(None),
        }
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        if !matches!(self.stage, Stage::Reading) {
            return Ok(Fill::Idle);
        }
        self.fill_from_files(parcel).inspect_err(|_| parcel.clear())
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        if starts.is_empty() {
            return Ok(());
        }
        let starts: HashMap<_, _> = starts
            .iter()
            .map(|start| (&start.partition, start))
            .collect();
        self.reading = None;
        self.unread.clear();
        for file in &self.order {
            let start = starts[&file.partition];
            // Only a file that every sink has whole has an end.
            if start.end != Some(start.position.next) {
                self.unread
                    .push_back((Arc::clone(file), start.position.next as u64));
            }
        }
        self.stage = Stage::Reading;
        Ok(())
    }

    fn unassign(&mut self, _: &[Partition]) -> Result<()> {
        self.stage = Stage::Unassigned;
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

//! Runs several writers against a store in memory that fails, answers late and has stale lookups.
//!
//! A stall is simulated by letting other writers commit within one writer's call to the store.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use fastrand::Rng;

use super::{Change, CommitLog, LOG_FOLDER};
use crate::connectors::geoparquet::store::{Listed, Store};
use crate::runtime::position::{Partition, Position};
use crate::runtime::sink::PositionUpdate;

const WRITERS: usize = 4;
const PARTITIONS: i32 = 2;

struct World {
    state: Mutex<State>,
    /// A writer is taken out while it works.
    idle_writers: Mutex<Vec<CommitLog>>,
}

struct State {
    /// Each file's content, and the step at which it got its name.
    files: BTreeMap<String, (Vec<u8>, u64)>,
    step: u64,
    rng: Rng,
    has_faults: bool,
    /// The time that listings give each file. An old one provokes sweeps, which would hide some other mistakes.
    modified_at: i64,
}

/// One node's access to the world's files.
struct Node {
    world: Weak<World>,
    /// What it has made or seen is never hidden from it again.
    seen: Mutex<BTreeSet<String>>,
}

impl World {
    fn happens(&self, one_in: u32) -> bool {
        let mut state = self.state.lock().unwrap();
        state.has_faults && state.rng.u32(..one_in) == 0
    }

    fn below(&self, end: usize) -> usize {
        self.state.lock().unwrap().rng.usize(..end)
    }

    /// Has an idle writer commit the next offset of a partition, in a file that says which.
    fn commit_once(&self) -> io::Result<()> {
        let idle = self.idle_writers.lock().unwrap().len();
        if idle == 0 {
            return Ok(());
        }
        let mut log = self
            .idle_writers
            .lock()
            .unwrap()
            .swap_remove(self.below(idle));
        if self.happens(50) {
            log = CommitLog::new(log.store);
        }
        let outcome = self.commit_with(&mut log);
        self.idle_writers.lock().unwrap().push(log);
        outcome
    }

    fn commit_with(&self, log: &mut CommitLog) -> io::Result<()> {
        log.catch_up()?;
        log.publish()?;
        if self.happens(10) {
            log.sweep()?;
        }
        let partition = Partition::new("t", self.below(PARTITIONS as usize) as i32);
        let stored = log
            .positions
            .get("feed")
            .and_then(|positions| positions.get(&partition));
        let from = stored.map(Position::mark);
        let offset = from.map_or(0, |mark| mark.next);
        let file = log.stage(
            Path::new(&format!("{} {offset}", partition.index)),
            String::new(),
        )?;
        let update = PositionUpdate {
            partition,
            from,
            to: Position::at(offset + 1),
        };
        let _is_fenced = log.commit(&Change {
            feed: "feed",
            updates: &[update],
            files: &[file],
            columns: &Vec::new(),
            replay: None,
        })?;
        Ok(())
    }
}

impl Node {
    /// Runs `act`, which may be long delayed, never arrive, or lose its answer.
    fn call<T>(&self, act: impl FnOnce(&mut State) -> T) -> io::Result<T> {
        let world = self.world.upgrade().unwrap();
        let is_nested = world.idle_writers.lock().unwrap().len() < WRITERS - 2;
        let commits_meanwhile = if is_nested {
            0
        } else if world.happens(2000)
            || (world.idle_writers.lock().unwrap().len() == WRITERS - 1 && world.happens(60))
        {
            100
        } else {
            usize::from(world.happens(20))
        };
        for _ in 0..commits_meanwhile {
            let _ = world.commit_once();
        }
        if world.happens(200) {
            return Err(io::Error::other("lost request"));
        }
        let mut state = world.state.lock().unwrap();
        state.step += 1;
        let answer = act(&mut state);
        drop(state);
        if world.happens(200) {
            return Err(io::Error::other("lost answer"));
        }
        Ok(answer)
    }

    fn finds(&self, state: &mut State, name: &str) -> bool {
        let Some(&(_, made_at)) = state.files.get(name) else {
            return false;
        };
        let mut seen = self.seen.lock().unwrap();
        let may_be_hidden = state.has_faults && !seen.contains(name) && state.step < made_at + 200;
        if may_be_hidden && state.rng.u32(..10) == 0 {
            return false;
        }
        seen.insert(name.to_owned());
        true
    }

    fn put(&self, state: &mut State, name: &str, content: &[u8]) {
        state
            .files
            .insert(name.to_owned(), (content.to_vec(), state.step));
        self.seen.lock().unwrap().insert(name.to_owned());
    }
}

impl Store for Node {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.call(|state| self.finds(state, name).then(|| state.files[name].0.clone()))
    }

    fn read_range(&self, _: &str, _: Range<u64>) -> io::Result<Vec<u8>> {
        unreachable!("the log reads no data file")
    }

    fn create(&self, name: &str, content: &[u8]) -> io::Result<bool> {
        let try_once = |state: &mut State| {
            let is_free = !state.files.contains_key(name);
            if is_free {
                self.put(state, name, content);
            }
            is_free
        };
        if self.world.upgrade().unwrap().happens(10) {
            self.call(try_once)?;
        }
        self.call(try_once)
    }

    fn replace(&self, name: &str, content: &[u8]) -> io::Result<()> {
        self.call(|state| self.put(state, name, content))
    }

    fn delete(&self, name: &str) -> io::Result<bool> {
        self.call(|state| self.finds(state, name) && state.files.remove(name).is_some())
    }

    /// A stale listing lacks all that is newer than some step.
    fn list_after(&self, folder: &str, after: &str, _: usize) -> io::Result<Vec<Listed>> {
        self.call(|state| {
            let is_stale = state.has_faults && state.rng.u32(..5) == 0;
            let age = if is_stale { state.rng.u64(..3000) } else { 0 };
            let files = state.files.range(folder.to_owned()..);
            let in_folder = files.take_while(|(name, _)| name.starts_with(folder));
            let shown = in_folder.filter(|(name, (_, made_at))| {
                name.as_str() > after && made_at + age <= state.step
            });
            let listed = |(name, _): (&String, _)| Listed {
                name: name.clone(),
                len: 0,
                modified_at: state.modified_at,
            };
            shown.map(listed).collect()
        })
    }

    /// The path stands for the file's content.
    fn take_file(&self, path: &Path, name: &str) -> io::Result<()> {
        self.replace(name, path.as_os_str().as_encoded_bytes())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<bool> {
        self.call(|state| {
            if self.finds(state, from) {
                let (content, _) = state.files.remove(from).unwrap();
                self.put(state, to, &content);
            }
            self.finds(state, to)
        })
    }
}

fn new_writer(world: &Arc<World>) -> CommitLog {
    CommitLog::new(Arc::new(Node {
        world: Arc::downgrade(world),
        seen: Mutex::default(),
    }))
}

#[test]
fn each_offset_is_published_once_and_the_log_stays_small() {
    for seed in 0..40 {
        let world = Arc::new(World {
            state: Mutex::new(State {
                files: BTreeMap::new(),
                step: 0,
                rng: Rng::with_seed(seed),
                has_faults: true,
                modified_at: if seed % 2 == 0 { 0 } else { i64::MAX },
            }),
            idle_writers: Mutex::default(),
        });
        *world.idle_writers.lock().unwrap() = (0..WRITERS).map(|_| new_writer(&world)).collect();
        for _ in 0..40 {
            let _ = world.commit_once();
        }
        world.state.lock().unwrap().has_faults = false;
        world.state.lock().unwrap().modified_at = 0;
        for _ in 0..WRITERS {
            world.commit_once().unwrap();
        }
        let mut log = new_writer(&world);
        log.verify().unwrap();
        log.sweep().unwrap();
        world.commit_with(&mut log).unwrap();

        let mut expected = Vec::new();
        for (partition, position) in &log.positions["feed"] {
            expected
                .extend((0..position.next).map(|offset| format!("{} {offset}", partition.index)));
        }
        expected.sort();
        let files = &world.state.lock().unwrap().files;
        let data_files = files
            .iter()
            .filter(|(name, _)| !name.starts_with(LOG_FOLDER));
        let mut stored = Vec::new();
        for (name, (content, _)) in data_files {
            assert!(name.ends_with(".parquet"), "seed {seed} has left {name}");
            stored.push(String::from_utf8(content.clone()).unwrap());
        }
        stored.sort();
        assert!(
            stored == expected,
            "seed {seed}: {} of {}",
            stored.len(),
            expected.len()
        );
        assert!(stored.len() > 100, "seed {seed} has not come to prune");
        assert!(files.len() - stored.len() <= 65, "seed {seed}");
    }
}

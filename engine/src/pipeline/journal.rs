//! Which rejects have been replayed: their identities, one a line.
//!
//! A batch is noted before its commit, after a line `?mark`, and confirmed by a line `!`. A sink that keeps positions
//! stores the mark with the rows, which settles a batch that a crash has left unconfirmed.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};

use crate::config::Feed;
use crate::durable;
use crate::error::{Doing, Result};

const HEADING: &str = "geosluice replayed 1\n";

pub struct Journal {
    file: File,
    doing: String,
    pub known: HashSet<String>,
    pub unsaved: Vec<String>,
}

impl Journal {
    /// `stored` is the mark that the sink holds.
    pub fn open(feed: &Feed, stored: Option<i64>) -> Result<Self> {
        let path = feed.state_file("replayed");
        let (doing, mut text) = (
            format!("cannot keep {} (see --state-dir)", path.display()),
            String::new(),
        );
        if !path.exists() {
            durable::create(&path, HEADING.as_bytes()).or_config(&doing)?;
        }
        let mut file = File::options()
            .read(true)
            .append(true)
            .open(&path)
            .or_config(&doing)?;
        file.try_lock()
            .or_fail("another replay of this feed is running")?;
        file.read_to_string(&mut text).or_config(&doing)?;
        let batches = text
            .strip_prefix(HEADING)
            .ok_or("a later release wrote it")
            .or_config(&doing)?
            .split('?');
        let is_stored = |batch: &str| {
            stored.is_some() && batch.lines().next().and_then(|mark| mark.parse().ok()) == stored
        };
        let is_settled_now = text
            .rsplit('?')
            .next()
            .is_some_and(|last| !last.contains('!') && is_stored(last));
        let known = batches
            .filter(|batch| batch.contains('!') || is_stored(batch))
            .flat_map(str::lines)
            .map(str::to_owned)
            .collect();
        let mut journal = Self {
            known,
            file,
            doing,
            unsaved: Vec::new(),
        };
        if is_settled_now {
            journal.confirm()?;
        }
        Ok(journal)
    }

    fn append(&mut self, text: &str) -> Result<()> {
        self.file
            .write_all(text.as_bytes())
            .and_then(|()| self.file.sync_data())
            .or_fail(&self.doing)
    }

    pub fn announce(&mut self, mark: i64) -> Result<()> {
        let identities = std::mem::take(&mut self.unsaved).join("\n");
        self.append(&format!("\n?{mark}\n{identities}\n"))
    }

    pub fn confirm(&mut self) -> Result<()> {
        self.append("!")
    }
}

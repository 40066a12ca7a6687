//! `<name>.replayed`: the journal of a sink that keeps none. Under its heading it has one entry a line.
//!
//! Version 1 served all sinks. A batch stood after a line `?mark`, and a line `!` confirmed it. A sink that keeps
//! positions stored the mark with the rows, which settles a batch that a crash has left unconfirmed.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::config::Feed;
use crate::error::{Doing, Error, Result};
use crate::support::durable;

const HEADING: &str = "geosluice replayed 2\n";
const VERSION_1_HEADING: &str = "geosluice replayed 1\n";

pub struct LocalJournal {
    file: File,
    doing: String,
}

fn path(feed: &Feed) -> PathBuf {
    feed.state_file("replayed")
}

fn doing(feed: &Feed) -> String {
    format!("cannot keep {} (see --state-dir)", path(feed).display())
}

fn read_text(feed: &Feed) -> Result<String> {
    let bytes = durable::read_if_present(&path(feed)).or_config(doing(feed))?;
    String::from_utf8(bytes.unwrap_or_default()).or_config(doing(feed))
}

/// `mark` is the one that version 1 left in the sink.
pub fn read(feed: &Feed, mark: Option<i64>) -> Result<Vec<String>> {
    let text = read_text(feed)?;
    let mut lines = Vec::new();
    if let Some(entries) = text.strip_prefix(HEADING) {
        lines.extend(entries.lines());
    } else if let Some(batches) = text.strip_prefix(VERSION_1_HEADING) {
        for batch in batches.split('?') {
            let own_mark = batch.lines().next().and_then(|mark| mark.parse().ok());
            if batch.contains('!') || mark.is_some() && own_mark == mark {
                lines.extend(batch.lines().skip(1));
            }
        }
    } else if !text.is_empty() {
        return Err(Error::Config(format!(
            "{}: a later release wrote it",
            doing(feed)
        )));
    }
    lines.retain(|line| !line.is_empty() && *line != "!");
    Ok(lines.into_iter().map(str::to_owned).collect())
}

impl LocalJournal {
    /// Keeps other replays out until it is dropped.
    pub fn open(feed: &Feed) -> Result<Self> {
        let doing = doing(feed);
        if !read_text(feed)?.starts_with(HEADING) {
            let text = HEADING.to_owned() + &read(feed, None)?.join("\n");
            durable::replace(&path(feed), text.as_bytes()).or_config(&doing)?;
        }
        let file = File::options()
            .append(true)
            .open(path(feed))
            .or_config(&doing)?;
        file.try_lock()
            .or_fail("another replay of this feed is running")?;
        Ok(Self { file, doing })
    }

    pub fn append(&mut self, entries: &[String]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        // The first line end closes what a crash may have left of a line.
        let text = format!("\n{}", entries.join("\n"));
        self.file.write_all(text.as_bytes()).or_fail(&self.doing)?;
        self.file.sync_data().or_fail(&self.doing)
    }
}

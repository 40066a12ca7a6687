//! The journal of a sink that keeps none, as a file in the state folder. Under its heading it has one entry a line.
//!
//! A `[sink]` writes `<name>.replayed`, and a `[sinks.NAME]` writes `<name>.<sink id>.replayed`. A sink reads both, so
//! that it keeps its journal when it is moved from one form to the other.
//!
//! In version 1 the file served every kind of sink. A batch stood after a line `?MARK`, and a line `!` confirmed it.
//! A sink that stores positions stored the mark with the rows, which settles a batch that a crash has left unconfirmed.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error, Result};
use crate::runtime::sink::SinkLabel;
use crate::settings::FeedContext;
use crate::support::durable;

const HEADING: &str = "geosluice replayed 2\n";
const VERSION_1_HEADING: &str = "geosluice replayed 1\n";

pub struct LocalJournal {
    file: File,
    path: PathBuf,
}

fn feed_path(feed: &FeedContext) -> PathBuf {
    feed.state_file("replayed")
}

fn sink_path(feed: &FeedContext, sink: &SinkLabel) -> PathBuf {
    feed.state_file(&format!("{}.replayed", sink.id))
}

fn doing(path: &Path) -> String {
    format!(
        "cannot use the replay journal {} (see --state-dir)",
        path.display()
    )
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = durable::read_if_present(path).or_config(doing(path))?;
    String::from_utf8(bytes.unwrap_or_default()).or_config(doing(path))
}

/// The entries that hold for a sink. `mark` is the one that version 1 left in it.
pub fn read(feed: &FeedContext, sink: &SinkLabel, mark: Option<i64>) -> Result<Vec<String>> {
    let mut entries = read_file(&feed_path(feed), mark)?;
    entries.extend(read_file(&sink_path(feed, sink), None)?);
    Ok(entries)
}

fn read_file(path: &Path, mark: Option<i64>) -> Result<Vec<String>> {
    match entries_in(&read_text(path)?, mark) {
        Some(entries) => Ok(entries),
        None => Err(Error::Config(format!(
            "{}: a later release of geosluice wrote it",
            doing(path)
        ))),
    }
}

/// `None` if the version is not known.
fn entries_in(text: &str, mark: Option<i64>) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    if let Some(entries) = text.strip_prefix(HEADING) {
        lines.extend(entries.lines());
    } else if let Some(batches) = text.strip_prefix(VERSION_1_HEADING) {
        for batch in batches.split('?') {
            let own_mark = batch.lines().next().and_then(|mark| mark.parse().ok());
            let is_in_sink = mark.is_some() && own_mark == mark;
            if batch.contains('!') || is_in_sink {
                lines.extend(batch.lines().skip(1));
            }
        }
    } else if !text.is_empty() {
        return None;
    }
    lines.retain(|line| !line.is_empty() && *line != "!");
    Some(lines.into_iter().map(str::to_owned).collect())
}

impl LocalJournal {
    /// Keeps other replays out until it is dropped.
    pub fn open(feed: &FeedContext, sink: &SinkLabel) -> Result<Self> {
        let path = if sink.is_named {
            sink_path(feed, sink)
        } else {
            feed_path(feed)
        };
        if !read_text(&path)?.starts_with(HEADING) {
            let text = HEADING.to_owned() + &read_file(&path, None)?.join("\n");
            durable::replace(&path, text.as_bytes()).or_config(doing(&path))?;
        }
        let file = File::options()
            .append(true)
            .open(&path)
            .or_config(doing(&path))?;
        file.try_lock()
            .or_fail("another replay of this feed is running")?;
        Ok(Self { file, path })
    }

    pub fn append(&mut self, entries: &[String]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        // The first line end closes what a crash may have left of a line.
        let text = format!("\n{}", entries.join("\n"));
        self.file
            .write_all(text.as_bytes())
            .or_fail(doing(&self.path))?;
        self.file.sync_data().or_fail(doing(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_of_version_1_counts_if_the_file_or_the_sink_confirms_it() {
        let text = "geosluice replayed 1\n?1\na\n!\n?2\nb\n?3\nc\n";
        assert_eq!(entries_in(text, None).unwrap(), ["a"]);
        assert_eq!(entries_in(text, Some(3)).unwrap(), ["a", "c"]);
        assert_eq!(entries_in("geosluice replayed 9\n", None), None);
    }
}

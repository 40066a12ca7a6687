//! How the file source knows a file that it has loaded before.
//!
//! A file's position is named `path:PATH`, and counts its records. In place of a topic's id it has `LENGTH:DIGEST` of
//! the content that was being loaded, with `:whole` after that once all of it is delivered. Version 1 named a position
//! `file:NAME:DIGEST`, and put it at `i64::MAX` when the file was delivered.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use openssl::sha::Sha256;

use crate::config::Feed;
use crate::error::{Doing, Result};
use crate::position::{Partition, Position, Positions};

const PREFIX: &str = "path:";
const WHOLE: &str = ":whole";

/// A file as it is now.
pub struct Snapshot {
    pub path: PathBuf,
    pub partition: Partition,
    pub len: u64,
    digest: String,
}

/// How a file relates to what was loaded before.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    /// So many of its records are delivered. The rest has never been looked at.
    Records(i64),
    /// All records of its first so many bytes are delivered.
    Bytes(u64),
    Changed,
}

impl Progress {
    /// Whether any of the file, as it is now, has been delivered.
    pub fn is_some(self) -> bool {
        !matches!(self, Self::Records(0) | Self::Changed)
    }
}

fn folder(feed: &Feed) -> PathBuf {
    std::path::absolute(feed.document.resolve(".")).unwrap_or_default()
}

fn path_of(feed: &Feed, partition: &Partition) -> Option<PathBuf> {
    Some(folder(feed).join(partition.topic.strip_prefix(PREFIX)?))
}

pub fn still_exists(feed: &Feed, partition: &Partition) -> bool {
    path_of(feed, partition).is_some_and(|path| path.exists())
}

fn to_hex(hasher: Sha256) -> String {
    crate::hex(&hasher.finish()[..16])
}

fn digest_of(path: &Path, len: u64) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?.take(len));
    let mut hasher = Sha256::new();
    while let bytes @ [_, ..] = reader.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        reader.consume(count);
    }
    Ok(to_hex(hasher))
}

impl Snapshot {
    pub fn take(feed: &Feed, path: &Path) -> Result<Self> {
        let doing = format!("cannot read {}", path.display());
        let len = path.metadata().or_fail(&doing)?.len();
        // The name must not depend on where the feed is run from, or where its folder is mounted.
        let absolute = std::path::absolute(path).or_fail(&doing)?;
        let relative = absolute.strip_prefix(folder(feed)).unwrap_or(&absolute);
        Ok(Self {
            path: path.to_owned(),
            partition: Partition::new(format!("{PREFIX}{}", relative.display()), 0),
            len,
            digest: digest_of(path, len).or_fail(&doing)?,
        })
    }

    /// What its position holds in place of a topic's id.
    pub fn content_id(&self, is_whole: bool) -> String {
        format!(
            "{}:{}{}",
            self.len,
            self.digest,
            if is_whole { WHOLE } else { "" }
        )
    }

    pub fn progress(&self, feed: &Feed, positions: &Positions) -> Result<Progress> {
        let progress = match positions.get(&self.partition) {
            Some(own) => self.compare(own),
            None => self.progress_under_other_name(feed, positions),
        };
        progress.or_fail(format_args!("cannot read {}", self.path.display()))
    }

    fn compare(&self, position: &Position) -> io::Result<Progress> {
        let content = position.topic_id.strip_suffix(WHOLE);
        let is_whole = content.is_some();
        if position.next == 0 && !is_whole {
            return Ok(Progress::Records(0));
        }
        let (len, digest) = content
            .unwrap_or(&position.topic_id)
            .split_once(':')
            .unwrap_or_default();
        let len = len.parse().unwrap_or(u64::MAX);
        let is_start = len == self.len && digest == self.digest
            || len < self.len && digest == digest_of(&self.path, len)?;
        Ok(match (is_start, is_whole) {
            (false, _) => Progress::Changed,
            (true, true) => Progress::Bytes(len),
            (true, false) => Progress::Records(position.next),
        })
    }

    /// A file that was moved is known by its name and content.
    fn progress_under_other_name(
        &self,
        feed: &Feed,
        positions: &Positions,
    ) -> io::Result<Progress> {
        let name = self.path.file_name().unwrap_or_default();
        let version_1_prefix = format!("file:{}:", name.display());
        let same_content = self.content_id(false);
        let mut version_1 = Vec::new();

        for (partition, position) in positions {
            if let Some(digest) = partition.topic.strip_prefix(&version_1_prefix) {
                version_1.push((digest, position.next));
                continue;
            }
            let Some(other) =
                path_of(feed, partition).filter(|other| other.file_name() == Some(name))
            else {
                continue;
            };
            // Beside a file that is still there, one that only starts alike is another file.
            if position.topic_id.starts_with(&same_content) || !other.exists() {
                let progress = self.compare(position)?;
                if progress.is_some() {
                    return Ok(progress);
                }
            }
        }
        self.progress_in_version_1(&version_1)
    }

    /// Version 1 kept no length, so the digest is tried on both sides of every line end. The longest match counts.
    fn progress_in_version_1(&self, positions: &[(&str, i64)]) -> io::Result<Progress> {
        let progress_at = |len: u64, digest: &str| {
            let &(_, next) = positions.iter().find(|(stored, _)| *stored == digest)?;
            Some(if next == i64::MAX {
                Progress::Bytes(len)
            } else {
                Progress::Records(next)
            })
        };
        let mut progress = Progress::Records(0);
        if positions.is_empty() {
            return Ok(progress);
        }
        if let Some(whole) = progress_at(self.len, &self.digest) {
            return Ok(whole);
        }
        let mut reader = BufReader::with_capacity(1 << 16, File::open(&self.path)?.take(self.len));
        let mut hasher = Sha256::new();
        let mut len = 0;
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let count = memchr::memchr2(b'\r', b'\n', bytes)
                .map_or(bytes.len(), |line_end| line_end.max(1));
            hasher.update(&bytes[..count]);
            reader.consume(count);
            len += count as u64;
            progress = progress_at(len, &to_hex(hasher.clone())).unwrap_or(progress);
        }
        Ok(progress)
    }
}

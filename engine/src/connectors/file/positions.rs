//! How the file source knows a file that it has loaded before.
//!
//! A file's position is named `path:PATH`, and counts its records. In place of a topic's id it has `LENGTH:DIGEST` of
//! the content that was being loaded, with `:whole` after that once all of it is delivered. When the file is found
//! elsewhere, it has `moved:` and the name of the new position instead.
//!
//! Version 1 named a position
//! `file:NAME:DIGEST`, and put it at `i64::MAX` when the file was delivered.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use openssl::sha::Sha256;

use crate::config::Feed;
use crate::error::{Doing, Result};
use crate::runtime::passes::Passes;
use crate::runtime::position::{Partition, Position, Positions};

const PREFIX: &str = "path:";
const WHOLE: &str = ":whole";
const MOVED: &str = "moved:";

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

/// What the positions say of a file.
pub struct Found {
    pub progress: Progress,
    /// The passes that have read it.
    pub passes: Passes,
    /// Where it was, if it has been moved.
    pub left: Option<Partition>,
}

fn folder(feed: &Feed) -> PathBuf {
    std::path::absolute(feed.document.resolve(".")).unwrap_or_default()
}

fn path_of(feed: &Feed, partition: &Partition) -> Option<PathBuf> {
    Some(folder(feed).join(partition.topic.strip_prefix(PREFIX)?))
}

fn moved_to(position: &Position) -> Option<Partition> {
    Some(Partition::new(position.topic_id.strip_prefix(MOVED)?, 0))
}

/// The position of the file that was once at `partition`.
pub fn follow_moves<'a>(positions: &'a Positions, partition: &Partition) -> Option<&'a Position> {
    let mut position = positions.get(partition)?;
    for _ in 0..positions.len() {
        let Some(next) = moved_to(position) else {
            return Some(position);
        };
        position = positions.get(&next)?;
    }
    None
}

fn to_hex(hasher: Sha256) -> String {
    crate::support::text::hex(&hasher.finish()[..16])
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

    /// What the position that the file has left holds from now on.
    pub fn forwarding_id(&self) -> String {
        format!("{MOVED}{}", self.partition.topic)
    }

    pub fn find_in(&self, feed: &Feed, positions: &Positions) -> Result<Found> {
        let doing = format!("cannot read {}", self.path.display());
        let own = positions.get(&self.partition);
        let mut found = match own.filter(|own| moved_to(own).is_none()) {
            Some(own) => {
                let is_unread = own.next == 0 && !own.topic_id.ends_with(WHOLE);
                let progress = if is_unread {
                    Progress::Records(0)
                } else {
                    self.compare(own).or_fail(doing)?
                };
                Found {
                    progress,
                    passes: own.passes.clone(),
                    left: None,
                }
            }
            None => self.find_under_other_name(feed, positions).or_fail(doing)?,
        };
        // The rejects of a file that was at this path before name this position too.
        if let Some(own) = own
            && (found.progress == Progress::Changed
                || moved_to(own).is_some_and(|to| Some(to) != found.left))
        {
            found.passes.reuse(0..own.next);
        }
        Ok(found)
    }

    fn compare(&self, position: &Position) -> io::Result<Progress> {
        let content = position.topic_id.strip_suffix(WHOLE);
        let is_whole = content.is_some();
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
    fn find_under_other_name(&self, feed: &Feed, positions: &Positions) -> io::Result<Found> {
        let name = self.path.file_name().unwrap_or_default();
        let mut namesakes = Vec::new();
        for (partition, position) in positions {
            if let Some(path) =
                path_of(feed, partition).filter(|path| path.file_name() == Some(name))
            {
                namesakes.push((partition, position, path.exists()));
            }
        }
        namesakes.sort_by_key(|(_, position, _)| std::cmp::Reverse(position.next));
        for (partition, position, is_still_there) in namesakes {
            // Beside a file that is still there, one that only starts alike is another file.
            if moved_to(position).is_some()
                || is_still_there && !position.topic_id.starts_with(&self.content_id(false))
            {
                continue;
            }
            let progress = self.compare(position)?;
            if !is_still_there && progress != Progress::Changed {
                return Ok(Found {
                    progress,
                    passes: position.passes.clone(),
                    left: Some(partition.clone()),
                });
            }
            if progress.is_some() {
                return Ok(Found {
                    progress,
                    passes: Passes::default(),
                    left: None,
                });
            }
        }
        let prefix = format!("file:{}:", name.display());
        let version_1: Vec<_> = positions
            .iter()
            .filter_map(|(partition, position)| {
                Some((partition.topic.strip_prefix(&prefix)?, position.next))
            })
            .collect();
        Ok(Found {
            progress: self.progress_in_version_1(&version_1)?,
            passes: Passes::default(),
            left: None,
        })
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

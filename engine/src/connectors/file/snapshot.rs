//! How the file source knows a file that it has loaded before.
//!
//! A file's position is named `path:PATH`, and counts its records. In place of a topic's id it has `LENGTH:DIGEST` of
//! the content that was being loaded, with `:whole` after that once all of it is delivered. When the file is found
//! elsewhere, the position under its former name forwards to the new one.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::digest::digest_of;
use super::history::{Delivered, FileHistory};
use super::version_1;
use crate::error::{Doing, Error, Result};
use crate::runtime::position::{Partition, Position, Positions};
use crate::settings::FeedContext;

const PREFIX: &str = "path:";
const WHOLE: &str = ":whole";

/// A file as it is now. What is appended later belongs to the next run.
pub struct Snapshot {
    pub path: PathBuf,
    pub partition: Partition,
    pub len: u64,
    pub digest: String,
    modified_at: SystemTime,
    /// The folder of the feed file, to which the names of positions are relative.
    feed_folder: PathBuf,
}

fn feed_folder(feed: &FeedContext) -> PathBuf {
    std::path::absolute(feed.file.resolve(".")).unwrap_or_default()
}

impl Snapshot {
    pub fn take(feed: &FeedContext, path: &Path) -> Result<Self> {
        let doing = format!("cannot read {}", path.display());
        let metadata = path.metadata().or_fail(&doing)?;
        let len = metadata.len();
        Ok(Self {
            path: path.to_owned(),
            partition: Self::partition_of(feed, path).or_fail(&doing)?,
            len,
            digest: digest_of(path, len).or_fail(&doing)?,
            modified_at: metadata.modified().or_fail(&doing)?,
            feed_folder: feed_folder(feed),
        })
    }

    /// Fails if the file no longer starts with this content, which may happen while it waits for its turn.
    pub fn check_is_unchanged(&self) -> Result<()> {
        let doing = format!("cannot read {}", self.path.display());
        let modified_at = self
            .path
            .metadata()
            .and_then(|metadata| metadata.modified());
        if modified_at.or_fail(&doing)? == self.modified_at
            || digest_of(&self.path, self.len).or_fail(&doing)? == self.digest
        {
            return Ok(());
        }
        let path = self.path.display();
        Err(Error::Failed(format!(
            "{path} has changed during this run; run the feed again"
        )))
    }

    /// The name must not depend on where the feed is run from, or where its folder is mounted.
    pub fn partition_of(feed: &FeedContext, path: &Path) -> std::io::Result<Partition> {
        let absolute = std::path::absolute(path)?;
        let relative = absolute
            .strip_prefix(feed_folder(feed))
            .unwrap_or(&absolute);
        Ok(Partition::new(format!("{PREFIX}{}", relative.display()), 0))
    }

    /// The position after so many of its records. `is_whole` says that it has no more.
    pub fn position(&self, records: i64, is_whole: bool) -> Position {
        let suffix = if is_whole { WHOLE } else { "" };
        Position {
            topic_id: format!("{}{suffix}", self.content_id()),
            ..Position::at(records)
        }
    }

    /// Whether `position` is at the end of this very content.
    pub fn is_whole_at(&self, position: &Position) -> bool {
        position.topic_id.strip_suffix(WHOLE) == Some(&self.content_id())
    }

    fn content_id(&self) -> String {
        format!("{}:{}", self.len, self.digest)
    }

    pub fn history_in(&self, positions: &Positions) -> Result<FileHistory> {
        let doing = format!("cannot read {}", self.path.display());
        let Some(own) = positions.get(&self.partition) else {
            return self.history_under_other_name(positions).or_fail(doing);
        };
        let moved_to = own.moved_to();
        let mut history = match moved_to {
            Some(_) => self.history_under_other_name(positions).or_fail(doing)?,
            None => {
                let is_unread = own.next == 0 && !own.topic_id.ends_with(WHOLE);
                let delivered = if is_unread {
                    Delivered::Records(0)
                } else {
                    self.compare(own).or_fail(doing)?
                };
                FileHistory {
                    passes: own.passes.clone(),
                    ..delivered.into()
                }
            }
        };
        // The rejects of another file that was at this path before name this position too.
        let was_another_file = moved_to.is_some() && moved_to != history.former_name;
        if was_another_file || history.delivered == Delivered::Changed {
            history.passes.reuse(0..own.next);
        }
        Ok(history)
    }

    /// Compares the file with the content that `position` was for.
    fn compare(&self, position: &Position) -> io::Result<Delivered> {
        let content_id = position.topic_id.strip_suffix(WHOLE);
        let is_whole = content_id.is_some();
        let content_id = content_id.unwrap_or(&position.topic_id);
        let (len, digest) = content_id.split_once(':').unwrap_or_default();
        let starts_alike = match len.parse::<u64>() {
            Ok(len) if len == self.len => digest == self.digest,
            Ok(len) if len < self.len => digest == digest_of(&self.path, len)?,
            _ => false,
        };
        Ok(match len.parse() {
            Ok(len) if starts_alike && is_whole => Delivered::Bytes(len),
            _ if starts_alike => Delivered::Records(position.next),
            _ => Delivered::Changed,
        })
    }

    /// A file that was moved or copied is known by its name and content.
    fn history_under_other_name(&self, positions: &Positions) -> io::Result<FileHistory> {
        let mut namesakes = Vec::new();
        for (partition, position) in positions {
            let Some(relative) = partition.topic.strip_prefix(PREFIX) else {
                continue;
            };
            if Path::new(relative).file_name() == self.path.file_name()
                && position.moved_to().is_none()
            {
                let is_still_there = self.feed_folder.join(relative).exists();
                namesakes.push((partition, position, is_still_there));
            }
        }
        namesakes.sort_by_key(|(_, position, _)| std::cmp::Reverse(position.next));
        for (partition, position, is_still_there) in namesakes {
            // Beside a file that is still there, one that only starts alike is another file.
            if is_still_there && !position.topic_id.starts_with(&self.content_id()) {
                continue;
            }
            let delivered = self.compare(position)?;
            if !is_still_there && delivered != Delivered::Changed {
                return Ok(FileHistory {
                    delivered,
                    passes: position.passes.clone(),
                    former_name: Some(partition.clone()),
                });
            }
            if delivered.is_any() {
                return Ok(delivered.into());
            }
        }
        Ok(version_1::delivered(&self.path, self.len, &self.digest, positions)?.into())
    }
}

//! What any part of a feed may need to know of the whole: its name, its files, and the settings of its source.

use std::path::PathBuf;
use std::time::Duration;

use super::{Connection, Section};
use crate::runtime::sink::SinkLabel;
use crate::support::text::shell_word;

#[derive(Clone)]
pub struct FeedContext {
    pub name: String,
    /// The whole feed file.
    pub file: Section,
    pub state_dir: PathBuf,
    /// The arguments by which a command finds this very feed: its file, and the overrides that matter.
    pub arguments: Vec<String>,
    /// How long a stop or a rebalance waits for the sinks.
    pub drain_timeout: Duration,
    pub source: SourceFacts,
    /// Whether some step remembers tracks.
    pub has_tracks: bool,
}

/// What sinks, rejects and the registry take over from the source.
#[derive(Clone)]
pub struct SourceFacts {
    pub connection: Connection,
    pub topics: Vec<String>,
    /// The consumer group, if the feed file states one.
    pub group_id: Option<String>,
    /// Whether the brokers are Kafka's, which a Kafka sink then shares by default.
    pub is_kafka: bool,
    /// Whether the messages are MQTT's. Their topic stands for the key that they lack, and their broker waits for
    /// each to be acknowledged.
    pub is_mqtt: bool,
}

impl SourceFacts {
    /// Those of a source that has nothing to share.
    pub fn new(section: &Section) -> Self {
        Self {
            connection: Connection::empty(section),
            topics: Vec::new(),
            group_id: None,
            is_kafka: false,
            is_mqtt: false,
        }
    }
}

impl FeedContext {
    /// A file of this feed's in the state folder.
    pub fn state_file(&self, suffix: &str) -> PathBuf {
        self.state_dir
            .join(format!("{}.{suffix}", self.file_stem()))
    }

    /// The feed's name, with percent escapes for what would lead out of a folder or hide a file.
    pub fn file_stem(&self) -> String {
        let stem = self.name.replace('%', "%25").replace('/', "%2F");
        match stem.strip_prefix('.') {
            Some(rest) => format!("%2E{rest}"),
            None => stem,
        }
    }

    /// How to fill an empty sink from the source's beginning, and leave any other sinks as they are.
    pub fn refill_command(&self, sink: &SinkLabel) -> String {
        if sink.is_only {
            return "--from-start".into();
        }
        format!("`{} earliest`", self.seek_command(Some(sink)))
    }

    /// Says that one of several sinks has no position of its own yet.
    pub fn new_sink_notice(&self, sink: &SinkLabel) -> String {
        format!(
            "{}: {sink} is new, and starts at the feed's current position. To backfill it, run \
             {} while it is still empty, or empty it first",
            self.name,
            self.refill_command(sink)
        )
    }

    /// Says what a `seek` means for a feed that has tracks.
    pub fn tracks_cleared_notice(&self) -> String {
        format!(
            "{}: the track state is reset, so no alert will report the end of the visits, gaps \
             and incidents that are open now",
            self.name
        )
    }

    /// The `seek` command as a shell takes it, up to the value of `--to`. It moves one sink, or else all.
    pub fn seek_command(&self, sink: Option<&SinkLabel>) -> String {
        let mut words: Vec<_> = self.arguments.iter().map(|word| shell_word(word)).collect();
        if let Some(sink) = sink
            && !sink.is_only
        {
            words.push(shell_word(&format!("--sink={}", sink.name)));
        }
        format!("geosluice seek {} --to", words.join(" "))
    }
}

//! Completes `feed.toml` with what is known only at the start, and makes the demo's plan of it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::fs::{MemfdFlags, memfd_create};

use crate::error::{Doing, Result};
use crate::plan::{Document, Overrides, Plan};
use crate::runtime::sink::Stream;

/// The fence files. They are in memory, so that nothing is left behind even if the demo is killed.
pub struct FenceFiles {
    moorings: File,
    zones: File,
}

impl FenceFiles {
    pub fn create() -> Result<Self> {
        const CANNOT_CREATE: &str = "cannot create the demo's fences";
        Ok(Self {
            moorings: memory_file(include_str!("moorings.csv")).or_fail(CANNOT_CREATE)?,
            zones: memory_file(include_str!("zones.csv")).or_fail(CANNOT_CREATE)?,
        })
    }
}

fn memory_file(content: &str) -> io::Result<File> {
    let mut file = File::from(memfd_create("fences", MemfdFlags::CLOEXEC)?);
    file.write_all(content.as_bytes())?;
    Ok(file)
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub struct DemoFeed<'a> {
    pub brokers: &'a str,
    pub fences: &'a FenceFiles,
    /// The silence that raises an alert.
    pub gap: Duration,
    /// The stream that goes to standard output. The other is shown only on the status page.
    pub printed: Stream,
}

impl DemoFeed<'_> {
    pub fn plan(&self, overrides: &Overrides) -> Result<Plan> {
        let unprinted_sink = match self.printed {
            Stream::Events => "sinks.alerts.type",
            Stream::Alerts => "sinks.events.type",
        };
        let mut document = Document::parse(include_str!("feed.toml").into(), None)?;
        document.insert("source.brokers", self.brokers.into())?;
        document.insert("steps.0.file", path_of(&self.fences.moorings).into())?;
        document.insert("steps.1.file", path_of(&self.fences.zones).into())?;
        document.insert("steps.2.after", format!("{}s", self.gap.as_secs()).into())?;
        document.insert(unprinted_sink, "null".into())?;

        let overrides = Overrides {
            set: overrides
                .set
                .iter()
                .map(|set| self.name_sink(set))
                .collect(),
            state_dir: None,
        };
        let mut plan = Plan::new(document, &overrides)?;
        // The cluster ends with the demo, so its offsets are not worth a state file.
        plan.decoding.context.state_dir = "/dev/null".into();
        Ok(plan)
    }

    /// The feed has two sinks, and `--set sink.format=csv` means the one that prints.
    fn name_sink(&self, assignment: &str) -> String {
        let Some(rest) = after_sink_key(assignment) else {
            return assignment.to_owned();
        };
        match self.printed {
            Stream::Events => format!("sinks.events{rest}"),
            Stream::Alerts => format!("sinks.alerts{rest}"),
        }
    }
}

/// What follows `sink` in a `--set` of that table, or of a key in it.
pub fn after_sink_key(assignment: &str) -> Option<&str> {
    let rest = assignment.trim_start().strip_prefix("sink")?;
    if rest.starts_with('s') {
        return None;
    }
    Some(rest)
}

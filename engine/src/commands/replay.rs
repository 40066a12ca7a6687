//! `geosluice replay` sends stored rejects, or dead letters, through the feed again once the user has fixed it.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Finish;
use super::rejects::{file_lines, outstanding_lines, topic_lines};
use crate::connectors::file::binary_file::BinaryFile;
use crate::connectors::replay::{self, FindContainerSchema, ReadLines, ReplayInput, ReplaySummary};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::plan::{Overrides, Plan};
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    /// The feed file
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
    /// A rejects file, `-` for standard input, or the name of the feed's rejects topic
    #[arg(value_name = "REJECTS")]
    rejects: PathBuf,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut plan = super::load_one(&args.feed, overrides)?;
    plan.stops_at_reject = false;
    let input = ReplayInput {
        name: args.rejects.display().to_string(),
        read_lines: line_reader(&plan, &args.rejects)?,
        find_container_schema: container_schema_finder(&plan),
    };
    let metrics = plan.new_metrics();
    let stop = Stop::on_signals()?;
    let summary = replay::run(&plan, &plan.source, input, &metrics, &stop)?;
    let finish = report(&plan.context().name, &summary, &metrics);
    if stop.is_requested() {
        return Err(Error::unfinished());
    }
    Ok(finish)
}

/// `name` is the feed's rejects topic, unless there is a file of that name.
fn line_reader(plan: &Plan, name: &Path) -> Result<ReadLines> {
    if let Some((topic, client)) = plan.rejects_topic()?
        && name == Path::new(topic)
        && !name.exists()
    {
        return Ok(topic_lines(topic, client, false));
    }
    file_lines(name)
}

fn container_schema_finder(plan: &Plan) -> FindContainerSchema {
    let settings = plan.decoding.settings.clone();
    Box::new(move |path| {
        let file = BinaryFile::open(Box::new(File::open(path).ok()?), path, &settings).ok()?;
        file.schema().cloned()
    })
}

/// Logs one line for each sink, and then what is left.
fn report(feed_name: &str, summary: &ReplaySummary, metrics: &Metrics) -> Finish {
    let mut left = summary.unusable;
    for (sink, skips) in metrics.sinks.iter().zip(&summary.sinks) {
        let mut subject = feed_name.to_owned();
        let mut failed = skips.impossible + sink.counts.rejected();
        left += failed + skips.pending;
        if sink.label.is_only {
            failed += summary.unusable;
        } else {
            subject = format!("{feed_name}: {}", sink.label);
        }
        let filtered = match sink.counts.filtered() {
            0 => String::new(),
            count => format!(", {count} filtered"),
        };
        log::info(format_args!(
            "{subject}: {} events{filtered}, {failed} still rejected, {} seen before, {} read again by the feed",
            sink.counts.events.get(),
            skips.repeated,
            skips.superseded
        ));
        if skips.pending > 0 {
            log::warn(format_args!(
                "{subject}: {} rejects are left, because the feed has not committed their offsets and may read them again; \
                 replay them after its next commit",
                skips.pending
            ));
        }
    }
    if summary.sinks.len() > 1 && summary.unusable > 0 {
        log::warn(format_args!(
            "{feed_name}: {} lines could not be sent to any sink",
            summary.unusable
        ));
    }
    for line in outstanding_lines(&summary.outstanding.by_cause()) {
        log::info(line);
    }
    if left > 0 {
        Finish::WithRejects
    } else {
        Finish::Clean
    }
}

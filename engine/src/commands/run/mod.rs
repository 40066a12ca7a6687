//! `geosluice run` runs feeds side by side in one process, until they are stopped or reach their ends.

mod feed;
mod process;
mod reload;

use std::path::PathBuf;
use std::sync::Arc;

use self::process::Process;
use self::reload::Reloader;
use super::Finish;
use crate::connectors::kafka::client::ClientSettings;
use crate::error::Result;
use crate::plan::{Overrides, Plan};
use crate::settings::{FeedContext, Size};
use crate::support::stop::{Hangup, Stop};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml", required = true)]
    feeds: Vec<PathBuf>,
    /// Reset each feed's offsets to its `start` before running
    #[arg(long)]
    from_start: bool,
    /// Only check the feed files, and exit
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(Clone, clap::Args)]
pub struct RunOptions {
    /// The memory to aim for, shared by all feeds
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    memory: Size,
    /// Serve metrics, health and a live map at this port of loopback, or at host:port
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<String>,
    /// A street map for the status page, such as 'https://tiles.example.org/{z}/{x}/{y}.png'
    #[arg(long, value_name = "URL")]
    map_tiles: Option<String>,
    /// The credit that the provider of the tiles asks for [default: its host name]
    #[arg(long, value_name = "TEXT", requires = "map_tiles")]
    map_attribution: Option<String>,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    // This comes first, so that a reload during a slow start does not kill the process.
    let hangup = Hangup::catch()?;
    let mut plans = super::load(&args.feeds, overrides)?;
    check_apart(&Vec::from_iter(&plans))?;
    for plan in &plans {
        check_steps(plan)?;
        super::axes::warn_if_swapped(plan);
    }
    if args.dry_run {
        return Ok(Finish::Clean);
    }
    if args.from_start {
        for plan in &mut plans {
            let source = Arc::clone(&plan.source);
            source.seek(plan, &source.start(), None)?;
        }
    }
    let reloader = Reloader::new(&args.feeds, overrides, &plans)?;
    let stop = Stop::on_signals()?;
    Process::start(plans, &args.options, &stop)?.run(&hangup, Some(&reloader))
}

/// Runs feeds that have no files to reload. SIGHUP stops them.
pub fn run_feeds(plans: Vec<Plan>, options: &RunOptions, stop: &Stop) -> Result<Finish> {
    let hangup = Hangup::catch()?;
    Process::start(plans, options, stop)?.run(&hangup, None)
}

fn check_steps(plan: &Plan) -> Result<()> {
    plan.check_alerts_are_taken()?;
    if plan.decoding.has_definition() {
        plan.build_steps()?;
    }
    Ok(())
}

/// Fails if two feeds of the process would get in each other's way.
fn check_apart(plans: &[&Plan]) -> Result<()> {
    for (index, plan) in plans.iter().enumerate() {
        let feed = plan.context();
        for earlier in plans[..index].iter().map(|plan| plan.context()) {
            if earlier.name == feed.name {
                return Err(feed
                    .file
                    .error("name", format_args!("two feeds are named `{}`", feed.name)));
            }
            check_groups_differ(earlier, feed)?;
        }
    }
    Ok(())
}

/// Fails if two feeds would share a topic in one consumer group. If they name their brokers differently this misses
/// them, and the later one is refused when it joins the group.
fn check_groups_differ(earlier: &FeedContext, feed: &FeedContext) -> Result<()> {
    let shares_a_topic = feed
        .source
        .topics
        .iter()
        .any(|topic| earlier.source.topics.contains(topic));
    if !earlier.source.is_kafka || !feed.source.is_kafka || !shares_a_topic {
        return Ok(());
    }
    let own = ClientSettings::for_source(feed)?;
    let other = ClientSettings::for_source(earlier)?;
    if own.group_id == other.group_id && own.brokers() == other.brokers() {
        let message = format!(
            "the feed `{}` has the group `{}` too, and the two would split the partitions; give each its own",
            earlier.name, own.group_id
        );
        return Err(feed.file.error("source.group_id", message));
    }
    Ok(())
}

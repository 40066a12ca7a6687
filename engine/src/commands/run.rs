//! `geosluice run`

use std::path::PathBuf;
use std::sync::Arc;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::Finish;
use crate::config::{Feed, Overrides, Size};
use crate::error::{Doing, Error, Result};
use crate::log;
use crate::metrics::Metrics;
use crate::pipeline::{Cores, KafkaFeed, Stop};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml", required = true)]
    feeds: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Options {
    /// The memory to aim for, which the lanes share
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    memory: Size,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let feeds = args.feeds.iter().map(|path| Feed::load(Some(path), overrides)).collect::<Result<Vec<_>>>()?;
    run_feeds(feeds, &args.options, &Stop::default())
}

pub fn run_feeds(feeds: Vec<Feed>, options: &Options, stop: &Stop) -> Result<Finish> {
    for (index, feed) in feeds.iter().enumerate() {
        feed.require_name()?;
        if feeds[..index].iter().any(|earlier| earlier.name == feed.name) {
            return Err(feed.document.error("name", format_args!("two feeds are named `{}`", feed.name)));
        }
    }
    let count = feeds.len();
    let prepare = |feed: Feed| Ok((feed.name.clone(), feed.source.end.is_some(), KafkaFeed::prepare(feed, count)?));
    let feeds = feeds.into_iter().map(prepare).collect::<Result<Vec<_>>>()?;
    stop_on_signals(stop)?;
    let lanes = feeds.iter().map(|(.., feed)| feed.lanes).sum();
    let (cores, lane_memory) = (&Cores::for_lanes(lanes), options.memory.0 / lanes);
    let run = |(name, is_bounded, feed): (String, bool, KafkaFeed)| {
        let metrics = Arc::new(Metrics::default());
        let outcome = feed.run(&metrics, stop, cores, lane_memory).inspect_err(|_| stop.request());
        log::info(format_args!("{name}: {}", metrics.summary()));
        outcome.or_fail(&name).map(|()| is_bounded && metrics.rejected() > 0)
    };
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = feeds.into_iter().map(|feed| scope.spawn(|| run(feed))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a panic ends the process")).collect()
    });
    let failures: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err().map(Error::to_string)).collect();
    if !failures.is_empty() {
        return Err(Error::Failed(failures.join("\n")));
    }
    Ok(if outcomes.into_iter().flatten().any(|has_rejects| has_rejects) { Finish::WithRejects } else { Finish::Clean })
}

/// The first signal drains. A second Ctrl-C does not wait for that.
fn stop_on_signals(stop: &Stop) -> Result<()> {
    let register = || {
        signal_hook::flag::register_conditional_shutdown(SIGINT, 1, Arc::clone(&stop.0))?;
        signal_hook::flag::register(SIGINT, Arc::clone(&stop.0))?;
        signal_hook::flag::register(SIGTERM, Arc::clone(&stop.0))
    };
    register().map(drop).or_fail("cannot handle signals")
}

//! `geosluice run`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Finish, seek, status_line};
use crate::config::{Bound, Feed, Overrides, Size, SourceType};
use crate::connectors::kafka::client::ClientSettings;
use crate::error::{Error, Result};
use crate::observe::metrics::Metrics;
use crate::observe::{http, log};
use crate::pipeline::{self, FileFeed, KafkaFeed, inference};
use crate::support::cores::Cores;
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml", required = true)]
    feeds: Vec<PathBuf>,
    /// First move each feed's position to its `start`
    #[arg(long)]
    from_start: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, clap::Args)]
pub struct Options {
    /// The memory to aim for, which the lanes share
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    memory: Size,
    /// Serve metrics, health and a live map at this port of loopback, or at host:port
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<String>,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let feeds = super::load(&args.feeds, overrides)?;
    check_feeds(&feeds)?;
    for feed in feeds.iter().filter(|_| args.from_start) {
        seek::seek(feed, feed.source.start.as_ref().unwrap_or(&Bound::Earliest))?;
    }
    run_feeds(&feeds, &args.options, &Stop::on_signals()?)
}

/// Finds the faults of every file before any feed starts.
fn check_feeds(feeds: &[Feed]) -> Result<()> {
    for (index, feed) in feeds.iter().enumerate() {
        if feeds[..index]
            .iter()
            .any(|earlier| earlier.name == feed.name)
        {
            return Err(feed
                .document
                .error("name", format_args!("two feeds are named `{}`", feed.name)));
        }
        for earlier in &feeds[..index] {
            check_groups_differ(earlier, feed)?;
        }
        if feed.has_definition() {
            pipeline::output_schema(feed)?;
        }
    }
    Ok(())
}

/// Feeds that name their brokers differently meet in the group, and the later one is refused there.
fn check_groups_differ(earlier: &Feed, feed: &Feed) -> Result<()> {
    let is_kafka = |feed: &Feed| feed.source.kind == SourceType::Kafka;
    let shares_a_topic = feed
        .source
        .topics
        .iter()
        .any(|topic| earlier.source.topics.contains(topic));
    if !is_kafka(earlier) || !is_kafka(feed) || !shares_a_topic {
        return Ok(());
    }
    let own = ClientSettings::for_source(feed)?;
    let other = ClientSettings::for_source(earlier)?;
    if own.group_id == other.group_id && own.brokers() == other.brokers() {
        let message = format!(
            "the feed `{}` has the group `{}` too, and the two would split the partitions; give each its own",
            earlier.name, own.group_id
        );
        return Err(feed.document.error("source.group_id", message));
    }
    Ok(())
}

/// What the feeds of one process share.
struct Process<'a> {
    stop: &'a Stop,
    cores: Cores,
    lane_memory: usize,
}

pub fn run_feeds(feeds: &[Feed], options: &Options, stop: &Stop) -> Result<Finish> {
    let lanes: Vec<_> = feeds
        .iter()
        .map(|feed| KafkaFeed::lanes_wanted(feed, feeds.len()))
        .collect();
    let all_lanes = lanes.iter().sum();
    let process = Process {
        stop,
        cores: Cores::for_lanes(all_lanes),
        lane_memory: options.memory.0 / all_lanes,
    };
    let watched: Vec<_> = feeds
        .iter()
        .map(|feed| (feed.clone(), Arc::new(Metrics::default())))
        .collect();
    let shown = || {
        watched
            .iter()
            .map(|(feed, metrics)| http::Watched::new(&feed.name, metrics))
            .collect()
    };
    let page = options
        .http
        .as_ref()
        .map(|address| http::serve(address, shown()))
        .transpose()?;
    page.iter()
        .for_each(|url| log::info(format_args!("the status page is at {url}")));
    let ended = Stop::default();
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| status_line::show(&watched, page.as_deref(), &ended));
        scope.spawn(|| end_if_stuck(feeds, stop, &ended));
        let process = &process;
        let start =
            |((feed, metrics), &lanes)| scope.spawn(move || process.run(feed, metrics, lanes));
        let threads: Vec<_> = watched
            .iter()
            .map(|(feed, metrics)| (feed, metrics))
            .zip(&lanes)
            .map(start)
            .collect();
        let outcomes = threads
            .into_iter()
            .map(|thread| thread.join().expect("a panic ends the process"))
            .collect();
        ended.request();
        outcomes
    });
    let mut failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    failures.sort_by_key(Error::exit_code);
    if let Some(worst) = failures.pop() {
        failures.iter().for_each(log::error);
        return Err(worst);
    }
    let has_rejects = watched
        .iter()
        .any(|(feed, metrics)| feed.is_bounded() && metrics.rejected() > 0);
    Ok(if has_rejects {
        Finish::WithRejects
    } else {
        Finish::Clean
    })
}

/// Kafka lanes keep their own deadline. A file or MQTT feed cannot while it waits within its sink.
fn end_if_stuck(feeds: &[Feed], stop: &Stop, ended: &Stop) {
    while !stop.is_requested() && !ended.is_requested() {
        ended.sleep(Duration::from_millis(200));
    }
    ended.sleep(
        feeds
            .iter()
            .map(|feed| feed.source.drain_timeout())
            .max()
            .unwrap_or_default()
            + Duration::from_secs(8),
    );
    if !ended.is_requested() {
        log::error(
            "a sink did not answer within source.drain_timeout; what it has not taken is not committed",
        );
        std::process::exit(1);
    }
}

impl Process<'_> {
    /// If one feed fails, all drain.
    fn run(&self, feed: &Feed, metrics: &Arc<Metrics>, lanes: usize) -> Result<()> {
        let outcome = match feed.source.kind {
            SourceType::Kafka => self.run_kafka(feed.clone(), metrics, lanes),
            SourceType::Mqtt => pipeline::run_mqtt(feed.clone(), metrics, self.stop),
            SourceType::File => FileFeed::prepare(feed.clone(), metrics, self.stop)
                .and_then(|prepared| prepared.map_or(Ok(()), |prepared| prepared.run(self.stop))),
        };
        if outcome.is_ok() || metrics.bytes.get() > 0 {
            log::info(format_args!("{}: {}", feed.name, metrics.summary()));
        }
        outcome
            .inspect_err(|_| self.stop.request())
            .map_err(|error| match error {
                Error::Config(_) => error,
                other => Error::Failed(format!("{}: {other}", feed.name)),
            })
    }

    fn run_kafka(&self, mut feed: Feed, metrics: &Arc<Metrics>, lanes: usize) -> Result<()> {
        if !feed.has_definition() && !inference::infer_from_kafka(&mut feed, self.stop)? {
            return Ok(());
        }
        let prepared = KafkaFeed::prepare(feed, lanes, self.stop)?;
        prepared.run(metrics, self.stop, &self.cores, lanes * self.lane_memory)
    }
}

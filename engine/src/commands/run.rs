//! `geosluice run` runs feeds side by side in one process, until they are stopped or reach their ends.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Finish, status_line};
use crate::connectors::kafka::client::ClientSettings;
use crate::connectors::source::Resources;
use crate::error::{Error, Result};
use crate::observe::metrics::Metrics;
use crate::observe::{http, log};
use crate::plan::{Overrides, Plan};
use crate::settings::{FeedContext, Size};
use crate::support::cores::Cores;
use crate::support::stop::Stop;

/// The most lanes that a feed gets, unless it sets `source.consumers`.
const LANES_MAX: usize = 8;
/// What a feed may take beyond its drain timeout to close its sinks and leave its group.
const CLOSE_TIME: Duration = Duration::from_secs(8);

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml", required = true)]
    feeds: Vec<PathBuf>,
    /// First move each feed's position to its `start`
    #[arg(long)]
    from_start: bool,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(Clone, clap::Args)]
pub struct RunOptions {
    /// The memory to aim for, which the lanes share
    #[arg(long, value_name = "SIZE", default_value = "256MiB")]
    memory: Size,
    /// Serve metrics, health and a live map at this port of loopback, or at host:port
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<String>,
}

/// One feed of the process.
struct RunningFeed {
    plan: Plan,
    metrics: Arc<Metrics>,
    lanes: usize,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut plans = super::load(&args.feeds, overrides)?;
    check_plans(&plans)?;
    if args.from_start {
        for plan in &mut plans {
            let source = Arc::clone(&plan.source);
            source.seek(plan, &source.start(), None)?;
        }
    }
    run_feeds(plans, &args.options, &Stop::on_signals()?)
}

/// Finds the faults of every file before any feed starts.
fn check_plans(plans: &[Plan]) -> Result<()> {
    for (index, plan) in plans.iter().enumerate() {
        let feed = plan.context();
        for earlier in plans[..index].iter().map(Plan::context) {
            if earlier.name == feed.name {
                return Err(feed
                    .file
                    .error("name", format_args!("two feeds are named `{}`", feed.name)));
            }
            check_groups_differ(earlier, feed)?;
        }
        plan.check_alerts_are_taken()?;
        if plan.decoding.has_definition() {
            plan.build_steps()?;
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

pub fn run_feeds(plans: Vec<Plan>, options: &RunOptions, stop: &Stop) -> Result<Finish> {
    let feed_count = plans.len();
    let mut feeds = Vec::new();
    for plan in plans {
        feeds.push(RunningFeed {
            metrics: plan.new_metrics(),
            lanes: lanes_wanted(&plan, feed_count),
            plan,
        });
    }
    let page_url = match &options.http {
        Some(address) => Some(serve_page(address, &feeds)?),
        None => None,
    };

    let all_lanes: usize = feeds.iter().map(|feed| feed.lanes).sum();
    let cores = &Cores::for_lanes(all_lanes);
    let lane_memory = options.memory.0 / all_lanes;
    let ended = Stop::default();
    let mut failures = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| show_status_line(&feeds, page_url.as_deref(), &ended));
        scope.spawn(|| exit_if_stuck(&feeds, stop, &ended));
        let mut threads = Vec::new();
        for feed in &feeds {
            let resources = Resources {
                metrics: &feed.metrics,
                stop,
                cores,
                lanes: feed.lanes,
                memory: feed.lanes * lane_memory,
            };
            let mut plan = feed.plan.clone();
            plan.lane_memory = lane_memory;
            threads.push(scope.spawn(move || run_feed(plan, &resources)));
        }
        for thread in threads {
            if let Err(failure) = thread.join().expect("a panic ends the process") {
                failures.push(failure);
            }
        }
        ended.request();
    });

    failures.sort_by_key(Error::exit_code);
    if let Some(worst) = failures.pop() {
        for failure in &failures {
            log::error(failure);
        }
        return Err(worst);
    }
    let has_ended_with_rejects =
        |feed: &RunningFeed| feed.plan.source.is_bounded() && feed.metrics.rejects() > 0;
    if feeds.iter().any(has_ended_with_rejects) {
        return Ok(Finish::WithRejects);
    }
    Ok(Finish::Clean)
}

/// `feed_count` is how many share the process.
fn lanes_wanted(plan: &Plan, feed_count: usize) -> usize {
    let mostly_waits = plan
        .sinks
        .iter()
        .any(|sink| sink.connector.is_mostly_waited_for());
    let cores_per_lane = if mostly_waits { 1 } else { 2 };
    let by_cores = (Cores::usable() / cores_per_lane / feed_count).clamp(1, LANES_MAX);
    plan.source.lanes_wanted(by_cores)
}

/// Returns the page's URL.
fn serve_page(address: &str, feeds: &[RunningFeed]) -> Result<String> {
    let watched =
        |feed: &RunningFeed| http::FeedView::new(&feed.plan.context().name, &feed.metrics);
    let url = http::serve(address, feeds.iter().map(watched).collect())?;
    log::info(format_args!("the status page is at {url}"));
    Ok(url)
}

fn show_status_line(feeds: &[RunningFeed], page_url: Option<&str>, ended: &Stop) {
    // Only Kafka tells how much is left.
    let has_known_end =
        |feed: &RunningFeed| feed.plan.source.is_bounded() && feed.plan.context().source.is_kafka;
    let has_bar = feeds.iter().all(has_known_end);
    let metrics: Vec<_> = feeds.iter().map(|feed| feed.metrics.as_ref()).collect();
    status_line::show(&metrics, has_bar, page_url, ended);
}

/// Runs one feed. If it fails, all feeds of the process commit what they have read, and stop.
fn run_feed(mut plan: Plan, resources: &Resources) -> Result<()> {
    let source = Arc::clone(&plan.source);
    let outcome = source.run(&mut plan, resources);
    let name = &plan.context().name;
    if outcome.is_ok() || resources.metrics.bytes.get() > 0 {
        log::info(format_args!("{name}: {}", resources.metrics.summary()));
    }
    let Err(error) = outcome else {
        return Ok(());
    };
    resources.stop.request();
    match error {
        Error::Config(_) => Err(error),
        other => Err(Error::Failed(format!("{name}: {other}"))),
    }
}

/// Ends the process if a stop takes too long. A lane keeps its own deadline, so this is for a feed that is stopped
/// while it still waits for a server to start.
fn exit_if_stuck(feeds: &[RunningFeed], stop: &Stop, ended: &Stop) {
    while !stop.is_requested() && !ended.is_requested() {
        ended.sleep(Duration::from_millis(200));
    }
    let drain_timeouts = feeds.iter().map(|feed| feed.plan.context().drain_timeout);
    ended.sleep(drain_timeouts.max().unwrap_or_default() + CLOSE_TIME);
    if !ended.is_requested() {
        log::error(
            "a sink did not answer within source.drain_timeout; what it has not taken is not committed",
        );
        std::process::exit(1);
    }
}

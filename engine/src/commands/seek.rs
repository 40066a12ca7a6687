//! `geosluice seek`

use std::path::PathBuf;
use std::sync::Arc;

use super::Finish;
use crate::config::{Bound, Feed, Overrides, SourceType};
use crate::connectors::kafka::source::{Plan, Topics, bounds};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::pipeline::{self, FileFeed, safeguards};
use crate::runtime::position::{Offsets, Position, Positions};
use crate::sink::stored_positions;
use crate::support::retry::{retry_briefly, retry_through_failover};
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
    /// earliest, latest, a time, or offsets such as '{"topic":{"0":23,"1":-2}}'
    #[arg(long, value_name = "START")]
    to: Bound,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let feed = super::load_one(&args.feed, overrides)?;
    seek(&feed, &args.to).map(|()| Finish::Clean)
}

pub fn seek(feed: &Feed, to: &Bound) -> Result<()> {
    match feed.source.kind {
        SourceType::Kafka => seek_in_kafka(feed, to),
        SourceType::File => seek_in_files(feed, to),
        SourceType::Mqtt if *to == Bound::Latest => crate::connectors::mqtt::accept_loss(feed),
        SourceType::Mqtt => Err(Error::Config(
            "the mqtt source has no position to move; `seek --to latest` accepts a lost session"
                .into(),
        )),
    }
}

fn seek_in_files(feed: &Feed, to: &Bound) -> Result<()> {
    let outcome = match to {
        Bound::Earliest => "will be loaded again",
        Bound::Latest => "is taken as loaded",
        _ => {
            return Err(Error::Config(
                "the file source can only be moved to earliest or latest".into(),
            ));
        }
    };
    if let Some(mut files) = FileFeed::prepare(feed.clone(), &Arc::default(), &Stop::default())? {
        files.seek(*to == Bound::Latest)?;
    }
    log::info(format_args!(
        "{}: each file that source.paths matches {outcome}",
        feed.name
    ));
    Ok(())
}

fn seek_in_kafka(feed: &Feed, to: &Bound) -> Result<()> {
    let topics = Topics::look_up(feed)?;
    let targets = retry_through_failover(|| targets(&topics, to))?;
    // A feed that has no definition yet has written nothing.
    let destination = feed
        .has_definition()
        .then(|| pipeline::destination(feed, &Stop::default()))
        .transpose()?;
    let holdings = match &destination {
        Some(destination) => retry_briefly(|| destination.holdings())?,
        None => None,
    };
    let mut stored = stored_positions(holdings.as_ref());
    let memory = safeguards::load_memory(feed, &topics)?;
    let plan = Plan::new(feed, topics, memory, &stored)?;

    // A renamed feed takes over what its predecessor knew of the rejects.
    if let Some(predecessor) = safeguards::predecessor(feed, &plan, holdings.as_ref()) {
        stored.extend(predecessor.positions);
    }

    // A sink that is new, or has lost its rows, has nothing that could be written again.
    let has_rows = holdings
        .as_ref()
        .is_none_or(|holdings| !stored.is_empty() && !holdings.is_replaced);
    let mut before = Offsets::new();
    let mut positions = Positions::new();
    for located in safeguards::locate_all(&plan, &stored)? {
        if has_rows && located.has_saved_position() {
            before.insert(located.partition.clone(), located.position.next);
        }
        let position = Position {
            next: targets[&located.partition],
            ..located.position
        };
        positions.insert(located.partition, position);
    }

    // The group goes first, as it refuses while the feed runs.
    retry_through_failover(|| plan.topics.cluster.commit(&positions))?;
    if let Some(destination) = destination.as_ref().filter(|_| holdings.is_some()) {
        destination.open()?.seek(&positions)?;
    }
    for (partition, position) in &positions {
        plan.memory.note(partition, position, destination.is_some());
    }
    plan.memory.save();
    report(feed, &before, &targets);
    Ok(())
}

fn targets(topics: &Topics, to: &Bound) -> Result<Offsets> {
    let Topics {
        cluster,
        partitions,
        ..
    } = topics;
    let earliest = cluster.earliest(partitions)?;
    let targets = bounds::offsets(cluster, to, Bound::EARLIEST, partitions)?;
    let latest = cluster.latest(partitions)?;
    for (partition, next) in &targets {
        let first = earliest[partition];
        let last = latest[partition];
        if !(first..=last).contains(next) {
            return Err(Error::Config(format!(
                "{partition} has no offset {next}; choose one from {first} to {last}"
            )));
        }
    }
    Ok(targets)
}

fn report(feed: &Feed, before: &Offsets, targets: &Offsets) {
    let mut again = 0;
    let mut passed = 0;
    for (partition, next) in targets {
        let Some(from) = before.get(partition) else {
            log::info(format_args!("{partition}: no position to {next}"));
            continue;
        };
        log::info(format_args!("{partition}: {from} to {next}"));
        again += (from - next).max(0);
        passed += (next - from).max(0);
    }
    if again > 0 {
        log::warn(format_args!(
            "{}: the rows of up to {again} messages will be written again",
            feed.name
        ));
    }
    if passed > 0 {
        log::warn(format_args!(
            "{}: {passed} offsets are passed over unread",
            feed.name
        ));
    }
}

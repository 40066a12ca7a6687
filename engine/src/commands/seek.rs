//! `geosluice seek`

use std::path::PathBuf;
use std::sync::Arc;

use super::Finish;
use crate::config::{Bound, Feed, Overrides, SourceType};
use crate::error::{Error, Result};
use crate::kafka::patiently;
use crate::log;
use crate::pipeline::{self, FileFeed};
use crate::position::{Move, Offsets, Positions};
use crate::sink::{Checkpoint, Keeper};
use crate::source::kafka::{Topics, bounds};
use crate::stop::Stop;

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
        SourceType::File if *to == Bound::Earliest => {
            log::info(format_args!(
                "{}: every file will be loaded again",
                feed.name
            ));
            FileFeed::prepare(feed.clone(), &Arc::default(), &Stop::default())?
                .map_or(Ok(()), |mut files| files.rewind())
        }
        SourceType::File => Err(Error::Config(
            "the file source can only be moved to earliest".into(),
        )),
        SourceType::Mqtt if *to == Bound::Latest => crate::source::mqtt::accept_loss(feed),
        SourceType::Mqtt => Err(Error::Config(
            "the mqtt source has no position to move; `seek --to latest` accepts a lost session"
                .into(),
        )),
    }
}

fn seek_in_kafka(feed: &Feed, to: &Bound) -> Result<()> {
    let topics = Topics::look_up(feed)?;
    let Topics {
        cluster,
        partitions,
        ids,
    } = &topics;
    let targets = patiently(|| bounds::offsets(cluster, to, Bound::EARLIEST, partitions))?;
    let (earliest, latest) =
        patiently(|| Ok((cluster.earliest(partitions)?, cluster.latest(partitions)?)))?;
    if let Some((at, next)) = targets
        .iter()
        .find(|&(at, next)| !(earliest[at]..=latest[at]).contains(next))
    {
        return Err(Error::Config(format!(
            "{at} has no offset {next}; choose one from {} to {}",
            earliest[at], latest[at]
        )));
    }
    // A feed that has no definition yet has written nothing.
    let destination = feed
        .has_definition()
        .then(|| pipeline::destination(feed, &Stop::default()));
    let keeper = destination
        .transpose()?
        .filter(|destination| destination.keeper() == Keeper::Sink);
    let mut before = patiently(|| cluster.committed(partitions))?;
    patiently(|| cluster.commit(&targets, ids))?;
    if let Some(destination) = &keeper {
        let mut sink = destination.open()?;
        let stored = sink.claim(partitions)?;
        let moves = targets.iter().map(|(at, &next)| Move {
            partition: at.clone(),
            from: stored.get(at).map(|saved| saved.next),
            next,
        });
        sink.commit(&Checkpoint {
            moves: moves.collect(),
            topic_ids: Arc::clone(ids),
            ..Checkpoint::default()
        })?;
        // A sink that is new has nothing that could be written again.
        before.retain(|_, _| !stored.is_empty());
        before.extend(stored);
    }
    topics.remember(feed);
    before.retain(|at, saved| !topics.is_of_another(&at.topic, &saved.topic_id));
    report(feed, &before, &targets);
    Ok(())
}

fn report(feed: &Feed, before: &Positions, targets: &Offsets) {
    let (mut again, mut passed) = (0, 0);
    for (partition, next) in targets {
        let from = before.get(partition).map(|saved| saved.next);
        log::info(format_args!(
            "{partition}: {} to {next}",
            from.map_or("no position".into(), |from| from.to_string())
        ));
        again += from.map_or(0, |from| (from - next).max(0));
        passed += from.map_or(0, |from| (next - from).max(0));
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

//! `geosluice check`

mod members;
mod transform;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::FormatType;
use geosluice_parse::infer::Sample;

use super::Finish;
use super::infer::sample_source;
use crate::config::{Feed, Overrides, SinkType, SourceType};
use crate::connectors::file::input::{self, Input};
use crate::connectors::kafka::client::{ClientSettings, Cluster};
use crate::connectors::kafka::source::{Plan, Topics};
use crate::decode::registry::Registry;
use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::pipeline::{self, Delivery, deliver_file, inference, safeguards};
use crate::rejects::{self, Nowhere};
use crate::runtime::parcel::Parcel;
use crate::sink;
use crate::sink::{Checkpoint, Holdings};
use crate::support::durable;
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
}

fn passed(what: impl std::fmt::Display) {
    log::info(format_args!("ok: {what}"));
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut feed = super::load_one(&args.feed, overrides)?;
    match feed.has_definition() {
        true => drop(pipeline::output_schema(&feed)?),
        false => drop(inference::infer(&feed, &Default::default())?),
    }
    passed("the feed file");
    let topics = (feed.source.kind == SourceType::Kafka)
        .then(|| check_topics(&feed))
        .transpose()?;
    if feed.format.kind() == FormatType::AvroFromRegistry {
        Registry::for_source(&feed)?.ping()?;
        passed("the registry");
    }
    check_rejects(&feed)?;
    let (sample, parcel) = sample_source(&feed, Duration::from_secs(1))?;
    if !feed.has_definition() {
        let Some(inferred) = inference::infer(&feed, &sample)? else {
            log::warn("there is no record to infer the definition from, so the sink was not tried");
            return Ok(Finish::Clean);
        };
        feed.adopt(inferred.definition, &inferred.format);
    }
    let destination = pipeline::destination(&feed, &Stop::default())?;
    destination.check()?;
    passed("the sink");
    if let Some(topics) = topics {
        check_positions(&feed, topics, destination.holdings()?)?;
    }
    decode(feed, &sample, parcel)?;
    transform::report()?;
    Ok(Finish::Clean)
}

fn check_topics(feed: &Feed) -> Result<Topics> {
    let topics = Topics::look_up(feed)?;
    let partitions = topics.partitions.len();
    passed(format_args!(
        "the connection, the login and the topics, with {partitions} partitions"
    ));
    if let Some(lanes) = feed
        .source
        .consumers
        .map(|count| usize::from(count.get()))
        .filter(|&lanes| lanes > partitions)
    {
        log::warn(format_args!(
            "{lanes} consumers for {partitions} partitions: {} will be idle; lower source.consumers",
            lanes - partitions
        ));
    }
    Ok(topics)
}

fn check_positions(feed: &Feed, topics: Topics, holdings: Option<Holdings>) -> Result<()> {
    let stored = sink::stored_positions(holdings.as_ref());
    let memory = safeguards::load_memory(feed, &topics)?;
    let plan = Plan::new(feed, topics, memory, &stored)?;
    plan.warn_of_losses(&safeguards::check_start(feed, &plan, holdings.as_ref())?);
    passed(format_args!(
        "the positions of the group `{}`",
        plan.topics.cluster.settings.group_id
    ));
    Ok(())
}

fn check_rejects(feed: &Feed) -> Result<()> {
    if feed.rejects.topic.is_some() {
        Cluster::connect(&ClientSettings::for_rejects(feed)?)?;
    } else if !feed.rejects.stop {
        let path = rejects::path(feed);
        durable::may_write(&path).or_config(format_args!(
            "cannot write rejects to {} (see --state-dir and [rejects])",
            path.display()
        ))?;
    }
    Ok(())
}

/// A few rejects are the data's fault, and are only shown. With no event at all, the feed is wrong.
fn decode(mut feed: Feed, sample: &Sample, parcel: Option<Parcel>) -> Result<()> {
    (feed.sink.kind, feed.rejects.stop) = (SinkType::Null, false);
    let metrics = Arc::new(Metrics::default());
    let sink = sink::destination(&feed, &pipeline::output_schema(&feed)?, &Stop::default())?;
    let mut delivery = Delivery::new(&feed, sink.open()?, Box::new(Nowhere), &metrics)?;
    match parcel {
        Some(mut parcel) => delivery.deliver(&mut parcel)?,
        None => drop(deliver_file(
            &feed,
            &mut delivery,
            Input::new(&input::paths(&feed)?[0])?,
            0,
            |_, records| Ok(records < 1000),
        )?),
    }
    delivery.outlet.commit(&mut Checkpoint::default())?;
    let events = metrics.events.get();
    members::check(&feed, sample, &delivery.reading.decoder, events > 0)?;
    match (events, metrics.rejected()) {
        (0, 0) => log::warn("there is no record to decode yet"),
        (0, rejects) => {
            return Err(Error::Config(format!(
                "all {rejects} sampled records are rejected; see the reasons above"
            )));
        }
        (events, rejects) => passed(format_args!(
            "a sample gives {events} events and {rejects} rejects"
        )),
    }
    Ok(())
}

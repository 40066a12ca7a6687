//! `geosluice check` tries a feed's file, source, registry, sinks and a sample of its records. It delivers nothing.

mod fences;
mod members;
mod transform;

use std::path::PathBuf;
use std::time::Duration;

use super::Finish;
use crate::connectors::source::{Feed, SourceSample};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::plan::{Overrides, Plan};
use crate::support::stop::Stop;

/// How long it waits for a first record.
const SAMPLE_WAIT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The feed file
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
}

fn passed(what: impl std::fmt::Display) {
    log::info(format_args!("ok: {what}"));
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut plan = super::load_one(&args.feed, overrides)?;
    plan.check_alerts_are_taken()?;
    if plan.decoding.has_definition() {
        plan.build_steps()?;
    } else {
        plan.decoding.check_inference()?;
    }
    passed("the feed file");
    super::axes::warn_if_swapped(&plan);
    plan.source.check_connection(&plan)?;
    if plan.decoding.format().kind().is_from_registry() {
        plan.decoding.open_registry()?.ping()?;
        passed("the registry");
    }
    plan.try_rejects()?;

    let mut sample = plan.source.sample(&plan, SAMPLE_WAIT)?;
    if !plan.decoding.has_definition() {
        let Some(inferred) = plan.decoding.infer(sample.sample())? else {
            log::warn(
                "there is no record to infer the definition from, so the sinks were not tested",
            );
            return Ok(Finish::Clean);
        };
        plan.adopt(inferred.definition, &inferred.format);
    }
    let sinks = plan.connect_sinks(&Stop::default())?;
    for sink in &sinks {
        sink.destination
            .check()
            .map_err(|error| sink.label.blame(error))?;
        passed(&sink.label);
    }
    plan.source.check_positions(&plan, &sinks)?;
    check_sample(plan, &mut *sample)?;
    transform::report()?;
    Ok(Finish::Clean)
}

/// A few rejects are the data's fault, and are only shown. With no event at all, the feed is wrong.
fn check_sample(mut plan: Plan, sample: &mut dyn SourceSample) -> Result<()> {
    plan.discard_events();
    let metrics = plan.new_metrics();
    let sinks = plan.connect_sinks(&Stop::default())?;
    let mut pipeline = plan.open_pipeline(&sinks, &metrics, None)?;
    // The check of the keys has sent records through the steps already.
    for table in metrics.tables.all() {
        table.clear_matches();
    }
    let parser = sample.deliver(&plan.decoding, &mut pipeline)?;
    pipeline.finish()?;
    fences::report(&metrics.tables);

    let events = metrics.events();
    let rejects = metrics.rejects();
    let filtered = metrics.filtered_records();
    members::check(
        &plan.decoding,
        sample.sample(),
        &parser,
        events + filtered > 0,
    )?;
    if events == 0 && filtered > 0 {
        log::warn(format_args!(
            "no sampled record becomes an event: {filtered} are filtered, and {rejects} rejected"
        ));
        return Ok(());
    }
    if events == 0 && rejects == 0 {
        log::warn("there is no record to decode yet");
        return Ok(());
    }
    if events == 0 {
        return Err(Error::Config(format!(
            "all {rejects} sampled records are rejected; see the reasons above"
        )));
    }
    for sink in &metrics.sinks {
        if sink.counts.events.get() == 0 && sink.counts.refused() > 0 {
            let message = format!(
                "{} rejects all sampled records; see the reasons above",
                sink.label
            );
            return Err(Error::Config(message));
        }
    }
    let mut outcome = format!("a sample gives {events} events and {rejects} rejects");
    if filtered > 0 {
        outcome += &format!("; {filtered} records are filtered");
    }
    if metrics.alerts() > 0 {
        outcome += &format!("; it raises {} alerts", metrics.alerts());
    }
    passed(outcome);
    Ok(())
}

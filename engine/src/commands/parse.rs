//! `geosluice parse`

use std::path::PathBuf;
use std::sync::Arc;

use super::Finish;
use crate::config::{Feed, OutputFormat, Overrides, Sink};
use crate::connectors::file::input::{self, Input};
use crate::connectors::file::rejects::RejectFile;
use crate::error::Result;
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::pipeline::{self, Delivery, deliver_file, inference};
use crate::rejects::{Keeper, Nowhere};
use crate::sink::Checkpoint;
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    /// The feed file whose format, definition and geometry apply
    #[arg(long, value_name = "FEED.toml")]
    feed: Option<PathBuf>,
    /// How to print the events
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    to: OutputFormat,
    /// Append rejected records to this file
    #[arg(long, value_name = "PATH")]
    rejects: Option<PathBuf>,
    /// The files to read; none or `-` is standard input
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut feed = Feed::load(args.feed.as_deref(), overrides)?;
    feed.sink = Sink {
        format: Some(args.to),
        guard_formulas: feed.sink.guard_formulas,
        ..Sink::default()
    };
    feed.rejects = Default::default();
    inference::adopt_subject(&mut feed)?;
    let mut inputs = args
        .files
        .iter()
        .map(|path| Input::new(path))
        .collect::<Result<Vec<_>>>()?;
    if !feed.has_definition() {
        inference::infer(&feed, &Default::default())?;
        let Some(inferred) = inference::infer(&feed, &input::sample(&mut inputs, &feed)?)? else {
            return Ok(Finish::Clean);
        };
        feed.adopt(inferred.definition, &inferred.format);
    }
    let sink = pipeline::destination(&feed, &Stop::default())?.open()?;
    let rejects: Box<dyn Keeper> = match &args.rejects {
        Some(path) => Box::new(RejectFile::append_to(path)?),
        None => Box::new(Nowhere),
    };
    let metrics = Arc::new(Metrics::default());
    let mut delivery = Delivery::new(&feed, sink, rejects, &metrics)?;
    for input in inputs {
        deliver_file(&feed, &mut delivery, input, 0, |_, _| Ok(true))?;
    }
    delivery.outlet.commit(&mut Checkpoint::default())?;
    if metrics.rejected() == 0 {
        return Ok(Finish::Clean);
    }
    let hint = if args.rejects.is_some() {
        ""
    } else {
        "; --rejects PATH keeps them"
    };
    log::info(format_args!(
        "{} events, {} rejects{hint}",
        metrics.events.get(),
        metrics.rejected()
    ));
    Ok(Finish::WithRejects)
}

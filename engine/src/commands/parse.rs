//! `geosluice parse` decodes files or standard input, prints the events, and saves no position.

use std::path::PathBuf;

use super::Finish;
use crate::connectors::file::deliver_file;
use crate::connectors::file::input::{self, Input};
use crate::connectors::source::Feed;
use crate::error::Result;
use crate::observe::log;
use crate::plan::{Overrides, Plan, RejectsPlan};
use crate::runtime::sink::Stream;
use crate::settings::OutputFormat;
use crate::support::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    /// The feed file whose format, definition, geometry and steps apply
    #[arg(long, value_name = "FEED.toml")]
    feed: Option<PathBuf>,
    /// Apply this sink's own where, select and transform_to too
    #[arg(long, value_name = "NAME")]
    sink: Option<String>,
    /// Print the events, or the alerts that the steps raise [default: events]
    #[arg(long, value_name = "STREAM", value_enum, conflicts_with = "sink")]
    stream: Option<Stream>,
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
    let mut plan = Plan::load(args.feed.as_deref(), overrides)?;
    let like_sink = args
        .sink
        .as_ref()
        .map(|name| plan.find_sink(name))
        .transpose()?;
    let stream = args
        .stream
        .or(like_sink.map(|sink| plan.sinks[sink].label.stream));
    plan.print_only(args.to, like_sink, stream.unwrap_or_default())?;
    plan.stops_at_reject = false;
    plan.rejects = match &args.rejects {
        Some(path) => RejectsPlan::File(path.clone()),
        None => RejectsPlan::Nowhere,
    };
    plan.adopt_subject()?;
    let mut inputs = Input::all(&args.files)?;
    if !plan.decoding.has_definition() {
        plan.decoding.check_inference()?;
        let sample = input::sample(&mut inputs, &plan.decoding.settings)?;
        let Some(inferred) = plan.decoding.infer(&sample)? else {
            return Ok(Finish::Clean);
        };
        plan.adopt(inferred.definition, &inferred.format);
    }

    let metrics = plan.new_metrics();
    let sinks = plan.connect_sinks(&Stop::default())?;
    let mut pipeline = plan.open_pipeline(&sinks, &metrics, None)?;
    let mut decoder = plan.decoding.message_decoder()?;
    for input in inputs {
        deliver_file(
            input,
            &plan.decoding.settings,
            &mut decoder,
            &mut pipeline,
            u64::MAX,
        )?;
    }
    pipeline.finish()?;
    if metrics.rejects() == 0 {
        return Ok(Finish::Clean);
    }
    let hint = if args.rejects.is_some() {
        ""
    } else {
        "; use --rejects PATH to save the rejects"
    };
    log::info(format_args!("{}{hint}", metrics.outcomes()));
    Ok(Finish::WithRejects)
}

//! `geosluice seek` sets the offsets at which a stopped feed will resume.

use std::path::PathBuf;
use std::sync::Arc;

use super::Finish;
use crate::error::Result;
use crate::plan::Overrides;
use crate::settings::Bound;

#[derive(clap::Args)]
pub struct Args {
    /// The feed file
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
    /// Where to resume: earliest, latest, a timestamp, or offsets such as '{"topic":{"0":23,"1":-2}}'
    #[arg(long, value_name = "START")]
    to: Bound,
    /// Reset only this sink, for example to backfill it [default: all sinks]
    #[arg(long, value_name = "NAME")]
    sink: Option<String>,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut plan = super::load_one(&args.feed, overrides)?;
    let sink = args
        .sink
        .as_ref()
        .map(|name| plan.find_sink(name))
        .transpose()?;
    let source = Arc::clone(&plan.source);
    source.seek(&mut plan, &args.to, sink)?;
    Ok(Finish::Clean)
}

//! `geosluice status` shows a feed's offsets, lag, group members and outstanding rejects. It changes nothing.
//!
//! It asks the sinks, the source and the store of rejects in turn, each under a deadline. What one of them cannot
//! answer is an error in the report, and the rest is still shown.

mod gather;
mod report;
mod text;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::Finish;
use crate::connectors::source::Feed;
use crate::error::{Doing, Error, Result};
use crate::plan::{self, Overrides, Plan};

#[derive(clap::Args)]
pub struct Args {
    /// The feed file
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
    /// Print one JSON object instead of tables
    #[arg(long)]
    json: bool,
    /// How long to wait for the sinks, for the source and for the rejects topic, each
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    // Unlike the other commands, this needs no definition from the registry.
    let plan = Plan::load(Some(&args.feed), overrides)?;
    plan.require_name()?;
    plan::prepare_logins(std::slice::from_ref(&plan))?;
    // A secret that is not set is a mistake in the call, and not an outage.
    plan.sink_outlines()?;

    let report = gather::gather(&plan, Duration::from_secs(args.timeout.into()));
    let output = if args.json {
        report.to_json()
    } else {
        text::lines(&report).join("\n")
    };
    writeln!(std::io::stdout(), "{output}").or_fail("cannot write to standard output")?;
    let failures = report.failures();
    if failures.is_empty() {
        return Ok(Finish::Clean);
    }
    Err(Error::Failed(format!(
        "the status is incomplete: cannot read {}",
        failures.join(", ")
    )))
}

//! `geosluice parse`

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Finish;
use crate::config::{Feed, OutputFormat, Overrides, Sink};
use crate::error::{Doing, Error, Result};
use crate::log;
use crate::metrics::Metrics;
use crate::pipeline::{Delivery, deliver_file};
use crate::rejects::{Keeper, Nowhere, RejectFile};
use crate::sink::{self, Checkpoint};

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

pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if path == Path::new("-") {
        return Ok(Box::new(std::io::stdin()));
    }
    if path.is_dir() {
        return Err(Error::Config(format!("{} is a folder; name the files in it", path.display())));
    }
    Ok(Box::new(File::open(path).or_config(format_args!("cannot read {}", path.display()))?))
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut feed = Feed::load(args.feed.as_deref(), overrides)?;
    feed.sink = Sink { format: args.to, ..Sink::default() };
    let sink = sink::destination(&feed, feed.decoder()?.schema())?.open()?;
    let rejects: Box<dyn Keeper> = match &args.rejects {
        Some(path) => Box::new(RejectFile::append_to(path)?),
        None => Box::new(Nowhere),
    };
    let metrics = Arc::new(Metrics::default());
    let mut delivery = Delivery::new(&feed, sink, rejects, &metrics)?;
    for path in &args.files {
        deliver_file(&mut delivery, &path.to_string_lossy(), open(path)?)?;
    }
    delivery.outlet.commit(&Checkpoint::default())?;
    if metrics.rejected() == 0 {
        return Ok(Finish::Clean);
    }
    let hint = if args.rejects.is_some() { "" } else { "; --rejects PATH keeps them" };
    log::info(format_args!("{} events, {} rejects{hint}", metrics.events.get(), metrics.rejected()));
    Ok(Finish::WithRejects)
}

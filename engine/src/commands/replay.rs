//! `geosluice replay`

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Finish;
use crate::config::{Feed, Overrides};
use crate::error::{Doing, Error, Result};
use crate::kafka::native::Message;
use crate::kafka::{ClientSettings, Cluster, patiently};
use crate::log;
use crate::metrics::Metrics;
use crate::pipeline::Replay;
use crate::rejects::{Record, VERSION};
use crate::source::files::Input;
use crate::source::kafka::sample::{browse, has_reached};
use crate::stop::Stop;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FEED.toml")]
    feed: PathBuf,
    /// A rejects file, `-` for standard input, or the name of the feed's rejects topic
    #[arg(value_name = "REJECTS")]
    rejects: PathBuf,
}

/// Takes one stored reject, and says whether to stop.
type Take<'a> = &'a mut dyn FnMut(&[u8]) -> Result<bool>;

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let feed = super::load_one(&args.feed, overrides)?;
    let topic = feed
        .rejects
        .topic
        .as_ref()
        .filter(|topic| args.rejects == Path::new(topic) && !args.rejects.exists());
    let input = topic
        .is_none()
        .then(|| Input::new(&args.rejects))
        .transpose()?;
    let (metrics, stop) = (Arc::new(Metrics::default()), Stop::on_signals()?);
    let (mut replay, mut number, mut unreadable) = (Replay::new(feed.clone(), &metrics)?, 0, 0);
    let mut take = |line: &[u8]| {
        number += 1;
        let line = line
            .strip_prefix("\u{FEFF}".as_bytes())
            .unwrap_or(line)
            .trim_ascii();
        match serde_json::from_slice::<Record>(line)
            .ok()
            .filter(|record| record.raw.is_some() || record.raw_base64.is_some())
        {
            Some(record) if record.version <= VERSION => replay.take(&record)?,
            None if line.is_empty() => {}
            record => {
                let why = if record.is_some() {
                    "is from a later release"
                } else {
                    "is no reject"
                };
                log::warn(format_args!(
                    "line {number} of {} {why}",
                    args.rejects.display()
                ));
                unreadable += 1;
            }
        }
        Ok(stop.is_requested())
    };
    match input {
        Some(input) => read_file(input, &mut take)?,
        None => read_topic(&feed, &args.rejects.to_string_lossy(), &mut take)?,
    }
    replay.commit()?;
    let (events, failed) = (metrics.events.get(), replay.failed + unreadable);
    log::info(format_args!(
        "{}: {events} events, {failed} still rejected, {} seen before",
        feed.name, replay.repeated
    ));
    match failed {
        _ if stop.is_requested() => Err(Error::unfinished()),
        0 => Ok(Finish::Clean),
        _ => Ok(Finish::WithRejects),
    }
}

fn read_file(input: Input, take: Take) -> Result<()> {
    let doing = format!("cannot read {}", input.path.display());
    // The running feed, or this replay, may add to it.
    let len = input
        .path
        .metadata()
        .ok()
        .filter(|file| file.is_file())
        .map_or(u64::MAX, |file| file.len());
    for line in BufReader::new(input.into_reader()?.take(len)).split(b'\n') {
        if take(&line.or_fail(&doing)?)? {
            break;
        }
    }
    Ok(())
}

fn read_topic(feed: &Feed, topic: &str, take: Take) -> Result<()> {
    let cluster = Cluster::connect(&ClientSettings::for_rejects(feed)?)?;
    let partitions = patiently(|| cluster.partitions(&[topic.to_owned()]))?;
    let (from, ends) =
        patiently(|| Ok((cluster.earliest(&partitions)?, cluster.latest(&partitions)?)))?;
    browse(&cluster, &from, |message| {
        let is_stopped = take(message.map(Message::value).unwrap_or_default())?;
        Ok(is_stopped || has_reached(&cluster, &from, &ends))
    })
}

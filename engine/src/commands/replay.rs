//! `geosluice replay`

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Finish;
use crate::config::Overrides;
use crate::error::{Doing, Error, Result};

use crate::connectors::file::input::Input;
use crate::connectors::kafka::client::{ClientSettings, Cluster, read_topic};
use crate::observe::log;
use crate::observe::metrics::Metrics;
use crate::pipeline::{Replay, Skips};
use crate::rejects::{Record, VERSION};

use crate::support::stop::Stop;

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
    let metrics = Arc::new(Metrics::default());
    let stop = Stop::on_signals()?;
    let mut replay = Replay::new(feed.clone(), &metrics, &stop)?;
    let mut number = 0;
    let mut unreadable = 0;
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
            Some(record) if record.version <= VERSION => replay.take(record)?,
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
        None => {
            let cluster = Cluster::connect(&ClientSettings::for_rejects(&feed)?)?;
            read_topic(&cluster, &args.rejects.to_string_lossy(), |message| {
                take(message.value())
            })?;
        }
    }
    replay.finish()?;
    let Skips {
        failed,
        repeated,
        superseded,
        pending,
    } = replay.skips;
    let failed = failed + unreadable;
    log::info(format_args!(
        "{}: {} events, {failed} still rejected, {repeated} seen before, {superseded} read again by the feed",
        feed.name,
        metrics.events.get()
    ));
    if pending > 0 {
        log::warn(format_args!(
            "{}: {pending} rejects are left, as the feed has not committed them and may read them again; \
         replay once it has passed them",
            feed.name
        ));
    }
    if stop.is_requested() {
        return Err(Error::unfinished());
    }
    Ok(if failed + pending > 0 {
        Finish::WithRejects
    } else {
        Finish::Clean
    })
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

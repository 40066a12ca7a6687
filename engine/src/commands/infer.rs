//! `geosluice infer`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use geosluice_parse::infer::{self, Sample};
use geosluice_parse::{Cause, Format, Slab};
use toml::{Table, Value};

use super::Finish;
use crate::config::definition::{definition_keys, to_table};
use crate::config::{Bound, Document, Feed, Overrides, SourceType, secret};
use crate::connectors::file::input::{self, Input};
use crate::connectors::kafka::source::{Topics, bounds, sample};
use crate::connectors::mqtt;
use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::pipeline::inference;
use crate::runtime::parcel::Parcel;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Args {
    /// A file to sample; `-` is standard input
    #[arg(conflicts_with_all = ["brokers", "topic"])]
    file: Option<PathBuf>,
    /// The brokers to sample, as host:port,host:port
    #[arg(long, value_name = "B")]
    brokers: Option<String>,
    /// The topic to sample
    #[arg(long, value_name = "T")]
    topic: Option<String>,
    /// A feed file whose source, login and other settings are to be kept
    #[arg(long, value_name = "FEED.toml")]
    feed: Option<PathBuf>,
}

impl Args {
    fn document(&self) -> Result<Document> {
        let mut document = self
            .feed
            .as_deref()
            .map_or_else(|| Ok(Document::default()), Document::read)?;
        let stem = self
            .file
            .as_deref()
            .and_then(Path::file_stem)
            .map(|stem| stem.to_string_lossy().into_owned());
        let name = self
            .topic
            .clone()
            .or(stem)
            .unwrap_or_default()
            .replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let name = Some(name.trim_matches('-'))
            .filter(|name| !name.is_empty())
            .unwrap_or("feed");
        document.table.entry("name").or_insert(name.into());
        for (key, value) in [
            ("source.brokers", &self.brokers),
            ("source.topics", &self.topic),
        ] {
            value
                .as_deref()
                .map(|value| document.insert(key, value.into()))
                .transpose()?;
        }
        if let Some(file) = self
            .file
            .as_deref()
            .filter(|_| !document.table.contains_key("source"))
        {
            let path = std::path::absolute(file).or_config(file.display())?;
            document.insert("source.type", "file".into())?;
            document.insert(
                "source.paths",
                vec![path.to_string_lossy().into_owned()].into(),
            )?;
        }
        Ok(document)
    }
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut feed = Feed::without_saved_definition(args.document()?, overrides)?;
    if args.file.is_none() {
        crate::connectors::kafka::client::prepare_logins(std::slice::from_ref(&feed))?;
    }
    inference::adopt_subject(&mut feed)?;
    let sample = match &args.file {
        Some(path) => input::sample(&mut [Input::new(path)?], &feed)?,
        None => sample_source(&feed, PATIENCE)?.0,
    };
    if feed.format.kind.is_none() && !feed.has_definition() {
        feed.format.kind = infer::format_of(&sample);
    }
    if !feed.has_definition() {
        let empty = || Error::Failed("there are no records to infer a definition from".into());
        let inferred = inference::infer(&feed, &sample)?.ok_or_else(empty)?;
        feed.adopt(inferred.definition, &inferred.format);
    }
    let stated = feed.geometry.clone();
    infer::propose(&mut feed.definition.fields, &mut feed.geometry);
    let mut text = feed_file(&feed);
    if feed.geometry != stated && is_off_the_globe(&feed, &sample)? {
        let proposed = to_table(&std::mem::replace(&mut feed.geometry, stated)).to_string();
        let advice = "These are no degrees. Set their WKID, and take the # from these lines.";
        log::warn(format_args!(
            "no geometry is built yet; see the end of the feed file"
        ));
        text = feed_file(&feed)
            + &format!(
                "\n# {advice}\n# [geometry]\n# {}spatial_reference = 3857\n",
                proposed.replace('\n', "\n# ")
            );
    } else if feed.geometry.x.is_none()
        && feed
            .definition
            .fields
            .iter()
            .all(|field| field.kind != geosluice_parse::Type::Geometry)
    {
        log::warn(
            "no column is named like a position; to locate the events, add [geometry] with x and y",
        );
    }
    feed.decoder()?;
    std::io::stdout()
        .write_all(text.as_bytes())
        .or_fail("cannot write to standard output")?;
    Ok(Finish::Clean)
}

/// Messages from where the feed would first start. Those of a broker also come as a parcel.
pub fn sample_source(feed: &Feed, patience: Duration) -> Result<(Sample, Option<Parcel>)> {
    let parcel = match feed.source.kind {
        SourceType::File => {
            let mut inputs = input::paths(feed)?
                .iter()
                .map(|path| Input::new(path))
                .collect::<Result<Vec<_>>>()?;
            return Ok((input::sample(&mut inputs, feed)?, None));
        }
        SourceType::Mqtt => mqtt::peek(feed, patience)?,
        SourceType::Kafka => {
            let Topics {
                cluster,
                partitions,
                ..
            } = Topics::look_up(feed)?;
            let start = feed.source.start.as_ref().unwrap_or(&Bound::Earliest);
            retry_briefly(|| {
                sample::sample(
                    &cluster,
                    &bounds::offsets(&cluster, start, Bound::EARLIEST, &partitions)?,
                    patience,
                    &Stop::default(),
                )
            })?
        }
    };
    Ok((inference::sample_of(feed, &parcel)?, Some(parcel)))
}

/// Whether most of the sample would be rejected for its position.
fn is_off_the_globe(feed: &Feed, sample: &Sample) -> Result<bool> {
    let mut slab = Slab::default();
    let mut events = 0;
    let mut misplaced = 0;
    sample
        .messages
        .iter()
        .for_each(|message| slab.push(&message.bytes));
    feed.decoder()?.decode(&mut slab, |decoded| {
        events += decoded.events.num_rows();
        misplaced += decoded
            .rejects()
            .filter(|reject| reject.fault.cause == Cause::Geometry)
            .count();
        Ok::<_, Error>(())
    })?;
    Ok(misplaced > events)
}

fn feed_file(feed: &Feed) -> String {
    let mut table = feed.document.table.clone();
    table.remove("definition");
    table.remove("geometry");
    for variable in secret::move_to_environment(&mut table, "GEOSLUICE") {
        log::warn_once(format!(
            "a secret is not printed; set the variable {variable} to it"
        ));
    }
    // The definition takes the place of DDL.
    let schema = feed
        .format
        .schema
        .clone()
        .filter(|_| feed.format.kind().is_avro());
    table.insert(
        "format".into(),
        to_table(&Format {
            schema,
            ..feed.format.clone()
        })
        .into(),
    );
    let mut geometry = to_table(&feed.geometry);
    for (_, value) in geometry
        .iter_mut()
        .filter(|(key, _)| ["spatial_reference", "transform_to"].contains(&key.as_str()))
    {
        *value = value
            .as_str()
            .and_then(|code| code.parse().ok())
            .map_or(value.clone(), Value::Integer);
    }
    let geometry = Some(geometry)
        .filter(|keys| !keys.is_empty())
        .map(|keys| format!("\n{}", Table::from_iter([("geometry".into(), keys.into())])));
    format!(
        "{table}\n[definition]\n{}{}",
        definition_keys(&feed.settings().definition),
        geometry.unwrap_or_default()
    )
}

//! `geosluice infer` samples a topic or a file, and prints a feed file that reads it.

mod feed_file;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use geosluice_parse::infer::{self, Sample};
use geosluice_parse::{Cause, Slab, Type};
use toml::Table;

use self::feed_file::feed_file;
use super::Finish;
use crate::connectors::file::input::{self, Input};
use crate::decode::Decoding;
use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::plan::definition::to_table;
use crate::plan::{self, Document, Overrides, Plan};

/// How long it waits for a first record.
const SAMPLE_WAIT: Duration = Duration::from_secs(10);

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
    /// The feed file, if there is one, with what the arguments say of its name and source.
    fn document(&self) -> Result<Document> {
        let mut document = Document::read_or_empty(self.feed.as_deref())?;
        document
            .table
            .entry("name")
            .or_insert(self.default_name().into());
        if let Some(brokers) = &self.brokers {
            document.insert("source.brokers", brokers.as_str().into())?;
        }
        if let Some(topic) = &self.topic {
            document.insert("source.topics", topic.as_str().into())?;
        }
        if let Some(file) = &self.file
            && document.get("source").is_none()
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

    /// The topic or the file's stem, in the characters that a name may have.
    fn default_name(&self) -> String {
        let stem = self
            .file
            .as_deref()
            .and_then(Path::file_stem)
            .unwrap_or_default();
        let wanted = self
            .topic
            .clone()
            .unwrap_or(stem.to_string_lossy().into_owned());
        let name = wanted.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        match name.trim_matches('-') {
            "" => "feed".into(),
            name => name.into(),
        }
    }
}

pub fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    let mut document = args.document()?;
    let mut plan = Plan::without_saved_definition(document.clone(), overrides)?;
    document.set_all(&overrides.set)?;
    if args.file.is_none() {
        plan::prepare_logins(std::slice::from_ref(&plan))?;
    }
    plan.adopt_subject()?;
    let sample = match &args.file {
        Some(path) => input::sample(&mut [Input::new(path)?], &plan.decoding.settings)?,
        None => plan.source.sample(&plan, SAMPLE_WAIT)?.into_sample(),
    };
    if !plan.decoding.has_definition() {
        let format = &mut plan.decoding.settings.format;
        if format.kind.is_none() {
            format.kind = infer::detect_format(&sample);
        }
        let Some(inferred) = plan.decoding.infer(&sample)? else {
            return Err(Error::Failed(
                "there are no records to infer a definition from".into(),
            ));
        };
        plan.adopt(inferred.definition, &inferred.format);
    }

    // The printed file has the feed's own key, and not what its sinks have made of it.
    plan.decoding.settings.geometry.transform_to = plan.stated_transform();
    let text = with_proposed_geometry(&mut plan.decoding, &document.table, &sample)?;
    plan.decoding.decoder()?;
    std::io::stdout()
        .write_all(text.as_bytes())
        .or_fail("cannot write to standard output")?;
    Ok(Finish::Clean)
}

/// Proposes tags and a geometry from the names of the fields, and returns the text of the feed file.
fn with_proposed_geometry(
    decoding: &mut Decoding,
    stated_keys: &Table,
    sample: &Sample,
) -> Result<String> {
    let settings = &mut decoding.settings;
    let stated = settings.geometry.clone();
    infer::propose(&mut settings.definition.fields, &mut settings.geometry);
    if settings.geometry != stated && is_off_the_globe(decoding, sample)? {
        log::warn("no geometry is built yet; see the end of the feed file");
        let proposed = std::mem::replace(&mut decoding.settings.geometry, stated);
        let commented = to_table(&proposed).to_string().replace('\n', "\n# ");
        return Ok(format!(
            "{}\n# These are no degrees. Set their WKID, and take the # from these lines.\n\
             # [geometry]\n# {commented}spatial_reference = 3857\n",
            feed_file(stated_keys, &decoding.settings)
        ));
    }
    let settings = &decoding.settings;
    let has_shapes = settings
        .definition
        .fields
        .iter()
        .any(|field| field.kind == Type::Geometry);
    if settings.geometry.x.is_none() && !has_shapes {
        log::warn(
            "no column is named like a position; to locate the events, add [geometry] with x and y",
        );
    }
    Ok(feed_file(stated_keys, settings))
}

/// Whether most of the sample would be rejected for its position.
fn is_off_the_globe(decoding: &Decoding, sample: &Sample) -> Result<bool> {
    let mut slab = Slab::default();
    for message in &sample.messages {
        slab.push(&message.bytes);
    }
    let mut events = 0;
    let mut misplaced = 0;
    decoding.decoder()?.decode(&mut slab, |decoded| {
        events += decoded.events.num_rows();
        misplaced += decoded
            .rejects()
            .filter(|reject| reject.fault.cause == Cause::Geometry)
            .count();
        Ok::<_, Error>(())
    })?;
    Ok(misplaced > events)
}

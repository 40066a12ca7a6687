//! `geosluice infer` samples a topic or a file, and prints a feed file that reads it.
//!
//! | Module | Job |
//! |---|---|
//! | [`mod@format`], [`records`] | How the messages are written, and where the records are in them |
//! | [`leaf`], [`words`], [`choice`] | The sampled values and names, and picking among candidates |
//! | [`position`], [`coordinates`], [`time`], [`track`] | The candidates for each role |
//! | [`proposal`], [`feed_file`] | From those to settings, and to their text |
//! | [`trial`] | Runs settings on the sample |
//!
//! It must never be confidently wrong. So where two candidates are equally good it chooses neither, and says so.

mod choice;
mod coordinates;
mod feed_file;
mod format;
mod leaf;
mod position;
mod proposal;
mod records;
mod time;
mod track;
mod trial;
mod words;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use geosluice_parse::Tag;
use toml::Table;

use self::feed_file::{feed_file, shareable};
use self::leaf::{Leaf, leaves};
pub(super) use self::position::are_named_as_swapped;
use self::proposal::{Proposal, Proposer};
use self::records::Search;
use super::Finish;
use crate::connectors::file::sample_file;
use crate::connectors::source::SourceSample;
use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::plan::{self, Document, Overrides, Plan};
use crate::runtime::sink::Stream;
use crate::settings::OutputFormat;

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
    let mut sample = match &args.file {
        Some(path) => sample_file(path, &plan.decoding.settings)?,
        None => plan.source.sample(&plan, SAMPLE_WAIT)?,
    };
    let has_own_fields = document.get("definition.fields").is_some();
    let leaves = if has_own_fields {
        let events = trial::sampled_events(&plan.bare(), &mut *sample)?;
        leaves(&plan.decoding.settings.definition.fields, &events)
    } else {
        infer_fields(&mut plan, &mut *sample)?
    };

    // The printed file has the feed's own key, and not what its sinks have made of it.
    plan.decoding.settings.geometry.transform_to = plan.stated_transform();
    let proposer = Proposer {
        settings: &mut plan.decoding.settings,
        leaves: &leaves,
        tags_of_steps: &tags_of_steps(&document.table),
        may_retype: !has_own_fields,
        proposal: Proposal::default(),
    };
    let proposal = proposer.propose();
    proposal.notes.iter().for_each(log::warn);

    let text_with = |keys: &Table| feed_file(keys, &plan.decoding.settings, &proposal);
    let mut printed = Plan::without_saved_definition(
        Document::parse(text_with(&document.table), args.feed.as_deref())?,
        &Overrides::default(),
    )?;
    printed.print_only(OutputFormat::default(), None, Stream::Events)?;
    let report = trial::report(&printed, &mut *sample)?;
    std::io::stdout()
        .write_all(text_with(&shareable(&document.table)).as_bytes())
        .or_fail("cannot write to standard output")?;
    log::info(report);
    Ok(Finish::Clean)
}

/// Gives the plan the format and the fields that the sample shows, and returns their values.
fn infer_fields(plan: &mut Plan, sample: &mut dyn SourceSample) -> Result<Vec<Leaf>> {
    format::recognise(&mut plan.decoding, sample.sample())?;
    let mut search = Search {
        plan,
        sample,
        notes: Vec::new(),
    };
    let Some(records) = search.find()? else {
        return Err(Error::Failed(
            "there are no records to infer a definition from".into(),
        ));
    };
    search
        .notes
        .iter()
        .chain(&records.inferred.notes)
        .for_each(log::warn);
    plan.decoding.settings.format = records.format;
    plan.adopt(records.inferred.definition, &records.inferred.format);
    Ok(records.leaves)
}

/// The tags that the feed's own steps give to the fields that they compute.
fn tags_of_steps(feed: &Table) -> Vec<Tag> {
    let items = |value: Option<&toml::Value>| {
        value
            .and_then(toml::Value::as_array)
            .cloned()
            .unwrap_or_default()
    };
    let fields = items(feed.get("steps"))
        .into_iter()
        .flat_map(|step| items(step.get("fields")));
    fields
        .filter_map(|field| field.get("tag")?.clone().try_into().ok())
        .collect()
}

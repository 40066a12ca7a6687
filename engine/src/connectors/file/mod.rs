//! The `file` source, which loads each file once and what is appended to it later, and the file of rejects.
//!
//! Each file is a partition whose offsets count its records. A lane is assigned one file after another.
//!
//! | Module | Job |
//! |---|---|
//! | [`input`], [`compressed`], [`reader`], [`binary_file`], [`container`] | From a path to parcels |
//! | [`decoder`] | From those parcels into a pipeline. `parse` uses this too. |
//! | [`source`], [`emitter`], [`assigned`] | The two halves of the lane's source, and the file that they share |
//! | [`snapshot`], [`digest`], [`history`], [`version_1`], [`resume`] | Know a file that was loaded before, and where to go on in it |
//! | [`seek`] | Have files loaded again, or taken as loaded |
//! | [`status`] | Count the records that each sink has yet to load |

mod assigned;
pub mod binary_file;
mod compressed;
mod container;
mod decoder;
mod digest;
mod emitter;
mod history;
pub mod input;
mod reader;
pub mod rejects;
mod resume;
mod seek;
mod snapshot;
mod source;
mod status;
mod version_1;

use std::path::{Path, PathBuf};
use std::time::Duration;

use geosluice_parse::infer::Sample;
use geosluice_parse::{Decoder, Settings};
use serde::Deserialize;

pub use self::decoder::deliver_file;
use self::input::Input;
use super::sink::StoredPositions;
use super::source::{Feed, Resources, SourceConnector, SourceSample};
use super::state::StateFile;
use super::status::SourceStatus;
use crate::decode::Decoding;
use crate::error::Result;
use crate::runtime::pipeline::Pipeline;
use crate::runtime::position::{Positions, positions_of_sink};
use crate::runtime::sink::{SinkIndex, SinkLabel};
use crate::settings::{Bound, FeedContext, PropertyList, Section, SourceFacts, values};

/// `check` decodes about this many records of the first file.
const CHECKED_RECORDS: u64 = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FileSourceSettings {
    #[serde(deserialize_with = "values::one_or_more")]
    paths: Vec<String>,
    #[serde(deserialize_with = "Bound::deserialize_start")]
    start: Option<Bound>,

    // The files may be messages that were saved from Kafka. These then find their schemas in a registry.
    #[serde(deserialize_with = "values::list")]
    topics: Vec<String>,
    properties_file: Option<PathBuf>,
    properties: PropertyList,
}

impl FileSourceSettings {
    fn paths(&self, context: &FeedContext) -> Result<Vec<PathBuf>> {
        input::expand_patterns(&self.paths, &context.file.table("source"))
    }

    fn take_sample(&self, decoding: &Decoding) -> Result<Sample> {
        let mut inputs = Input::all(&self.paths(&decoding.context)?)?;
        input::sample(&mut inputs, &decoding.settings)
    }

    /// Returns whether the feed has a definition now. It has none if the files hold no record.
    fn ensure_definition(&self, feed: &mut dyn Feed) -> Result<bool> {
        if feed.decoding().has_definition() {
            return Ok(true);
        }
        let sample = self.take_sample(feed.decoding())?;
        feed.infer_and_save(&sample)
    }
}

impl SourceConnector for FileSourceSettings {
    fn facts(&self, section: &Section) -> SourceFacts {
        let mut facts = SourceFacts::new(section);
        facts.topics.clone_from(&self.topics);
        facts
            .connection
            .properties_file
            .clone_from(&self.properties_file);
        facts.connection.properties.clone_from(&self.properties);
        facts
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn start(&self) -> Bound {
        self.start.clone().unwrap_or(Bound::Earliest)
    }

    fn sample(&self, feed: &dyn Feed, _: Duration) -> Result<Box<dyn SourceSample>> {
        Ok(Box::new(FileSample {
            sample: self.take_sample(feed.decoding())?,
            first_path: self.paths(feed.context())?.remove(0),
        }))
    }

    fn run(&self, feed: &mut dyn Feed, resources: &Resources) -> Result<()> {
        let paths = self.paths(feed.context())?;
        if !self.ensure_definition(feed)? {
            return Ok(());
        }
        source::run(feed, paths, resources)
    }

    fn seek(&self, feed: &mut dyn Feed, to: &Bound, sink: Option<SinkIndex>) -> Result<()> {
        seek::seek(self, feed, to, sink)
    }

    fn reads_files(&self) -> bool {
        true
    }

    fn status(&self, feed: &dyn Feed, stored: &[Option<StoredPositions>]) -> Result<SourceStatus> {
        status::status(self, feed, stored)
    }

    fn kept_positions(
        &self,
        context: &FeedContext,
        sink: &SinkLabel,
        _: Option<&str>,
    ) -> Result<Positions> {
        let state = StateFile::read(&StateFile::path(context))?;
        Ok(positions_of_sink(&state.file_positions(), &sink.id))
    }
}

/// A sample of one file, or of standard input, whose format may not be known yet.
pub fn sample_file(path: &Path, settings: &Settings) -> Result<Box<dyn SourceSample>> {
    Ok(Box::new(FileSample {
        sample: input::sample(&mut [Input::new(path)?], settings)?,
        first_path: path.to_owned(),
    }))
}

struct FileSample {
    sample: Sample,
    first_path: PathBuf,
}

impl SourceSample for FileSample {
    fn sample(&self) -> &Sample {
        &self.sample
    }

    fn deliver(&mut self, decoding: &Decoding, pipeline: &mut Pipeline) -> Result<Decoder> {
        let mut decoder = decoding.message_decoder()?;
        // A pipe cannot be read again.
        let input = if self.first_path.is_file() {
            Input::new(&self.first_path)?
        } else {
            Input::of_sampled(&self.first_path, &self.sample.messages[0])
        };
        deliver_file(
            input,
            &decoding.settings,
            &mut decoder,
            pipeline,
            CHECKED_RECORDS,
        )?;
        Ok(decoder.parser)
    }
}

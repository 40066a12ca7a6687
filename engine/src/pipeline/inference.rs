//! Gives a feed that has no definition one, from a sample of its source.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use geosluice_parse::FormatType;
use geosluice_parse::avro::Schema;
use geosluice_parse::infer::{self, Inferred, Sample, Sampled};

use super::safeguards;
use crate::config::{Feed, SinkType};
use crate::connectors::kafka::source::{Plan, Topics, sample};
use crate::decode::registry::{Id, Registry, Subjects};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::runtime::parcel::Parcel;
use crate::runtime::position::{Offsets, Positions};
use crate::support::durable;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

/// With the registry's schemas, if the definition is to come from them. Only here is each message's topic known.
pub fn sample_of(feed: &Feed, parcel: &Parcel) -> Result<Sample> {
    let mut seen = HashSet::new();
    let sampled = |index| {
        let envelope = parcel.envelopes.get(index);
        Sampled {
            bytes: parcel.values.message(index).to_vec(),
            is_first: seen.insert((envelope.topic(), envelope.partition())),
            is_cut: false,
        }
    };
    let mut sample = Sample {
        messages: (0..parcel.values.len()).map(sampled).collect(),
        is_stream: true,
        schemas: Vec::new(),
    };
    if feed.format.kind() == FormatType::AvroFromRegistry && !feed.has_definition() {
        let subjects = Subjects::of_values(feed);
        let mut ids = Vec::new();
        for (message, envelope) in sample.messages.iter().zip(parcel.envelopes.iter()) {
            if let Some((id, _)) = subjects.framing(&message.bytes, envelope) {
                ids.push((id, subjects.of(subjects.topic(envelope))));
            }
        }
        sample.schemas = schemas_of(feed, &sample, ids)?;
    }
    sample.messages.sort_by_key(|message| !message.is_first);
    Ok(sample)
}

/// The schemas that a sample's `ids` name, each with its subject, oldest first.
fn schemas_of(
    feed: &Feed,
    sample: &Sample,
    mut ids: Vec<(Id, Option<String>)>,
) -> Result<Vec<Arc<Schema>>> {
    let mut registry = Registry::for_source(feed)?;
    // A number tells a schema's age. For a GUID, only its place in the topic does.
    ids.sort_by_key(|(id, _)| match id {
        Id::Number(number) => *number,
        Id::Guid(_) => u32::MAX,
    });
    let mut seen = HashSet::new();
    let mut schemas = Vec::new();
    for (id, subject) in &ids {
        if seen.insert((id, subject)) {
            schemas.extend(retry_briefly(|| registry.schema(*id, subject.clone()))?);
        }
    }
    let has_bytes = |message: &Sampled| !message.bytes.is_empty();
    if schemas.is_empty() && sample.messages.iter().any(has_bytes) {
        return Err(feed.document.error(
            "format.type",
            "no sampled message names a schema that the registry has; set format.subject, or check this key",
        ));
    }
    Ok(schemas)
}

/// Of a registry's messages only the schemas count. A sample of files comes without them.
fn schemas_alone(feed: &Feed, sample: &Sample) -> Result<Sample> {
    let mut schemas = sample.schemas.clone();
    if schemas.is_empty() {
        let subjects = Subjects::of_values(feed);
        let subject = subjects.of(subjects.first_topic());
        let id = |message: &Sampled| Some((Id::read(&message.bytes)?.0, subject.clone()));
        schemas = schemas_of(
            feed,
            sample,
            sample.messages.iter().filter_map(id).collect(),
        )?;
    }
    Ok(Sample {
        schemas,
        ..Sample::default()
    })
}

/// A subject declares the fields, so it is asked at each start.
pub fn adopt_subject(feed: &mut Feed) -> Result<()> {
    if let Some(subject) = feed
        .format
        .subject
        .clone()
        .filter(|_| !feed.has_definition())
    {
        let registry = Registry::for_source(feed)?;
        let root = feed.format.root_path();
        feed.definition.fields =
            retry_briefly(|| registry.fields(feed, "format.subject", &subject, &root))?;
    }
    Ok(())
}

/// Returns `None` if the sample holds no record.
pub fn infer_quietly(feed: &Feed, sample: &Sample) -> Result<Option<Inferred>> {
    let of_registry = (feed.format.kind() == FormatType::AvroFromRegistry)
        .then(|| schemas_alone(feed, sample))
        .transpose()?;
    infer::infer(&feed.settings(), of_registry.as_ref().unwrap_or(sample))
        .map_err(|error| feed.explain(error))
}

/// The same, and says what was ambiguous.
pub fn infer(feed: &Feed, sample: &Sample) -> Result<Option<Inferred>> {
    let inferred = infer_quietly(feed, sample)?;
    inferred
        .iter()
        .flat_map(|inferred| &inferred.notes)
        .for_each(log::warn);
    Ok(inferred)
}

/// Returns whether the feed has a definition now.
pub fn infer_and_save(feed: &mut Feed, sample: &Sample) -> Result<bool> {
    let Some(inferred) = infer(feed, sample)? else {
        return Ok(false);
    };
    // A definition that the feed cannot run with must not outlive this start.
    let mut trial = feed.clone();
    trial.adopt(inferred.definition.clone(), &inferred.format);
    super::output_schema(&trial)?;
    let path = feed.save_definition(&inferred)?;
    let mend = "edit it, or delete it to infer again";
    log::info(format_args!(
        "{}: saved the inferred definition as {}; {mend}",
        feed.name,
        path.display()
    ));
    Ok(true)
}

/// Waits for records unless the run is bounded. Returns whether the feed has a definition now.
pub fn infer_from_kafka(feed: &mut Feed, stop: &Stop) -> Result<bool> {
    let path = feed.definition_path().expect("a feed that runs has a name");
    durable::try_writing_beside(&path).or_config(format_args!(
        "cannot save {} (see --state-dir)",
        path.display()
    ))?;
    infer(feed, &Sample::default())?;
    let plan = plan_sample(feed)?;
    let cluster = &plan.topics.cluster;
    let located = safeguards::locate_all(&plan, &Positions::new())?;
    let from: Offsets = located
        .iter()
        .map(|at| (at.partition.clone(), at.position.next))
        .collect();
    let new: Positions = located
        .into_iter()
        .filter(|at| !at.has_saved_position() && !at.has_loss())
        .map(|at| (at.partition, at.position))
        .collect();
    if !new.is_empty() {
        // Otherwise `latest` would move on while the sample is awaited. A running node has saved them itself.
        let _ = cluster.commit(&new);
    }
    for patience in [Duration::ZERO]
        .into_iter()
        .chain(std::iter::repeat(Duration::from_secs(3600)))
    {
        let parcel = retry_briefly(|| sample::sample(cluster, &from, patience, stop))?;
        if !stop.is_requested() && infer_and_save(feed, &sample_of(feed, &parcel)?)? {
            return Ok(true);
        } else if stop.is_requested() || plan.ends.is_some() {
            break;
        } else if patience.is_zero() {
            log::info(format_args!(
                "{}: waiting for records to infer the definition from",
                feed.name
            ));
        }
    }
    Ok(false)
}

fn plan_sample(feed: &Feed) -> Result<Plan> {
    let topics = Topics::look_up(feed)?;
    let memory = safeguards::load_memory(feed, &topics)?;
    let plan = Plan::new(feed, topics, memory, &Positions::new())?;
    // A sink that keeps positions cannot be asked before there is a definition, and is checked then.
    if !matches!(feed.sink.kind, SinkType::Geoparquet | SinkType::Postgis) {
        safeguards::check_start(feed, &plan, None)?;
    }
    Ok(plan)
}

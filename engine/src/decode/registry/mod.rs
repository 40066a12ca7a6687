//! Fetches and caches schemas from a Confluent Schema Registry, and registers those of sinks.
//!
//! A schema id is unique only within one context of the registry. So each is looked up, and cached, together
//! with a subject, which tells the context.

mod framing;
mod http;
mod login;
mod registered;
mod subject;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use geosluice_parse::{
    Cause, Fault, Field, Format, FormatType, WriterSchema, Writers, avro, lacks_schema,
};
use serde_json::{Value, json};

pub use self::framing::{Framing, SchemaId};
use self::http::Http;
use self::login::LoginSource;
use self::registered::{Reference, Registered, format_of};
pub use self::subject::Subjects;
use crate::error::{Doing, Error, Result};
use crate::settings::{Connection, RegistrySettings, Section};

const CACHED_MAX: usize = 10_000;
const REFERENCES_MAX: usize = 1000;

fn subject_path(subject: &str) -> String {
    format!("/subjects/{}", subject::escaped(subject))
}

pub struct Registry {
    http: Http,
    /// Only schemas are kept, never a failure.
    cache: HashMap<SchemaKey, Registered>,
}

#[derive(PartialEq, Eq, Hash)]
struct SchemaKey {
    id: SchemaId,
    subject: Option<String>,
}

impl Registry {
    /// `section` is the table of `settings`. The registry's properties may also stand among those of `kafka`.
    pub fn new(section: &Section, settings: &RegistrySettings, kafka: &Connection) -> Result<Self> {
        let source = LoginSource {
            section: section.clone(),
            own: settings.clone(),
            kafka: kafka.clone(),
        };
        Ok(Self {
            http: Http::new(source)?,
            cache: HashMap::new(),
        })
    }

    /// Checks that the registry answers, and accepts the credentials.
    pub fn ping(&self) -> Result<()> {
        self.http.request("/subjects", None)?;
        Ok(())
    }

    /// Finds the writer's schema of each message, from its framing and its topic.
    pub fn writers<'a>(
        &mut self,
        subjects: &Subjects,
        kind: FormatType,
        messages: impl Iterator<Item = Option<(Framing, Option<&'a str>)>>,
    ) -> Result<Writers> {
        // Unlike the cache, this also remembers a missing schema, but only for this batch.
        let mut answers = HashMap::new();
        let mut writers = Writers::default();
        let mut last = None;
        for message in messages {
            if message.is_some() && message == last {
                writers.repeat_last();
                continue;
            }
            last.clone_from(&message);
            let Some((framing, topic)) = message else {
                writers.push(Err(lacks_schema()));
                continue;
            };
            let answer = match answers.entry((framing.clone(), topic)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(self.schema(&framing, subjects.of(topic), kind)?)
                }
            };
            writers.push(answer.clone().map(|schema| (schema, framing.len)));
        }
        Ok(writers)
    }

    /// The schema of the format `kind` that the framing names in the subject's context.
    ///
    /// The outer error is a failure of the registry. The inner one rejects the messages that have this framing.
    pub fn schema(
        &mut self,
        framing: &Framing,
        subject: Option<String>,
        kind: FormatType,
    ) -> Result<Result<WriterSchema, Fault>> {
        let id = framing.id;
        let key = SchemaKey { id, subject };
        if let Some(schema) = self.cache.get(&key) {
            return Ok(schema.writer_schema(&framing.indexes));
        }
        let subject = key.subject.as_deref().unwrap_or_default();
        let fault = |what: &str, advice: &str| {
            let mut reason = format!("the registry has {what} at {}", id.path());
            if !subject.is_empty() {
                reason += &format!(" for the subject `{subject}`");
            }
            Ok(Err(Fault::new(Cause::Schema, reason + advice)))
        };
        let Some(answer) = self.look_up(id, subject)? else {
            return fault("no schema", "");
        };
        if let Err(advice) = check_format(&answer, kind) {
            return fault("a schema of another format", &format!("; {advice}"));
        }
        let schema = self.parse(&answer, subject, kind)?;
        if self.cache.len() == CACHED_MAX {
            self.cache.clear();
        }
        let writer_schema = schema.writer_schema(&framing.indexes);
        self.cache.insert(key, schema);
        Ok(writer_schema)
    }

    /// The format of the messages that have this id, if the registry knows it.
    pub fn format_of(&self, id: SchemaId, subject: Option<&str>) -> Result<Option<FormatType>> {
        let answer = self.look_up(id, subject.unwrap_or_default())?;
        Ok(answer.and_then(|answer| format_of(answer["schemaType"].as_str())))
    }

    fn look_up(&self, id: SchemaId, subject: &str) -> Result<Option<Value>> {
        let ask = |subject: &str| {
            let mut path = id.path();
            if !subject.is_empty() {
                path += &format!("?subject={}", subject::escaped(subject));
            }
            self.http.request(&path, None)
        };
        // A GUID is the same in every context.
        if matches!(id, SchemaId::Guid(_)) {
            return ask("");
        }
        let answer = ask(subject)?;
        let context = subject::context(subject);
        if answer.is_some() || context == subject {
            return Ok(answer);
        }
        // A producer that names its subjects after its records has registered the id under another one of that context.
        ask(context)
    }

    /// The subject's newest schema, which must be of the format `kind`, and its id.
    fn latest(&self, subject: &str, kind: FormatType) -> Result<Option<(u32, Registered)>> {
        let path = format!("{}/versions/latest", subject_path(subject));
        let Some(answer) = self.http.request(&path, None)? else {
            return Ok(None);
        };
        check_format(&answer, kind)
            .or_config(format_args!("the subject `{subject}` is of another format"))?;
        Ok(Some((id_in(&answer)?, self.parse(&answer, subject, kind)?)))
    }

    pub fn latest_avro(&self, subject: &str) -> Result<Option<(u32, Arc<avro::Schema>)>> {
        Ok(match self.latest(subject, FormatType::AvroFromRegistry)? {
            Some((id, Registered::Avro(schema))) => Some((id, schema)),
            _ => None,
        })
    }

    /// The fields of the subject's newest schema. An error points to the key `subject` of `section`.
    pub fn fields(&self, section: &Section, subject: &str, format: &Format) -> Result<Vec<Field>> {
        let Some((_, schema)) = self.latest(subject, format.kind())? else {
            let message = format!("the registry has no subject `{subject}`");
            return Err(section.error("subject", message));
        };
        schema
            .fields(format)
            .map_err(|why| section.error("subject", why))
    }

    /// Returns the schema's id. It is looked up first, so that read permission is enough if it is registered already.
    pub fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        let path = subject_path(subject);
        let body = json!({ "schema": schema });
        if let Some(known) = self.http.request(&path, Some(&body))? {
            return id_in(&known);
        }
        let added = self
            .http
            .request(&format!("{path}/versions"), Some(&body))?;
        id_in(&added.unwrap_or_default())
    }

    /// Parses the schema in an answer, with those that it refers to. `subject` is the one that was asked for.
    fn parse(&self, answer: &Value, subject: &str, kind: FormatType) -> Result<Registered> {
        let mut references = Vec::new();
        let mut seen = Vec::new();
        self.add_references(answer, subject, &mut references, &mut seen)?;
        Registered::parse(kind, text_in(answer)?, references)
            .or_fail("a schema in the registry cannot be read")
    }

    /// Adds the schemas that `answer` refers to, each after those that it refers to itself.
    ///
    /// A reference that names no context is in the context of the referring schema.
    fn add_references(
        &self,
        answer: &Value,
        subject: &str,
        references: &mut Vec<Reference>,
        seen: &mut Vec<String>,
    ) -> Result<()> {
        // The registry may have found the schema in a context that was not named, and then says so.
        let found_in = subject::qualified(answer["subject"].as_str().unwrap_or_default(), subject);
        for reference in answer["references"].as_array().into_iter().flatten() {
            let name = reference["subject"].as_str().unwrap_or_default();
            let name = subject::qualified(name, &found_in);
            let version = reference["version"].as_i64().unwrap_or(-1);
            let path = format!("{}/versions/{version}", subject_path(&name));
            if seen.contains(&path) {
                continue;
            }
            if seen.len() == REFERENCES_MAX {
                return Err(Error::Failed(format!(
                    "a schema in the registry has over {REFERENCES_MAX} references"
                )));
            }
            seen.push(path.clone());
            let Some(inner) = self.http.request(&format!("{path}?deleted=true"), None)? else {
                return Err(Error::Failed(format!(
                    "a schema refers to version {version} of `{name}`, which the registry does not have"
                )));
            };
            self.add_references(&inner, &name, references, seen)?;
            references.push(Reference {
                name: reference["name"].as_str().unwrap_or_default().to_owned(),
                text: text_in(&inner)?.to_owned(),
            });
        }
        Ok(())
    }
}

/// The error is advice on the format that the answer's schema is for.
fn check_format(answer: &Value, kind: FormatType) -> Result<(), String> {
    match format_of(answer["schemaType"].as_str()) {
        Some(own) if own == kind => Ok(()),
        Some(own) => Err(format!("to read it, set type = {}", json!(own))),
        None => Err(format!("its type is {}", answer["schemaType"])),
    }
}

fn text_in(answer: &Value) -> Result<&str> {
    answer["schema"]
        .as_str()
        .ok_or_else(|| Error::Transient("the registry's response contains no schema".into()))
}

fn id_in(answer: &Value) -> Result<u32> {
    answer["id"]
        .as_u64()
        .and_then(|id| id.try_into().ok())
        .ok_or_else(|| Error::Transient("the registry's response contains no schema ID".into()))
}

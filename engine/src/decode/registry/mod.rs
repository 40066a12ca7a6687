//! Fetches and caches Avro schemas from a Confluent Schema Registry, and registers those of sinks.
//!
//! A schema id is unique only within one context of the registry. So each is looked up, and cached, together
//! with a subject, which tells the context.

mod http;
mod subject;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use geosluice_parse::avro::{Schema, Writers};
use geosluice_parse::{Cause, Fault, Field};
use serde_json::{Value, json};

use self::http::Http;
pub use self::subject::Subjects;
use crate::error::{Doing, Error, Result};
use crate::runtime::envelope::Envelope;
use crate::settings::{Connection, RegistrySettings, Section};

const CACHED_MAX: usize = 10_000;
const REFERENCES_MAX: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

impl SchemaId {
    /// Reads Confluent's wire format, and returns the id and the length of the prefix_len that holds it.
    ///
    /// That is a 0 and a 32-bit number that is not negative, or a 1 and a GUID.
    pub fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes.split_first()? {
            (0, rest @ [0..=0x7F, ..]) => {
                Some((Self::Number(u32::from_be_bytes(*rest.first_chunk()?)), 5))
            }
            (1, rest) => Some((Self::Guid(u128::from_be_bytes(*rest.first_chunk()?)), 17)),
            _ => None,
        }
    }

    fn path(self) -> String {
        match self {
            Self::Number(number) => format!("/schemas/ids/{number}"),
            Self::Guid(guid) => format!("/schemas/guids/{}", crate::support::text::uuid(guid)),
        }
    }
}

fn subject_path(subject: &str) -> String {
    format!("/subjects/{}", subject::escaped(subject))
}

pub struct Registry {
    http: Http,
    /// Only schemas are kept, never a failure.
    cache: HashMap<SchemaKey, Arc<Schema>>,
}

#[derive(PartialEq, Eq, Hash)]
struct SchemaKey {
    id: SchemaId,
    subject: Option<String>,
}

impl Registry {
    /// `section` is the table of `settings`. The registry's properties may also stand among those of `kafka`.
    pub fn new(section: &Section, settings: &RegistrySettings, kafka: &Connection) -> Result<Self> {
        Ok(Self {
            http: Http::new(section, settings, kafka)?,
            cache: HashMap::new(),
        })
    }

    /// Checks that the registry answers, and accepts the credentials.
    pub fn ping(&self) -> Result<()> {
        self.http.request("/subjects", None)?;
        Ok(())
    }

    /// Finds the writer's schema of each message.
    pub fn writers<'a>(
        &mut self,
        subjects: &Subjects,
        messages: impl Iterator<Item = (&'a [u8], Envelope<'a>)>,
    ) -> Result<Writers> {
        // Unlike the cache, this also remembers a missing schema, but only for this batch.
        let mut answers = HashMap::new();
        let mut writers = Writers::default();
        let mut last = None;
        for (bytes, envelope) in messages {
            let Some((id, prefix_len)) = subjects.framing(bytes, envelope) else {
                writers.push(Err(Fault::new(
                    Cause::Framing,
                    "the message names no schema of the registry; check format.type",
                )));
                last = None;
                continue;
            };
            let topic = subjects.topic(envelope);
            if last == Some((id, prefix_len, topic)) {
                writers.repeat_last();
                continue;
            }
            last = Some((id, prefix_len, topic));
            let answer = match answers.entry((id, topic)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.schema(id, subjects.of(topic))?),
            };
            writers.push(answer.clone().map(|schema| (schema, prefix_len)));
        }
        Ok(writers)
    }

    /// The schema that has this id in the subject's context.
    ///
    /// The outer error is a failure of the registry. The inner one rejects the messages that have this id.
    pub fn schema(
        &mut self,
        id: SchemaId,
        subject: Option<String>,
    ) -> Result<Result<Arc<Schema>, Fault>> {
        let key = SchemaKey { id, subject };
        if let Some(schema) = self.cache.get(&key) {
            return Ok(Ok(Arc::clone(schema)));
        }
        let subject = key.subject.as_deref().unwrap_or_default();
        let fault = |what: &str| {
            let mut reason = format!("the registry has {what} at {}", id.path());
            if !subject.is_empty() {
                reason += &format!(" for the subject `{subject}`");
            }
            Ok(Err(Fault::new(Cause::Schema, reason)))
        };
        let Some(answer) = self.look_up(id, subject)? else {
            return fault("no schema");
        };
        if answer["schemaType"]
            .as_str()
            .is_some_and(|kind| kind != "AVRO")
        {
            return fault("a schema that is not Avro");
        }
        let schema = Arc::new(self.parse(&answer, subject)?);
        if self.cache.len() == CACHED_MAX {
            self.cache.clear();
        }
        self.cache.insert(key, Arc::clone(&schema));
        Ok(Ok(schema))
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

    /// The subject's newest schema, and its id.
    pub fn latest(&self, subject: &str) -> Result<Option<(u32, Schema)>> {
        let path = format!("{}/versions/latest", subject_path(subject));
        let Some(answer) = self.http.request(&path, None)? else {
            return Ok(None);
        };
        Ok(Some((id_in(&answer)?, self.parse(&answer, subject)?)))
    }

    /// The fields of the subject's newest schema. An error points to the key `subject` of `section`.
    pub fn fields(&self, section: &Section, subject: &str, root: &[String]) -> Result<Vec<Field>> {
        let Some((_, schema)) = self.latest(subject)? else {
            let message = format!("the registry has no subject `{subject}`");
            return Err(section.error("subject", message));
        };
        schema
            .fields(root)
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
    fn parse(&self, answer: &Value, subject: &str) -> Result<Schema> {
        let mut texts = Vec::new();
        let mut seen = Vec::new();
        self.add_references(answer, subject, &mut texts, &mut seen)?;
        Schema::parse(text_in(answer)?, &texts).or_fail("a schema in the registry cannot be read")
    }

    /// Adds the schemas that `answer` refers to, each after those that it refers to itself.
    ///
    /// A reference that names no context is in the context of the referring schema.
    fn add_references(
        &self,
        answer: &Value,
        subject: &str,
        texts: &mut Vec<String>,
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
                    "the registry lacks version {version} of `{name}`, to which a schema refers"
                )));
            };
            self.add_references(&inner, &name, texts, seen)?;
            texts.push(text_in(&inner)?.to_owned());
        }
        Ok(())
    }
}

fn text_in(answer: &Value) -> Result<&str> {
    answer["schema"]
        .as_str()
        .ok_or_else(|| Error::Transient("the registry's answer holds no schema".into()))
}

fn id_in(answer: &Value) -> Result<u32> {
    answer["id"]
        .as_u64()
        .and_then(|id| id.try_into().ok())
        .ok_or_else(|| Error::Transient("the registry's answer holds no id".into()))
}

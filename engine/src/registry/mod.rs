//! Avro schemas from a Confluent Schema Registry.

mod http;

use std::collections::HashMap;
use std::sync::Arc;

use geosluice_parse::avro::{Schema, Writer};
use geosluice_parse::{Cause, Fault, Field};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use self::http::Http;
use crate::config::Feed;
use crate::envelope::Envelope;
use crate::error::{Doing, Error, Result};

const CACHED_MAX: usize = 10_000;
const REFERENCES_MAX: usize = 1000;

pub const VALUE_HEADER: &str = "__value_schema_id";
pub const KEY_HEADER: &str = "__key_schema_id";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Id {
    Number(u32),
    Guid(u128),
}

impl Id {
    /// From Confluent's framing, with the length of that.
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
            Self::Guid(guid) => format!("/schemas/guids/{}", crate::uuid(guid)),
        }
    }
}

fn versions_path(subject: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!(
        "/subjects/{}/versions",
        utf8_percent_encode(subject, ESCAPED)
    )
}

pub struct Registry {
    http: Http,
    /// Only schemas are kept, never a failure.
    cache: HashMap<Id, Arc<Schema>>,
}

impl Registry {
    pub fn for_source(feed: &Feed) -> Result<Self> {
        let http = Http::new(
            feed,
            ("registry", &feed.registry.clone().unwrap_or_default()),
            feed.source.connection(),
        )?;
        Ok(Self {
            http,
            cache: HashMap::new(),
        })
    }

    pub fn for_sink(feed: &Feed) -> Result<Self> {
        let http = Http::new(
            feed,
            (
                "sink.registry",
                &feed.sink.registry.clone().unwrap_or_default(),
            ),
            feed.sink.connection(),
        );
        match http {
            Err(_) if feed.sink.registry.is_none() => Self::for_source(feed),
            http => Ok(Self {
                http: http?,
                cache: HashMap::new(),
            }),
        }
    }

    /// Whether it answers, and takes the login.
    pub fn ping(&self) -> Result<()> {
        self.http.ask("/subjects", None).map(drop)
    }

    /// The schema of each message, whose id is in its `header` or else before its bytes.
    pub fn writers<'a>(
        &mut self,
        header: &str,
        messages: impl Iterator<Item = (&'a [u8], Envelope<'a>)>,
    ) -> Result<Vec<Writer>> {
        let mut unusable = HashMap::new();
        let writer = |(bytes, envelope): (&[u8], Envelope)| {
            let framing = envelope
                .header(header)
                .map_or_else(|| Id::read(bytes), |value| Some((Id::read(value)?.0, 0)));
            let Some((id, prefix)) = framing else {
                return Ok(Err(Fault::new(
                    Cause::Framing,
                    "the message names no schema of the registry; check format.type",
                )));
            };
            let found = match unusable.get(&id) {
                Some(fault) => Err(Fault::clone(fault)),
                None => self
                    .schema(id)?
                    .inspect_err(|fault| _ = unusable.insert(id, fault.clone())),
            };
            Ok(found.map(|schema| (schema, prefix)))
        };
        messages.map(writer).collect()
    }

    pub fn schema(&mut self, id: Id) -> Result<Result<Arc<Schema>, Fault>> {
        if let Some(schema) = self.cache.get(&id) {
            return Ok(Ok(Arc::clone(schema)));
        }
        let fault = |what: &str| {
            Ok(Err(Fault::new(
                Cause::Schema,
                format!("the registry has {what} at {}", id.path()),
            )))
        };
        let Some(answer) = self.http.ask(&id.path(), None)? else {
            return fault("no schema");
        };
        if answer["schemaType"]
            .as_str()
            .is_some_and(|kind| kind != "AVRO")
        {
            return fault("a schema that is not Avro");
        }
        if self.cache.len() == CACHED_MAX {
            self.cache.clear();
        }
        let schema = Arc::new(self.parse(&answer)?);
        Ok(Ok(Arc::clone(self.cache.entry(id).or_insert(schema))))
    }

    /// The subject's newest schema, and its id.
    pub fn latest(&self, subject: &str) -> Result<Option<(u32, Schema)>> {
        let answer = self
            .http
            .ask(&format!("{}/latest", versions_path(subject)), None)?;
        answer
            .map(|answer| Ok((id_in(&answer)?, self.parse(&answer)?)))
            .transpose()
    }

    /// The fields of the subject that `key` names.
    pub fn fields(
        &self,
        feed: &Feed,
        key: &str,
        subject: &str,
        root: &[String],
    ) -> Result<Vec<Field>> {
        let missing = || {
            feed.document
                .error(key, format_args!("the registry has no subject `{subject}`"))
        };
        let (_, schema) = self.latest(subject)?.ok_or_else(missing)?;
        schema
            .fields(root)
            .map_err(|why| feed.document.error(key, why))
    }

    /// A login that may only read can still use a schema that is there.
    pub fn register(&self, subject: &str, schema: &str) -> Result<u32> {
        let path = versions_path(subject);
        let body = json!({ "schema": schema });
        let known = self
            .http
            .ask(path.trim_end_matches("/versions"), Some(&body))?;
        id_in(
            &known
                .map_or_else(
                    || self.http.ask(&path, Some(&body)),
                    |known| Ok(Some(known)),
                )?
                .unwrap_or_default(),
        )
    }

    fn parse(&self, answer: &Value) -> Result<Schema> {
        let mut texts = Vec::new();
        let mut seen = Vec::new();
        self.add_references(answer, &mut texts, &mut seen)?;
        Schema::parse(text_in(answer)?, &texts).or_fail("a schema in the registry cannot be read")
    }

    fn add_references(
        &self,
        answer: &Value,
        texts: &mut Vec<String>,
        seen: &mut Vec<String>,
    ) -> Result<()> {
        for reference in answer["references"].as_array().into_iter().flatten() {
            let path = format!(
                "{}/{}",
                versions_path(reference["subject"].as_str().unwrap_or_default()),
                reference["version"].as_i64().unwrap_or(-1)
            );
            if seen.len() == REFERENCES_MAX {
                return Err(Error::Failed(format!(
                    "a schema in the registry has over {REFERENCES_MAX} references"
                )));
            } else if !seen.contains(&path) {
                seen.push(path.clone());
                let inner = self.http.ask(&format!("{path}?deleted=true"), None)?;
                let inner = inner.ok_or_else(|| {
                    Error::Failed(format!(
                        "the registry lacks {path}, to which a schema refers"
                    ))
                })?;
                self.add_references(&inner, texts, seen)?;
                texts.push(text_in(&inner)?.to_owned());
            }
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

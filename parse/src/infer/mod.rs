//! Finds a definition, and the format keys that a feed leaves unset, from a sample of its messages.

mod delimited;
mod json;
mod kinds;
mod propose;
mod times;

pub use self::propose::propose;
use crate::definition::{Definition, Field, Type, UnknownFields};
use crate::settings::{Format, FormatType, SettingError, Settings};
use crate::transcode::BYTE_ORDER_MARK;
use crate::transcode::Charset;
use crate::{avro, ddl, kura};

/// How many records inference looks at.
pub const SAMPLE_RECORDS: usize = 1000;

pub struct Sampled {
    pub bytes: Vec<u8>,
    /// It is the first of its file or partition, where a header may stand.
    pub is_first: bool,
    /// Only its start is here.
    pub is_cut: bool,
}

#[derive(Default)]
pub struct Sample {
    pub messages: Vec<Sampled>,
    /// More records of the same kind will follow, as on a topic.
    pub is_stream: bool,
    /// The registry's schemas that the messages were written with, oldest first.
    pub schemas: Vec<std::sync::Arc<avro::Schema>>,
}

pub struct Inferred {
    pub definition: Definition,
    /// Only the keys that were found.
    pub format: Format,
    /// What the user should know, such as what was ambiguous.
    pub notes: Vec<String>,
}

/// One column's name and sampled values.
struct Texts {
    name: String,
    values: Vec<String>,
}

impl Sampled {
    fn text(&self, charset: Charset) -> Vec<u8> {
        let mut text = Vec::new();
        charset
            .of(&self.bytes)
            .decode(&self.bytes, !self.is_cut, &mut text);
        text.drain(
            ..if text.starts_with(BYTE_ORDER_MARK) {
                BYTE_ORDER_MARK.len()
            } else {
                0
            },
        );
        text
    }
}

/// The fields of a format that has them without any sample.
pub fn built_in_fields(format: &Format) -> Result<Option<Vec<Field>>, String> {
    Ok(Some(match (format.kind(), &format.schema) {
        (kind, Some(text)) if kind.is_avro() => {
            avro::Schema::parse(text, &[])?.fields(&format.root_path())?
        }
        (_, Some(text)) => ddl::fields(text)?,
        (FormatType::Text, _) => vec![Field::new("value", Type::String)],
        (FormatType::Binary, _) => vec![Field::new("value", Type::Binary)],
        (FormatType::Kura, _) => kura::fields(),
        _ => return Ok(None),
    }))
}

/// The format that a sample shows by its first bytes, unless that is delimited text.
pub fn format_of(sample: &Sample) -> Option<FormatType> {
    let first = sample
        .messages
        .iter()
        .find(|message| !message.bytes.is_empty())?;
    let text = first.text(Charset::new(&Format::default()).ok()?);
    let start: Vec<_> = text
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .take(4096)
        .collect();
    let has = |words: &str| memchr::memmem::find(&start, words.as_bytes()).is_some();
    match start[..] {
        _ if first.bytes.starts_with(avro::CONTAINER_MAGIC) => Some(FormatType::Avro),
        [b'{', b'"', ..] | [b'[', b'{', ..] if has(r#""type":"Feature"#) => {
            Some(FormatType::Geojson)
        }
        [b'{', b'"', ..] | [b'[', b'{', ..]
            if has(r#""attributes":{"#) && has(r#""geometry":"#) || has("esriFieldType") =>
        {
            Some(FormatType::Esrijson)
        }
        [b'{', b'"', ..] | [b'[', b'{', ..] => Some(FormatType::Json),
        _ => None,
    }
}

/// The fields of the last schema, and after them those that only earlier ones have.
fn avro_fields(format: &Format, sample: &Sample) -> Result<Vec<Field>, SettingError> {
    let unknown = || {
        SettingError::new(
            "format.schema",
            "Avro messages need their schema; for a registry's, set format.type = \"avro_from_registry\"",
        )
    };
    let root = format.root_path();
    let mut found: Vec<_> = sample
        .schemas
        .iter()
        .map(|schema| schema.fields(&root))
        .collect();
    if found.is_empty() {
        for sampled in &sample.messages {
            let header = avro::Header::read(&sampled.bytes).map_err(|_| unknown())?;
            found.push(header.schema.fields(&root));
        }
    }
    if let Some(Err(why)) = found.first().filter(|_| found.iter().all(Result::is_err)) {
        return Err(SettingError::new("format.root", why));
    }
    let mut lists: Vec<_> = found.into_iter().flatten().collect();
    lists.iter_mut().flatten().for_each(forget_schema);
    let mut names = std::collections::HashSet::new();
    let is_new = |field: &Field| {
        let is_new = names.insert(field.name.clone());
        names.extend(field.aliases.iter().flatten().cloned());
        is_new
    };
    Ok(lists.into_iter().rev().flatten().filter(is_new).collect())
}

/// A sampled schema is only a writer's, and the definition must read as it will once it is saved.
fn forget_schema(field: &mut Field) {
    field.reader_type = None;
    let mut kind = &mut field.kind;
    while let Type::List(inner) | Type::Map(inner) = kind {
        kind = inner;
    }
    if let Type::Struct(members) = kind {
        members.iter_mut().for_each(forget_schema);
    }
}

/// Returns `None` if the sample holds no record.
pub fn infer(settings: &Settings, sample: &Sample) -> Result<Option<Inferred>, SettingError> {
    settings.limits.check()?;
    let mut found = Inferred {
        definition: Definition {
            fields: Vec::new(),
            unknown_fields: UnknownFields::Reject,
        },
        format: Format::default(),
        notes: Vec::new(),
    };
    let kind = settings.format.kind();
    if kind.has_members() {
        found.definition.fields = if kind.is_avro() {
            avro_fields(&settings.format, sample)?
        } else {
            json::fields(settings, sample, &mut found.notes)?
        };
        return Ok((!found.definition.fields.is_empty()).then_some(found));
    }
    if let Some(shown) = format_of(sample).filter(|_| settings.format.kind.is_none()) {
        let message = format!(
            "the data does not look like delimited text; set this to {}, or to \"delimited\" if it is",
            serde_json::json!(shown)
        );
        return Err(SettingError::new("format.type", message));
    }
    let mut judge = kinds::Judge::new(settings)?;
    let columns = delimited::columns(settings, sample, &mut judge, &mut found)?;
    let is_thin = sample.is_stream && columns.iter().all(|column| column.values.len() < 100);
    found.definition.fields = judge.fields(&columns, is_thin, &mut found);
    Ok((!columns.is_empty()).then_some(found))
}

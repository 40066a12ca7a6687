//! The fields of JSON records. JSON has types of its own, so a string stays one unless it is a time or a shape.

use std::collections::HashMap;

use super::kinds::{Judge, is_enough};
use super::{SAMPLE_RECORDS, Sample, times};
use crate::definition::ddl::TYPE_DEPTH_MAX;
use crate::definition::{Definition, Field, Tag, Type};
use crate::format::json::scanner::{ScanError, ScanResult, Scanner};
use crate::settings::{Format, FormatType, SettingError, Settings};
use crate::transcode::Charset;
use crate::value::number::Number;
use crate::{Decoder, Slab};

/// How many strings and numbers of one place are kept. All are counted.
const KEPT: usize = 10 * SAMPLE_RECORDS;

/// What has stood in one place.
#[derive(Default)]
struct Seen {
    strings: Vec<String>,
    numbers: Vec<String>,
    booleans: usize,
    shapes: usize,
    objects: usize,
    members: Vec<(String, Seen)>,
    places: HashMap<String, usize>,
    arrays: usize,
    items: Option<Box<Seen>>,
}

struct Survey<'a> {
    settings: &'a Settings,
    judge: Judge<'a>,
    members: usize,
    is_thin: bool,
    notes: &'a mut Vec<String>,
}

impl Survey<'_> {
    fn look(&mut self, scanner: &mut Scanner, seen: &mut Seen) -> ScanResult {
        let first = scanner.peek()?;
        let mut ahead = *scanner;
        match first {
            b'{' => {
                let text = String::from_utf8_lossy(&scanner.text[ahead.value()?]);
                // An object with only x and y is more often a position in some other sense.
                let is_named = [
                    "\"coordinates\"",
                    "\"geometries\"",
                    "\"spatialReference\"",
                    "\"paths\"",
                    "\"rings\"",
                    "\"wkb\"",
                    "\"srid\"",
                ]
                .iter()
                .any(|key| text.contains(key));
                seen.shapes += usize::from(is_named && self.judge.is_geometry(&text));
                seen.objects += 1;
                scanner.each(b'}', |scanner| {
                    let name = scanner.name()?;
                    let at = *seen
                        .places
                        .entry(name.clone())
                        .or_insert(seen.members.len());
                    if at == seen.members.len() {
                        self.members = Some(self.members + 1)
                            .filter(|&count| count <= self.settings.limits.fields)
                            .ok_or(ScanError::TooManyValues)?;
                        seen.members.push((name, Seen::default()));
                    }
                    self.look(scanner, &mut seen.members[at].1)
                })?;
            }
            b'[' => {
                seen.arrays += 1;
                scanner.each(b']', |scanner| {
                    self.look(scanner, seen.items.get_or_insert_default())
                })?;
            }
            b'"' => seen.strings.extend(
                scanner
                    .string()
                    .map(|quoted| scanner.text_of(&quoted))?
                    .filter(|_| seen.strings.len() < KEPT),
            ),
            b't' | b'f' => seen.booleans += scanner.value().map(|_| 1)?,
            _ => {
                let text = &scanner.text[scanner.value()?];
                let is_kept = f64::parse(text).is_ok() && seen.numbers.len() < KEPT;
                seen.numbers
                    .extend(is_kept.then(|| String::from_utf8_lossy(text).into_owned()));
            }
        }
        Ok(())
    }

    /// `path` is how `[geometry]` would name it.
    fn field(&mut self, name: &str, path: &str, seen: &Seen, depth: usize) -> Field {
        let mut field = Field::new(name, Type::String);
        let strings: Vec<_> = seen
            .strings
            .iter()
            .map(|text| text.trim())
            .filter(|text| !text.is_empty())
            .collect();
        let all = strings.len() + seen.numbers.len() + seen.booleans + seen.objects + seen.arrays;
        let shapes = seen.shapes
            + strings
                .iter()
                .filter(|text| self.judge.is_geometry(text))
                .count();
        let numeric = || {
            strings
                .iter()
                .copied()
                .filter(|text| f64::parse(text.as_bytes()).is_ok())
        };
        if depth == 0 && (self.judge.is_shape(name) || is_enough(shapes, all)) {
            field.kind = Type::Geometry;
        } else if self.judge.is_axis(path) {
            field.kind = Type::Double;
        } else if depth == TYPE_DEPTH_MAX {
            // It stays JSON text.
        } else if is_enough(seen.objects, all) && !seen.members.is_empty() && seen.shapes == 0 {
            let member = |(name, inner): &(String, Seen)| {
                self.field(name, &format!("{path}.{name}"), inner, depth + 1)
            };
            field.kind = Type::Struct(seen.members.iter().map(member).collect());
        } else if is_enough(seen.arrays, all) {
            let item = seen.items.as_ref().map_or(Type::String, |items| {
                self.field(name, "", items, depth + 1).kind
            });
            field.kind = Type::List(Box::new(item));
        } else if is_enough(seen.booleans, all) {
            field.kind = Type::Boolean;
        } else if !seen.numbers.is_empty() && is_enough(seen.numbers.len() + numeric().count(), all)
        {
            let values: Vec<_> = seen
                .numbers
                .iter()
                .map(String::as_str)
                .chain(numeric())
                .collect();
            field.kind = self.judge.number_type(&values, 0, self.is_thin);
        } else if is_enough(strings.len(), all)
            && times::settle(&mut field, &strings, self.settings, self.notes)
            && depth > 0
            && field.date_format.is_some()
        {
            // A nested field has no pattern of its own.
            field = Field::new(name, Type::String);
        }
        field
    }

    fn add_fields(&mut self, prefix: &str, seen: &Seen, fields: &mut Vec<Field>) {
        for (name, inner) in &seen.members {
            let name = format!("{prefix}{name}");
            let field = self.field(&name, &name, inner, 0);
            if self.settings.format.flatten == Some(true) && matches!(field.kind, Type::Struct(_)) {
                self.add_fields(&format!("{name}_"), inner, fields);
            } else {
                fields.push(field);
            }
        }
    }
}

/// Shows `each` the text of the first records, as the decoder finds them.
fn each_record(
    settings: &Settings,
    texts: &[Vec<u8>],
    mut each: impl FnMut(&[u8]) -> ScanResult,
) -> Result<usize, SettingError> {
    let format = Format {
        kind: settings.format.kind,
        root: settings.format.root.clone(),
        ..Format::default()
    };
    let fields = vec![Field::new("geometry", Type::String)];
    let definition = Definition {
        fields,
        ..Definition::default()
    };
    let mut decoder = Decoder::new(&Settings {
        format,
        definition,
        limits: settings.limits,
        takes_any_record: true,
        ..Settings::default()
    })?;
    let mut slab = Slab::default();
    let mut records = 0;
    let mut first_fault = None;
    texts
        .iter()
        .for_each(|text| slab.push(&text[..text.len().min(settings.limits.message_bytes)]));
    let outcome = decoder.decode(&mut slab, |decoded| {
        first_fault = first_fault.take().or_else(|| decoded.rejects().next());
        for &origin in decoded.origins.iter().take(SAMPLE_RECORDS - records) {
            each(&decoded.raw(origin))?;
            records += 1;
        }
        if records == SAMPLE_RECORDS {
            Err(ScanError::RanOut)
        } else {
            Ok(())
        }
    });
    match first_fault.filter(|_| records == 0) {
        _ if outcome == Err(ScanError::TooManyValues) => Err(SettingError::new(
            "limits.fields",
            "the records have more members than this",
        )),
        Some(reject) => Err(SettingError::new(
            "format",
            format!("no record can be read: {}", reject.fault.reason),
        )),
        None => Ok(records),
    }
}

/// The types that an Esri feature set declares, where its values do not show them.
fn esri_types(text: &[u8]) -> HashMap<String, Type> {
    let mut scanner = Scanner {
        text,
        position: 0,
        depth_left: 128,
    };
    let mut declared = serde_json::Value::Null;
    // What comes before a cut or a fault still counts.
    let _ = scanner.peek().and_then(|_| {
        scanner.each(b'}', |scanner| {
            if let ("fields", value) = (&*scanner.name()?, scanner.value()?) {
                declared = serde_json::from_slice(&text[value]).unwrap_or_default();
            }
            Ok(())
        })
    });
    let typed = |field: &serde_json::Value| {
        let kind = match field["type"].as_str()?.strip_prefix("esriFieldType")? {
            "Date" => Type::Timestamp,
            "Double" | "Single" => Type::Double,
            "OID" | "Integer" | "SmallInteger" | "BigInteger" => Type::Long,
            _ => return None,
        };
        Some((field["name"].as_str()?.to_owned(), kind))
    };
    declared
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(typed)
        .collect()
}

pub(super) fn fields(
    settings: &Settings,
    sample: &Sample,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, SettingError> {
    let charset = Charset::new(&settings.format)?;
    let kind = settings.format.kind();
    let texts: Vec<_> = sample
        .messages
        .iter()
        .map(|message| message.text(charset))
        .collect();
    // A JSON number is written in no locale.
    let plain = Settings {
        format: Format {
            locale: None,
            ..settings.format.clone()
        },
        ..settings.clone()
    };
    let mut survey = Survey {
        settings,
        judge: Judge::new(&plain)?,
        members: 0,
        is_thin: false,
        notes,
    };
    let mut seen = Seen::default();
    let mut has_ids = false;
    let records = each_record(settings, &texts, |text| {
        let mut scanner = Scanner {
            text,
            position: 0,
            depth_left: settings.limits.nesting,
        };
        match kind.has_features() {
            true => scanner.each(b'}', |scanner| match &*scanner.name()? {
                "properties" | "attributes" => survey.look(scanner, &mut seen),
                name => scanner.value().map(|_| has_ids |= name == "id"),
            }),
            false => survey.look(&mut scanner, &mut seen),
        }
    })?;
    survey.is_thin = sample.is_stream && records < 100;
    let mut fields = Vec::new();
    survey.add_fields("", &seen, &mut fields);
    let declared = texts
        .first()
        .filter(|_| kind == FormatType::Esrijson)
        .map(|text| esri_types(text))
        .unwrap_or_default();
    let has_shape = kind.has_features() && records > 0 && settings.geometry.x.is_none();
    let mut names = std::collections::HashSet::new();
    let is_reserved = |name: &str| {
        name.trim().is_empty() || name == "geometry" && (has_shape || settings.geometry.x.is_some())
    };
    for (at, field) in fields.iter_mut().enumerate() {
        field.kind = declared.get(&field.name).unwrap_or(&field.kind).clone();
        if is_reserved(&field.name) {
            field.aliases = Some(vec![std::mem::replace(
                &mut field.name,
                format!("Field{}", at + 1),
            )]);
        }
    }
    if let Some(twice) = fields
        .iter()
        .find(|field| !names.insert(field.name.clone()))
    {
        return Err(SettingError::new(
            "format.flatten",
            format!("two members would both be named `{}`", twice.name),
        ));
    }
    if has_ids && !names.contains("id") {
        survey.notes.push(
            "the features have an id beside their properties; to keep it, add a field `id` to the definition".into(),
        );
    }
    fields.extend(has_shape.then(|| Field {
        tag: Some(Tag::Geometry),
        ..Field::new("geometry", Type::Geometry)
    }));
    Ok(fields)
}

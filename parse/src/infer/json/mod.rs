//! Infers the fields of JSON, GeoJSON and Esri JSON records, and of XML's.
//!
//! `records` finds the records, `observed` collects the values of each member, and `types` chooses
//! a type for each. The fields of a feature are its properties or attributes, and its geometry.

mod esri;
mod observed;
mod records;
mod types;
mod xml;

use std::collections::HashSet;

use self::observed::{Observed, Observer};
use self::records::Texts;
use self::types::MemberTyper;
use super::classifier::Classifier;
use super::sample::Sample;
use crate::definition::{Field, Tag, Type};
use crate::format::json::connect;
use crate::format::json::scanner::Scanner;
use crate::settings::{FormatType, SettingError, Settings};
use crate::transcode::{BYTE_ORDER_MARK, Charset};

pub(super) struct Members {
    pub fields: Vec<Field>,
    /// Some feature has an `id` outside its properties, and no property has that name.
    pub has_feature_ids: bool,
}

pub(super) fn infer_fields(
    settings: &Settings,
    sample: &Sample,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, SettingError> {
    let texts = sample.texts(Charset::new(&settings.format)?);
    let is_small = |record_count| sample.is_small(record_count);
    let members = infer_members(settings, Texts::Sample(&texts), is_small, notes)?;
    if members.has_feature_ids {
        let note = "the features have an id outside their properties; to keep it, add a field \
                    `id` to the definition";
        notes.push(note.into());
    }
    Ok(members.fields)
}

/// The text of each different schema in a sample of Kafka Connect's envelopes, oldest first.
pub(super) fn connect_schemas(
    settings: &Settings,
    sample: &Sample,
) -> Result<Vec<Vec<u8>>, SettingError> {
    let texts = sample.texts(Charset::new(&settings.format)?);
    let mut schemas = Vec::new();
    records::visit_records(settings, Texts::Sample(&texts), |record| {
        // The reader puts the schema before any record, in the outermost object.
        let mut scanner = Scanner::new(&record.context.header, settings.limits.nesting);
        scanner.enter(b'}')?;
        while scanner.name()? != connect::SCHEMA {
            scanner.value()?;
            scanner.has_next(b'}')?;
        }
        let schema = &scanner.text[scanner.value()?];
        if !schemas.iter().any(|known| known == schema) {
            schemas.push(schema.to_vec());
        }
        Ok(())
    })?;
    Ok(schemas)
}

/// As `infer_fields`, from every record of a file.
pub(super) fn infer_all_fields(settings: &Settings, file: &[u8]) -> Result<Members, SettingError> {
    let charset = Charset::new(&settings.format)?.of(file);
    let mut converted = Vec::new();
    let mut text = file;
    if !charset.is_utf8() {
        charset.decode(file, true, &mut converted);
        text = &converted;
    }
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    infer_members(settings, Texts::Whole(text), |_| false, &mut Vec::new())
}

/// `is_small` says whether so many records say too little about later ones.
fn infer_members(
    settings: &Settings,
    texts: Texts,
    is_small: impl Fn(usize) -> bool,
    notes: &mut Vec<String>,
) -> Result<Members, SettingError> {
    let format_type = settings.format.kind();
    // A JSON number is written in no locale.
    let mut without_locale = settings.clone();
    without_locale.format.locale = None;
    let classifier = Classifier::new(&without_locale)?;
    let records = ObservedRecords::read(texts, settings, &classifier)?;

    let mut fields = Vec::new();
    let mut typer = MemberTyper {
        settings,
        classifier,
        is_small_sample: is_small(records.count),
        notes,
    };
    typer.add_fields("", &records.values, &mut fields);
    if format_type == FormatType::Esrijson {
        apply_declared_types(texts.first(), &mut fields);
    }

    let builds_point = settings.geometry.x.is_some();
    let keeps_feature_geometry = format_type.has_features() && records.count > 0 && !builds_point;
    rename_unusable_names(&mut fields, builds_point || keeps_feature_geometry);
    check_names_differ(&fields)?;
    let has_id_property = fields.iter().any(|field| field.name == "id");
    if keeps_feature_geometry {
        fields.push(Field {
            tag: Some(Tag::Geometry),
            ..Field::new("geometry", Type::Geometry)
        });
    }
    Ok(Members {
        fields,
        has_feature_ids: records.has_feature_ids && !has_id_property,
    })
}

struct ObservedRecords {
    count: usize,
    values: Observed,
    /// Some feature has an `id` outside its properties.
    has_feature_ids: bool,
}

impl ObservedRecords {
    fn read(
        texts: Texts,
        settings: &Settings,
        classifier: &Classifier,
    ) -> Result<Self, SettingError> {
        let mut observer = Observer::new(classifier, matches!(texts, Texts::Whole(_)));
        let mut values = Observed::default();
        let mut has_feature_ids = false;
        let count = records::visit_records(settings, texts, |record| {
            if settings.format.kind() == FormatType::Xml {
                return observer.add_xml_record(&record, &mut values);
            }
            if !settings.format.inherited().is_empty() {
                observer.add_inherited(&record.context.header, &mut values)?;
            }
            let mut scanner = Scanner::new(record.text, settings.limits.nesting);
            if !settings.format.kind().has_features() {
                return observer.add_value(&mut scanner, &mut values);
            }
            scanner.each(b'}', |scanner| {
                let name = scanner.name()?;
                if name == "properties" || name == "attributes" {
                    return observer.add_value(scanner, &mut values);
                }
                scanner.value()?;
                has_feature_ids |= name == "id";
                Ok(())
            })
        })?;
        Ok(Self {
            count,
            values,
            has_feature_ids,
        })
    }
}

fn apply_declared_types(feature_set: &[u8], fields: &mut [Field]) {
    let declared = esri::declared_types(feature_set);
    for field in fields {
        if let Some(kind) = declared.get(&field.name) {
            field.kind = kind.clone();
        }
    }
}

/// A field whose name is blank or taken is named by its number, and finds its member by an alias.
fn rename_unusable_names(fields: &mut [Field], is_geometry_name_taken: bool) {
    for (index, field) in fields.iter_mut().enumerate() {
        let is_taken = is_geometry_name_taken && field.name == "geometry";
        if is_taken || field.name.trim().is_empty() {
            let member_name = std::mem::replace(&mut field.name, format!("Field{}", index + 1));
            field.aliases = Some(vec![member_name]);
        }
    }
}

/// Flattening can give two members one name, as it does `a_b` and the `b` inside `a`.
fn check_names_differ(fields: &[Field]) -> Result<(), SettingError> {
    let mut names = HashSet::new();
    for field in fields {
        if !names.insert(&field.name) {
            let message = format!("two members would both be named `{}`", field.name);
            return Err(SettingError::new("format.flatten", message));
        }
    }
    Ok(())
}

//! Infers the fields of JSON, GeoJSON and Esri JSON records.
//!
//! `records` finds the records, `observed` collects the values of each member, and `types` chooses
//! a type for each. The fields of a feature are its properties or attributes, and its geometry.

mod esri;
mod observed;
mod records;
mod types;

use std::collections::HashSet;

use self::observed::{Observed, Observer};
use self::types::MemberTyper;
use super::classifier::Classifier;
use super::sample::Sample;
use crate::definition::{Field, Tag, Type};
use crate::format::json::scanner::Scanner;
use crate::settings::{FormatType, SettingError, Settings};
use crate::transcode::Charset;

pub(super) fn infer_fields(
    settings: &Settings,
    sample: &Sample,
    notes: &mut Vec<String>,
) -> Result<Vec<Field>, SettingError> {
    let format_type = settings.format.kind();
    let texts = sample.texts(Charset::new(&settings.format)?);
    // A JSON number is written in no locale.
    let mut without_locale = settings.clone();
    without_locale.format.locale = None;
    let classifier = Classifier::new(&without_locale)?;
    let records = ObservedRecords::read(&texts, settings, &classifier)?;

    let mut fields = Vec::new();
    let mut typer = MemberTyper {
        settings,
        classifier,
        is_small_sample: sample.is_small(records.count),
        notes,
    };
    typer.add_fields("", &records.values, &mut fields);
    if format_type == FormatType::Esrijson
        && let Some(feature_set) = texts.first()
    {
        apply_declared_types(feature_set, &mut fields);
    }

    let builds_point = settings.geometry.x.is_some();
    let keeps_feature_geometry = format_type.has_features() && records.count > 0 && !builds_point;
    rename_unusable_names(&mut fields, builds_point || keeps_feature_geometry);
    check_names_differ(&fields)?;
    if records.has_feature_ids && !fields.iter().any(|field| field.name == "id") {
        let note = "the features have an id beside their properties; to keep it, add a field `id` to the definition";
        notes.push(note.into());
    }
    if keeps_feature_geometry {
        fields.push(Field {
            tag: Some(Tag::Geometry),
            ..Field::new("geometry", Type::Geometry)
        });
    }
    Ok(fields)
}

struct ObservedRecords {
    count: usize,
    values: Observed,
    /// Some feature has an `id` outside its properties.
    has_feature_ids: bool,
}

impl ObservedRecords {
    fn read(
        texts: &[Vec<u8>],
        settings: &Settings,
        classifier: &Classifier,
    ) -> Result<Self, SettingError> {
        let mut observer = Observer::new(classifier);
        let mut values = Observed::default();
        let mut has_feature_ids = false;
        let count = records::visit_records(settings, texts, |text| {
            let mut scanner = Scanner {
                text,
                padded: &[],
                position: 0,
                depth_left: settings.limits.nesting,
            };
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

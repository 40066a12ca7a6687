//! Checks that the sampled records have the fields that the geometry and the tags need.
//!
//! A misspelt field is only null, and so would go unnoticed. The error suggests the members with similar names.

use geosluice_parse::infer::{Sample, built_in_fields};
use geosluice_parse::{Decoder, Field, FormatType, RequiredField, Type};

use crate::decode::Decoding;
use crate::error::{Error, Result};

const SUGGESTIONS_MAX: usize = 3;

/// `decoder` must have read the sample already.
pub fn check(
    decoding: &Decoding,
    sample: &Sample,
    decoder: &Decoder,
    has_events: bool,
) -> Result<()> {
    let mut needs = decoder.unmet_needs();
    if needs.is_empty() {
        return Ok(());
    }
    let members = members_of(decoding, sample);
    // An Avro schema also has the members of a record that was null in every sampled message.
    needs.retain(|need| !members.contains(&need.field));
    // A sample that cannot be read at all says nothing about its members.
    if needs.is_empty() || (members.is_empty() && !has_events) {
        return Ok(());
    }
    let lines: Vec<_> = needs.iter().map(|need| explain(need, &members)).collect();
    let advice = "rename the field, give it `aliases`, or set format.root or format.flatten";
    Err(Error::Config(format!("{}; {advice}", lines.join("; "))))
}

/// Every member of the sampled records, as `a` or `a.b`.
fn members_of(decoding: &Decoding, sample: &Sample) -> Vec<String> {
    let mut members = Vec::new();
    if let Ok(Some(inferred)) = decoding.infer_quietly(sample) {
        add_members("", &inferred.definition.fields, &mut members);
    } else if decoding.format().kind() == FormatType::Avro
        && let Ok(Some(fields)) = built_in_fields(decoding.format())
    {
        // Bare messages show no schema. They were written with the feed's.
        add_members("", &fields, &mut members);
    }
    members
}

fn add_members(prefix: &str, fields: &[Field], members: &mut Vec<String>) {
    for field in fields {
        let name = format!("{prefix}{}", field.name);
        let mut kind = &field.kind;
        while let Type::List(item) = kind {
            kind = item;
        }
        if let Type::Struct(inner) = kind {
            add_members(&format!("{name}."), inner, members);
        }
        members.push(name);
    }
}

fn explain(need: &RequiredField, members: &[String]) -> String {
    let RequiredField { field, by, .. } = need;
    let missing = format!("no sampled record has `{field}`, which {by} needs");
    let mut ranked: Vec<_> = members
        .iter()
        .map(|member| (similarity(field, member), member))
        .collect();
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let nearest: Vec<_> = ranked
        .iter()
        .take(SUGGESTIONS_MAX)
        .map(|(_, member)| format!("`{member:.200}`"))
        .collect();
    if nearest.is_empty() {
        return missing;
    }
    format!("{missing} (the nearest members: {})", nearest.join(", "))
}

/// From 0 to 1. The last parts of the names are compared too, so `position.lon` and `lon` score 1.
fn similarity(field: &str, member: &str) -> f64 {
    let field = field.to_lowercase();
    let member = member.to_lowercase();
    let whole = strsim::jaro_winkler(&field, &member);
    whole.max(strsim::jaro_winkler(last_part(&field), last_part(&member)))
}

fn last_part(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, last)| last)
}

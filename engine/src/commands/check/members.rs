//! Checks that the sampled records have the fields of the definition. Those that the geometry and the tags need
//! must be there, and any other gets a warning.
//!
//! A misspelt field is only null, and so would go unnoticed. The error suggests the members with similar names.

use geosluice_parse::infer::{Sample, built_in_fields};
use geosluice_parse::{Decoder, Field, FormatType, RequiredField, Type};

use crate::decode::Decoding;
use crate::error::{Error, Result};
use crate::observe::log;

const SUGGESTIONS_MAX: usize = 3;
const WARNINGS_MAX: usize = 10;

/// `decoder` must have read the sample already.
pub fn check(
    decoding: &Decoding,
    sample: &Sample,
    decoder: &Decoder,
    has_events: bool,
) -> Result<()> {
    let mut needs = decoder.unmet_needs();
    let mut unfilled = decoder.unfilled_fields();
    if needs.is_empty() && unfilled.is_empty() {
        return Ok(());
    }
    let members = members_of(decoding, sample);
    // An Avro schema also has the members of a record that was null in every sampled message.
    needs.retain(|need| !members.contains(&need.field));
    unfilled.retain(|field| !members.iter().any(|member| member == field));
    // A sample that cannot be read at all says nothing about its members.
    if members.is_empty() && !has_events {
        return Ok(());
    }
    if needs.is_empty() {
        warn_of(&unfilled, &members);
        return Ok(());
    }
    let lines: Vec<_> = needs.iter().map(|need| explain(need, &members)).collect();
    let advice = "rename the field, give it `aliases`, or set format.root or format.flatten";
    Err(Error::Config(format!("{}; {advice}", lines.join("; "))))
}

fn warn_of(unfilled: &[&str], members: &[String]) {
    for field in unfilled.iter().take(WARNINGS_MAX) {
        let nearest = suggestions(field, members);
        log::warn(format_args!(
            "no sampled record has `{field}`, so it is null{nearest}"
        ));
    }
    if unfilled.len() > WARNINGS_MAX {
        let count = unfilled.len();
        log::warn(format_args!(
            "in all, {count} fields are in no sampled record"
        ));
    }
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
    let nearest = suggestions(field, members);
    format!("no sampled record has `{field}`, which {by} needs{nearest}")
}

/// The members that are most like `field`, in brackets, to end a sentence with.
fn suggestions(field: &str, members: &[String]) -> String {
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
        return String::new();
    }
    format!(" (the nearest members: {})", nearest.join(", "))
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

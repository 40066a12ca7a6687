//! What `status` and `replay` share: reading stored rejects, and listing the outstanding ones.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::table::{Align, Table};
use crate::connectors::file::input::Input;
use crate::connectors::kafka::client::{ClientSettings, Cluster, read_topic, topic_exists};
use crate::connectors::replay::{CauseCount, ReadLines};
use crate::error::{Doing, Result};

/// Records choose the names of fields, so there can be any number of causes.
const LISTED_CAUSES_MAX: usize = 20;
const FIELD_CHARS_MAX: usize = 80;

pub fn file_lines(path: &Path) -> Result<ReadLines> {
    let input = Input::new(path)?;
    // The running feed, or a replay, may append to the file.
    let len = match path.metadata() {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        _ => u64::MAX,
    };
    let doing = format!("cannot read {}", path.display());
    Ok(Box::new(move |take| {
        for line in BufReader::new(input.into_reader()?.take(len)).split(b'\n') {
            if !take(&line.or_fail(&doing)?) {
                break;
            }
        }
        Ok(())
    }))
}

/// A missing topic is an error, unless it `may_be_missing`.
pub fn topic_lines(topic: &str, client: ClientSettings, may_be_missing: bool) -> ReadLines {
    let topic = topic.to_owned();
    Box::new(move |take| {
        let cluster = Cluster::connect(&client)?;
        if may_be_missing && !topic_exists(&cluster, &topic)? {
            return Ok(());
        }
        read_topic(&cluster, &topic, |message| Ok(!take(message.value())))
    })
}

/// A line with the total, and a table of the causes.
pub fn outstanding_lines(causes: &[CauseCount]) -> Vec<String> {
    let total: usize = causes.iter().map(|cause| cause.count).sum();
    let mut lines = vec![format!("outstanding rejects: {total}")];
    let mut table = Table::new([
        ("COUNT", Align::Right),
        ("CAUSE", Align::Left),
        ("FIELD", Align::Left),
    ]);
    let (listed, others) = causes.split_at(causes.len().min(LISTED_CAUSES_MAX));
    for CauseCount { cause, count } in listed {
        let field = cause.field.as_deref().unwrap_or("-");
        table.push([count.to_string(), shortened(&cause.cause), shortened(field)]);
    }
    if !others.is_empty() {
        let count: usize = others.iter().map(|cause| cause.count).sum();
        let fields = format!("({} more)", others.len());
        table.push([count.to_string(), "(other)".into(), fields]);
    }
    lines.extend(table.lines());
    lines
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(FIELD_CHARS_MAX) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

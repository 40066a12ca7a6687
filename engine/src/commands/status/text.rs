//! Writes a feed's status for a terminal.

use super::report::{RejectsReport, Report, SinkReport};
use crate::commands::rejects::outstanding_lines;
use crate::commands::table::{Align, Table, printable};
use crate::connectors::status::PartitionName;

pub fn lines(report: &Report) -> Vec<String> {
    let mut lines = vec![
        format!("feed: {}", printable(&report.feed)),
        format!("lag: {}", lag_text(report.lag)),
    ];
    if let Some(error) = &report.source.error {
        lines.push(format!("source unavailable: {}", printable(error)));
    }
    if let Some(group) = &report.group {
        lines.push(String::new());
        lines.extend(group_lines(group, report));
    }
    for sink in &report.sinks {
        lines.push(String::new());
        lines.extend(sink_lines(sink));
    }
    lines.push(String::new());
    lines.extend(rejects_lines(&report.rejects));
    lines
}

fn lag_text(lag: Option<i64>) -> String {
    lag.map_or("unknown".into(), |lag| lag.to_string())
}

fn cell(number: Option<i64>) -> String {
    number.map_or("-".into(), |number| number.to_string())
}

fn group_lines(group: &str, report: &Report) -> Vec<String> {
    let count = match report.members.len() {
        0 => "no members".to_owned(),
        1 => "1 member".to_owned(),
        count => format!("{count} members"),
    };
    let mut lines = vec![format!("consumer group {}: {count}", printable(group))];
    let mut table = Table::new([
        ("CLIENT-ID", Align::Left),
        ("HOST", Align::Left),
        ("TOPICS", Align::Left),
    ]);
    for member in &report.members {
        let topics = member.topics.join(",");
        table.push([member.client_id.clone(), member.host.clone(), topics]);
    }
    lines.extend(table.lines());
    lines
}

fn sink_lines(sink: &SinkReport) -> Vec<String> {
    let mut lines = vec![format!("sink {}: lag {}", sink.name, lag_text(sink.lag))];
    if let Some(error) = &sink.error {
        lines.push(format!("  unavailable: {}", printable(error)));
    }
    for warning in &sink.warnings {
        lines.push(format!("  warning: {}", printable(warning)));
    }
    let mut topics = Table::new([
        ("TOPIC", Align::Left),
        ("PARTITION", Align::Right),
        ("OFFSET", Align::Right),
        ("END", Align::Right),
        ("LAG", Align::Right),
    ]);
    let mut files = Table::new([
        ("FILE", Align::Left),
        ("LOADED", Align::Right),
        ("RECORDS", Align::Right),
        ("LAG", Align::Right),
    ]);
    for position in &sink.positions {
        let offset = cell(position.offset);
        let end = cell(position.end);
        let lag = cell(position.lag);
        match &position.name {
            PartitionName::Topic { topic, partition } => {
                topics.push([topic.clone(), partition.to_string(), offset, end, lag]);
            }
            PartitionName::File { file } => files.push([file.clone(), offset, end, lag]),
        }
    }
    lines.extend(topics.lines());
    lines.extend(files.lines());
    lines
}

fn rejects_lines(rejects: &RejectsReport) -> Vec<String> {
    let mut lines = match rejects.outstanding {
        Some(_) => outstanding_lines(&rejects.causes),
        None => vec!["outstanding rejects: unknown".to_owned()],
    };
    if let Some(file) = &rejects.file {
        lines.push(format!("  file: {}", printable(file)));
    }
    if let Some(topic) = &rejects.topic {
        lines.push(format!("  topic: {}", printable(topic)));
    }
    if rejects.uncommitted > 0 {
        let count = rejects.uncommitted;
        lines.push(format!("  not yet committed by the feed: {count}"));
    }
    if rejects.unreadable > 0 {
        let count = rejects.unreadable;
        lines.push(format!("  lines that are not rejects: {count}"));
    }
    if let Some(error) = &rejects.error {
        lines.push(format!("  error: {}", printable(error)));
    }
    lines
}

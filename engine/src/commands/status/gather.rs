//! Asks a feed's sinks, source and store of rejects, and makes a report of their answers.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use super::report::{RejectsReport, Report, SinkReport, SourceReport};
use crate::commands::rejects::{file_lines, topic_lines};
use crate::connectors::replay::{Audit, AuditSummary, ReadLines, SinkEvidence};
use crate::connectors::sink::SinkInspection;
use crate::connectors::sink::StoredPositions;
use crate::connectors::status::{PartitionName, PartitionProgress, SinkProgress, SourceStatus};
use crate::error::{Doing, Error, Result};
use crate::plan::{Plan, RejectsPlan};
use crate::runtime::position::VERSION_1_REPLAY_MARK;
use crate::support::deadline;

const TIMED_OUT: &str = "timed out (see --timeout)";

pub fn gather(plan: &Plan, timeout: Duration) -> Report {
    let context = plan.context();
    let inspections = inspect_sinks(plan, timeout);
    let stored: Vec<_> = inspections
        .iter()
        .map(|inspection| inspection.as_ref().ok()?.stored.clone())
        .collect();
    let source = ask_source(plan, stored.clone(), timeout);
    let source_error = source.as_ref().err().map(Error::to_string);
    let source = source.unwrap_or_else(|_| without_source(plan, &stored));

    let mut sinks = Vec::new();
    let mut evidence = Vec::new();
    for (sink, inspection) in inspections.into_iter().enumerate() {
        let label = &plan.sinks[sink].label;
        let progress = source.sinks.get(sink).cloned().unwrap_or_default();
        sinks.push(SinkReport {
            name: label.name.clone(),
            lag: total_lag(&progress.partitions),
            positions: progress.partitions,
            warnings: progress.warnings,
            error: inspection.as_ref().err().map(Error::to_string),
        });
        let positions = progress.positions;
        evidence.push(SinkEvidence::new(context, label, inspection, positions));
    }
    let lags: Option<Vec<_>> = sinks.iter().map(|sink| sink.lag).collect();
    Report {
        feed: context.name.clone(),
        lag: lags.and_then(|lags| lags.into_iter().max()),
        source: SourceReport {
            kind: source_kind(plan),
            error: source_error,
        },
        group: source.group.as_ref().map(|group| group.name.clone()),
        members: source.group.map(|group| group.members).unwrap_or_default(),
        sinks,
        rejects: rejects_report(plan, evidence, timeout),
    }
}

fn source_kind(plan: &Plan) -> &'static str {
    let facts = &plan.context().source;
    if facts.is_kafka {
        "kafka"
    } else if facts.is_mqtt {
        "mqtt"
    } else {
        "file"
    }
}

/// `None` if there is no partition, or the lag of one is unknown.
fn total_lag(partitions: &[PartitionProgress]) -> Option<i64> {
    if partitions.is_empty() {
        return None;
    }
    partitions.iter().map(|partition| partition.lag).sum()
}

/// All sinks are asked at once, so that several which are down take no longer than one.
fn inspect_sinks(plan: &Plan, timeout: Duration) -> Vec<Result<SinkInspection>> {
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for sink in 0..plan.sinks.len() {
            let plan = plan.clone();
            let inspect = move || plan.inspect_sink(sink);
            threads.push(scope.spawn(move || deadline::within(timeout, TIMED_OUT, inspect)));
        }
        let answers = threads.into_iter().map(|thread| thread.join());
        answers
            .map(|answer| answer.expect("waiting does not panic"))
            .collect()
    })
}

fn ask_source(
    plan: &Plan,
    stored: Vec<Option<StoredPositions>>,
    timeout: Duration,
) -> Result<SourceStatus> {
    let mut plan = plan.clone();
    if !plan.source.reads_files() {
        return deadline::within(timeout, TIMED_OUT, move || {
            plan.source.status(&plan, &stored)
        });
    }
    // Counting records needs a definition, and takes as long as the files are large.
    plan.adopt_subject()?;
    if !plan.decoding.has_definition() {
        let sample = plan.source.sample(&plan, Duration::ZERO)?;
        if let Some(inferred) = plan.decoding.infer_quietly(sample.sample())? {
            plan.adopt(inferred.definition, &inferred.format);
        }
    }
    plan.source.status(&plan, &stored)
}

/// What the sinks alone know, for a source that cannot be asked.
fn without_source(plan: &Plan, stored: &[Option<StoredPositions>]) -> SourceStatus {
    let mut status = SourceStatus::default();
    for stored in stored {
        let mut progress = SinkProgress::default();
        if let Some(stored) = stored {
            progress.positions = stored.own.clone();
        }
        for (partition, position) in &progress.positions {
            if plan.source.reads_files() || *partition.topic == *VERSION_1_REPLAY_MARK {
                continue;
            }
            progress.partitions.push(PartitionProgress {
                name: PartitionName::Topic {
                    topic: partition.topic.to_string(),
                    partition: partition.index,
                },
                offset: Some(position.next),
                end: None,
                lag: None,
            });
        }
        status.sinks.push(progress);
    }
    status
}

fn rejects_report(plan: &Plan, evidence: Vec<SinkEvidence>, timeout: Duration) -> RejectsReport {
    let mut report = RejectsReport::default();
    match &plan.rejects {
        RejectsPlan::File(path) => report.file = Some(path.display().to_string()),
        RejectsPlan::Topic(topic, _) => report.topic = Some(topic.clone()),
        RejectsPlan::Nowhere => {}
    }
    let labels = plan.sinks.iter().map(|sink| sink.label.clone()).collect();
    match audit_rejects(plan, Audit::new(labels, evidence), timeout) {
        Ok(summary) => {
            report.causes = summary.outstanding.by_cause();
            report.outstanding = Some(report.causes.iter().map(|cause| cause.count).sum());
            report.uncommitted = summary.uncommitted.len();
            report.unreadable = summary.unreadable;
            report.error = summary.journal_error.map(|error| {
                format!("the count may include rejects that were already replayed: {error}")
            });
        }
        Err(error) => report.error = Some(error.to_string()),
    }
    report
}

fn audit_rejects(plan: &Plan, audit: Audit, timeout: Duration) -> Result<AuditSummary> {
    if let Some((topic, client)) = plan.rejects_topic()? {
        // A feed that has never run has not created the topic.
        let lines = topic_lines(topic, client, true);
        return deadline::within(timeout, TIMED_OUT, move || audit_lines(audit, lines));
    }
    match &plan.rejects {
        RejectsPlan::File(path) if is_regular_file(path)? => audit_lines(audit, file_lines(path)?),
        _ => Ok(audit.summary),
    }
}

/// Reading a pipe or a device would wait, or take rejects away from their reader.
fn is_regular_file(path: &Path) -> Result<bool> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        metadata => {
            let metadata = metadata.or_fail(format_args!("cannot read {}", path.display()))?;
            Ok(metadata.is_file())
        }
    }
}

fn audit_lines(mut audit: Audit, read_lines: ReadLines) -> Result<AuditSummary> {
    read_lines(&mut |line| {
        audit.take_line(line);
        true
    })?;
    Ok(audit.summary)
}

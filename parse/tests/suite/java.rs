//! Dates and numbers beside the installed JDK's.

use std::process::Command;

use crate::support::{decode, settings};

#[test]
fn dates_and_numbers_read_as_java_reads_them() {
    let oracle = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/Oracle.java");
    let output = Command::new("java")
        .args(["-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8", oracle])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let cases = String::from_utf8(output.stdout).unwrap();
    let mut differences = Vec::new();
    let mut two_readings = 0;
    for case in cases.lines() {
        let [locale, zone, pattern, text, java] =
            case.split('\t').collect::<Vec<_>>().try_into().unwrap();
        let mut settings = settings(
            "format = { field_separator = '|', quote = '' }",
            if zone.is_empty() {
                "v:double"
            } else {
                "v:timestamp"
            },
        );
        settings.format.locale = Some(locale.into());
        if !zone.is_empty() {
            (settings.format.time_zone, settings.format.date_format) =
                (Some(zone.into()), Some(pattern.into()));
        }
        let wanted = (!java.is_empty()).then(|| match zone {
            "" => java.parse::<f64>().unwrap().to_string(),
            _ => format!(
                "{:?}",
                arrow_array::temporal_conversions::timestamp_ms_to_datetime(java.parse().unwrap())
                    .unwrap()
            ),
        });
        // Enough copies to reach the vector path.
        let outcome = decode(&settings, &[format!("{text}\n").repeat(10)]);
        let is_iso = text.get(10..11) == Some("T") && pattern.starts_with("yyyy-MM-dd");
        if outcome.reasons().contains("versions of Java") {
            two_readings += 1;
        } else if outcome.rows
            != wanted
                .iter()
                .flat_map(|value| vec![value.clone(); 10])
                .collect::<Vec<_>>()
            && !(is_iso && wanted.is_none())
        {
            differences.push(format!(
                "{case}: wanted {wanted:?}, got {:?}",
                outcome.rows.last()
            ));
        }
    }
    assert!(
        cases.lines().count() > 15_000 && two_readings < 20,
        "{two_readings} numbers have two readings"
    );
    assert!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences[..differences.len().min(25)].join("\n")
    );
}

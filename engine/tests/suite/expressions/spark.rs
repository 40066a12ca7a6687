//! The values in `spark.jsonl` are Spark's own. `scripts/spark_values.py` describes that file, and makes it.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn expressions_give_what_spark_gives() {
    let lines = json_lines(include_str!("spark.jsonl"));
    let (head, cases) = lines.split_first().unwrap();
    let rows = head["rows"].as_array().unwrap();
    let site = Site::new();
    site.write("rows.json", head["rows"].to_string());

    let mut differences = Vec::new();
    for case in cases {
        let (expression, expected) = case.as_array().unwrap().split_first().unwrap();
        let mut values = vec![json!("FAULT"); rows.len()];
        for event in events(&site, &head["schema"], expression) {
            values[event["n"].as_u64().unwrap() as usize] = event["v"].clone();
        }
        if !are_same(&values, expected) {
            differences.push(format!("{case}, but here {}", Value::from(values)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// JSON's strings are TOML's too.
fn events(site: &Site, schema: &Value, expression: &Value) -> Vec<Value> {
    let format = format!("[format]\ntype = 'json'\nschema = {schema}");
    let step = format!(
        "[[steps]]\ntype = 'compute'\nfields = [{{ name = 'v', expression = {expression} }}]"
    );
    site.write("feed.toml", format!("{format}\n{step}"));
    // Polling for the end of so many short runs would take longer than they do.
    let output = site
        .command("parse --feed feed.toml rows.json")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(0 | 3)), "{stderr}");
    json_lines(str::from_utf8(&output.stdout).unwrap())
}

fn are_same(ours: &[Value], sparks: &[Value]) -> bool {
    let is_same = |(our, spark): (&Value, &Value)| match our.as_f64().zip(spark.as_f64()) {
        // Java's and Rust's functions of doubles may differ in the last digit.
        Some((one, other)) if our.is_f64() || spark.is_f64() => {
            (one - other).abs() <= 1e-15 * other.abs()
        }
        _ => our == spark,
    };
    ours.len() == sparks.len() && ours.iter().zip(sparks).all(is_same)
}

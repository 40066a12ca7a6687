//! The steps `filter` and `compute`, a sink's `where`, and expressions in `select`, through the program.

mod delivery;
mod limits;
mod manual;
mod mistakes;
mod names;
mod places;

use serde_json::Value;

use crate::support::*;

/// A `[format]` for JSON with these fields, in Spark's DDL.
fn json_format(ddl: &str) -> String {
    format!("[format]\ntype = 'json'\nschema = '{ddl}'\n")
}

fn filter(condition: &str) -> String {
    format!(
        "[[steps]]\ntype = 'filter'\nwhere = {}\n",
        toml::Value::from(condition)
    )
}

/// Computes fields from their names and expressions.
fn compute(fields: &[(&str, &str)]) -> String {
    let mut text = String::from("[[steps]]\ntype = 'compute'\n");
    for (name, expression) in fields {
        let expression = toml::Value::from(*expression);
        text += &format!("[[steps.fields]]\nname = '{name}'\nexpression = {expression}\n");
    }
    text
}

/// Runs `parse` on one input, and also returns the rejects.
fn parse(feed: &str, input: &str) -> (Ran, Vec<Value>) {
    let site = Site::with_feed(feed);
    site.write("data", input);
    let ran = site.run("parse --feed feed.toml --rejects rejects data");
    (ran, json_lines(&site.read("rejects")))
}

/// One member of each of several objects.
fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

//! Writes the feed file that `infer` prints. It holds no secret, since it is meant to be shared and kept.

use geosluice_parse::{GeometrySettings, Settings};
use toml::{Table, Value};

use super::proposal::Proposal;
use crate::observe::log;
use crate::plan::definition::{definition_keys, field_list, to_table};

/// A key holds a secret if its name, in capitals and with `_` between words, has one of these.
const SECRET_WORDS: [&str; 8] = [
    "PASS",
    "JAAS",
    "SECRET",
    "USER_INFO",
    "KEY_PEM",
    "KEYSTORE_KEY",
    "TOKEN",
    "OAUTH",
];

/// The user's keys, with each secret replaced by the name of a variable.
pub fn shareable(stated_keys: &Table) -> Table {
    let mut table = stated_keys.clone();
    for variable in move_secrets_to_environment(&mut table) {
        log::warn_once(format!(
            "a secret was left out of the feed file; set the environment variable {variable} to \
             its value"
        ));
    }
    table
}

/// `stated_keys` are the user's. Their format, definition and geometry are replaced by those of `settings`.
pub fn feed_file(stated_keys: &Table, settings: &Settings, proposal: &Proposal) -> String {
    let mut table = stated_keys.clone();
    table.remove("definition");
    table.remove("geometry");
    let own_steps = table.remove("steps");
    let mut format = to_table(&settings.format);
    // The definition takes the place of DDL. Any other schema stays where the user has it.
    format.remove("schema");
    let stated_schema = stated_keys
        .get("format")
        .and_then(|keys| keys.get("schema"));
    if let Some(schema) = stated_schema
        && settings.format.kind().has_own_schema_language()
    {
        format.insert("schema".into(), schema.clone());
    }
    table.insert("format".into(), format.into());

    let mut text = format!(
        "{table}\n[definition]\n{}",
        definition_keys(&settings.definition)
    );
    let geometry = geometry_keys(&settings.geometry);
    if !geometry.is_empty() {
        text += &format!(
            "\n{}",
            Table::from_iter([("geometry".into(), geometry.into())])
        );
    }
    if !proposal.computed.is_empty() {
        text += "\n[[steps]]\ntype = \"compute\"\n";
        // A step of the user's may have the default name.
        if own_steps.is_some() {
            text += "name = \"inferred\"\n";
        }
        text += &field_list(&proposal.computed);
    }
    if let Some(steps) = own_steps {
        text += &format!("\n{}", Table::from_iter([("steps".into(), steps)]));
    }
    if let Some(axes) = &proposal.projected {
        let commented = to_table(axes).to_string().replace('\n', "\n# ");
        text += &format!(
            "\n# These coordinates are not in degrees. Set their WKID, and uncomment these lines.\n\
             # [geometry]\n# {commented}spatial_reference = 3857\n"
        );
    }
    text
}

/// With each WKID as a number, as users write it.
fn geometry_keys(geometry: &GeometrySettings) -> Table {
    let mut keys = to_table(geometry);
    for key in ["spatial_reference", "transform_to"] {
        if let Some(value) = keys.get_mut(key)
            && let Some(Ok(code)) = value.as_str().map(str::parse)
        {
            *value = Value::Integer(code);
        }
    }
    keys
}

/// Replaces each secret with `{ env = "NAME" }`, and returns the names.
fn move_secrets_to_environment(file: &mut Table) -> Vec<String> {
    let mut variables = Vec::new();
    for (key, value) in file.iter_mut() {
        match value {
            // The name of a sink says nothing of what its keys hold.
            Value::Table(sinks) if key == "sinks" => {
                for (name, sink) in sinks.iter_mut() {
                    move_secrets(&format!("GEOSLUICE_SINKS_{name}"), "", sink, &mut variables);
                }
            }
            Value::Array(steps) if key == "steps" => {
                for (index, step) in steps.iter_mut().enumerate() {
                    move_secrets(
                        &format!("GEOSLUICE_STEPS_{index}"),
                        "",
                        step,
                        &mut variables,
                    );
                }
            }
            _ => move_secrets("GEOSLUICE", key, value, &mut variables),
        }
    }
    variables
}

/// `keys` lead to `value`, with `_` between them. A variable's name is `prefix` and those.
fn move_secrets(prefix: &str, keys: &str, value: &mut Value, variables: &mut Vec<String>) {
    if let Value::Table(table) = value {
        for (key, inner) in table.iter_mut() {
            // These already point elsewhere.
            if key != "env" && key != "file" {
                let longer = format!("{keys}_{key}");
                move_secrets(prefix, longer.trim_start_matches('_'), inner, variables);
            }
        }
    } else if is_secret(&variable_name(keys), value) {
        let name = variable_name(&format!("{prefix}_{keys}"));
        *value = Table::from_iter([("env".into(), name.clone().into())]).into();
        variables.push(name);
    }
}

fn variable_name(text: &str) -> String {
    text.to_uppercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// `keys` are as in a variable's name.
fn is_secret(keys: &str, value: &Value) -> bool {
    if keys.contains("URL") || keys.ends_with("BROKERS") {
        let text = value.to_string();
        if text.contains('@') || text.contains("password") {
            return true;
        }
    }
    // Properties that stand in one text may hold anything.
    keys.ends_with("PROPERTIES") || SECRET_WORDS.iter().any(|word| keys.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secrets_of_named_sinks_are_moved_whatever_their_names() {
        let text = "[sinks.file]\nurl = 'postgresql://me:sesame@db'\n\
                    [sinks.passengers]\ntable = 'people'\nauth = { password = 'sesame' }";
        let mut file: Table = text.parse().unwrap();
        assert_eq!(
            move_secrets_to_environment(&mut file),
            [
                "GEOSLUICE_SINKS_FILE_URL",
                "GEOSLUICE_SINKS_PASSENGERS_AUTH_PASSWORD"
            ]
        );
        assert!(!file.to_string().contains("sesame"));
        assert!(file.to_string().contains("people"));
    }

    #[test]
    fn the_secrets_of_steps_are_moved() {
        let text = "[[steps]]\nurl = 'postgresql://me:sesame@db'\n[[steps]]\nauth = { password = 'sesame' }";
        let mut file: Table = text.parse().unwrap();
        assert_eq!(
            move_secrets_to_environment(&mut file),
            ["GEOSLUICE_STEPS_0_URL", "GEOSLUICE_STEPS_1_AUTH_PASSWORD"]
        );
        assert!(!file.to_string().contains("sesame"));
    }
}

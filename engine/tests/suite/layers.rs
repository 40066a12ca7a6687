//! Checks that the engine's imports go one way, in the order that `lib.rs` states.

use crate::support::repository;

/// Each source file's path under `engine/src`, with its code and none of its comments.
fn sources() -> Vec<(String, String)> {
    let folder = repository().join("engine/src");
    let pattern = format!(
        "{}/**/*.rs",
        glob::Pattern::escape(&folder.to_string_lossy())
    );
    let mut sources = Vec::new();
    for path in glob::glob(&pattern).unwrap().flatten() {
        let text = std::fs::read_to_string(&path).unwrap();
        let code: Vec<_> = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        let name = path.strip_prefix(&folder).unwrap().display().to_string();
        sources.push((name, code.join("\n")));
    }
    sources
}

/// The word that follows each `prefix`.
fn words_after<'a>(prefix: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).map(first_word)
}

fn first_word(text: &str) -> &str {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.next().unwrap()
}

#[test]
fn a_module_imports_only_those_before_it() {
    let comment = include_str!("../../src/lib.rs");
    let (_, list) = comment.split_once("only those before it:").unwrap();
    let order: Vec<_> = list.split('`').skip(1).step_by(2).collect();
    let rank = |module: &str| {
        let position = order.iter().position(|stated| *stated == module);
        position.unwrap_or_else(|| panic!("`{module}` is not in the list in lib.rs"))
    };
    for (path, code) in sources() {
        for imported in words_after("crate::", &code) {
            assert!(
                rank(imported) <= rank(first_word(&path)),
                "{path} imports `{imported}`"
            );
        }
    }
}

#[test]
fn connectors_do_not_import_each_other() {
    let folder = repository().join("engine/src/connectors");
    for (path, code) in sources() {
        let Some(own) = path.strip_prefix("connectors/").map(first_word) else {
            continue;
        };
        for imported in words_after("crate::connectors::", &code) {
            let is_connector = folder.join(imported).is_dir();
            assert!(
                imported == own || !is_connector,
                "{path} imports `{imported}`"
            );
        }
    }
}

#[test]
fn the_runtime_names_no_client_and_nothing_below_the_plan_sees_toml() {
    for (path, code) in sources() {
        let module = first_word(&path);
        if module == "runtime" {
            for client in ["rdkafka", "postgres::", "rumqttc"] {
                assert!(!code.contains(client), "{path} names {client}");
            }
        }
        if !["plan", "import", "commands"].contains(&module) {
            assert!(!code.contains("toml::"), "{path} names toml");
        }
    }
}

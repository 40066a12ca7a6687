//! Checks that imports between the crate's top-level modules go one way, in the order of the table
//! in `lib.rs`.

use std::fs;
use std::path::{Path, PathBuf};

const LIB: &str = include_str!("../../src/lib.rs");

/// The modules in the table of `lib.rs`, lowest first.
fn stated_order() -> Vec<&'static str> {
    LIB.lines()
        .filter_map(|line| line.strip_prefix("//! | `"))
        .map(first_word)
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
}

fn first_word(text: &str) -> &str {
    words(text).next().unwrap_or_default()
}

/// The module that `crate::name` leads to: `name` itself, or the module that `lib.rs` re-exports it from.
fn module_of<'a>(name: &'a str, order: &[&str]) -> &'a str {
    if order.contains(&name) {
        return name;
    }
    for rest in LIB.split("pub use ").skip(1) {
        let (path, _) = rest.split_once(';').unwrap();
        if words(path).any(|word| word == name) {
            return first_word(path);
        }
    }
    panic!("`crate::{name}` is neither in the table of lib.rs nor re-exported there");
}

/// The first segment of each path after `crate::`, including each path in `crate::{a, b::c}`.
fn names_after_crate(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        names.push(first_word(rest));
        if !rest.starts_with('{') {
            continue;
        }
        let mut depth = 0;
        for (position, character) in rest.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 1 => break,
                '}' => depth -= 1,
                ',' if depth == 1 && !rest[position + 1..].trim_start().starts_with('}') => {
                    names.push(first_word(&rest[position..]));
                }
                _ => {}
            }
        }
    }
    names
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    fs::read_dir(path)
        .unwrap()
        .flat_map(|entry| files_under(&entry.unwrap().path()))
        .collect()
}

fn code_without_comments(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    lines.join("\n")
}

#[test]
fn a_module_imports_only_those_before_it() {
    let order = stated_order();
    let rank = |module: &str| {
        let position = order.iter().position(|stated| *stated == module);
        position.unwrap_or_else(|| panic!("add `{module}` to the table in lib.rs"))
    };
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut violations = Vec::new();
    for file in files_under(&sources) {
        let path = file.strip_prefix(&sources).unwrap().to_str().unwrap();
        let module = first_word(path);
        if module == "lib" || !path.ends_with(".rs") {
            continue;
        }
        let own_rank = rank(module);
        for name in names_after_crate(&code_without_comments(&file)) {
            let imported = module_of(name, &order);
            if rank(imported) > own_rank {
                violations.push(format!("{path} imports `{imported}`"));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn imports_are_found_in_groups_and_through_re_exports() {
    let code = "use crate::{Decoder, value::{civil, trim}, ddl,\n}; crate::slab::Cell::NULL";
    let order = stated_order();
    let modules: Vec<_> = names_after_crate(code)
        .into_iter()
        .map(|name| module_of(name, &order))
        .collect();
    assert_eq!(modules, ["decoder", "value", "definition", "slab"]);
}

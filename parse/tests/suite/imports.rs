//! Checks that imports between the crate's top-level modules go one way, in the order of the table
//! in `lib.rs`, and that no sibling modules at any depth, here or in the engine, import each other in a circle.

use std::collections::BTreeSet;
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

/// Every path in the code, with groups written out: `a::{b, c}` gives `a::b` and `a::c`.
fn paths_in(code: &str) -> Vec<String> {
    let ends_path = |character: char| !character.is_alphanumeric() && !"_:".contains(character);
    let mut open_groups: Vec<String> = Vec::new();
    let mut paths = Vec::new();
    for piece in code.split_inclusive(ends_path) {
        let prefix = open_groups.last().map_or("", String::as_str);
        let path = format!("{prefix}{}", piece.trim_end_matches(ends_path));
        if piece.ends_with("::{") {
            open_groups.push(path);
        } else if path != prefix {
            paths.push(path);
        }
        if piece.ends_with('}') {
            open_groups.pop();
        }
    }
    paths
}

/// A module is named by its folder, or by its file without `.rs`.
fn file_of(module: &Path) -> Option<PathBuf> {
    let candidates = [
        module.join("mod.rs"),
        module.join("lib.rs"),
        module.with_extension("rs"),
    ];
    candidates.into_iter().find(|file| file.is_file())
}

/// Unit tests are left out, since `super` has another meaning in them.
fn code_of(module: &Path) -> String {
    let code = code_without_comments(&file_of(module).unwrap());
    code.split("\nmod tests {").next().unwrap().to_owned()
}

/// The module that defines what `path` means in the module `start`. Re-exports are followed.
fn defining_module(sources: &Path, start: &Path, path: &str) -> PathBuf {
    let mut module = start.to_owned();
    for name in words(path).filter(|name| *name != "self") {
        if name == "crate" {
            module = sources.to_owned();
        } else if name == "super" {
            module.pop();
        } else if file_of(&module.join(name)).is_some() {
            module.push(name);
        } else if module != start
            && let Some(import) = import_of(name, &module)
        {
            return defining_module(sources, &module, &import);
        } else {
            break;
        }
    }
    module
}

/// The path by which a `use` brings `name` into the module.
fn import_of(name: &str, module: &Path) -> Option<String> {
    code_of(module)
        .split(';')
        .filter(|statement| words(statement).any(|word| word == "use"))
        .flat_map(paths_in)
        .find(|path| path.ends_with(&format!("::{name}")))
}

/// The two siblings that hold these modules, unless one of the modules holds the other.
fn siblings_holding(from: &Path, to: &Path) -> Option<(PathBuf, PathBuf)> {
    let parent = from.ancestors().find(|module| to.starts_with(module))?;
    let child_holding = |module: &Path| {
        let name = module.strip_prefix(parent).ok()?.iter().next()?;
        Some(parent.join(name))
    };
    Some((child_holding(from)?, child_holding(to)?))
}

/// The imports between sibling modules that are part of a circle.
fn circles_in(sources: &Path) -> BTreeSet<(PathBuf, PathBuf)> {
    let mut imports = BTreeSet::new();
    for file in files_under(sources) {
        let module = match file.file_name().unwrap().to_str().unwrap() {
            "lib.rs" | "mod.rs" => file.parent().unwrap().to_owned(),
            name if name.ends_with(".rs") => file.with_extension(""),
            _ => continue,
        };
        for path in paths_in(&code_of(&module)) {
            if path.starts_with("crate::") || path.starts_with("super::") {
                let imported = defining_module(sources, &module, &path);
                imports.extend(siblings_holding(&module, &imported));
            }
        }
    }
    // An import can be part of a circle only if one import leads to it and another follows it.
    loop {
        let before = imports.clone();
        imports.retain(|(from, to)| {
            before.iter().any(|(_, imported)| imported == from)
                && before.iter().any(|(importer, _)| importer == to)
        });
        if imports == before {
            return imports;
        }
    }
}

#[test]
fn sibling_modules_do_not_import_each_other_in_a_circle() {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    for sources in ["parse/src", "engine/src"] {
        let circles = circles_in(&workspace.join(sources));
        assert!(circles.is_empty(), "these form circles: {circles:#?}");
    }
}

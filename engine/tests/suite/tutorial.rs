//! The tutorial's commands work as they are written, and print what it shows.

use std::path::Path;
use std::process::Command;

use regex::Regex;

use crate::support::*;

const TUTORIAL: &str = include_str!("../../../docs/tutorial.md");
/// Follows the output of each block of commands.
const SEPARATOR: &str = "--- end of block ---";

/// A block of commands, with the output that the page shows after it.
struct Step {
    commands: String,
    shown: Option<String>,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step {
                commands: commands.to_owned(),
                shown: None,
            }),
            ("text", shown) => steps.last_mut().unwrap().shown = Some(shown.to_owned()),
            (language, _) => panic!("a block of {language} would not be tested"),
        }
    }
    steps
}

/// Leaves out blank lines, and spaces at the ends of lines.
fn trimmed(text: &str) -> String {
    let lines = text.lines().map(str::trim_end);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    lines.join("\n")
}

/// In what is `shown`, three dots stand for any text.
fn matches(shown: &str, printed: &str) -> bool {
    let parts: Vec<_> = trimmed(shown).split("...").map(regex::escape).collect();
    let pattern = format!("(?s)^{}$", parts.join(".*"));
    Regex::new(&pattern).unwrap().is_match(&trimmed(printed))
}

#[test]
fn every_command_succeeds_and_prints_what_is_shown() {
    // The page's own start must find the servers that other tests use.
    brokers();
    Database::with_postgis();
    // Topics and tables get names of their own, of the same length so that columns stay aligned.
    let name = format!("t{:07x}", fastrand::u32(..1 << 28));
    let steps = steps(&TUTORIAL.replace("tutorial", &name));
    let mut script = "exec 2>&1\nset -euo pipefail\n".to_owned();
    for step in &steps {
        script += &format!("{}echo '{SEPARATOR}'\n", step.commands);
    }

    let site = Site::new();
    site.write("script", script);
    std::os::unix::fs::symlink(repository().join("scripts"), site.path("scripts")).unwrap();
    let program = site.command("").get_program().to_owned();
    let program_folder = Path::new(&program).parent().unwrap().display();
    let path = format!("{program_folder}:{}", std::env::var("PATH").unwrap());
    let mut shell = Command::new("bash");
    shell
        .arg("script")
        .env("PATH", path)
        .current_dir(site.path(""));
    let running = site.spawn(&mut shell, None);
    // Each block gets the time that a whole program usually has.
    for finished in 1..=steps.len() {
        let count = || running.stdout().matches(SEPARATOR).count();
        let what = format!("block {finished} has finished, after: {}", running.stdout());
        running.wait_until(&what, || count() >= finished);
    }
    let ran = running.wait().expect(0);

    for (step, printed) in steps.iter().zip(ran.stdout.split(SEPARATOR)) {
        if let Some(shown) = &step.shown {
            assert!(
                matches(shown, printed),
                "{}printed:{printed}but the page shows:\n{shown}",
                step.commands
            );
        }
    }
}

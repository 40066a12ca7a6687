//! Runs the real program against real services.

mod cluster;
mod kafka;
mod program;
mod s3;
mod services;
mod stores;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use cluster::*;
pub use kafka::*;
pub use program::*;
pub use s3::*;
pub use services::*;
pub use stores::*;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .to_owned()
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn script(name: &str) -> Command {
    Command::new(repository().join("scripts").join(name))
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}-{:08x}", fastrand::u32(..))
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// The definition of `record`, to end a feed file with.
pub const DEFINITION: &str = r#"
[definition]
fields = [{ name = "id", type = "long", tag = "track_id" }, { name = "x", type = "double" }, { name = "y", type = "double" }]
[geometry]
x = "x"
y = "y"
"#;

pub fn record(id: i64) -> String {
    format!("{id},{}.5,-{}.25\n", id % 180, id % 90)
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

/// Ends a test's other threads even if it fails, as their scope would otherwise wait for ever.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

//! Writes messages for the operator to standard error, as plain text or as JSON.
//!
//! On a terminal, a status line can stay below the messages. Whatever writes there holds that
//! line's lock, clears the line first and draws it again afterwards, so the two never run together.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Returns to the start of a terminal's line and empties it.
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Plain,
    /// One object a line, with time, level and message
    Json,
}

static FORMAT: OnceLock<LogFormat> = OnceLock::new();
static STATUS_LINE: Mutex<String> = Mutex::new(String::new());

/// Only the first call has an effect.
pub fn set_format(format: LogFormat) {
    FORMAT.get_or_init(|| format);
}

pub fn has_status_line() -> bool {
    FORMAT.get() != Some(&LogFormat::Json) && std::io::stderr().is_terminal()
}

/// Replaces the line that stays below all messages.
pub fn status_line(text: &str) {
    let mut shown = STATUS_LINE.lock().unwrap();
    if shown.is_empty() && text.is_empty() {
        return;
    }
    text.clone_into(&mut shown);
    write_stderr(&format!("{CLEAR_LINE}{text}"));
}

/// Runs `print` with the status line cleared, and then draws that line again.
pub fn above_status_line<T>(print: impl FnOnce() -> T) -> T {
    let status = STATUS_LINE.lock().unwrap();
    if !status.is_empty() {
        write_stderr(CLEAR_LINE);
    }
    let printed = print();
    write_stderr(&status);
    printed
}

fn write_stderr(text: &str) {
    // There is nowhere to report that standard error is closed.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn write(level: &str, message: impl Display) {
    // A message may quote input, whose control characters must not reach the terminal.
    let message = message.to_string().replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{FFFD}",
    );
    let line = match FORMAT.get() {
        Some(LogFormat::Json) => {
            let time = jiff::Timestamp::now().to_string();
            let object = serde_json::json!({ "time": time, "level": level, "message": message });
            format!("{object}\n")
        }
        _ if level == "info" => format!("{message}\n"),
        _ => format!("{level}: {message}\n"),
    };
    above_status_line(|| write_stderr(&line));
}

pub fn info(message: impl Display) {
    write("info", message);
}

pub fn warn(message: impl Display) {
    write("warning", message);
}

/// Warns unless this very message was logged before. It suits warnings about settings, which every
/// new client reads again.
pub fn warn_once(message: String) {
    write_once("warning", message);
}

pub fn info_once(message: String) {
    write_once("info", message);
}

fn write_once(level: &str, message: String) {
    static LOGGED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut logged = LOGGED.lock().unwrap();
    if !logged.contains(&message) {
        write(level, &message);
        logged.push(message);
    }
}

pub fn error(message: impl Display) {
    write("error", message);
}

/// Lets one warning of each kind `K` through every ten seconds, and counts those it suppresses.
pub struct Throttle<K>(Mutex<HashMap<K, QuietPeriod>>);

struct QuietPeriod {
    ends_at: Instant,
    suppressed: u64,
}

impl<K> Default for Throttle<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq> Throttle<K> {
    pub fn warn(&self, kind: K, message: impl Display) {
        const PERIOD: Duration = Duration::from_secs(10);
        let now = Instant::now();
        let mut kinds = self.0.lock().unwrap();
        let quiet = kinds.entry(kind).or_insert(QuietPeriod {
            ends_at: now,
            suppressed: 0,
        });
        if now < quiet.ends_at {
            quiet.suppressed += 1;
            return;
        }
        quiet.ends_at = now + PERIOD;
        match std::mem::take(&mut quiet.suppressed) {
            0 => warn(message),
            suppressed => warn(format_args!("{message} (and {suppressed} like it)")),
        }
    }
}

//! Messages for the operator, on standard error.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Returns to the start of a terminal's line and empties it.
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Style {
    #[default]
    Plain,
    /// One object a line, with time, level and message
    Json,
}

static STYLE: OnceLock<Style> = OnceLock::new();
static STATUS_LINE: Mutex<String> = Mutex::new(String::new());

pub fn set_style(style: Style) {
    STYLE.get_or_init(|| style);
}

pub fn has_status_line() -> bool {
    STYLE.get() != Some(&Style::Json) && std::io::stderr().is_terminal()
}

/// Replaces the line that stays below all messages.
pub fn status_line(text: &str) {
    let mut shown = STATUS_LINE.lock().unwrap();
    if !(shown.is_empty() && text.is_empty()) {
        text.clone_into(&mut shown);
        put(&format!("{CLEAR_LINE}{text}"));
    }
}

/// Has `print` write to the terminal without running into the status line.
pub fn above_status_line<T>(print: impl FnOnce() -> T) -> T {
    let status = STATUS_LINE.lock().unwrap();
    put(if status.is_empty() { "" } else { CLEAR_LINE });
    let printed = print();
    put(&status);
    printed
}

fn put(text: &str) {
    // There is nowhere to report that standard error is closed.
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn write(level: &str, message: impl Display) {
    // Data can hold terminal escapes.
    let message = message.to_string().replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{FFFD}",
    );
    let line = match STYLE.get() {
        Some(Style::Json) => {
            let time = jiff::Timestamp::now().to_string();
            format!(
                "{}\n",
                serde_json::json!({ "time": time, "level": level, "message": message })
            )
        }
        _ if level == "info" => format!("{message}\n"),
        _ => format!("{level}: {message}\n"),
    };
    above_status_line(|| put(&line));
}

pub fn info(message: impl Display) {
    write("info", message);
}

pub fn warn(message: impl Display) {
    write("warning", message);
}

/// For settings, which each client reads anew.
pub fn warn_once(message: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock().unwrap();
    if !said.contains(&message) {
        warn(&message);
        said.push(message);
    }
}

pub fn error(message: impl Display) {
    write("error", message);
}

/// Lets one warning of each kind through every ten seconds.
pub struct Throttle<K>(Mutex<HashMap<K, (Instant, u64)>>);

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
        let (quiet_until, held) = kinds.entry(kind).or_insert((now, 0));
        if now < *quiet_until {
            return *held += 1;
        }
        *quiet_until = now + PERIOD;
        match std::mem::take(held) {
            0 => warn(message),
            held => warn(format_args!("{message} (and {held} like it)")),
        }
    }
}

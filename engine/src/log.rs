//! Messages for the operator, on standard error.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::io::Write;
use std::sync::Mutex;
use std::time::{Duration, Instant};

fn write(level: &str, message: impl Display) {
    // Data can hold terminal escapes.
    let message = message.to_string().replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{FFFD}");
    let line = if level == "info" { format!("{message}\n") } else { format!("{level}: {message}\n") };
    // There is nowhere to report that standard error is closed.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub fn info(message: impl Display) {
    write("info", message);
}

pub fn warn(message: impl Display) {
    write("warning", message);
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
        let (now, mut kinds) = (Instant::now(), self.0.lock().unwrap());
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

//! The `geosluice` program. It is a library only so that its tests, benchmarks and fuzzers can reach inside.

pub mod commands;
pub mod config;
mod cores;
mod deadline;
mod durable;
pub mod encode;
mod envelope;
mod error;
pub mod fleet;
mod geoevent;
mod http;
pub mod kafka;
pub mod ledger;
mod log;
mod metrics;
pub mod passes;
mod pipeline;
pub mod position;
mod registry;
mod rejects;
mod select;
pub mod sink;
mod source;
mod state;
mod stop;
mod tls;

pub use error::{Error, Result};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Eight hexadecimal digits that tell texts apart without showing them.
fn short_digest(text: &str) -> String {
    hex(&openssl::sha::sha256(text.as_bytes())[..4])
}

/// Quotes text for a command that the user is advised to run.
fn shell_word(text: &str) -> String {
    if text
        .chars()
        .all(|c| c.is_alphanumeric() || "/._-=".contains(c))
    {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn uuid(value: u128) -> String {
    let hex = format!("{value:032x}");
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

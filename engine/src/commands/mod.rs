//! The command line.

mod demo;
mod infer;
mod parse;
mod replay;
mod run;
mod seek;
mod status_line;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::Overrides;
use crate::log;

/// Reads delimited text, JSON or Avro from Kafka, and delivers typed, located events.
#[derive(Parser)]
#[command(name = "geosluice", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    overrides: Overrides,
    /// How to write messages to standard error
    #[arg(long, global = true, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: log::Style,
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole pipeline on a built-in cluster and a simulated fleet
    Demo(demo::Args),
    /// Run feeds until they are stopped or reach their end
    Run(run::Args),
    /// Decode files or standard input, each as one message
    Parse(parse::Args),
    /// Sample a topic or a file, and print a feed file that reads it
    Infer(infer::Args),
    /// Move a stopped feed's saved position
    Seek(seek::Args),
    /// Send rejected records through the mended feed, each once
    Replay(replay::Args),
}

/// How a command ended that did not fail.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Finish {
    Clean,
    WithRejects,
}

pub fn main() -> ExitCode {
    let Cli { command, overrides, log_format } = Cli::parse();
    log::set_style(log_format);
    let outcome = match command {
        Command::Demo(args) => demo::run(&args, &overrides),
        Command::Run(args) => run::run(&args, &overrides),
        Command::Parse(args) => parse::run(&args, &overrides),
        Command::Infer(args) => infer::run(&args, &overrides),
        Command::Seek(args) => seek::run(&args, &overrides),
        Command::Replay(args) => replay::run(&args, &overrides),
    };
    ExitCode::from(match outcome {
        Ok(Finish::Clean) => 0,
        Ok(Finish::WithRejects) => 3,
        Err(error) => {
            log::error(&error);
            error.exit_code()
        }
    })
}

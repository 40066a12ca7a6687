//! The command line.

mod demo;
mod parse;
mod run;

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
}

#[derive(Subcommand)]
enum Command {
    /// Run the whole pipeline on a built-in cluster and a simulated fleet
    Demo(demo::Args),
    /// Run feeds until they are stopped or reach their end
    Run(run::Args),
    /// Decode files or standard input, each as one message
    Parse(parse::Args),
}

/// How a command ended that did not fail.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Finish {
    Clean,
    WithRejects,
}

pub fn main() -> ExitCode {
    let Cli { command, overrides } = Cli::parse();
    let outcome = match command {
        Command::Demo(args) => demo::run(&args, &overrides),
        Command::Run(args) => run::run(&args, &overrides),
        Command::Parse(args) => parse::run(&args, &overrides),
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

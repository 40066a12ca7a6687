//! Parses the command line, runs the command, and turns its outcome into an exit code.
//!
//! Each command is a module with its `Args` and a `run` function.

mod axes;
mod check;
mod demo;
mod import;
mod infer;
mod parse;
mod rejects;
mod replay;
mod run;
mod seek;
mod status;
mod status_line;
mod table;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::{Doing, Result};
use crate::observe::log;
use crate::plan::{self, Overrides, Plan};
use crate::support::stop;

const EXAMPLES: &str = "\
Examples:
  geosluice demo
  geosluice infer --brokers localhost:9092 --topic positions > positions.toml
  geosluice check positions.toml
  geosluice run positions.toml --http 8080
  geosluice run positions.toml --set source.end=latest --set sink.type=geoparquet --set sink.path=lake
  geosluice status positions.toml --json
  geosluice parse --to geojson history.csv
  geosluice seek positions.toml --to 2025-01-31T12:00:00Z
  geosluice seek positions.toml --sink archive --to earliest
  geosluice replay positions.toml positions.rejects.jsonl

Exit codes: 0 success, 1 failure, 2 invalid arguments or configuration, 3 finished with rejected records.";

/// Reads delimited text, JSON, XML, Avro or Protobuf from Kafka, and delivers typed, located events.
#[derive(Parser)]
#[command(name = "geosluice", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    overrides: Overrides,
    /// The format of log messages on standard error
    #[arg(
        long,
        global = true,
        value_name = "FORMAT",
        value_enum,
        default_value_t
    )]
    log_format: log::LogFormat,
}

#[derive(Subcommand)]
enum Command {
    /// Run a feed of simulated vessels, with fences, alerts and a live map
    Demo(demo::Args),
    /// Run feeds until they are stopped or reach their end
    Run(run::Args),
    /// Decode files or standard input and print the events
    Parse(parse::Args),
    /// Sample a topic or a file, and print a feed file that reads it
    Infer(infer::Args),
    /// Validate a feed file and test its source, registry and sinks, without delivering anything
    Check(check::Args),
    /// Show a feed's offsets, lag, group members and outstanding rejects
    Status(status::Args),
    /// Reset the committed offsets of a stopped feed
    Seek(seek::Args),
    /// Send rejected records (dead letters) through the feed again, after a fix
    Replay(replay::Args),
    /// Convert a GeoEvent configuration export into definition and feed files
    Import(import::Args),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

/// The outcome of a command that succeeded.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Finish {
    Clean,
    WithRejects,
}

/// Loads feeds that will connect to their servers, and prepares their logins.
///
/// Call it before the process has a second thread.
fn load(paths: &[PathBuf], overrides: &Overrides) -> Result<Vec<Plan>> {
    let mut plans = Vec::new();
    for path in paths {
        let plan = Plan::load(Some(path), overrides)?;
        plan.require_name()?;
        plans.push(plan);
    }
    plan::prepare_logins(&plans)?;
    for plan in &mut plans {
        plan.adopt_subject()?;
    }
    Ok(plans)
}

fn load_one(path: &Path, overrides: &Overrides) -> Result<Plan> {
    let mut plans = load(&[path.to_owned()], overrides)?;
    Ok(plans.remove(0))
}

fn completions(shell: clap_complete::Shell) -> Result<Finish> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "geosluice", &mut script);
    std::io::stdout()
        .write_all(&script)
        .or_fail("cannot write to standard output")?;
    Ok(Finish::Clean)
}

pub fn main() -> ! {
    let Cli {
        command,
        overrides,
        log_format,
    } = Cli::parse();
    log::set_format(log_format);
    let outcome = match command {
        Command::Demo(args) => demo::run(&args, &overrides),
        Command::Run(args) => run::run(&args, &overrides),
        Command::Parse(args) => parse::run(&args, &overrides),
        Command::Infer(args) => infer::run(&args, &overrides),
        Command::Check(args) => check::run(&args, &overrides),
        Command::Import(args) => import::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Status(args) => status::run(&args, &overrides),
        Command::Seek(args) => seek::run(&args, &overrides),
        Command::Replay(args) => replay::run(&args, &overrides),
    };
    stop::exit(match outcome {
        Ok(Finish::Clean) => 0,
        Ok(Finish::WithRejects) => 3,
        Err(error) => {
            log::error(&error);
            error.exit_code()
        }
    })
}

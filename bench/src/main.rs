//! The Rust contenders of the benchmark. Each prints one JSON object; `bench/run` drives them.

mod checksum;
mod parse;

use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use geosluice::fleet::{Dialect, Fleet};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
enum Command {
    /// Print the workload
    Generate { dialect: Dialect, records: usize },
    /// Print the tables of a feed file that reads it
    Feed { dialect: Dialect },
    /// Parse a file from memory to typed columns with the point
    Parse { contender: parse::Contender, dialect: Dialect, file: PathBuf },
}

fn main() -> Result {
    match Command::parse() {
        Command::Generate { dialect, records } => {
            let (mut fleet, mut out) = (Fleet::reference(), std::io::BufWriter::new(std::io::stdout().lock()));
            (0..records).try_for_each(|_| out.write_all(dialect.line(&fleet.next_report()).as_bytes()))?;
        }
        Command::Feed { dialect } => println!("{}", dialect.feed()),
        Command::Parse { contender, dialect, file } => {
            println!("{}", parse::measure(contender, dialect, &std::fs::read(file)?)?)
        }
    }
    Ok(())
}

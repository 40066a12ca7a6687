//! The Rust contenders of the benchmark. Each prints one JSON object; `bench/run` drives them.

mod avro;
mod bare;
mod checksum;
mod delay;
mod fences;
mod fleet;
mod framed;
mod load;
mod parse;
mod protobuf;
mod steps;

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use geosluice_parse::Kernel;
use serde_json::json;

use crate::fleet::{Dialect, Fleet};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const PARTITIONS: i32 = 4;

#[derive(Parser)]
enum Command {
    /// Print the workload
    Generate { dialect: Dialect, records: usize },
    /// Print the tables of a feed file that reads it
    Feed { dialect: Dialect },
    /// Parse a file from memory to typed columns with the point
    Parse {
        contender: parse::Contender,
        dialect: Dialect,
        file: PathBuf,
        /// Another kernel than the fastest that this CPU has
        #[arg(long)]
        kernel: Option<String>,
    },
    /// The same with a feed file, whose steps run too
    Steps { feed: PathBuf, file: PathBuf },
    /// Tag the points of a file with the fences of a feed file
    Fences { feed: PathBuf, file: PathBuf },
    /// Print the name of that fastest kernel
    Kernel,
    /// Decode the workload as Avro messages, in the same way
    Avro {
        contender: parse::Contender,
        records: usize,
    },
    /// The same for Protobuf
    Protobuf { records: usize },
    /// Put the workload on a topic
    Fill {
        brokers: String,
        topic: String,
        messages: usize,
        records_each: usize,
        codec: String,
    },
    /// Put the reports of so many vehicles in the United States on a topic, keyed by vehicle
    FillTracks {
        brokers: String,
        topic: String,
        tracks: usize,
        first_record: usize,
        records: usize,
        records_each: usize,
    },
    /// Put messages of one long, repetitive record on a topic, with zstd
    FillCompressible {
        brokers: String,
        topic: String,
        messages: usize,
    },
    /// Stand before a broker, and delay what passes. Prints its own address
    Delay { broker: String, round_trip_ms: u64 },
    /// Send it at a steady rate
    Stream {
        brokers: String,
        topic: String,
        rate: u64,
        seconds: u64,
    },
    /// Measure how late the records of `stream` reach standard input
    Lateness { count: usize },
    /// Only consume. With no count of messages, print them
    Bare {
        brokers: String,
        topic: String,
        messages: Option<usize>,
        #[arg(short = 'X')]
        properties: Vec<String>,
    },
}

fn main() -> Result {
    match Command::parse() {
        Command::Generate { dialect, records } => {
            let mut fleet = Fleet::reference();
            let mut out = std::io::BufWriter::new(std::io::stdout().lock());
            for _ in 0..records {
                let line = dialect.line(&fleet.next_report());
                out.write_all(line.as_bytes())?;
            }
        }
        Command::Fill {
            brokers,
            topic,
            messages,
            records_each,
            codec,
        } => {
            let bytes = load::fill(&brokers, &topic, messages, records_each, &codec)?;
            println!("{}", json!({ "bytes": bytes }));
        }
        Command::FillTracks {
            brokers,
            topic,
            tracks,
            first_record,
            records,
            records_each,
        } => {
            let records = first_record..first_record + records;
            load::fill_tracks(&brokers, &topic, tracks, records, records_each)?;
        }
        Command::FillCompressible {
            brokers,
            topic,
            messages,
        } => load::fill_compressible(&brokers, &topic, messages)?,
        Command::Delay {
            broker,
            round_trip_ms,
        } => delay::serve(broker.parse()?, Duration::from_millis(round_trip_ms))?,
        Command::Stream {
            brokers,
            topic,
            rate,
            seconds,
        } => load::stream(&brokers, &topic, rate, seconds)?,
        Command::Lateness { count } => println!("{}", load::lateness(count)?),
        Command::Bare {
            brokers,
            topic,
            messages,
            properties,
        } => {
            let bytes = bare::consume(&brokers, &topic, messages, &properties)?;
            println!("{}", json!({ "bytes": bytes }));
        }
        Command::Avro { contender, records } => println!("{}", avro::measure(contender, records)?),
        Command::Protobuf { records } => println!("{}", protobuf::measure(records)?),
        Command::Steps { feed, file } => {
            println!("{}", steps::measure(&feed, &std::fs::read(file)?)?)
        }
        Command::Fences { feed, file } => {
            println!("{}", fences::measure(&feed, &std::fs::read(file)?)?)
        }
        Command::Kernel => println!("{}", Kernel::detect().name()),
        Command::Feed { dialect } => println!("{}", dialect.feed()),
        Command::Parse {
            contender,
            dialect,
            file,
            kernel,
        } => {
            let kernel = match kernel {
                Some(name) => Kernel::named(&name).ok_or("this CPU has no such kernel")?,
                None => Kernel::detect(),
            };
            let text = std::fs::read(file)?;
            println!("{}", parse::measure(contender, dialect, kernel, &text)?);
        }
    }
    Ok(())
}

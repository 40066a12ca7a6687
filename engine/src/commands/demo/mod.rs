//! `geosluice demo` runs a feed that needs no servers and no files.
//!
//! Simulated vessels in the Bay of Algeciras send CSV to librdkafka's mock cluster inside this process. An ordinary
//! feed reads it, tags it with fences and raises alerts.
//!
//! | Module | Job |
//! |---|---|
//! | [`route`] | Where a vessel is at a given time |
//! | [`traffic`] | The reports of all vessels, with their silences and bad records |
//! | [`feed`] | The feed that reads them |

mod feed;
mod route;
mod traffic;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord};

use self::feed::{DemoFeed, FenceFiles};
use self::traffic::{TIME_LAPSE, Traffic};
use super::{Finish, run};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::plan::Overrides;
use crate::runtime::sink::Stream;
use crate::support::stop::Stop;

const TOPIC: &str = "positions";
/// The mock cluster has no request that creates a topic, so the feed cannot create this one itself.
const STATE_TOPIC: &str = "geosluice-demo-state";
const PARTITIONS: i32 = 4;

#[derive(clap::Args)]
pub struct Args {
    /// Records a second
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=50_000))]
    rate: u32,
    /// Stop after this many seconds [default: run until Ctrl-C]
    #[arg(long)]
    seconds: Option<u32>,
    /// Print the events or the alerts [default: alerts on a terminal, otherwise events]
    #[arg(long, value_name = "STREAM", value_enum)]
    stream: Option<Stream>,
    #[command(flatten)]
    options: run::RunOptions,
}

pub(super) fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    const CANNOT_START: &str = "cannot start the built-in Kafka cluster";
    let cluster = MockCluster::new(1).or_fail(CANNOT_START)?;
    for topic in [TOPIC, STATE_TOPIC] {
        cluster
            .create_topic(topic, PARTITIONS, 1)
            .or_fail(CANNOT_START)?;
    }
    let brokers = cluster.bootstrap_servers();
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &brokers)
        // Otherwise each record stays in the producer's queue until its delivery report is polled.
        .set("delivery.report.only.error", "true")
        // The cluster keeps only 5 MiB of each partition, which is a few seconds at the highest rate.
        .set("compression.type", "lz4")
        .create()
        .or_fail(CANNOT_START)?;

    let traffic = Traffic::new(args.rate);
    let fences = FenceFiles::create()?;
    let feed = DemoFeed {
        brokers: &brokers,
        fences: &fences,
        gap: traffic.gap(),
        printed: args.stream.unwrap_or_else(|| default_stream(overrides)),
    };
    let plan = feed.plan(overrides)?;
    log::info(format_args!(
        "{} simulated vessels in the Bay of Algeciras send CSV through a built-in Kafka cluster. \
         They move at {TIME_LAPSE} times their real speed, and a few records are bad on purpose. Press Ctrl-C to stop.",
        traffic.vessel_count()
    ));

    let stop = Stop::on_signals()?;
    std::thread::scope(|scope| {
        scope.spawn(|| produce_reports(&producer, traffic, args, &stop));
        let mut options = args.options.clone();
        // Port 0 means any free port.
        options.http.get_or_insert("0".into());
        let finish = run::run_feeds(vec![plan], &options, &stop);
        stop.request();
        finish
    })
}

/// Events would scroll past too fast for a person to read.
fn default_stream(overrides: &Overrides) -> Stream {
    let mut assignments = overrides.set.iter();
    let has_own_sink = assignments.any(|set| feed::after_sink_key(set).is_some());
    if std::io::stdout().is_terminal() && !has_own_sink {
        Stream::Alerts
    } else {
        Stream::Events
    }
}

/// Produces at the given rate until the time is up or a stop is requested, and then stops the feed.
fn produce_reports(producer: &BaseProducer, mut traffic: Traffic, args: &Args, stop: &Stop) {
    let began = Instant::now();
    let is_time_up = || {
        args.seconds
            .is_some_and(|seconds| began.elapsed().as_secs() >= seconds.into())
    };
    let mut due_before = 0;
    while !stop.is_requested() && !is_time_up() {
        let due = (began.elapsed().as_secs_f64() * f64::from(args.rate)) as u64;
        // A process that was suspended catches up on one second at most.
        for _ in 0..(due - due_before).min(args.rate.into()) {
            let report = traffic.next_report(began.elapsed(), Timestamp::now());
            let record = BaseRecord::to(TOPIC)
                .key(report.vessel)
                .payload(&report.line);
            // A full queue only thins the simulation out.
            let _ = producer.send(record);
        }
        due_before = due;
        producer.poll(Duration::ZERO);
        std::thread::sleep(Duration::from_millis(10));
    }
    stop.request();
}

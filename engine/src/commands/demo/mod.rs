//! `geosluice demo` runs a feed that needs no servers.
//!
//! A simulated fleet sends CSV to librdkafka's mock cluster inside this process, and an ordinary feed reads it.

pub mod fleet;

use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord};

use self::fleet::{Dialect, Fleet};
use super::{Finish, run};
use crate::error::{Doing, Result};
use crate::observe::log;
use crate::plan::{Document, Overrides, Plan};
use crate::support::stop::Stop;

const TOPIC: &str = "positions";
const VEHICLES: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// Records a second
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=50_000))]
    rate: u32,
    /// Stop after this many seconds [default: run until Ctrl-C]
    #[arg(long)]
    seconds: Option<u32>,
    #[command(flatten)]
    options: run::RunOptions,
}

pub(super) fn run(args: &Args, overrides: &Overrides) -> Result<Finish> {
    const STARTING: &str = "cannot start the built-in cluster";
    let cluster = MockCluster::new(1).or_fail(STARTING)?;
    cluster.create_topic(TOPIC, 4, 1).or_fail(STARTING)?;
    let brokers = cluster.bootstrap_servers();
    let producer: BaseProducer = ClientConfig::new()
        .set("bootstrap.servers", &brokers)
        .create()
        .or_fail(STARTING)?;
    let plan = demo_plan(&brokers, overrides)?;
    log::info(format_args!(
        "{VEHICLES} simulated vehicles send CSV through a built-in Kafka cluster; Ctrl-C stops"
    ));
    let stop = Stop::on_signals()?;
    std::thread::scope(|scope| {
        scope.spawn(|| produce_reports(&producer, args, &stop));
        let mut options = args.options.clone();
        // Port 0 takes any free port.
        options.http.get_or_insert("0".into());
        let finish = run::run_feeds(vec![plan], &options, &stop);
        stop.request();
        finish
    })
}

fn demo_plan(brokers: &str, overrides: &Overrides) -> Result<Plan> {
    // The built-in cluster holds an empty fetch for its whole wait.
    let source = format!(
        "brokers = '{brokers}'\ntopics = '{TOPIC}'\nconsumers = 1\nproperties = {{ 'fetch.wait.max.ms' = 50 }}"
    );
    let text = format!(
        "name = 'demo'\n[source]\n{source}\n[rejects]\npath = '/dev/null'\n{}",
        Dialect::Plain.feed()
    );
    let mut plan = Plan::new(Document::parse(text, None)?, overrides)?;
    // The cluster ends with the demo, so its positions are not worth a state file.
    plan.decoding.context.state_dir = "/dev/null".into();
    Ok(plan)
}

/// Produces at the given rate until the time is up or a stop is requested, and then stops the feed.
fn produce_reports(producer: &BaseProducer, args: &Args, stop: &Stop) {
    /// One record in this many is damaged, to show what becomes of it.
    const DAMAGED_EVERY: u64 = 1500;
    let mut fleet = Fleet::new(VEHICLES, 1, 0.3);
    let began = Instant::now();
    let mut sent = 0;
    let is_time_up = || {
        args.seconds
            .is_some_and(|seconds| began.elapsed().as_secs() >= seconds.into())
    };
    let records_due = || (began.elapsed().as_secs_f64() * f64::from(args.rate)) as u64;
    while !stop.is_requested() && !is_time_up() {
        while sent < records_due() {
            let mut report = fleet.next_report();
            report.time = jiff::Timestamp::now().as_second();
            sent += 1;
            let mut line = Dialect::Plain.line(&report);
            if sent.is_multiple_of(DAMAGED_EVERY) {
                line = line.replacen('.', "?", 1);
            }
            // A full queue only thins the simulation out.
            let _ = producer.send(
                BaseRecord::to(TOPIC)
                    .key(&report.vehicle.to_string())
                    .payload(&line),
            );
        }
        producer.poll(Duration::ZERO);
        std::thread::sleep(Duration::from_millis(10));
    }
    stop.request();
}

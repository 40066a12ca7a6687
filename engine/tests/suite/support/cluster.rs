use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::metadata::Metadata;

use super::{Site, eventually, output, script};

/// Two clusters at once would starve each other, and every other test.
static TURN: Mutex<()> = Mutex::new(());

/// Brokers that no other test uses.
pub struct Cluster {
    pub brokers: String,
    site: Site,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    pub fn of_three() -> Self {
        Self::start("start --three", "")
    }

    pub fn single_with_id(id: &str) -> Self {
        Self::start("start", id)
    }

    fn start(arguments: &str, id: &str) -> Self {
        let mut cluster = Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            brokers: String::new(),
            site: Site::new(),
        };
        let started = output(cluster.script(arguments).env("GEOSLUICE_KAFKA_ID", id));
        cluster.brokers = started.trim().to_owned();
        cluster
    }

    fn script(&self, arguments: &str) -> Command {
        let mut command = script("kafka");
        command
            .args(arguments.split(' '))
            .env("GEOSLUICE_KAFKA_DIR", self.site.path("kafka"));
        command
    }

    /// Runs `scripts/kafka` on it.
    pub fn control(&self, arguments: &str) {
        output(&mut self.script(arguments));
    }

    /// Nodes count from 1.
    pub fn address_of(&self, node: i32) -> &str {
        self.brokers.split(',').nth(node as usize - 1).unwrap()
    }

    /// Changes a feed of a cluster of three, so that it uses the brokers' TLS ports.
    pub fn over_tls(&self, feed: &str) -> String {
        let first_port: u16 = self.site.read("kafka/port").trim().parse().unwrap();
        let addresses = [1, 2, 3].map(|node| format!("127.0.0.1:{}", first_port + 5 + node));
        let keys = format!(
            "brokers = '{}'\nauth.ca = '{}'",
            addresses.join(","),
            self.site.path("kafka/tls.pem").display()
        );
        let plain = format!("brokers = '{}'", self.brokers);
        assert!(feed.contains(&plain));
        feed.replace(&plain, &keys)
    }

    pub fn signal(&self, node: i32, name: &str) {
        let folder = if node == 1 {
            "kafka".into()
        } else {
            format!("kafka/node-{node}")
        };
        let pid = self.site.read(&format!("{folder}/pid"));
        output(Command::new("bash").args(["-c", "kill -s $0 $1", name, pid.trim()]));
    }

    fn metadata(&self, topic: Option<&str>) -> Option<Metadata> {
        let mut config = rdkafka::ClientConfig::new();
        let client: BaseConsumer = config
            .set("bootstrap.servers", &self.brokers)
            .create()
            .unwrap();
        client
            .fetch_metadata(topic, std::time::Duration::from_secs(3))
            .ok()
    }

    /// Waits until every replica is in sync, so that one more node can fail.
    pub fn await_replicas(&self) {
        eventually("every replica is in sync", || {
            self.metadata(None).is_some_and(|metadata| {
                let mut partitions = metadata
                    .topics()
                    .iter()
                    .flat_map(|topic| topic.partitions());
                partitions.all(|partition| partition.isr().len() == partition.replicas().len())
            })
        });
    }

    /// The node that leads a partition. Kafka's own topics have four.
    pub fn leader_of(&self, topic: &str, partition: i32) -> Option<i32> {
        let metadata = self.metadata(Some(topic))?;
        let partitions = metadata.topics().first()?.partitions();
        let found = partitions.iter().find(|found| found.id() == partition)?;
        Some(found.leader()).filter(|&leader| leader > 0)
    }

    /// Kafka gives a group to the leader of the partition that Java's hash of its name selects.
    pub fn coordinator_of(&self, group: &str) -> Option<i32> {
        let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
        let hash = group.encode_utf16().fold(0, step);
        self.leader_of("__consumer_offsets", (hash.unsigned_abs() % 4) as i32)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.control("kill");
    }
}

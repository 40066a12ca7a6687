use std::collections::BTreeSet;
use std::ops::Range;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{Message, OwnedMessage};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{DEFINITION, Site, eventually, output, record, script, unique};

pub const TIMEOUT: Duration = Duration::from_secs(60);

/// The folder of the broker's keys, and its plain address.
static BROKER: LazyLock<Vec<String>> = LazyLock::new(|| {
    output(script("kafka").args(["start", "--secure"]))
        .lines()
        .map(str::to_owned)
        .collect()
});

pub fn brokers() -> &'static str {
    &BROKER[1]
}

/// The listener with SASL and no TLS.
pub const SASL: u16 = 4;

/// The address of the listener whose port is so far above the plain one.
pub fn listener(offset: u16) -> String {
    format!(
        "localhost:{}",
        brokers()
            .rsplit(':')
            .next()
            .unwrap()
            .parse::<u16>()
            .unwrap()
            + offset
    )
}

pub fn secure_folder() -> &'static str {
    &BROKER[0]
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    loop {
        match future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            Poll::Ready(value) => return value,
            Poll::Pending => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}

/// A new topic. Its feed has the same name.
#[derive(Clone)]
pub struct Topic {
    pub name: String,
    pub brokers: String,
    pub partitions: i32,
}

impl Topic {
    pub fn new(partitions: i32) -> Self {
        Self::on(brokers(), partitions, &[])
    }

    pub fn on(brokers: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self {
            name: unique("topic"),
            brokers: brokers.to_owned(),
            partitions,
        };
        topic.create(settings);
        topic
    }

    pub fn create(&self, settings: &[(&str, &str)]) {
        let new = NewTopic::new(&self.name, self.partitions, TopicReplication::Fixed(-1));
        let new = settings
            .iter()
            .fold(new, |new, (name, value)| new.set(name, value));
        let admin = self.admin();
        eventually("the topic is made", || {
            block_on(admin.create_topics([&new], &AdminOptions::new()))
                .is_ok_and(|all| all[0].is_ok())
        });
        self.await_leaders();
    }

    pub fn await_leaders(&self) {
        let admin = self.admin();
        let has_leader = |partition| {
            admin
                .inner()
                .fetch_watermarks(&self.name, partition, TIMEOUT)
                .is_ok()
        };
        eventually("the topic has leaders", || {
            (0..self.partitions).all(has_leader)
        });
    }

    pub fn add_partition(&mut self) {
        self.partitions += 1;
        let more = NewPartitions::new(&self.name, self.partitions as usize);
        block_on(
            self.admin()
                .create_partitions([&more], &AdminOptions::new()),
        )
        .unwrap();
        self.await_leaders();
    }

    /// Gives alice one right. Everyone has all rights to a topic until it has a rule.
    pub fn allow_alice(&self, operation: &str) {
        let rule = format!("--add --allow-principal User:alice --operation {operation}");
        let mut command = super::script("kafka");
        command
            .args(["java", "org.apache.kafka.tools.AclCommand"])
            .args(rule.split(' '))
            .args(["--bootstrap-server", brokers(), "--topic", &self.name]);
        super::output(&mut command);
    }

    pub fn delete(&self) {
        block_on(
            self.admin()
                .delete_topics(&[&self.name], &AdminOptions::new()),
        )
        .unwrap();
    }

    pub fn make_anew(&self) {
        self.delete();
        self.create(&[]);
    }

    /// What a `read_committed` consumer finds.
    pub fn messages(&self) -> Vec<OwnedMessage> {
        let consumer: BaseConsumer = self
            .client()
            .set("group.id", "reader")
            .set("enable.partition.eof", "true")
            .set("enable.auto.commit", "false")
            .create()
            .unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        list.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&list).unwrap();
        let mut messages = Vec::new();
        let mut ended = BTreeSet::new();
        while ended.len() < self.partitions as usize {
            match consumer.poll(TIMEOUT).expect("the broker answers") {
                Ok(message) => messages.push(message.detach()),
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(_) => {}
            }
        }
        messages
    }

    /// The messages' values, one a line.
    pub fn lines(&self) -> String {
        self.messages()
            .iter()
            .map(|message| String::from_utf8_lossy(message.payload().unwrap()) + "\n")
            .collect()
    }

    pub fn client(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        config
    }

    pub fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client().create().unwrap()
    }

    pub fn producer(&self, settings: &[(&str, &str)]) -> BaseProducer {
        let mut config = self.client();
        config.extend(
            settings
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        config.set("enable.idempotence", "true").create().unwrap()
    }

    /// Sends the messages to the partitions in turn.
    pub fn send_with(
        &self,
        producer: &BaseProducer,
        messages: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        for (index, message) in messages.into_iter().enumerate() {
            let mut record = BaseRecord::<(), _>::to(&self.name)
                .partition(index as i32 % self.partitions)
                .payload(message.as_ref());
            while let Err((_, refused)) = producer.send(record) {
                producer.poll(Duration::from_millis(10));
                record = refused;
            }
        }
        producer.flush(TIMEOUT).unwrap();
    }

    pub fn send(&self, messages: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.send_with(&self.producer(&[]), messages);
    }

    pub fn send_ids(&self, ids: Range<i64>) {
        self.send(ids.map(record));
    }

    /// A feed of this topic. `source` goes into `[source]`, and may open further tables.
    pub fn feed(&self, source: &str) -> String {
        format!(
            "name = '{0}'\n[source]\nbrokers = '{1}'\ntopics = '{0}'\n{source}\n",
            self.name, self.brokers
        )
    }

    pub fn site(&self, source: &str) -> Site {
        Site::with_feed(&(self.feed(source) + DEFINITION))
    }

    pub fn rejects(&self, site: &Site) -> Vec<serde_json::Value> {
        super::json_lines(&site.read(&format!("{}.rejects.jsonl", self.name)))
    }

    pub fn group(&self) -> BaseConsumer {
        self.client()
            .set("group.id", format!("geosluice-{}", self.name))
            .create()
            .unwrap()
    }

    /// Kafka does the same to a group that has been empty for a week.
    pub fn delete_group(&self) {
        let group = format!("geosluice-{}", self.name);
        let admin = self.admin();
        eventually("the group is deleted", || {
            block_on(admin.delete_groups(&[&group], &AdminOptions::new()))
                .is_ok_and(|all| all[0].is_ok())
        });
    }

    /// The sum of its feed's positions in the group.
    pub fn committed(&self) -> i64 {
        let mut sum = None;
        eventually("the group answers", || {
            sum = self.committed_by(&format!("geosluice-{}", self.name));
            sum.is_some()
        });
        sum.unwrap()
    }

    /// `None` while the group's coordinator does not answer.
    pub fn committed_by(&self, group: &str) -> Option<i64> {
        Some(self.positions_of(group)?.into_iter().sum())
    }

    /// By partition, with 0 where the group has none.
    pub fn positions_of(&self, group: &str) -> Option<Vec<i64>> {
        let mut list = TopicPartitionList::new();
        list.add_partition_range(&self.name, 0, self.partitions - 1);
        let mut config = self.client();
        // A feed that is always within a transaction would keep a stable read waiting.
        config
            .set("group.id", group)
            .set("isolation.level", "read_uncommitted");
        let consumer: BaseConsumer = config.create().unwrap();
        let list = consumer
            .committed_offsets(list, Duration::from_secs(3))
            .ok()?;
        let mut positions = Vec::new();
        for element in list.elements() {
            element.error().ok()?;
            positions.push(element.offset().to_raw().unwrap_or(0).max(0));
        }
        Some(positions)
    }

    /// The sum of the partitions' ends.
    pub fn end(&self) -> i64 {
        self.ends().into_iter().sum()
    }

    pub fn ends(&self) -> Vec<i64> {
        let mut ends = None;
        eventually("the leaders answer", || {
            let consumer: BaseConsumer = self.client().create().unwrap();
            let end_of = |partition| {
                let (_, end) = consumer
                    .fetch_watermarks(&self.name, partition, Duration::from_secs(3))
                    .ok()?;
                Some(end)
            };
            ends = (0..self.partitions).map(end_of).collect();
            ends.is_some()
        });
        ends.unwrap()
    }

    /// A `[sink]` that writes to this topic.
    pub fn sink(&self) -> String {
        format!("[sink]\ntype = 'kafka'\ntopic = '{}'\n", self.name)
    }

    /// Checks the ids that it holds. A transaction shows a moment after its commit.
    #[track_caller]
    pub fn await_ids(&self, wanted: impl AsRef<[i64]>) {
        let wanted = wanted.as_ref();
        let mut found = Vec::new();
        eventually("the records are in the topic", || {
            found = super::sorted(super::ids(&self.lines()));
            found.len() >= wanted.len()
        });
        assert_eq!(found.len(), wanted.len());
        assert!(found == wanted, "the topic has other records");
    }
}

//! A Mosquitto of the test's own, with a folder to run a feed in.

use std::fs::File;
use std::ops::Range;
use std::process::{Command, Stdio};

use crate::support::*;

pub struct Broker {
    pub server: Running,
    pub site: Site,
    /// The open port, and the one with TLS.
    pub ports: [u16; 2],
}

impl Broker {
    pub fn new() -> Self {
        let site = Site::new();
        let ports = [free_port(), free_port()];
        Self {
            server: site.mosquitto(ports[0], ports[1]),
            site,
            ports,
        }
    }

    /// It keeps nothing on disk, so it loses all sessions.
    pub fn restart(&mut self) {
        self.server.child.kill().unwrap();
        self.server.child.wait().unwrap();
        self.server = self.site.mosquitto(self.ports[0], self.ports[1]);
    }

    /// Writes `feed.toml`. `rest` starts within `[source]`.
    pub fn feed(&self, rest: &str) {
        self.feed_at(self.ports[0], rest);
    }

    pub fn feed_at(&self, port: u16, rest: &str) {
        let source = format!("type = 'mqtt'\nbrokers = 'localhost:{port}'\ntopics = '#'");
        self.site.write(
            "feed.toml",
            format!("name = 'route'\n[source]\n{source}\n{rest}"),
        );
    }

    /// How often `words` stand in the log.
    pub fn logged(&self, words: &str) -> usize {
        self.server.stderr().matches(words).count()
    }

    /// Starts a feed that has a filter to subscribe to, and waits until it has.
    pub fn start(&self, arguments: &str) -> Running {
        self.start_with(arguments, None)
    }

    /// Nothing reads the feed's standard output until the test does.
    pub fn start_stalled(&self, arguments: &str) -> Running {
        self.start_with(arguments, Some(Stdio::piped()))
    }

    fn start_with(&self, arguments: &str, stdout: Option<Stdio>) -> Running {
        let before = self.logged("Sending SUBACK");
        let running = self.site.spawn(&mut self.site.command(arguments), stdout);
        running.wait_until("it has subscribed", || {
            self.logged("Sending SUBACK") > before
        });
        running
    }

    /// `options` are mosquitto_pub's: -s for one message or -l for one a line, and any others. The
    /// QoS is 1 unless they set it.
    pub fn publish(&self, topic: &str, options: &str, bytes: &[u8]) {
        self.site.write("payload", bytes);
        let port = self.ports[0].to_string();
        output(
            Command::new("mosquitto_pub")
                .args(["-h", "127.0.0.1", "-p", &port, "-q", "1", "-t", topic])
                .args(options.split(' '))
                .stdin(File::open(self.site.path("payload")).unwrap()),
        );
    }

    /// Publishes one message for each id.
    pub fn send(&self, topic: &str, qos: u8, ids: Range<i64>) {
        let lines: String = ids.map(record).collect();
        self.publish(topic, &format!("-l -q {qos}"), lines.as_bytes());
    }

    pub fn retain(&self, topic: &str, qos: u8, id: i64) {
        self.publish(topic, &format!("-s -r -q {qos}"), record(id).as_bytes());
    }
}

//! Says what Kafka has lost, and which `seek` goes on from there.

use super::start_offsets::{Located, Locations, StartOffsets};
use crate::error::{Error, Result};
use crate::observe::log;
use crate::runtime::position::Partition;
use crate::runtime::sink::SinkIndex;

impl StartOffsets {
    /// Fails if anything is lost, unless the feed accepts that. `all` must hold every partition of the feed.
    pub fn refuse_losses(&self, all: &Locations) -> Result<()> {
        if !self.fails_on_loss || !all.has_loss() {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "{}. To continue with the available records, run `{}`, or set source.fail_on_data_loss = false",
            self.describe_losses(all),
            self.seeks_past_losses(all).join("` and `")
        )))
    }

    pub fn warn_of_losses(&self, locations: &Locations) {
        if locations.has_loss() {
            log::warn(format_args!(
                "{}: {}; continuing with the available records",
                self.context.name,
                self.describe_losses(locations)
            ));
        }
    }

    /// The command that moves one sink to these positions. `located` must hold every partition of the feed.
    pub fn seek_command(&self, sink: SinkIndex, located: &[Located]) -> String {
        let command = self.context.seek_command(Some(&self.sinks[sink].label));
        format!("{command} {}", seek_target(located))
    }

    /// One command if all sinks go on at the same place, and otherwise one for each sink that has lost something.
    fn seeks_past_losses(&self, all: &Locations) -> Vec<String> {
        let targets: Vec<_> = all
            .by_sink
            .iter()
            .map(|located| seek_target(located))
            .collect();
        if targets.iter().all(|target| *target == targets[0]) {
            return vec![format!(
                "{} {}",
                self.context.seek_command(None),
                targets[0]
            )];
        }
        let mut commands = Vec::new();
        for (sink, located) in all.by_sink.iter().enumerate() {
            if located.iter().any(|located| !located.losses.is_empty()) {
                commands.push(self.seek_command(sink, located));
            }
        }
        commands
    }

    fn describe_losses(&self, locations: &Locations) -> String {
        let group = &self.topics.cluster.settings.group_id;
        let mut texts = Vec::new();
        for located in locations.by_sink.iter().flatten() {
            for loss in &located.losses {
                let text = loss.describe(&located.partition, group);
                if !texts.contains(&text) {
                    texts.push(text);
                }
            }
        }
        texts.join("; ")
    }
}

/// The value of `--to`, as a shell takes it.
fn seek_target(all: &[Located]) -> String {
    let mut topics = serde_json::Map::new();
    for located in all {
        // A partition that is left out goes to its beginning, which retention may have moved again by then.
        if located.losses.iter().any(|loss| loss.rewinds()) {
            continue;
        }
        let Partition { topic, index } = &located.partition;
        let offsets = topics.entry(&**topic).or_insert(serde_json::json!({}));
        offsets[index.to_string()] = located.position.next.into();
    }
    if topics.is_empty() {
        return "earliest".into();
    }
    format!("'{}'", serde_json::Value::Object(topics))
}

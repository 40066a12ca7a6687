//! A feed of the `file` source: it loads each file once, and what is appended to it later.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::files::{deliver_file, last_record};
use super::{Delivery, Reading, inference, retrying};
use crate::config::Feed;
use crate::connectors::file::input::{self, Input};
use crate::connectors::file::positions::{Found, Progress, Snapshot};
use crate::connectors::state::State;
use crate::error::{Doing, Error, Result};
use crate::observe::log;
use crate::observe::metrics::{Metrics, Trouble};
use crate::rejects;
use crate::runtime::passes::Passes;
use crate::runtime::position::{Position, Positions};
use crate::sink::{Checkpoint, Destination, Holdings, Keeper, Update};
use crate::support::durable;
use crate::support::retry::retry_briefly;
use crate::support::stop::Stop;

pub struct FileFeed {
    feed: Feed,
    destination: Arc<dyn Destination>,
    delivery: Delivery,
}

impl FileFeed {
    /// Returns `None` if its files hold no record to infer a definition from.
    pub fn prepare(mut feed: Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<Option<Self>> {
        let mut inputs = input::paths(&feed)?
            .iter()
            .map(|path| Input::new(path))
            .collect::<Result<Vec<_>>>()?;
        if !feed.has_definition() {
            let sample = input::sample(&mut inputs, &feed)?;
            if !inference::infer_and_save(&mut feed, &sample)? {
                return Ok(None);
            }
        }
        let destination = super::destination(&feed, stop)?;
        if destination.keeper() != Keeper::Sink {
            let path = State::path(&feed);
            durable::try_writing_beside(&path).or_config(format_args!(
                "cannot write {} (see --state-dir)",
                path.display()
            ))?;
        }
        let delivery = Delivery::new(&feed, destination.open()?, rejects::open(&feed)?, metrics)?;
        Ok(Some(Self {
            feed,
            destination,
            delivery,
        }))
    }

    pub fn run(mut self, stop: &Stop) -> Result<()> {
        let name = self.feed.name.clone();
        let metrics = Arc::clone(&self.delivery.outlet.metrics);
        let holdings = self.holdings()?;
        metrics.health.set_ready(true);
        for path in input::paths(&self.feed)? {
            metrics.health.note(Trouble::Stalled(0), false);
            let file = Snapshot::take(&self.feed, &path)?;
            metrics.health.restart(Trouble::Stalled(0));
            let load = || {
                self.load(&file, &holdings, stop)
                    .inspect_err(|_| self.delivery.outlet.abort())
            };
            if retrying(&name, &metrics, stop, load)? != Some(true) {
                return Err(Error::unfinished());
            }
        }
        metrics.health.note(Trouble::Stalled(0), false);
        Ok(())
    }

    /// Has the next run take every file as loaded, or else load it from its start.
    pub fn seek(&mut self, to_end: bool) -> Result<()> {
        let before = self.holdings()?.own;
        let mut positions = Positions::new();
        for path in input::paths(&self.feed)? {
            let file = Snapshot::take(&self.feed, &path)?;
            let position = Position {
                next: if to_end {
                    self.count_records(&path, file.len)?
                } else {
                    0
                },
                topic_id: file.content_id(to_end),
                passes: file.find_in(&self.feed, &before)?.passes,
                leader_epoch: None,
            };
            positions.insert(file.partition, position);
        }
        if self.destination.keeper() == Keeper::Sink {
            return self.delivery.outlet.sink.seek(&positions);
        }
        State::save_file_positions(&self.feed, &positions)
    }

    fn holdings(&self) -> Result<Holdings> {
        match retry_briefly(|| self.destination.holdings())? {
            Some(holdings) => Ok(holdings),
            None => Ok(Holdings {
                own: State::read(&State::path(&self.feed))?.file_positions(),
                ..Holdings::default()
            }),
        }
    }

    fn count_records(&self, path: &Path, len: u64) -> Result<i64> {
        let last = last_record(&self.feed, path, len, u64::MAX)?;
        Ok(last.map_or(0, |record| record.number as i64))
    }

    /// Returns whether it came to the file's end.
    fn load(&mut self, file: &Snapshot, holdings: &Holdings, stop: &Stop) -> Result<bool> {
        let mut positions = self
            .delivery
            .outlet
            .sink
            .claim(std::slice::from_ref(&file.partition))?;
        let is_in_sink = self.destination.keeper() == Keeper::Sink;
        if !is_in_sink {
            positions = self.holdings()?.own;
        }
        let Found {
            progress,
            passes,
            left,
        } = file.find_in(&self.feed, &positions)?;
        let stored = positions.remove(&file.partition);
        let is_loaded = progress == Progress::Bytes(file.len);
        if is_loaded {
            let path = file.path.display();
            log::info(format_args!(
                "{}: {path} was loaded before; --from-start loads it again",
                self.feed.name
            ));
            if stored
                .as_ref()
                .is_some_and(|stored| stored.topic_id == file.content_id(true))
            {
                return Ok(true);
            }
        } else if stored.is_none() && progress == Progress::Records(0) {
            self.refuse_second_load(file, holdings)?;
        }
        let delivered = match progress {
            Progress::Records(count) => count,
            Progress::Bytes(len) if is_loaded => self.count_records(&file.path, len)?,
            Progress::Bytes(len) => self.records_before_growth(file, len)?,
            Progress::Changed => {
                return Err(
                    self.changed(file, "has changed since it was loaded, and not by growing")
                );
            }
        };

        let feed = &self.feed;
        let mut cursor = Cursor {
            feed,
            file,
            stored: stored.map(|stored| stored.next),
            delivered,
            passes,
            forwarding: left.map(|partition| {
                let old = &positions[&partition];
                Update::new(
                    &partition,
                    Some(old.next),
                    Position {
                        next: old.next,
                        topic_id: file.forwarding_id(),
                        ..Position::default()
                    },
                )
            }),
            is_in_sink,
        };
        // A replay needs a position to tell that rejects which a kill leaves behind will be read again.
        cursor.commit(&mut self.delivery, delivered, is_loaded)?;
        if is_loaded {
            return Ok(true);
        }
        self.delivery.reading = Reading::of_values(feed)?;
        self.delivery.outlet.source_ids = [(
            file.path.display().to_string(),
            file.partition.topic.to_string(),
        )]
        .into();
        let interval = self
            .destination
            .commit_interval(feed.sink.commit_interval.map(|span| span.0));
        let mut committed_at = Instant::now();
        let input = Input::new(&file.path)?.up_to(file.len);
        let outcome = deliver_file(
            feed,
            &mut self.delivery,
            input,
            delivered as u64,
            |delivery, records| {
                let is_stopping = stop.is_requested();
                delivery.outlet.metrics.health.restart(Trouble::Stalled(0));
                if is_stopping
                    || delivery.outlet.sink.is_due()
                    || committed_at.elapsed() >= interval
                {
                    cursor.commit(delivery, records as i64, false)?;
                    committed_at = Instant::now();
                }
                Ok(!is_stopping)
            },
        );
        if let Some(records) = self.delivery.outlet.stopped_at.take() {
            cursor.commit(&mut self.delivery, records as i64, false)?;
        }
        let Some(records) = outcome? else {
            return Ok(false);
        };
        cursor.commit(&mut self.delivery, records as i64, true)?;
        Ok(true)
    }

    /// The file was loaded when it had `len` bytes. Its writer may have been within a record then.
    fn records_before_growth(&self, file: &Snapshot, len: u64) -> Result<i64> {
        let Some(then) = last_record(&self.feed, &file.path, len, u64::MAX)? else {
            return Ok(0);
        };
        let now = last_record(&self.feed, &file.path, file.len, then.number)?;
        if now.is_some_and(|now| then.is_unchanged_in(&now)) {
            Ok(then.number as i64)
        } else if then.is_reject {
            Ok(then.number as i64 - 1)
        } else {
            let how = format!(
                "has grown within record {}, which was loaded before it was complete",
                then.number
            );
            Err(self.changed(file, &how))
        }
    }

    fn changed(&self, file: &Snapshot, how: &str) -> Error {
        Error::Failed(format!(
            "{} {how}. {}",
            file.path.display(),
            self.advice(file)
        ))
    }

    fn refuse_second_load(&self, file: &Snapshot, holdings: &Holdings) -> Result<()> {
        for (other, positions) in &holdings.others {
            if file.find_in(&self.feed, positions)?.progress.is_some() {
                let path = file.path.display();
                let advice = self.advice(file);
                return Err(Error::Failed(format!(
                    "the feed `{other}` has already sent {path} to the same sink. {advice}"
                )));
            }
        }
        Ok(())
    }

    fn advice(&self, file: &Snapshot) -> String {
        let path = std::path::absolute(&file.path).unwrap_or_default();
        let only = crate::support::text::shell_word(&format!(
            "source.paths={}",
            toml::Value::from(&*path.to_string_lossy())
        ));
        let seek = self.feed.seek_command();
        format!(
            "To load all of it, on top of the rows that the sink has, run `{seek} earliest --set {only}`; to take it as loaded, run `{seek} latest --set {only}`. \
             Without --set, these move every file"
        )
    }
}

/// One file's position, as it moves.
struct Cursor<'a> {
    feed: &'a Feed,
    file: &'a Snapshot,
    /// The offset that the sink or the state file holds.
    stored: Option<i64>,
    /// How many records are committed.
    delivered: i64,
    passes: Passes,
    /// Points the position that a moved file has left to its new one, with the next commit.
    forwarding: Option<Update>,
    is_in_sink: bool,
}

impl Cursor<'_> {
    fn commit(&mut self, delivery: &mut Delivery, records: i64, is_whole: bool) -> Result<()> {
        let position = Position {
            next: records,
            topic_id: self.file.content_id(is_whole),
            passes: self.passes.clone(),
            leader_epoch: None,
        };
        let mut checkpoint = Checkpoint::default();
        checkpoint.updates.push(Update {
            first: self.delivered,
            ..Update::new(&self.file.partition, self.stored, position)
        });
        checkpoint.updates.extend(self.forwarding.take());
        delivery.outlet.commit(&mut checkpoint)?;
        delivery
            .outlet
            .metrics
            .health
            .note(Trouble::Failing(0), false);
        self.passes = checkpoint.updates[0].to.passes.clone();
        self.stored = Some(records);
        self.delivered = records;
        if self.is_in_sink {
            return Ok(());
        }
        let positions = checkpoint
            .updates
            .into_iter()
            .map(|update| (update.partition, update.to));
        State::save_file_positions(self.feed, &positions.collect())
    }
}

//! Delivers files, each as one message, a piece at a time.

use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use geosluice_parse::Stream;

use super::{Delivery, Reading, inference, retrying};
use crate::config::Feed;
use crate::envelope::Envelopes;
use crate::error::{Doing, Error, Result};
use crate::metrics::{Metrics, Trouble};
use crate::position::{Partition, Position};
use crate::sink::{Checkpoint, Destination, Keeper, Update};
use crate::source::files::{self, Input};
use crate::source::{BinaryFile, Parcel};
use crate::state::State;
use crate::stop::Stop;
use crate::{durable, log, rejects};

const PIECE_BYTES: usize = 256 << 10;
/// The position of a file that is delivered whole. Any other counts its delivered records.
const DONE: i64 = i64::MAX;

/// Leaves out the first `skipped` records. `after_piece` is told how many are delivered, and says whether to go on.
pub fn deliver_file(
    feed: &Feed,
    delivery: &mut Delivery,
    input: Input,
    skipped: u64,
    mut after_piece: impl FnMut(&mut Delivery, u64) -> Result<bool>,
) -> Result<bool> {
    let name = input.path.to_string_lossy().into_owned();
    let (mut envelopes, mut stream, mut piece) = (
        Envelopes::default(),
        Stream::after(skipped),
        vec![0; PIECE_BYTES],
    );
    let mut reader = input.into_reader()?;
    envelopes.set_topic(&name.as_str().into());
    envelopes.push(-1, -1, -1, None);
    delivery.outlet.is_from_file = true;
    if feed.format.kind().is_transcoded() {
        return deliver_binary(
            delivery,
            BinaryFile::open(reader, name, feed)?,
            skipped,
            after_piece,
        );
    }
    loop {
        let len = match reader.read(&mut piece) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other.or_fail(format_args!("cannot read {name}"))?,
        };
        let read_at = Instant::now();
        delivery.outlet.metrics.bytes.add(len as u64);
        stream.push(&mut delivery.reading.decoder, &piece[..len], |decoded| {
            delivery.outlet.take(decoded, &envelopes, read_at)
        })?;
        if len == 0 || !after_piece(delivery, stream.records().max(skipped))? {
            return Ok(len == 0);
        }
    }
}

fn deliver_binary(
    delivery: &mut Delivery,
    mut file: BinaryFile,
    skipped: u64,
    mut after_piece: impl FnMut(&mut Delivery, u64) -> Result<bool>,
) -> Result<bool> {
    let (mut parcel, mut records) = (Parcel::default(), 0);
    file.schema()
        .inspect(|schema| delivery.reading.decoder.set_schema(schema));
    while file.fill(
        &mut parcel,
        if records < skipped {
            skipped - records
        } else {
            u64::MAX
        },
    )? {
        delivery.outlet.record_number = Some(records + 1);
        records += parcel.values.len() as u64;
        if records > skipped {
            delivery.deliver(&mut parcel)?;
        }
        if !after_piece(delivery, records.max(skipped))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A file is known by its name and content, wherever it is moved.
fn identity(path: &Path) -> Result<Partition> {
    let mut hasher = openssl::hash::Hasher::new(openssl::hash::MessageDigest::sha256())
        .or_fail("cannot hash")?;
    let hashed =
        std::fs::File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hasher));
    hashed.or_fail(format_args!("cannot read {}", path.display()))?;
    let digest = crate::hex(&hasher.finish().or_fail("cannot hash")?[..16]);
    Ok(Partition::new(
        format!(
            "file:{}:{digest}",
            path.file_name().unwrap_or_default().display()
        ),
        0,
    ))
}

/// A feed of the `file` source.
pub struct FileFeed {
    feed: Feed,
    destination: Arc<dyn Destination>,
    delivery: Delivery,
}

impl FileFeed {
    /// Returns `None` if its files hold no record to infer a definition from.
    pub fn prepare(mut feed: Feed, metrics: &Arc<Metrics>, stop: &Stop) -> Result<Option<Self>> {
        let mut inputs = files::paths(&feed)?
            .iter()
            .map(|path| Input::new(path))
            .collect::<Result<Vec<_>>>()?;
        if !feed.has_definition() {
            let sample = files::sample(&mut inputs, &feed)?;
            if !inference::infer_and_save(&mut feed, &sample)? {
                return Ok(None);
            }
        }
        let destination = super::destination(&feed, stop)?;
        if destination.keeper() != Keeper::Sink {
            let path = feed.state_file("state.json");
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
        let (name, metrics) = (
            self.feed.name.clone(),
            Arc::clone(&self.delivery.outlet.metrics),
        );
        metrics.health.set_ready(true);
        for path in files::paths(&self.feed)? {
            metrics.health.note(Trouble::Stalled(0), false);
            let partition = identity(&path)?;
            metrics.health.restart(Trouble::Stalled(0));
            let load = || {
                self.load(&path, &partition, stop)
                    .inspect_err(|_| self.delivery.outlet.sink.abort())
            };
            if retrying(&name, &metrics, stop, load)? != Some(true) {
                return Err(Error::Failed(
                    "stopped before its end; run it again to go on".into(),
                ));
            }
        }
        metrics.health.note(Trouble::Stalled(0), false);
        Ok(())
    }

    /// Has every file loaded again by the next run.
    pub fn rewind(&mut self) -> Result<()> {
        for path in files::paths(&self.feed)? {
            let partition = identity(&path)?;
            self.delivery
                .outlet
                .sink
                .seek(&[(partition.clone(), Position::default())].into())?;
            let mut place = self.claim(&partition)?;
            save(&self.feed, &mut self.delivery, &mut place, 0)?;
        }
        Ok(())
    }

    fn claim(&mut self, partition: &Partition) -> Result<Place> {
        let stored = self
            .delivery
            .outlet
            .sink
            .claim(std::slice::from_ref(partition))?;
        let is_in_sink = self.destination.keeper() == Keeper::Sink;
        let next = match is_in_sink {
            true => stored.get(partition).map(|position| position.next),
            false => State::read(&State::path(&self.feed))?
                .files
                .get(&*partition.topic)
                .map(|position| position.next),
        };
        Ok(Place {
            partition: partition.clone(),
            next,
            is_in_sink,
        })
    }

    /// Returns whether it came to the file's end.
    fn load(&mut self, path: &Path, partition: &Partition, stop: &Stop) -> Result<bool> {
        let mut place = self.claim(partition)?;
        if place.next == Some(DONE) {
            log::info(format_args!(
                "{}: {} was loaded before; --from-start loads it again",
                self.feed.name,
                path.display()
            ));
            return Ok(true);
        }
        let interval = self
            .destination
            .commit_interval(self.feed.sink.commit_interval.map(|span| span.0));
        let (feed, mut saved_at, skipped) =
            (&self.feed, Instant::now(), place.next.unwrap_or(0) as u64);
        self.delivery.reading = Reading::of_values(feed)?;
        let is_whole = deliver_file(
            feed,
            &mut self.delivery,
            Input::new(path)?,
            skipped,
            |delivery, records| {
                let is_stopping = stop.is_requested();
                delivery.outlet.metrics.health.restart(Trouble::Stalled(0));
                if is_stopping || delivery.outlet.sink.is_due() || saved_at.elapsed() >= interval {
                    save(feed, delivery, &mut place, records as i64)?;
                    saved_at = Instant::now();
                }
                Ok(!is_stopping)
            },
        )?;
        if is_whole {
            save(feed, &mut self.delivery, &mut place, DONE)?;
        }
        Ok(is_whole)
    }
}

struct Place {
    partition: Partition,
    next: Option<i64>,
    is_in_sink: bool,
}

fn save(feed: &Feed, delivery: &mut Delivery, place: &mut Place, next: i64) -> Result<()> {
    let position = Position {
        next,
        ..Position::default()
    };
    let updates = vec![Update::new(&place.partition, place.next, position.clone())];
    delivery.outlet.commit(&Checkpoint {
        updates,
        is_last: next == DONE,
        ..Checkpoint::default()
    })?;
    place.next = Some(next);
    delivery
        .outlet
        .metrics
        .health
        .note(Trouble::Failing(0), false);
    match place.is_in_sink {
        true => Ok(()),
        false => State::update(&State::path(feed), |state| {
            _ = state
                .files
                .insert(place.partition.topic.to_string(), position)
        }),
    }
}

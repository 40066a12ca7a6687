//! Both halves of a fake source that behaves as a member of a Kafka consumer group.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use geosluice::runtime::envelope::Channel;
use geosluice::runtime::parcel::{Manifest, Numbering, Parcel, ParcelDecoder};
use geosluice::runtime::pipeline::{Flow, Pipeline};
use geosluice::runtime::position::{FeedPositions, Partition, Position, Positions};
use geosluice::runtime::progress::{Claim, SinkStart, Start};
use geosluice::runtime::sink::{Membership, PositionStore};
use geosluice::runtime::source::{Emitter, Fill, Source, SourceEvent};
use geosluice::{Error, Result};
use geosluice_parse::{Decoded, Decoder, Definition, Field, Settings, Type};

use super::world::{Fate, LOG_LEN, SharedWorld, fate};

pub struct FakeSource {
    world: SharedWorld,
    pub member: u64,
    pub events: VecDeque<SourceEvent>,
    /// The assigned partitions, each with where it is fetched from once that is known.
    pub assigned: BTreeMap<Partition, Option<Position>>,
    /// The group waits for an answer.
    pub is_asked: bool,
    /// Positions on their way to the group, with the member that sent them.
    in_flight: Option<(u64, FeedPositions)>,
}

impl FakeSource {
    pub fn new(world: &SharedWorld, member: u64) -> Self {
        Self {
            world: Arc::clone(world),
            member,
            events: VecDeque::new(),
            assigned: BTreeMap::new(),
            is_asked: false,
            in_flight: None,
        }
    }

    /// Lets an acknowledgement arrive. One that is reported as failed may have been taken all the same.
    pub fn finish_acknowledgement(&mut self) {
        let Some((member, positions)) = self.in_flight.take() else {
            return;
        };
        let mut world = self.world.lock().unwrap();
        let arrives = !world.is_faulty || world.rng.bool();
        let mut answer = world.may_fail();
        if !(arrives && world.commit_to_group(member, &positions)) {
            answer = Err(Error::Transient("the group has refused".into()));
        }
        self.events.push_back(SourceEvent::Acknowledged(answer));
    }
}

impl Source for FakeSource {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        Ok(self.events.pop_front())
    }

    /// Takes a few offsets of one partition. Now and then, it finds a partition silent, as if the rest came later.
    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        let world = &mut *self.world.lock().unwrap();
        let end = world.end.unwrap_or(LOG_LEN);
        let mut unfinished = Vec::new();
        for (partition, cursor) in &mut self.assigned {
            let cursor = cursor
                .as_mut()
                .expect("nothing is read before the starts are known");
            if world.logs[partition].surviving(cursor) < cursor.next {
                return Err(Error::Restart("the log was truncated".into()));
            }
            if world.end.is_none() && world.rng.u8(..6) == 0 {
                parcel.silences.push((partition.clone(), world.now));
            } else if cursor.next < end {
                unfinished.push((partition, cursor));
            }
        }
        let Some((partition, cursor)) = world.rng.choice(unfinished) else {
            return Ok(if world.end.is_some() {
                Fill::Exhausted
            } else {
                Fill::Idle
            });
        };

        let log = &world.logs[partition];
        let manifest = &mut parcel.manifest;
        manifest.numbering = Numbering::InEnvelopes;
        manifest
            .envelopes
            .set_channel(Channel::Topic(Arc::clone(&partition.topic)));
        for offset in cursor.next..end.min(cursor.next + world.rng.i64(1..4)) {
            if let Some(id) = log.ids[offset as usize] {
                let damage = if fate(id, 0) == Fate::Unreadable {
                    "?"
                } else {
                    ""
                };
                parcel.values.push(format!("{id}{damage}").as_bytes());
                manifest.envelopes.push(partition.index, offset, 0, None);
            }
            cursor.next = offset + 1;
            cursor.leader_epoch = cursor.leader_epoch.max(log.epoch_at(offset));
        }
        parcel.advances.push((partition.clone(), cursor.clone()));
        Ok(Fill::More)
    }

    fn assign(&mut self, partitions: &[Partition], starts: &[Start]) -> Result<()> {
        self.is_asked = false;
        for partition in partitions {
            self.assigned.insert(partition.clone(), None);
        }
        self.seek(starts)
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        for start in starts {
            let cursor = self
                .assigned
                .get_mut(&start.partition)
                .expect("it is assigned");
            *cursor = Some(start.position.clone());
        }
        Ok(())
    }

    fn unassign(&mut self, partitions: &[Partition]) -> Result<()> {
        self.is_asked = false;
        let owners = &mut self.world.lock().unwrap().owners;
        for partition in partitions {
            self.assigned.remove(partition);
            if owners.get(partition) == Some(&self.member) {
                owners.remove(partition);
            }
        }
        Ok(())
    }

    fn acknowledge(&mut self, positions: &FeedPositions) {
        let destinations = &self.world.lock().unwrap().destinations;
        let has_transactions = destinations
            .iter()
            .any(|sink| sink.store == PositionStore::Transaction);
        assert!(
            !has_transactions,
            "an acknowledgement could race a transaction"
        );
        assert!(self.in_flight.is_none(), "one acknowledgement at a time");
        self.in_flight = Some((self.member, positions.clone()));
    }

    fn membership(&mut self) -> Result<Option<Membership>> {
        Ok(Some(Arc::new(self.member)))
    }
}

pub struct FakeEmitter {
    world: SharedWorld,
    decoder: IdDecoder,
}

/// The real parser, for messages that hold one number.
pub struct IdDecoder(pub Decoder);

impl IdDecoder {
    pub fn new() -> Self {
        let settings = Settings {
            definition: Definition {
                fields: vec![Field::new("id", Type::Long)],
                ..Definition::default()
            },
            ..Settings::default()
        };
        Self(Decoder::new(&settings).unwrap())
    }
}

impl ParcelDecoder for IdDecoder {
    fn decode(
        &mut self,
        parcel: &mut Parcel,
        take: &mut dyn FnMut(&Decoded, &Manifest) -> Result<()>,
    ) -> Result<()> {
        self.0.decode(&mut parcel.values, |decoded| {
            take(&decoded, &parcel.manifest)
        })
    }
}

impl FakeEmitter {
    pub fn new(world: &SharedWorld, decoder: IdDecoder) -> Self {
        Self {
            world: Arc::clone(world),
            decoder,
        }
    }
}

impl Emitter for FakeEmitter {
    /// It accepts a truncation, and goes on at the cut.
    fn locate(&mut self, partitions: &[Partition], stored: &[Positions]) -> Result<Vec<Claim>> {
        let world = self.world.lock().unwrap();
        world.may_fail()?;
        let mut claims = Vec::new();
        for partition in partitions {
            let log = &world.logs[partition];
            let in_group = world.in_group.get(partition);
            let mut sinks = Vec::new();
            for (destination, stored) in world.destinations.iter().zip(stored) {
                let own = stored.get(partition);
                let saved = own.or(in_group.map(|all| all.of_sink(&destination.id)));
                let mut position = saved.cloned().unwrap_or_default();
                let is_truncated = log.surviving(&position) < position.next;
                position.next = log.surviving(&position);
                position.leader_epoch = log.leader_epoch();
                let has_saved = match destination.store {
                    PositionStore::Sink => own.is_some(),
                    _ => saved.is_some(),
                };
                sinks.push(SinkStart {
                    position,
                    stored: own.map(Position::mark),
                    is_saved: has_saved && !is_truncated,
                    forwarding: None,
                });
            }
            claims.push(Claim {
                partition: partition.clone(),
                sinks,
                in_source: in_group.cloned(),
                end: world.end,
                available: 0..LOG_LEN,
            });
        }
        Ok(claims)
    }

    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow> {
        pipeline.deliver(&mut self.decoder, parcel)
    }
}

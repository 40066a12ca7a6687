//! The inbox as a lane's source: one partition, whose offsets count the messages since the feed started.
//!
//! A message leaves the inbox, and is acknowledged to the broker, only once every sink or the rejects have it.

use std::sync::Arc;
use std::time::Duration;

use super::clock::Hearing;
use super::inbox::Inbox;
use crate::connectors::sink::ConnectedSink;
use crate::connectors::source::{Feed, Resources, usual_policy};
use crate::connectors::state_log;
use crate::decode::MessageDecoder;
use crate::error::Result;
use crate::observe::metrics::Metrics;
use crate::runtime::lane::Lane;
use crate::runtime::observer::{Observer, Trouble};
use crate::runtime::parcel::{Numbering, Parcel};
use crate::runtime::pipeline::{Flow, Pipeline};
use crate::runtime::position::{FeedPositions, Partition, Position, Positions};
use crate::runtime::progress::{Claim, SinkStart, Start};
use crate::runtime::source::{Emitter, Fill, Source, SourceEvent};

/// Every sink commits this often, since the broker holds each message until then.
const COMMIT_INTERVAL: Duration = Duration::from_millis(100);
/// A broker sends only so much before it is acknowledged, so a pause this short ends a batch.
const SILENCE: Duration = Duration::from_millis(1);

/// The feed's sinks, opened before the client starts.
pub struct OpenSinks {
    sinks: Vec<ConnectedSink>,
    pipeline: Pipeline,
    decoder: MessageDecoder,
}

impl OpenSinks {
    pub fn new(feed: &dyn Feed, resources: &Resources) -> Result<Self> {
        let sinks = feed.connect_sinks(resources.stop)?;
        Ok(Self {
            pipeline: feed.open_pipeline(
                &sinks,
                resources.metrics,
                state_log::open(feed.context()),
            )?,
            decoder: feed.decoding().message_decoder()?,
            sinks,
        })
    }

    /// Runs a lane on this thread, until the client has ended or a sink has failed for good.
    pub fn run(self, feed: &dyn Feed, inbox: &Arc<Inbox>, resources: &Resources) -> Result<()> {
        let mut policy = usual_policy(feed.context(), &self.sinks);
        policy.commit_after_silence = Some(SILENCE);
        for sink in &mut policy.sinks {
            sink.interval = COMMIT_INTERVAL;
        }
        let emitter = MqttEmitter {
            inbox: Arc::clone(inbox),
            decoder: self.decoder,
        };
        let lane = Lane {
            number: 0,
            policy,
            emitter: Box::new(emitter),
            pipeline: self.pipeline,
            observer: Arc::clone(resources.metrics) as Arc<dyn Observer>,
            memory: resources.memory,
            worker_core: None,
        };
        let partition = Partition::new("mqtt", 0);
        let mut source = MqttSource {
            inbox,
            metrics: resources.metrics,
            event: Some(SourceEvent::Assigned(vec![partition.clone()])),
            partition,
            hearing: feed.context().has_tracks.then(Hearing::default),
        };
        inbox.unpark_on_news(std::thread::current());
        lane.run(&mut source, resources.stop)
    }
}

struct MqttSource<'a> {
    inbox: &'a Inbox,
    metrics: &'a Metrics,
    partition: Partition,
    /// The lane hears each event before it does anything that could cause another.
    event: Option<SourceEvent>,
    /// Only a feed with tracks has it.
    hearing: Option<Hearing>,
}

impl Source for MqttSource<'_> {
    fn next_event(&mut self) -> Result<Option<SourceEvent>> {
        let is_subscribed = self.inbox.is_subscribed();
        self.metrics.health.set_ready(is_subscribed);
        self.metrics
            .health
            .note(Trouble::SourceUnreachable, !is_subscribed);
        Ok(self.event.take())
    }

    fn fill(&mut self, parcel: &mut Parcel) -> Result<Fill> {
        let now = jiff::Timestamp::now().as_millisecond();
        let offsets = self.inbox.fill(parcel, Duration::ZERO);
        if !offsets.is_empty() {
            parcel.manifest.numbering = Numbering::ByMessage {
                partition: self.partition.clone(),
                first: offsets.start,
            };
            parcel
                .advances
                .push((self.partition.clone(), Position::at(offsets.end)));
            if let Some(hearing) = &mut self.hearing {
                hearing.note_messages(&self.partition, parcel);
            }
            return Ok(Fill::More);
        }
        if self.inbox.outcome().is_some() {
            return Ok(Fill::Exhausted);
        }
        if let Some(hearing) = &mut self.hearing
            && self.inbox.is_subscribed()
            && self.inbox.released() == offsets.end
        {
            hearing.note_silence(now, &self.partition, parcel);
        }
        Ok(Fill::Idle)
    }

    fn seek(&mut self, starts: &[Start]) -> Result<()> {
        if let [start] = starts {
            self.inbox.rewind_to(start.position.next);
        }
        if let Some(hearing) = &mut self.hearing {
            *hearing = Hearing::default();
        }
        Ok(())
    }

    fn acknowledge(&mut self, positions: &FeedPositions) {
        self.inbox
            .release_to(positions[&self.partition].lowest.next);
        self.event = Some(SourceEvent::Acknowledged(Ok(())));
    }

    fn finish_assignment(&mut self) -> bool {
        self.event = Some(SourceEvent::Ended);
        true
    }

    /// The client first hands over what is on its way, and then ends the source itself. While delivery fails, only
    /// QoS 0 messages are worth waiting for, as the broker repeats all others.
    fn try_stop(&mut self, is_failing: bool) -> bool {
        self.inbox.drain();
        is_failing && self.inbox.qos0_count() == 0
    }
}

struct MqttEmitter {
    inbox: Arc<Inbox>,
    decoder: MessageDecoder,
}

impl Emitter for MqttEmitter {
    fn locate(&mut self, partitions: &[Partition], stored: &[Positions]) -> Result<Vec<Claim>> {
        let position = Position::at(self.inbox.released());
        let start = SinkStart {
            position: position.clone(),
            is_saved: true,
            ..SinkStart::default()
        };
        Ok(vec![Claim {
            partition: partitions[0].clone(),
            sinks: vec![start; stored.len()],
            available: position.next..i64::MAX,
            in_source: Some(position.into()),
            end: None,
        }])
    }

    fn emit(&mut self, parcel: &mut Parcel, pipeline: &mut Pipeline) -> Result<Flow> {
        pipeline.deliver(&mut self.decoder, parcel)
    }
}

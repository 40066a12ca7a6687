//! One connection to the broker, from its CONNACK to its end.
//!
//! It pings whether or not it reads. The broker answers a ping behind the messages that it sent
//! before, so a ping also serves to learn that all of those have come.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::time::{Duration, Instant};

use rumqttc::{
    Packet, PubAck, PubComp, PubRec, Publish, QoS, SubAck, Subscribe, SubscribeFilter,
    SubscribeReasonCode, Unsubscribe,
};

use super::filter;
use super::inbox::{Inbox, Phase};
use super::session::Session;
use super::settings::{Broker, Settings};
use super::socket::{ANSWER_TIMEOUT, Socket, no_answer};
use super::strays::Strays;
use crate::error::{Doing, Error, Result};
use crate::observe::log;

pub const KEEP_ALIVE_SECONDS: u16 = 15;
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// A stop waits only this long for a broker that says nothing.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// A broker that answers this many later pings will not answer the SUBSCRIBE.
const SUBACK_PINGS_MAX: u64 = 4;
/// After this many packets, pings and acknowledgements get their turn.
const READ_PACKETS_MAX: usize = 256;
/// Some brokers limit the filters of one packet.
const UNSUBSCRIBE_FILTERS_MAX: usize = 8;
const SUBSCRIBE_ID: u16 = 1;

/// How far subscribing has come. Each stage lasts at most until the answer to its `ping`.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The session is in doubt. Any message proves that it has its subscriptions.
    Probing {
        ping: u64,
    },
    AwaitingSubAck {
        ping: u64,
    },
    AwaitingRetained {
        ping: u64,
    },
    Subscribed,
}

/// A stop that is under way.
#[derive(Clone, Copy)]
struct Drain {
    began: Instant,
    /// With its answer, all that the broker held at the stop has come.
    ping: u64,
}

struct PendingAck {
    /// It is sent once the inbox has released this many messages.
    due_at: u64,
    packet: Packet,
}

pub struct Connection<'a> {
    socket: Socket,
    broker: &'a Broker,
    settings: &'a Settings,
    session: &'a mut Session,
    inbox: &'a Inbox,
    stage: Stage,
    drain: Option<Drain>,
    has_sent_disconnect: bool,
    /// They end with the connection, as a packet id may name another message in the next one.
    acks: VecDeque<PendingAck>,
    pings_sent: u64,
    pings_answered: u64,
    pinged_at: Instant,
    /// The broker's silence counts from here at the earliest.
    waiting_since: Instant,
    /// They were sent again only to be sure, so their retained messages are repeats.
    repeated_filters: BTreeSet<String>,
    last_packet_id: u16,
    strays: Strays,
}

pub fn subscribe_packet(filters: &BTreeSet<String>) -> Packet {
    let with_qos = |filter: &String| SubscribeFilter::new(filter.clone(), QoS::AtLeastOnce);
    Packet::Subscribe(Subscribe {
        pkid: SUBSCRIBE_ID,
        filters: filters.iter().map(with_qos).collect(),
    })
}

impl<'a> Connection<'a> {
    pub fn new(
        socket: Socket,
        broker: &'a Broker,
        settings: &'a Settings,
        session: &'a mut Session,
        inbox: &'a Inbox,
    ) -> Self {
        let now = Instant::now();
        Self {
            socket,
            broker,
            settings,
            session,
            inbox,
            stage: Stage::Subscribed,
            drain: None,
            has_sent_disconnect: false,
            acks: VecDeque::new(),
            pings_sent: 0,
            pings_answered: 0,
            pinged_at: now,
            waiting_since: now,
            repeated_filters: BTreeSet::new(),
            last_packet_id: SUBSCRIBE_ID,
            strays: Strays::default(),
        }
    }

    /// Returns `Ok` when the feed has ended the connection.
    pub fn run(mut self) -> Result<()> {
        if self.session.is_in_doubt() {
            self.stage = Stage::Probing { ping: self.ping() };
        } else {
            self.subscribe(&self.session.missing_filters());
        }
        loop {
            let progress = self.inbox.progress();
            self.acknowledge(progress.released);
            match progress.phase {
                Phase::Running => {}
                Phase::Draining => self.advance_drain(),
                Phase::Closing => {
                    if !self.has_sent_disconnect {
                        self.socket.disconnect();
                    }
                    return Ok(());
                }
            }
            if self.pinged_at.elapsed() >= PING_INTERVAL {
                self.ping();
            }
            self.socket.flush();
            match self.read() {
                // The broker answers DISCONNECT by closing the connection.
                Err(Error::Transient(_)) if self.has_sent_disconnect => return Ok(()),
                other => other?,
            }
        }
    }

    /// Handles the packets that have come, or waits a moment if there is nothing to do.
    fn read(&mut self) -> Result<()> {
        if !self.inbox.has_room() {
            self.socket.wait(false, Some(self.inbox.waker()));
            self.waiting_since = Instant::now();
            return Ok(());
        }
        let mut packets = 0;
        while packets < READ_PACKETS_MAX && self.inbox.has_room() {
            let Some(packet) = self.socket.receive().or_retry(self.broker)? else {
                break;
            };
            self.handle(packet)?;
            packets += 1;
        }
        if packets == 0 {
            self.check_silence().or_retry(self.broker)?;
            self.socket.wait(true, Some(self.inbox.waker()));
        }
        Ok(())
    }

    fn check_silence(&self) -> io::Result<()> {
        let timeout = match self.drain {
            Some(_) => LAST_ANSWER_TIMEOUT,
            None => ANSWER_TIMEOUT,
        };
        let is_waiting = self.pings_answered < self.pings_sent || self.has_sent_disconnect;
        let silent_since = self.waiting_since.max(self.socket.read_at());
        if is_waiting && silent_since.elapsed() > timeout {
            return Err(no_answer());
        }
        Ok(())
    }

    fn send(&mut self, packet: &Packet) {
        if !self.has_sent_disconnect {
            self.socket.send(packet);
        }
    }

    /// Returns the number of the ping.
    fn ping(&mut self) -> u64 {
        self.pinged_at = Instant::now();
        if self.pings_answered >= self.pings_sent {
            self.waiting_since = self.pinged_at;
        }
        self.send(&Packet::PingReq);
        self.pings_sent += 1;
        self.pings_sent
    }

    fn acknowledge(&mut self, released: u64) {
        let due = self.acks.partition_point(|ack| ack.due_at <= released);
        for ack in self.acks.drain(..due) {
            self.socket.send(&ack.packet);
        }
        self.session.handle_released(released);
    }

    /// Disconnects once all that has come is acknowledged, and the broker has no more to hand over
    /// or has had half of the time for that.
    fn advance_drain(&mut self) {
        let Some(drain) = self.drain else {
            self.drain = Some(Drain {
                began: Instant::now(),
                ping: self.ping(),
            });
            return;
        };
        let has_caught_up = self.pings_answered >= drain.ping && self.stage == Stage::Subscribed;
        let is_late = drain.began.elapsed() > self.settings.drain_timeout / 2;
        let is_settled = self.acks.is_empty() && !self.session.is_settling();
        if (has_caught_up || is_late) && is_settled && !self.has_sent_disconnect {
            self.send(&Packet::Disconnect);
            self.has_sent_disconnect = true;
            self.waiting_since = Instant::now();
        }
    }

    /// Old filters go second, so that a topic which both match is never without a subscription.
    fn subscribe(&mut self, filters: &BTreeSet<String>) {
        if filters.is_empty() {
            self.stage = Stage::Subscribed;
            self.inbox.set_subscribed();
        } else {
            self.send(&subscribe_packet(filters));
            let ping = self.pings_sent + SUBACK_PINGS_MAX;
            self.stage = Stage::AwaitingSubAck { ping };
        }
        self.unsubscribe(self.session.old_filters());
    }

    fn unsubscribe(&mut self, filters: BTreeSet<String>) {
        for some in Vec::from_iter(filters).chunks(UNSUBSCRIBE_FILTERS_MAX) {
            self.last_packet_id = self.last_packet_id.wrapping_add(1).max(SUBSCRIBE_ID + 1);
            self.send(&Packet::Unsubscribe(Unsubscribe {
                pkid: self.last_packet_id,
                topics: some.to_vec(),
            }));
        }
    }

    fn handle(&mut self, packet: Packet) -> Result<()> {
        match packet {
            Packet::Publish(publish) => self.handle_publish(&publish),
            Packet::PubRel(release) => self.send(&Packet::PubComp(PubComp::new(release.pkid))),
            Packet::SubAck(answer) => self.handle_suback(&answer)?,
            Packet::PingResp => self.handle_pingresp()?,
            _ => {}
        }
        Ok(())
    }

    fn handle_suback(&mut self, answer: &SubAck) -> Result<()> {
        let granted = SubscribeReasonCode::Success(QoS::AtLeastOnce);
        if answer.return_codes.iter().any(|code| *code != granted) {
            return Err(Error::Failed(format!(
                "{} refuses a subscription with QoS 1",
                self.broker
            )));
        }
        self.session.end_doubt();
        self.inbox.set_subscribed();
        self.stage = Stage::AwaitingRetained { ping: self.ping() };
        Ok(())
    }

    fn handle_pingresp(&mut self) -> Result<()> {
        self.pings_answered += 1;
        match self.stage {
            Stage::Probing { ping } if ping <= self.pings_answered => {
                log::warn(format_args!(
                    "{}: an attempt to connect was cut off, so a loss of the session cannot be \
                     ruled out; subscribing again",
                    self.settings.feed_name
                ));
                // Nothing waits in the session, so no retained message there is still to come.
                self.repeated_filters = &self.settings.filters - &self.session.missing_filters();
                self.subscribe(&self.settings.filters);
            }
            Stage::AwaitingSubAck { ping } if ping <= self.pings_answered => {
                return Err(Error::Transient(format!(
                    "{} does not answer the subscription",
                    self.broker
                )));
            }
            Stage::AwaitingRetained { ping } if ping <= self.pings_answered => {
                self.session.handle_subscribed(self.inbox.pushed());
                self.stage = Stage::Subscribed;
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_publish(&mut self, publish: &Publish) {
        if matches!(self.stage, Stage::Probing { .. }) {
            self.session.end_doubt();
            self.subscribe(&self.session.missing_filters());
        }
        let ack = match publish.qos {
            QoS::AtMostOnce => None,
            QoS::AtLeastOnce => Some(Packet::PubAck(PubAck::new(publish.pkid))),
            QoS::ExactlyOnce => Some(Packet::PubRec(PubRec::new(publish.pkid))),
        };
        // The session keeps it for the next run.
        if self.drain.is_some() && ack.is_some() {
            return;
        }
        if self.session.is_stray(&publish.topic) {
            let suspects = self
                .strays
                .handle(&publish.topic, self.settings, self.session);
            self.unsubscribe(suspects);
        } else if !self.is_repeat(publish) {
            self.inbox.push(publish);
        }
        if let Some(packet) = ack {
            let due_at = self.inbox.pushed();
            self.acks.push_back(PendingAck { due_at, packet });
        }
    }

    fn is_repeat(&self, publish: &Publish) -> bool {
        let selects = |filter: &String| filter::selects(filter, &publish.topic);
        publish.retain && !publish.dup && self.repeated_filters.iter().any(selects)
    }
}

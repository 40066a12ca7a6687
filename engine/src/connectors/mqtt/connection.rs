//! Runs one connection to an MQTT broker, from its CONNACK to its end.
//!
//! It puts the messages that come into the inbox, and acknowledges each only once the feed has
//! released it. While the inbox is full it reads nothing, but still pings, so that the broker keeps
//! the connection.
//!
//! Pings also serve as barriers. The broker answers a ping after the messages that it sent before,
//! so the answer shows that all of those have come. They are numbered from 1, in the order of
//! sending.
//!
//! Subscribing goes through the states of [`SubscribeState`], in their order. It starts at
//! `Probing` only if the session is in doubt, and skips to `Subscribed` if no filter is missing.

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
use super::settings::{Broker, ClientOptions};
use super::socket::{ANSWER_TIMEOUT, Socket, no_answer};
use super::strays::Strays;
use crate::error::{Doing, Error, Result};
use crate::observe::log;

pub const KEEP_ALIVE_SECONDS: u16 = 15;
const PING_INTERVAL: Duration = Duration::from_secs(5);
/// While the feed is stopping, it waits only this long for a broker that says nothing.
const DRAIN_ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// A broker that answers this many later pings will not answer the SUBSCRIBE.
const SUBACK_PINGS_MAX: u64 = 4;
/// After this many packets, pings and acknowledgements get their turn.
const READ_PACKETS_MAX: usize = 256;
/// Some brokers limit the filters of one packet.
const UNSUBSCRIBE_FILTERS_MAX: usize = 8;
const SUBSCRIBE_ID: u16 = 1;

/// How far subscribing has come. Each state lasts at most until the answer to the ping of its
/// number.
#[derive(Clone, Copy, PartialEq)]
enum SubscribeState {
    /// The broker may have lost the session's subscriptions. Any message proves that it has not.
    Probing {
        ping: u64,
    },
    /// SUBSCRIBE has been sent.
    AwaitingSubAck {
        ping: u64,
    },
    /// The broker has accepted the filters, and is sending their retained messages.
    AwaitingRetained {
        ping: u64,
    },
    Subscribed,
}

/// A stop that is under way.
#[derive(Clone, Copy)]
struct Drain {
    began: Instant,
    /// Once this ping is answered, all that the broker had sent before the stop has come.
    ping: u64,
}

/// An acknowledgement that waits until the feed is done with its message.
struct PendingAck {
    /// It is sent once the inbox has released this many messages.
    due_after_released: u64,
    packet: Packet,
}

pub struct BrokerConnection<'a> {
    socket: Socket,
    broker: &'a Broker,
    settings: &'a ClientOptions,
    session: &'a mut Session,
    inbox: &'a Inbox,
    subscribe_state: SubscribeState,
    drain: Option<Drain>,
    has_sent_disconnect: bool,
    /// Oldest first. They are dropped with the connection, as a packet id may name another message
    /// in the next one.
    acks: VecDeque<PendingAck>,
    pings_sent: u64,
    pings_answered: u64,
    pinged_at: Instant,
    /// The broker's silence counts from here at the earliest.
    waiting_since: Instant,
    /// Filters that were subscribed to again because the session was in doubt. The retained
    /// messages that this brings have been delivered before, and are dropped.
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

impl<'a> BrokerConnection<'a> {
    pub fn new(
        socket: Socket,
        broker: &'a Broker,
        settings: &'a ClientOptions,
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
            subscribe_state: SubscribeState::Subscribed,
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

    /// Returns `Ok` if the feed has ended the connection, and an error if it broke or the broker
    /// refused.
    pub fn run(mut self) -> Result<()> {
        if self.session.is_in_doubt() {
            self.subscribe_state = SubscribeState::Probing {
                ping: self.send_ping(),
            };
        } else {
            self.subscribe(&self.session.missing_filters());
        }
        loop {
            let progress = self.inbox.feed_status();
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
                self.send_ping();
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
            self.socket.wait(Some(self.inbox.waker()));
            // An answer may be waiting unread, so this time does not count as the broker's silence.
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
            self.socket.wait_for_input(Some(self.inbox.waker()));
        }
        Ok(())
    }

    /// Fails if an answer is due and the broker has sent nothing for too long.
    fn check_silence(&self) -> io::Result<()> {
        let timeout = match self.drain {
            Some(_) => DRAIN_ANSWER_TIMEOUT,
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
    fn send_ping(&mut self) -> u64 {
        self.pinged_at = Instant::now();
        if self.pings_answered >= self.pings_sent {
            self.waiting_since = self.pinged_at;
        }
        self.send(&Packet::PingReq);
        self.pings_sent += 1;
        self.pings_sent
    }

    /// Sends the acknowledgements that are due now that the feed has released `released` messages
    /// in all.
    fn acknowledge(&mut self, released: u64) {
        let due = self
            .acks
            .partition_point(|ack| ack.due_after_released <= released);
        for ack in self.acks.drain(..due) {
            self.socket.send(&ack.packet);
        }
        self.session.handle_released(released);
    }

    /// Starts the drain, or ends it with DISCONNECT. That is sent once every message taken is
    /// acknowledged, and the broker has either answered the drain's ping or had half of the drain
    /// timeout to do so.
    fn advance_drain(&mut self) {
        let Some(drain) = self.drain else {
            self.drain = Some(Drain {
                began: Instant::now(),
                ping: self.send_ping(),
            });
            return;
        };
        let has_caught_up =
            self.pings_answered >= drain.ping && self.subscribe_state == SubscribeState::Subscribed;
        let is_late = drain.began.elapsed() > self.settings.drain_timeout / 2;
        let is_settled = self.acks.is_empty() && !self.session.is_settling();
        if (has_caught_up || is_late) && is_settled && !self.has_sent_disconnect {
            self.send(&Packet::Disconnect);
            self.has_sent_disconnect = true;
            self.waiting_since = Instant::now();
        }
    }

    /// Subscribes to `filters`. Those that the feed no longer has end only once the broker has
    /// accepted these, so a topic that both match is never without a subscription.
    fn subscribe(&mut self, filters: &BTreeSet<String>) {
        if filters.is_empty() {
            self.subscribe_state = SubscribeState::Subscribed;
            self.inbox.set_subscribed();
            self.unsubscribe(self.session.old_filters());
        } else {
            self.send(&subscribe_packet(filters));
            let ping = self.pings_sent + SUBACK_PINGS_MAX;
            self.subscribe_state = SubscribeState::AwaitingSubAck { ping };
        }
    }

    fn unsubscribe(&mut self, filters: BTreeSet<String>) {
        for chunk in Vec::from_iter(filters).chunks(UNSUBSCRIBE_FILTERS_MAX) {
            // When the ids wrap around, they skip 0, which is illegal, and that of SUBSCRIBE.
            self.last_packet_id = self.last_packet_id.wrapping_add(1).max(SUBSCRIBE_ID + 1);
            self.send(&Packet::Unsubscribe(Unsubscribe {
                pkid: self.last_packet_id,
                topics: chunk.to_vec(),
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
                "{} rejected a subscription with QoS 1",
                self.broker
            )));
        }
        self.session.end_doubt();
        self.inbox.set_subscribed();
        self.unsubscribe(self.session.old_filters());
        self.subscribe_state = SubscribeState::AwaitingRetained {
            ping: self.send_ping(),
        };
        Ok(())
    }

    fn handle_pingresp(&mut self) -> Result<()> {
        self.pings_answered += 1;
        match self.subscribe_state {
            SubscribeState::Probing { ping } if ping <= self.pings_answered => {
                log::warn(format_args!(
                    "{}: a connection attempt was interrupted, so the session may have been lost; subscribing again",
                    self.settings.feed_name
                ));
                // Nothing waits in the session, so no retained message there is still to come.
                self.repeated_filters = &self.settings.filters - &self.session.missing_filters();
                self.subscribe(&self.settings.filters);
            }
            SubscribeState::AwaitingSubAck { ping } if ping <= self.pings_answered => {
                return Err(Error::Transient(format!(
                    "{} did not acknowledge the subscription",
                    self.broker
                )));
            }
            SubscribeState::AwaitingRetained { ping } if ping <= self.pings_answered => {
                self.session.handle_subscribed(self.inbox.pushed());
                self.subscribe_state = SubscribeState::Subscribed;
            }
            _ => {}
        }
        Ok(())
    }

    fn handle_publish(&mut self, publish: &Publish) {
        if matches!(self.subscribe_state, SubscribeState::Probing { .. }) {
            self.session.end_doubt();
            self.subscribe(&self.session.missing_filters());
        }
        let ack = match publish.qos {
            QoS::AtMostOnce => None,
            QoS::AtLeastOnce => Some(Packet::PubAck(PubAck::new(publish.pkid))),
            QoS::ExactlyOnce => Some(Packet::PubRec(PubRec::new(publish.pkid))),
        };
        // The broker keeps an unacknowledged message, and sends it again to the next run.
        if self.drain.is_some() && ack.is_some() {
            return;
        }
        if self.session.is_stray(&publish.topic) {
            let suspected_filters = self
                .strays
                .handle(&publish.topic, self.settings, self.session);
            self.unsubscribe(suspected_filters);
        } else if !self.is_repeat(publish) {
            self.inbox.push(publish);
        }
        if let Some(packet) = ack {
            let due_after_released = self.inbox.pushed();
            self.acks.push_back(PendingAck {
                due_after_released,
                packet,
            });
        }
    }

    /// Whether this is a retained message that has come only because its filter was subscribed to
    /// again.
    fn is_repeat(&self, publish: &Publish) -> bool {
        let selects = |filter: &String| filter::selects(filter, &publish.topic);
        publish.retain && !publish.dup && self.repeated_filters.iter().any(selects)
    }
}

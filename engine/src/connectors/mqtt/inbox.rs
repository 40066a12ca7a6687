//! Holds the messages that the client has received and the feed has not yet committed.
//!
//! The client pushes messages, the feed takes them in order, and it releases them once they are
//! durable. Until then they can be taken again, because the broker never repeats a QoS 0 message.
//! The inbox outlives connections. A message's *offset* counts the messages that were pushed before it.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::Thread;
use std::time::{Duration, Instant};

use rumqttc::{Publish, QoS};
use rustix::event::EventfdFlags;

use super::clock::DEAF_AFTER;
use crate::error::{Doing, Result};
use crate::runtime::envelope::Channel;
use crate::runtime::parcel::Parcel;

/// With this much in the inbox the client stops reading, and the broker holds the rest.
const INBOX_BYTES_MAX: usize = 32 << 20;
/// How long `close` waits for the last acknowledgements to leave.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// What the feed asks of the client.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Running,
    /// Hand over the QoS 0 messages that are on their way, and then disconnect.
    Draining,
    /// Disconnect now.
    Closing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Link {
    #[default]
    Down,
    Connected,
    Subscribed,
}

/// What the client needs to know of the feed.
pub struct FeedStatus {
    pub phase: Phase,
    /// How many messages have ever been released.
    pub released: u64,
}

struct InboxMessage {
    topic: Arc<str>,
    payload: Box<[u8]>,
    is_qos0: bool,
    /// Unix milliseconds.
    timestamp: i64,
    read_at: Instant,
}

impl InboxMessage {
    fn byte_len(&self) -> usize {
        size_of::<Self>() + self.topic.len() + self.payload.len()
    }
}

#[derive(Default)]
struct InboxState {
    messages: VecDeque<InboxMessage>,
    bytes: usize,
    /// How many of `messages` the feed has taken.
    taken: usize,
    released: u64,
    phase: Phase,
    link: Link,
    /// Why the client has ended.
    outcome: Option<Result<()>>,
    /// The thread of the lane that reads the inbox.
    reader: Option<Thread>,
}

impl InboxState {
    /// A stop does not wait for a client that is trying to connect.
    fn has_ended(&self) -> bool {
        self.outcome.is_some() || (self.phase != Phase::Running && self.link == Link::Down)
    }

    fn next_offset(&self) -> i64 {
        self.released as i64 + self.taken as i64
    }

    /// How many of `messages` stand before `offset`.
    fn count_before(&self, offset: i64) -> usize {
        (offset as u64).saturating_sub(self.released) as usize
    }

    fn is_all_taken(&self) -> bool {
        self.taken == self.messages.len()
    }
}

pub struct Inbox {
    state: Mutex<InboxState>,
    /// Wakes the feed.
    changed: Condvar,
    /// Wakes the client, which waits on its socket too.
    waker: OwnedFd,
}

/// The feed's side.
impl Inbox {
    /// Adds the messages that are waiting, or the first that come within `wait`. Returns their offsets.
    pub fn fill(&self, parcel: &mut Parcel, wait: Duration) -> Range<i64> {
        let is_idle = |state: &mut InboxState| state.is_all_taken() && !state.has_ended();
        let waited = self.changed.wait_timeout_while(self.lock(), wait, is_idle);
        let (mut state, _) = waited.unwrap();
        let first = state.next_offset();
        let mut last_read_at = None;
        while !parcel.is_full() && !state.is_all_taken() {
            let message = &state.messages[state.taken];
            // The steps' clock can be paused only between parcels.
            let previous = last_read_at.replace(message.read_at);
            if previous.is_some_and(|previous| message.read_at > previous + DEAF_AFTER) {
                break;
            }
            if parcel.values.is_empty() {
                parcel.manifest.read_at = message.read_at;
            }
            parcel.values.push(&message.payload);
            let envelopes = &mut parcel.manifest.envelopes;
            envelopes.set_channel(Channel::Topic(Arc::clone(&message.topic)));
            envelopes.push_plain(Some(message.timestamp));
            state.taken += 1;
        }
        first..state.next_offset()
    }

    /// Has `thread` unparked whenever `fill` or `outcome` has something new.
    pub fn unpark_on_news(&self, thread: Thread) {
        self.lock().reader = Some(thread);
    }

    /// The offset of the first message that is still here.
    pub fn released(&self) -> i64 {
        self.lock().released as i64
    }

    /// Forgets the messages before `offset`, which must have been taken, and has them acknowledged.
    pub fn release_to(&self, offset: i64) {
        let mut state = self.lock();
        let count = state.count_before(offset);
        let released = state.messages.drain(..count);
        let bytes: usize = released.map(|message| message.byte_len()).sum();
        state.bytes -= bytes;
        state.taken -= count;
        state.released += count as u64;
        self.wake_client();
    }

    /// Makes `fill` go on at `offset`.
    pub fn rewind_to(&self, offset: i64) {
        let mut state = self.lock();
        state.taken = state.count_before(offset);
    }

    /// How many messages would be lost if the feed ended now.
    pub fn qos0_count(&self) -> usize {
        let state = self.lock();
        let messages = state.messages.iter();
        messages.filter(|message| message.is_qos0).count()
    }

    pub fn is_subscribed(&self) -> bool {
        self.lock().link == Link::Subscribed
    }

    /// Also returns at the first message, or when the client ends.
    pub fn await_subscription(&self) {
        let is_waiting = |state: &mut InboxState| {
            state.link != Link::Subscribed && state.is_all_taken() && !state.has_ended()
        };
        drop(self.changed.wait_while(self.lock(), is_waiting).unwrap());
    }

    /// Why the client has ended, once the last message has been taken.
    pub fn outcome(&self) -> Option<Result<()>> {
        let state = self.lock();
        if !state.has_ended() || !state.is_all_taken() {
            return None;
        }
        Some(state.outcome.clone().unwrap_or(Ok(())))
    }

    /// Asks the client to hand over what is on its way, and then to disconnect.
    pub fn drain(&self) {
        self.enter(Phase::Draining);
    }

    /// Ends the client, and returns the error if one had ended it before.
    pub fn close(&self) -> Result<()> {
        self.enter(Phase::Closing);
        let is_open = |state: &mut InboxState| !state.has_ended();
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), CLOSE_TIMEOUT, is_open);
        let (state, _) = waited.unwrap();
        state.outcome.clone().unwrap_or(Ok(()))
    }

    fn enter(&self, phase: Phase) {
        let previous = std::mem::replace(&mut self.lock().phase, phase);
        if previous != phase {
            self.wake_client();
        }
    }

    fn wake_client(&self) {
        // It fails only when the counter is full, and then the client is awake.
        let _ = rustix::io::write(&self.waker, &1u64.to_ne_bytes());
    }

    fn lock(&self) -> MutexGuard<'_, InboxState> {
        self.state.lock().unwrap()
    }
}

/// The client's side.
impl Inbox {
    pub(super) fn new() -> Result<Self> {
        let waker = rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        Ok(Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            waker: waker.or_fail("cannot start the MQTT client")?,
        })
    }

    /// Becomes readable when `feed_status` has news.
    pub(super) fn waker(&self) -> BorrowedFd<'_> {
        self.waker.as_fd()
    }

    pub(super) fn feed_status(&self) -> FeedStatus {
        // This resets the waker, and fails if there was no news.
        let _ = rustix::io::read(&self.waker, &mut [0u8; 8]);
        let state = self.lock();
        FeedStatus {
            phase: state.phase,
            released: state.released,
        }
    }

    pub(super) fn has_room(&self) -> bool {
        self.lock().bytes < INBOX_BYTES_MAX
    }

    /// How many messages have ever been pushed.
    pub(super) fn pushed(&self) -> u64 {
        let state = self.lock();
        state.released + state.messages.len() as u64
    }

    pub(super) fn push(&self, publish: &Publish) {
        let message = InboxMessage {
            topic: publish.topic.as_str().into(),
            // A slice of the socket's buffer would keep all of that buffer in memory.
            payload: publish.payload[..].into(),
            is_qos0: publish.qos == QoS::AtMostOnce,
            timestamp: jiff::Timestamp::now().as_millisecond(),
            read_at: Instant::now(),
        };
        let mut state = self.lock();
        if state.is_all_taken() {
            self.wake_feed(&state);
        }
        state.bytes += message.byte_len();
        state.messages.push_back(message);
    }

    /// Returns false if the feed is ending, and so no longer waits for messages.
    pub(super) fn try_set_connected(&self) -> bool {
        let mut state = self.lock();
        if state.phase != Phase::Running {
            return false;
        }
        state.link = Link::Connected;
        true
    }

    pub(super) fn set_subscribed(&self) {
        self.set_link(Link::Subscribed);
    }

    pub(super) fn set_disconnected(&self) {
        self.set_link(Link::Down);
    }

    fn set_link(&self, link: Link) {
        let mut state = self.lock();
        state.link = link;
        self.wake_feed(&state);
    }

    fn wake_feed(&self, state: &InboxState) {
        self.changed.notify_all();
        if let Some(reader) = &state.reader {
            reader.unpark();
        }
    }

    pub(super) fn end(&self, outcome: Result<()>) {
        self.lock().outcome = Some(outcome);
        self.set_disconnected();
    }
}

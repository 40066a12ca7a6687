//! The life of the connection to one broker.
//!
//! ```text
//! Down ──connect──▶ Opening ──▶ Idle ◀──response── Asking
//!   ▲                             └──────send────────▲
//!   └── any failure or timeout, then a pause that doubles
//! ```

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use kafka_protocol::protocol::Request;
use rustix::event::PollFd;

use super::settings::DirectSettings;
use crate::connectors::kafka::wire::{self, Connection, OpenError, Response};
use crate::support::cores;

/// Each of an opening's steps has its own timeout. This many of those bound them all.
const OPENING_TIMEOUTS: u32 = 3;
/// Whatever the properties say, since each try takes a thread.
const BACKOFF_MIN: Duration = Duration::from_millis(50);
/// The longest pause that a broker's quota can ask for.
const THROTTLE_MAX: Duration = Duration::from_secs(300);

/// `Q` is what its owner needs to remember of a request.
pub struct Link<Q> {
    /// `host:port`
    pub address: Arc<str>,
    state: State<Q>,
    /// It neither connects nor sends before this.
    resume_at: Instant,
    backoff: Duration,
}

enum State<Q> {
    Down,
    Opening {
        outcome: Receiver<Result<Connection, OpenError>>,
        deadline: Instant,
    },
    Idle(Connection),
    Asking(Connection, Q),
}

impl<Q> Link<Q> {
    pub fn new(address: Arc<str>, now: Instant) -> Self {
        Self {
            address,
            state: State::Down,
            resume_at: now,
            backoff: Duration::ZERO,
        }
    }

    pub fn is_down(&self) -> bool {
        matches!(self.state, State::Down)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, State::Idle(_) | State::Asking(..))
    }

    pub fn can_connect(&self, now: Instant) -> bool {
        self.is_down() && now >= self.resume_at
    }

    /// The connection, if it can take a request now.
    pub fn ready(&self, now: Instant) -> Option<&Connection> {
        match &self.state {
            State::Idle(connection) if now >= self.resume_at => Some(connection),
            _ => None,
        }
    }

    /// How long the broker has sent nothing, although it was asked.
    pub fn silence(&self, now: Instant) -> Duration {
        match &self.state {
            State::Asking(connection, _) => now.saturating_duration_since(connection.active_at()),
            _ => Duration::ZERO,
        }
    }

    pub fn is_receiving(&self) -> bool {
        matches!(&self.state, State::Asking(connection, _) if connection.is_receiving())
    }

    pub fn readiness(&self) -> Option<PollFd<'_>> {
        match &self.state {
            State::Asking(connection, _) => Some(connection.readiness()),
            _ => None,
        }
    }

    pub fn connect(&mut self, settings: &DirectSettings, waker: &Waker, now: Instant) {
        let (sender, outcome) = crossbeam_channel::bounded(1);
        let address = Arc::clone(&self.address);
        let wire_settings = Arc::clone(&settings.wire);
        let waker = waker.clone();
        cores::spawn("connect".into(), None, move || {
            // After the deadline nobody listens.
            let _ = sender.send(wire::open(&address, &wire_settings));
            waker.wake();
        });
        self.state = State::Opening {
            outcome,
            deadline: now + OPENING_TIMEOUTS * settings.wire.setup_timeout,
        };
    }

    /// Call this only while it is [ready](Self::ready). After an error, call [`Self::fail`].
    pub fn send<R: Request>(&mut self, request: &R, version: i16, question: Q) -> io::Result<()> {
        let State::Idle(mut connection) = std::mem::replace(&mut self.state, State::Down) else {
            unreachable!("the caller has checked that it is ready");
        };
        connection.send(request, version)?;
        self.state = State::Asking(connection, question);
        Ok(())
    }

    /// Goes on with an opening or a response. After an error, call [`Self::fail`].
    pub fn poll(
        &mut self,
        settings: &DirectSettings,
        now: Instant,
    ) -> Result<Option<(Q, Response)>, OpenError> {
        let timed_out = || io::Error::from(ErrorKind::TimedOut).into();
        match &mut self.state {
            State::Opening { outcome, deadline } => match outcome.try_recv() {
                Ok(opened) => self.state = State::Idle(opened?),
                Err(_) if now >= *deadline => return Err(timed_out()),
                Err(_) => {}
            },
            State::Asking(connection, _) => {
                if let Some(response) = connection.receive()? {
                    return Ok(Some((self.finish_request(), response)));
                }
                if self.silence(now) > settings.socket_timeout + settings.fetch_wait_max {
                    return Err(timed_out());
                }
            }
            State::Idle(connection) if connection.needs_renewal(now) => self.state = State::Down,
            State::Idle(_) | State::Down => {}
        }
        Ok(None)
    }

    fn finish_request(&mut self) -> Q {
        let State::Asking(connection, question) = std::mem::replace(&mut self.state, State::Down)
        else {
            unreachable!("only a request has a response");
        };
        if !connection.needs_renewal(Instant::now()) {
            self.state = State::Idle(connection);
        }
        question
    }

    /// Notes a response that made sense. Under a quota, the broker asks for a pause of `throttle_ms`.
    pub fn succeed(&mut self, throttle_ms: i32, now: Instant) {
        self.backoff = Duration::ZERO;
        let throttle = Duration::from_millis(throttle_ms.max(0) as u64);
        self.resume_at = now + throttle.min(THROTTLE_MAX);
    }

    pub fn fail(&mut self, settings: &DirectSettings, now: Instant) {
        self.state = State::Down;
        self.backoff = (2 * self.backoff)
            .max(settings.reconnect_backoff)
            .min(settings.reconnect_backoff_max)
            .max(BACKOFF_MIN);
        self.resume_at = now + self.backoff;
    }
}

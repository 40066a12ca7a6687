//! Runs the MQTT client on a thread of its own, which reconnects until the feed ends.
//!
//! The feed and that thread share only the [`Inbox`]. A transient failure is retried with a growing pause,
//! unless no broker has ever answered. Any other failure ends the thread, and reaches the feed through the inbox.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rumqttc::{ConnAck, Connect, ConnectReturnCode, Packet};

use super::connection::{BrokerConnection, KEEP_ALIVE_SECONDS, subscribe_packet};
use super::inbox::{Inbox, Phase};
use super::record::{SessionFile, Status};
use super::session::{Session, report_loss};
use super::settings::{Broker, ClientOptions};
use super::socket::{ANSWER_TIMEOUT, Socket};
use crate::error::{Doing, Error, Result};
use crate::observe::log::{self, Throttle};
use crate::settings::FeedContext;

/// A feed that finds no broker for this long after its start is probably set up wrongly.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(12);
const PAUSE_MIN: Duration = Duration::from_millis(100);
const PAUSE_MAX: Duration = Duration::from_secs(5);

/// Starts the client of the feed's own session. End it with [`Inbox::close`].
pub fn start(feed: &FeedContext, settings: ClientOptions) -> Result<Arc<Inbox>> {
    let settings = Arc::new(settings);
    if let Some(former_id) = former_id(feed, &settings)? {
        let loss = format!(
            "changing source.group_id changes the client ID to `{}`, which leaves the messages in the \
             session of `{former_id}` unread",
            settings.client_id
        );
        let remedy = format!(
            "To keep them, set source.client_id = \"{former_id}\" on this node. To drop them, run"
        );
        report_loss(&settings, &loss, &remedy)?;
        end_session(feed, &settings, former_id)?;
    }
    let session = Session::load(feed, &settings)?;
    spawn(settings, session)
}

/// Starts a client with a clean session, which samples messages and leaves the feed's session alone.
pub fn start_temporary(settings: ClientOptions) -> Result<Arc<Inbox>> {
    let settings = Arc::new(settings.into_temporary());
    let session = Session::temporary(&settings);
    spawn(settings, session)
}

/// Lets the next run go on with whatever session the broker has, or with a new one.
pub fn accept_loss(feed: &FeedContext, settings: &ClientOptions) -> Result<()> {
    if let Some(former_id) = former_id(feed, settings)? {
        end_session(feed, settings, former_id)?;
    }
    let path = SessionFile::path(feed, &settings.client_id);
    let mut record = SessionFile::read(&path)?;
    if record.status != Status::New {
        record.status = Status::New;
        record.write(&path).or_config(format_args!(
            "cannot write {} (see --state-dir)",
            path.display()
        ))?;
    }
    log::info(format_args!(
        "{}: the next run continues with the messages that the broker has for the client `{}`",
        feed.name, settings.client_id
    ));
    Ok(())
}

/// The default client id changes when `group_id` is set or removed. Returns the old id if that has happened.
fn former_id<'a>(feed: &FeedContext, settings: &'a ClientOptions) -> Result<Option<&'a str>> {
    let Some(id) = &settings.other_default_id else {
        return Ok(None);
    };
    let record = SessionFile::read(&SessionFile::path(feed, id))?;
    if record.has_default_id && !record.filters.is_empty() {
        return Ok(Some(id));
    }
    Ok(None)
}

/// Makes the broker discard a session, by connecting with the clean-session flag.
///
/// A session that is left behind would go on taking its share of a group's messages.
fn end_session(feed: &FeedContext, settings: &ClientOptions, client_id: &str) -> Result<()> {
    let socket = first_to_answer(settings, |broker| {
        let mut socket = Socket::connect(broker).or_retry(broker)?;
        let request = connect_packet(settings, client_id, true);
        let answer = handshake(&mut socket, broker, &request)?;
        check_accepted(&answer, broker, settings)?;
        Ok(socket)
    })?;
    socket.disconnect();
    let path = SessionFile::path(feed, client_id);
    std::fs::remove_file(&path).or_config(format_args!("cannot remove {}", path.display()))
}

fn spawn(settings: Arc<ClientOptions>, session: Session) -> Result<Arc<Inbox>> {
    let inbox = Arc::new(Inbox::new()?);
    let mut client = MqttClient {
        settings,
        session,
        inbox: Arc::clone(&inbox),
        has_connected: false,
    };
    crate::support::cores::spawn("mqtt".into(), None, move || {
        let outcome = client.run();
        client.inbox.end(outcome);
    });
    Ok(inbox)
}

struct MqttClient {
    settings: Arc<ClientOptions>,
    session: Session,
    inbox: Arc<Inbox>,
    has_connected: bool,
}

impl MqttClient {
    fn run(&mut self) -> Result<()> {
        let started = Instant::now();
        let warnings = Throttle::default();
        let mut pause = PAUSE_MIN;
        while self.inbox.feed_status().phase == Phase::Running {
            let began = Instant::now();
            let reason = match self.connect_and_run() {
                Err(Error::Transient(reason)) => reason,
                outcome => return outcome,
            };
            let has_never_answered =
                !self.has_connected && started.elapsed() > FIRST_CONNECT_TIMEOUT;
            if self.settings.is_temporary || has_never_answered {
                return Err(Error::Failed(reason));
            }
            let name = &self.settings.feed_name;
            if self.inbox.feed_status().phase != Phase::Running {
                log::warn(format_args!("{name}: {reason}"));
                break;
            }
            warnings.warn((), format_args!("{name}: {reason}; trying again"));
            self.inbox.set_disconnected();
            if began.elapsed() > PAUSE_MAX {
                pause = PAUSE_MIN;
            }
            std::thread::sleep(pause);
            pause = (2 * pause).min(PAUSE_MAX);
        }
        Ok(())
    }

    fn connect_and_run(&mut self) -> Result<()> {
        let settings = Arc::clone(&self.settings);
        let (socket, broker) =
            first_to_answer(&settings, |broker| Ok((self.connect(broker)?, broker)))?;
        self.has_connected = true;
        if let Err(loss) = self.session.check_loss() {
            subscribe_and_leave(socket, &settings);
            return Err(loss);
        }
        if !self.inbox.try_set_connected() {
            socket.disconnect();
            return Ok(());
        }
        BrokerConnection::new(socket, broker, &settings, &mut self.session, &self.inbox).run()
    }

    fn connect(&mut self, broker: &Broker) -> Result<Socket> {
        let settings = &self.settings;
        let mut socket = Socket::connect(broker).or_retry(broker)?;
        let request = connect_packet(settings, &settings.client_id, settings.is_temporary);
        self.session.begin_connect();
        let answer = handshake(&mut socket, broker, &request)?;
        if let Err(refusal) = check_accepted(&answer, broker, settings) {
            self.session.handle_refusal();
            return Err(refusal);
        }
        self.session.handle_connack(answer.session_present);
        Ok(socket)
    }
}

/// Tries the brokers in order. If all fail, the error is that of the first.
fn first_to_answer<'a, T>(
    settings: &'a ClientOptions,
    mut connect: impl FnMut(&'a Broker) -> Result<T>,
) -> Result<T> {
    let mut first_error = None;
    for broker in &settings.brokers {
        match connect(broker) {
            Ok(connected) => return Ok(connected),
            Err(error) => {
                first_error.get_or_insert(error);
            }
        }
    }
    Err(first_error.expect("there is a broker"))
}

fn connect_packet(settings: &ClientOptions, client_id: &str, clean_session: bool) -> Packet {
    Packet::Connect(Connect {
        keep_alive: KEEP_ALIVE_SECONDS,
        clean_session,
        login: settings.login.current(),
        ..Connect::new(client_id)
    })
}

fn handshake(socket: &mut Socket, broker: &Broker, request: &Packet) -> Result<ConnAck> {
    socket.send(request);
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    match socket.receive_by(deadline).or_retry(broker)? {
        Packet::ConnAck(answer) => Ok(answer),
        _ => Err(Error::Transient(format!(
            "{broker} did not respond like an MQTT broker"
        ))),
    }
}

fn check_accepted(answer: &ConnAck, broker: &Broker, settings: &ClientOptions) -> Result<()> {
    match answer.code {
        ConnectReturnCode::Success => {
            settings.login.note_accepted();
            Ok(())
        }
        ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized => {
            let text =
                format!("{broker}: authentication failed; check the username and the password");
            if settings.login.may_be_rotating() {
                return Err(Error::Transient(text));
            }
            Err(Error::Failed(text))
        }
        code => Err(Error::Transient(format!(
            "{broker} refused the connection: {code:?}"
        ))),
    }
}

/// Subscribes the new session, so that it collects messages while the feed is stopped over the loss of the old one.
fn subscribe_and_leave(mut socket: Socket, settings: &ClientOptions) {
    socket.send(&subscribe_packet(&settings.filters));
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    // If this fails, the next run subscribes.
    while let Ok(packet) = socket.receive_by(deadline) {
        if matches!(packet, Packet::SubAck(_)) {
            break;
        }
    }
    socket.disconnect();
}

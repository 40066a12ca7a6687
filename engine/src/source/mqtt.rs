//! One connection to an MQTT broker, in a session that outlives it. What is not acknowledged comes again.

use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use rumqttc::{
    Client, ConnectReturnCode, Connection, ConnectionError, Event, MqttOptions, Outgoing, Packet,
    Publish, QoS, SubscribeFilter, SubscribeReasonCode, TlsConfiguration, Transport,
};

use super::Parcel;
use crate::config::Feed;
use crate::error::{Doing, Error, Result};
use crate::tls::Tls;

/// MQTT's own limits.
const PACKET_BYTES_MAX: usize = 256 << 20;
const UNACKNOWLEDGED_MAX: usize = 1 << 16;
const WAITING_MAX: usize = 256;

#[derive(Clone)]
pub struct Settings {
    /// One for each broker.
    options: Vec<MqttOptions>,
    filters: Vec<String>,
}

impl Settings {
    pub fn new(feed: &Feed) -> Result<Self> {
        let (source, document) = (&feed.source, &feed.document);
        let share = source
            .group_id
            .as_ref()
            .map_or(String::new(), |group| format!("$share/{group}/"));
        let filters: Vec<_> = source
            .topics
            .iter()
            .map(|topic| format!("{share}{topic}"))
            .collect();
        if filters.is_empty() || !filters.iter().all(|filter| rumqttc::valid_filter(filter)) {
            return Err(document.error(
                "source.topics",
                "name an MQTT topic filter, such as topics = [\"acme/#\"]",
            ));
        }
        // The nodes that share a subscription each need a session of their own.
        let is_shared = filters.iter().any(|filter| filter.starts_with("$share/"));
        let node =
            is_shared.then(|| format!("-{}", rustix::system::uname().nodename().to_string_lossy()));
        let id = source.client_id.clone().filter(|id| !id.trim().is_empty());
        let id =
            id.unwrap_or_else(|| format!("geosluice-{}{}", feed.name, node.unwrap_or_default()));
        let (auth, tls) = (
            &source.auth,
            Tls::of(&source.auth, document, "source.auth")?,
        );
        let reveal = |secret: &Option<crate::config::Secret>| {
            secret
                .as_ref()
                .map(|secret| secret.reveal(document, "source.auth"))
                .transpose()
        };
        let options = |broker: &String| {
            let (scheme, address) = broker.split_once("://").unwrap_or(("", broker));
            let has_tls = auth.tls.unwrap_or(
                ["ssl", "mqtts", "tls"].contains(&scheme)
                    || auth.password.is_some()
                    || tls.is_stated(),
            );
            let (host, port) = address
                .trim_end_matches('/')
                .rsplit_once(':')
                .unwrap_or((address, if has_tls { "8883" } else { "1883" }));
            let port = port
                .parse()
                .ok()
                .filter(|_| !host.contains('@') && !scheme.starts_with("ws"));
            let mut options = MqttOptions::new(
                id.trim(),
                host,
                port.ok_or_else(|| {
                    document.error(
                        "source.brokers",
                        "write host:port, and the login in [source.auth]",
                    )
                })?,
            );
            options
                .set_clean_session(false)
                .set_manual_acks(true)
                .set_keep_alive(Duration::from_secs(15));
            options.set_max_packet_size(PACKET_BYTES_MAX, PACKET_BYTES_MAX);
            if let Some(name) = reveal(&auth.username)? {
                options.set_credentials(name, reveal(&auth.password)?.unwrap_or_default());
            }
            if has_tls {
                options.set_transport(Transport::Tls(TlsConfiguration::NativeConnector(
                    tls.connector()?.build().or_config("TLS")?,
                )));
            }
            Ok(options)
        };
        let options = source
            .brokers
            .iter()
            .map(options)
            .collect::<Result<Vec<_>>>()?;
        match options.is_empty() {
            true => Err(document.error(
                "source.brokers",
                "name a broker, such as brokers = [\"localhost:1883\"]",
            )),
            false => Ok(Self { options, filters }),
        }
    }

    /// For `check`: a session of its own, which takes nothing from the feed's and leaves nothing behind.
    pub fn passing(mut self) -> Self {
        for options in &mut self.options {
            let (host, port) = options.broker_address();
            let mut own =
                MqttOptions::new(format!("geosluice-{:08x}", fastrand::u32(..)), host, port);
            own.set_transport(options.transport())
                .set_max_packet_size(PACKET_BYTES_MAX, PACKET_BYTES_MAX);
            options
                .credentials()
                .map(|login| own.set_credentials(login.username, login.password));
            *options = own;
        }
        let unshared = |filter: &String| {
            filter
                .strip_prefix("$share/")
                .and_then(|rest| Some(rest.split_once('/')?.1))
                .unwrap_or(filter)
                .to_owned()
        };
        Self {
            filters: self.filters.iter().map(unshared).collect(),
            ..self
        }
    }
}

pub struct Session {
    client: Client,
    /// `None` says that the subscription stands.
    incoming: Receiver<Result<Option<Publish>>>,
    early: Vec<Publish>,
    unacknowledged: Vec<Publish>,
}

impl Session {
    /// Takes the first broker that answers.
    pub fn open(settings: &Settings) -> Result<Self> {
        let mut tries = settings
            .options
            .iter()
            .map(|options| Self::open_at(options, &settings.filters));
        let first = tries.next().expect("there is a broker");
        first.or_else(|error| tries.find(Result::is_ok).unwrap_or(Err(error)))
    }

    fn open_at(options: &MqttOptions, filters: &[String]) -> Result<Self> {
        let (client, connection) = Client::new(options.clone(), UNACKNOWLEDGED_MAX + 2);
        client
            .subscribe_many(
                filters
                    .iter()
                    .map(|filter| SubscribeFilter::new(filter.clone(), QoS::AtLeastOnce)),
            )
            .or_config("source.topics")?;
        let ((sender, incoming), (host, port)) = (bounded(WAITING_MAX), options.broker_address());
        crate::cores::spawn("mqtt".into(), None, move || {
            listen(connection, &sender, &format!("MQTT at {host}:{port}"))
        });
        let mut session = Self {
            client,
            incoming,
            early: Vec::new(),
            unacknowledged: Vec::new(),
        };
        // What waited in the session may come before the answer, which then may have to wait for its acknowledgement.
        session.early.extend(
            session
                .incoming
                .recv_timeout(Duration::from_secs(15))
                .or_retry("MQTT")??,
        );
        Ok(session)
    }

    /// Adds the messages that are waiting, or the first that comes within `patience`.
    pub fn fill(&mut self, parcel: &mut Parcel, patience: Duration) -> Result<()> {
        let mut deadline = Instant::now() + patience;
        while !parcel.is_full() {
            let mut message = match self.early.pop().map_or_else(
                || self.incoming.recv_deadline(deadline),
                |early| Ok(Ok(Some(early))),
            ) {
                Ok(Ok(Some(message))) => message,
                Ok(Ok(None)) => continue,
                Err(RecvTimeoutError::Timeout) => break,
                // What has come is delivered first, as QoS 0 does not come again.
                Ok(Err(Error::Transient(_))) | Err(_) if !parcel.values.is_empty() => break,
                Ok(Err(error)) => return Err(error),
                Err(_) => return Err(Error::Transient("the MQTT connection has ended".into())),
            };
            deadline = Instant::now();
            parcel.read_at = if parcel.values.is_empty() {
                deadline
            } else {
                parcel.read_at
            };
            parcel.values.push(&std::mem::take(&mut message.payload));
            parcel
                .envelopes
                .set_topic(&std::mem::take(&mut message.topic).into());
            parcel
                .envelopes
                .push(-1, -1, jiff::Timestamp::now().as_millisecond(), None);
            self.unacknowledged.push(message);
        }
        Ok(())
    }

    pub fn unacknowledged(&self) -> usize {
        self.unacknowledged.len()
    }

    /// Call this once all that `fill` gave is durable.
    pub fn acknowledge(&mut self) -> Result<()> {
        self.unacknowledged
            .drain(..)
            .try_for_each(|message| self.client.try_ack(&message))
            .map_err(|_| Error::Transient("the MQTT connection has ended".into()))
    }
}

impl Drop for Session {
    /// Waits a little for the last acknowledgements to leave.
    fn drop(&mut self) {
        let deadline = Instant::now() + Duration::from_secs(2);
        let is_leaving = self.client.try_disconnect().is_ok();
        while is_leaving && self.incoming.recv_deadline(deadline).is_ok() {}
    }
}

/// Keeps the connection alive, also while the sink stalls. It does not connect again, as old packet ids would mislead.
fn listen(mut connection: Connection, sender: &Sender<Result<Option<Publish>>>, place: &str) {
    for event in connection.iter() {
        let item = match event {
            Ok(Event::Incoming(Packet::Publish(message))) => Ok(Some(message)),
            Ok(Event::Incoming(Packet::SubAck(answer))) => {
                let is_granted = answer
                    .return_codes
                    .iter()
                    .all(|code| *code == SubscribeReasonCode::Success(QoS::AtLeastOnce));
                is_granted.then_some(None).ok_or_else(|| {
                    Error::Failed(format!("{place} refuses a subscription with QoS 1"))
                })
            }
            Ok(Event::Outgoing(Outgoing::Disconnect)) => return,
            Ok(_) => continue,
            Err(ConnectionError::ConnectionRefused(
                ConnectReturnCode::BadUserNamePassword | ConnectReturnCode::NotAuthorized,
            )) => Err(Error::Failed(format!(
                "{place} refuses the login; check the username and the password"
            ))),
            Err(error) => Err(Error::Transient(format!("{place}: {error}"))),
        };
        let is_last = item.is_err();
        if sender.send(item).is_err() || is_last {
            return;
        }
    }
}

/// What comes within `patience`, and for two seconds after the first. Nothing is acknowledged.
pub fn sample(session: &mut Session, patience: Duration) -> Result<Parcel> {
    let mut parcel = Parcel::default();
    session.fill(&mut parcel, patience)?;
    while let Some(left) = Duration::from_secs(2)
        .checked_sub(parcel.read_at.elapsed())
        .filter(|_| !parcel.values.is_empty() && !parcel.is_full())
    {
        session.fill(&mut parcel, left)?;
    }
    Ok(parcel)
}

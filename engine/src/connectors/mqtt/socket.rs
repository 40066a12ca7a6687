//! Sends and receives MQTT packets over TCP or TLS.
//!
//! Once it is connected, `send`, `flush` and `receive` never block, and the caller waits between
//! them.
//!
//! rumqttc's own event loop is not used because it cannot ping without reading, and gives up when
//! it has not read the answer to a ping.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use native_tls::{HandshakeError, TlsConnector, TlsStream};
use rumqttc::{Packet, mqttbytes};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::settings::Broker;

/// How long the broker may take to answer, or to take what is sent to it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// No wait lasts longer, so that its caller can keep its deadlines.
const WAIT_MAX: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
};
/// MQTT's own limit.
const PACKET_BYTES_MAX: usize = 256 << 20;
const READ_BYTES: usize = 64 << 10;

/// A TCP or a TLS stream.
trait Transport: Read + Write + Send {}

impl<T: Read + Write + Send> Transport for T {}

pub struct Socket {
    /// The socket below `stream`, to wait on.
    tcp: TcpStream,
    stream: Box<dyn Transport>,
    read_buffer: Box<[u8]>,
    /// Bytes that have been read, but not yet parsed as packets.
    incoming: BytesMut,
    /// Encoded packets that the socket has not taken yet.
    outgoing: BytesMut,
    read_at: Instant,
    /// When `outgoing` last shrank or was empty.
    written_at: Instant,
    /// It is reported only once all has been read, as QoS 0 messages may still wait in the socket.
    write_error: Option<io::Error>,
}

impl Socket {
    pub fn connect(broker: &Broker) -> io::Result<Self> {
        let host = broker.host.trim_matches(['[', ']']);
        let tcp = connect_tcp(host, broker.port)?;
        tcp.set_nodelay(true)?;
        tcp.set_nonblocking(true)?;
        let stream: Box<dyn Transport> = match &broker.tls {
            Some(connector) => Box::new(connect_tls(connector, host, &tcp)?),
            None => Box::new(tcp.try_clone()?),
        };
        Ok(Self {
            tcp,
            stream,
            read_buffer: vec![0; READ_BYTES].into(),
            incoming: BytesMut::new(),
            outgoing: BytesMut::new(),
            read_at: Instant::now(),
            written_at: Instant::now(),
            write_error: None,
        })
    }

    /// When the last bytes came.
    pub fn read_at(&self) -> Instant {
        self.read_at
    }

    /// Queues a packet for `flush`.
    pub fn send(&mut self, packet: &Packet) {
        if self.write_error.is_some() {
            return;
        }
        if self.outgoing.is_empty() {
            self.written_at = Instant::now();
        }
        if let Err(error) = packet.write(&mut self.outgoing, PACKET_BYTES_MAX) {
            self.stop_writing(io::Error::other(error));
        }
    }

    /// Writes as much as the socket takes now.
    pub fn flush(&mut self) {
        while !self.outgoing.is_empty() {
            match self.stream.write(&self.outgoing) {
                Ok(0) => self.stop_writing(ErrorKind::WriteZero.into()),
                Ok(len) => {
                    self.outgoing.advance(len);
                    self.written_at = Instant::now();
                }
                Err(error) if !is_temporary(&error) => self.stop_writing(error),
                Err(_) if self.written_at.elapsed() > ANSWER_TIMEOUT => {
                    self.stop_writing(no_answer());
                }
                Err(_) => return,
            }
        }
    }

    fn stop_writing(&mut self, error: io::Error) {
        self.outgoing.clear();
        self.write_error = Some(error);
    }

    /// The next packet, if all of it has come.
    pub fn receive(&mut self) -> io::Result<Option<Packet>> {
        loop {
            match Packet::read(&mut self.incoming, PACKET_BYTES_MAX) {
                Ok(packet) => return Ok(Some(packet)),
                Err(mqttbytes::Error::InsufficientBytes(_)) => {}
                Err(error) => return Err(io::Error::new(ErrorKind::InvalidData, error)),
            }
            match self.stream.read(&mut self.read_buffer) {
                Ok(0) => return Err(io::Error::other("the broker has closed the connection")),
                Ok(len) => {
                    self.incoming.extend_from_slice(&self.read_buffer[..len]);
                    self.read_at = Instant::now();
                }
                Err(error) if !is_temporary(&error) => return Err(error),
                Err(_) => {
                    return match self.write_error.take() {
                        Some(error) => Err(error),
                        None => Ok(None),
                    };
                }
            }
        }
    }

    /// Sends what is queued, and waits for the next packet.
    pub fn receive_by(&mut self, deadline: Instant) -> io::Result<Packet> {
        while Instant::now() < deadline {
            self.flush();
            if let Some(packet) = self.receive()? {
                return Ok(packet);
            }
            self.wait_for_input(None);
        }
        Err(no_answer())
    }

    /// Waits until queued bytes can be written, `waker` is readable, or `WAIT_MAX` has passed.
    pub fn wait(&self, waker: Option<BorrowedFd>) {
        self.wait_for(PollFlags::empty(), waker);
    }

    /// As `wait`, but it also ends when there are bytes to read.
    pub fn wait_for_input(&self, waker: Option<BorrowedFd>) {
        self.wait_for(PollFlags::IN, waker);
    }

    fn wait_for(&self, mut interest: PollFlags, waker: Option<BorrowedFd>) {
        if !self.outgoing.is_empty() {
            interest |= PollFlags::OUT;
        }
        let mut watched = Vec::new();
        // A broken socket ends every poll at once, so it is left out unless it is of interest.
        if !interest.is_empty() {
            watched.push(PollFd::new(&self.tcp, interest));
        }
        if let Some(waker) = waker {
            watched.push(PollFd::from_borrowed_fd(waker, PollFlags::IN));
        }
        poll(&mut watched);
    }

    /// Sends DISCONNECT, and discards what still comes until the broker closes the connection or
    /// time is up.
    pub fn disconnect(mut self) {
        self.send(&Packet::Disconnect);
        let deadline = Instant::now() + DISCONNECT_TIMEOUT;
        while self.receive_by(deadline).is_ok() {}
    }
}

pub fn no_answer() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "the broker does not respond")
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn poll(watched: &mut [PollFd]) {
    // A signal ends the wait early, and every caller then looks again.
    let _ = rustix::event::poll(watched, Some(&WAIT_MAX));
}

fn connect_tcp(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut last_error = io::Error::other("the host has no address");
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(tcp) => return Ok(tcp),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

fn connect_tls(
    connector: &TlsConnector,
    host: &str,
    tcp: &TcpStream,
) -> io::Result<TlsStream<TcpStream>> {
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    let mut attempt = connector.connect(host, tcp.try_clone()?);
    loop {
        match attempt {
            Ok(stream) => return Ok(stream),
            Err(HandshakeError::Failure(error)) => {
                return Err(io::Error::other(format!("TLS: {error}")));
            }
            Err(HandshakeError::WouldBlock(_)) if Instant::now() > deadline => {
                return Err(no_answer());
            }
            Err(HandshakeError::WouldBlock(handshake)) => {
                poll(&mut [PollFd::new(tcp, PollFlags::IN)]);
                attempt = handshake.handshake();
            }
        }
    }
}

//! MQTT packets over TCP or TLS. Once it is connected, only `wait` blocks.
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
/// No `wait` lasts longer, so that its caller can keep its deadlines.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 200_000_000,
};
/// MQTT's own limit.
const PACKET_BYTES_MAX: usize = 256 << 20;
const READ_BYTES: usize = 64 << 10;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Socket {
    /// The socket below `stream`, to wait on.
    tcp: TcpStream,
    stream: Box<dyn Stream>,
    chunk: Box<[u8]>,
    incoming: BytesMut,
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
        let stream: Box<dyn Stream> = match &broker.tls {
            Some(connector) => Box::new(connect_tls(connector, host, &tcp)?),
            None => Box::new(tcp.try_clone()?),
        };
        Ok(Self {
            tcp,
            stream,
            chunk: vec![0; READ_BYTES].into(),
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
            match self.stream.read(&mut self.chunk) {
                Ok(0) => return Err(io::Error::other("the broker has closed the connection")),
                Ok(len) => {
                    self.incoming.extend_from_slice(&self.chunk[..len]);
                    self.read_at = Instant::now();
                }
                Err(error) if !is_temporary(&error) => return Err(error),
                Err(_) => return self.write_error.take().map_or(Ok(None), Err),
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
            self.wait(true, None);
        }
        Err(no_answer())
    }

    /// Waits until there is something to do, `waker` is readable, or a tick has passed.
    pub fn wait(&self, is_reading: bool, waker: Option<BorrowedFd>) {
        let mut interest = PollFlags::empty();
        interest.set(PollFlags::IN, is_reading);
        interest.set(PollFlags::OUT, !self.outgoing.is_empty());
        let mut watched = Vec::new();
        // A broken socket ends every poll at once, whatever it is watched for.
        if !interest.is_empty() {
            watched.push(PollFd::new(&self.tcp, interest));
        }
        watched.extend(waker.map(|waker| PollFd::from_borrowed_fd(waker, PollFlags::IN)));
        poll(&mut watched);
    }

    /// Ends the connection in good order, and drops what still comes.
    pub fn disconnect(mut self) {
        self.send(&Packet::Disconnect);
        let deadline = Instant::now() + Duration::from_secs(2);
        while self.receive_by(deadline).is_ok() {}
    }
}

pub fn no_answer() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "the broker does not answer")
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

fn poll(watched: &mut [PollFd]) {
    // A signal ends the wait early, and every caller then looks again.
    let _ = rustix::event::poll(watched, Some(&TICK));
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

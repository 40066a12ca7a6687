//! A socket to a broker, with or without TLS.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};

use openssl::ssl::{Ssl, SslStream};

use super::settings::{TlsSettings, WireSettings};

pub enum Stream {
    Plain(TcpStream),
    Tls(SslStream<TcpStream>),
}

impl Stream {
    /// `address` is `host:port`. Reads and writes block, each for up to the time that setting up may take.
    pub fn connect(address: &str, settings: &WireSettings) -> io::Result<Self> {
        let socket = connect_socket(address, settings)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(settings.setup_timeout))?;
        socket.set_write_timeout(Some(settings.setup_timeout))?;
        if settings.receive_buffer_bytes > 0 {
            let bytes = settings.receive_buffer_bytes;
            rustix::net::sockopt::set_socket_recv_buffer_size(&socket, bytes)?;
        }
        let Some(tls) = &settings.tls else {
            return Ok(Self::Plain(socket));
        };
        let handshake = tls_session(address, tls)?.connect(socket);
        Ok(Self::Tls(handshake.map_err(io::Error::other)?))
    }

    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream.get_ref(),
        }
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        }
    }

    /// Reads until `bytes` has `len` of them, or the stream ends. What was read before an error stays.
    pub fn read_up_to(&mut self, bytes: &mut Vec<u8>, len: usize) -> io::Result<usize> {
        let missing = (len - bytes.len()) as u64;
        match self {
            Self::Plain(socket) => socket.take(missing).read_to_end(bytes),
            Self::Tls(stream) => stream.take(missing).read_to_end(bytes),
        }
    }
}

/// Tries the host's addresses in a random order, so that one bad one does not spoil every try.
fn connect_socket(address: &str, settings: &WireSettings) -> io::Result<TcpStream> {
    let is_allowed = |resolved: &SocketAddr| match resolved {
        SocketAddr::V4(_) => settings.allows_ipv4,
        SocketAddr::V6(_) => settings.allows_ipv6,
    };
    let mut last_error = io::Error::other("the host has no address in broker.address.family");
    let mut candidates: Vec<_> = address.to_socket_addrs()?.filter(is_allowed).collect();
    fastrand::shuffle(&mut candidates);
    for resolved in candidates {
        match TcpStream::connect_timeout(&resolved, settings.setup_timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

fn tls_session(address: &str, tls: &TlsSettings) -> io::Result<Ssl> {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    // A certificate names a host without the dot that ends a full name.
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let ip = host.parse::<IpAddr>().ok();
    let mut session = Ssl::new(&tls.context)?;
    if ip.is_none() {
        session.set_hostname(host)?;
    }
    match ip {
        _ if !tls.verifies_host => {}
        Some(ip) => session.param_mut().set_ip(ip)?,
        None => session.param_mut().set_host(host)?,
    }
    Ok(session)
}

//! A minimal HTTP/1.1 server, which answers one request on each connection and then closes it.
//!
//! Each connection has a thread. The number of connections, the size of a request and the time of
//! each read and write are all bounded, so that no client can starve the feeds.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::Duration;

const CONNECTIONS_MAX: usize = 64;
const REQUEST_BYTES_MAX: usize = 32 << 10;
const IO_TIMEOUT: Duration = Duration::from_secs(10);
/// Accepting can fail again at once, as when the process has no file descriptors left.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);
const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const FIXED_HEADERS: &str =
    "Connection: close\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n";
const SECURITY_POLICY: &str =
    "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'";

type Handler<'a> = &'a (dyn Fn(&Request) -> Response + Sync);

pub struct Response {
    status: u16,
    content_type: &'static str,
    body: Vec<u8>,
    /// One other site from which a page may load images.
    pub image_origin: String,
}

impl Response {
    pub fn new(status: u16, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            content_type,
            body: body.into(),
            image_origin: String::new(),
        }
    }
}

pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    headers: &'a [httparse::Header<'a>],
}

impl Request<'_> {
    /// The value of a header, or `""` if it is missing or is not UTF-8.
    pub fn header(&self, name: &str) -> &str {
        let found = self
            .headers
            .iter()
            .find(|header| header.name.eq_ignore_ascii_case(name));
        found
            .and_then(|header| str::from_utf8(header.value).ok())
            .unwrap_or_default()
    }
}

/// Serves for ever. At the limit of connections it closes the oldest, so that idle clients cannot
/// keep a health probe out.
pub fn serve(listener: &TcpListener, handler: Handler) {
    // A connection's thread owns its stream, so a dead entry is a connection that has ended.
    let mut connections = VecDeque::<Weak<TcpStream>>::new();
    std::thread::scope(|scope| {
        for stream in listener.incoming() {
            let Ok(stream) = stream else {
                std::thread::sleep(ACCEPT_RETRY_DELAY);
                continue;
            };
            let stream = Arc::new(stream);
            make_room(&mut connections);
            connections.push_back(Arc::downgrade(&stream));
            // A failure to start the thread, or on it, affects only this client.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
                let _ = handle_connection(&stream, handler);
            });
        }
    });
}

fn make_room(connections: &mut VecDeque<Weak<TcpStream>>) {
    connections.retain(|stream| stream.strong_count() > 0);
    if connections.len() >= CONNECTIONS_MAX
        && let Some(oldest) = connections.pop_front()
        && let Some(stream) = oldest.upgrade()
    {
        let _ = stream.shutdown(Shutdown::Both);
    }
}

fn handle_connection(mut stream: &TcpStream, handler: Handler) -> io::Result<()> {
    stream.set_read_timeout(Some(IO_TIMEOUT))?;
    stream.set_write_timeout(Some(IO_TIMEOUT))?;
    let mut buffer = vec![0; REQUEST_BYTES_MAX];
    let response = read_and_handle_request(stream, &mut buffer, handler)?;
    stream.write_all(&response)?;
    // Closing with a request's body unread would reset the connection, and lose the response.
    stream.shutdown(Shutdown::Write)?;
    let _discarded_len = stream.read(&mut buffer)?;
    Ok(())
}

/// Reads to the end of a request's headers, and returns the encoded response.
fn read_and_handle_request(
    mut stream: &TcpStream,
    buffer: &mut [u8],
    handler: Handler,
) -> io::Result<Vec<u8>> {
    let mut len = 0;
    loop {
        let read_len = stream.read(&mut buffer[len..])?;
        len += read_len;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut parsed = httparse::Request::new(&mut headers);
        match parsed.parse(&buffer[..len]) {
            Ok(httparse::Status::Complete(_)) => {
                let path_and_query = parsed.path.unwrap_or_default();
                let request = Request {
                    method: parsed.method.unwrap_or_default(),
                    path: path_and_query.split('?').next().unwrap_or_default(),
                    headers: parsed.headers,
                };
                let sends_body = request.method != "HEAD";
                return Ok(encode_response(handler(&request), sends_body));
            }
            Ok(httparse::Status::Partial) if read_len > 0 => {}
            // The request is malformed, cut short, or longer than the buffer.
            _ => {
                let bad_request = Response::new(400, "text/plain", "");
                return Ok(encode_response(bad_request, false));
            }
        }
    }
}

/// A body that is gzip already, as embedded files may be, is declared as such.
fn encode_response(response: Response, sends_body: bool) -> Vec<u8> {
    let Response {
        status,
        content_type,
        body,
        image_origin,
    } = response;
    let reason = ureq::http::StatusCode::from_u16(status)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or_default();
    let encoding = if body.starts_with(&GZIP_MAGIC) {
        "Content-Encoding: gzip\r\n"
    } else {
        ""
    };
    let head = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n{encoding}{FIXED_HEADERS}\
         Content-Security-Policy: {SECURITY_POLICY}; img-src 'self' data: {image_origin}\r\n\r\n",
        body.len()
    );
    let mut bytes = head.into_bytes();
    if sends_body {
        bytes.extend_from_slice(&body);
    }
    bytes
}

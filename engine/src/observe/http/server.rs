//! One answer a connection. Threads, bytes and time are all bounded, so no client can cost the feeds anything.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

const CONNECTIONS_MAX: usize = 64;
const REQUEST_BYTES_MAX: usize = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
const HEADERS: &str = "Connection: close\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n\
                       Content-Security-Policy: default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'\r\n";

/// The status, the content type and the body.
pub type Answer = (u16, &'static str, Vec<u8>);
type Handler<'a> = &'a (dyn Fn(&Request) -> Answer + Sync);

pub struct Request<'a> {
    pub method: &'a str,
    pub path: &'a str,
    headers: &'a [httparse::Header<'a>],
}

impl Request<'_> {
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

/// When there are too many connections, the oldest makes room, so that idle ones cannot keep a probe out.
pub fn serve(listener: &TcpListener, answer: Handler) {
    let mut open = VecDeque::<std::sync::Weak<TcpStream>>::new();
    std::thread::scope(|scope| {
        for stream in listener.incoming() {
            let Ok(stream) = stream
                .map(Arc::new)
                .inspect_err(|_| std::thread::sleep(Duration::from_millis(100)))
            else {
                continue;
            };
            open.retain(|stream| stream.strong_count() > 0);
            if let Some(oldest) = (open.len() >= CONNECTIONS_MAX)
                .then(|| open.pop_front()?.upgrade())
                .flatten()
            {
                let _ = oldest.shutdown(Shutdown::Both);
            }
            open.push_back(Arc::downgrade(&stream));
            // A failure here is the client's alone.
            let _ = std::thread::Builder::new()
                .spawn_scoped(scope, move || drop(converse(&stream, answer)));
        }
    });
}

fn converse(mut stream: &TcpStream, answer: Handler) -> io::Result<()> {
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut bytes = vec![0; REQUEST_BYTES_MAX];
    let mut len = 0;
    let ((status, kind, body), has_body) = loop {
        let read = stream.read(&mut bytes[len..])?;
        len += read;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes[..len]) {
            Ok(httparse::Status::Complete(_)) => {
                let method = request.method.unwrap_or_default();
                let path = request
                    .path
                    .and_then(|path| path.split('?').next())
                    .unwrap_or_default();
                break (
                    answer(&Request {
                        method,
                        path,
                        headers: request.headers,
                    }),
                    method != "HEAD",
                );
            }
            Ok(httparse::Status::Partial) if read > 0 => {}
            _ => break ((400, "text/plain", Vec::new()), false),
        }
    };
    let reason = ureq::http::StatusCode::from_u16(status)
        .ok()
        .and_then(|code| code.canonical_reason())
        .unwrap_or_default();
    let encoding = if body.starts_with(&[0x1F, 0x8B]) {
        "Content-Encoding: gzip\r\n"
    } else {
        ""
    };
    let head = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n{encoding}{HEADERS}\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), if has_body { &body } else { &[] }].concat())?;
    // Closing with a request's body unread would reset the connection, and the answer with it.
    stream.shutdown(Shutdown::Write)?;
    stream.read(&mut bytes).map(drop)
}

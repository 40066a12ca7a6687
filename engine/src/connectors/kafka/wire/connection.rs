//! Sends requests and receives their responses, one at a time. Each travels in a frame that starts with its length.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::ops::RangeInclusive;
use std::time::Instant;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use rustix::event::{PollFd, PollFlags};

use super::stream::Stream;

const LENGTH_BYTES: usize = 4;
/// The limit for responses until the login is done.
const SETUP_RESPONSE_BYTES_MAX: usize = 1 << 20;
/// Room for a longer response is made as its bytes arrive, and not on the word of its length.
const RESERVED_BYTES_MAX: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the broker supports none of the versions {versions:?} of {request:?}")]
    Unsupported {
        request: ApiKey,
        versions: RangeInclusive<i16>,
    },
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Connection {
    stream: Stream,
    client_id: StrBytes,
    /// The versions that the broker takes, by the key of the request.
    versions: HashMap<i16, RangeInclusive<i16>>,
    response_bytes_max: usize,
    /// When to give up the connection for a new one, before the broker ends its login (KIP-368).
    renew_at: Option<Instant>,
    /// These two are of the last request.
    correlation_id: i32,
    version: i16,
    unsent: BytesMut,
    /// The frame's length while that is being read, and then the rest of the frame.
    received: Vec<u8>,
    frame_len: Option<usize>,
    /// When a byte last went in or out.
    active_at: Instant,
}

/// The answer to a request, not yet decoded.
pub struct Response {
    /// What is decoded from it shares its memory.
    pub frame: Bytes,
    correlation_id: i32,
    pub version: i16,
}

impl Response {
    pub fn decode<R: Decodable + HeaderVersion>(&self) -> io::Result<R> {
        let mut frame = self.frame.clone();
        let header = ResponseHeader::decode(&mut frame, R::header_version(self.version));
        if header.map_err(malformed)?.correlation_id != self.correlation_id {
            return Err(malformed("it is not for the last request"));
        }
        let response = R::decode(&mut frame, self.version).map_err(malformed)?;
        if !frame.is_empty() {
            return Err(malformed("it is longer than its contents"));
        }
        Ok(response)
    }
}

impl Connection {
    pub(super) fn new(stream: Stream, client_id: &str) -> Self {
        Self {
            stream,
            client_id: StrBytes::from_string(client_id.into()),
            versions: HashMap::new(),
            response_bytes_max: SETUP_RESPONSE_BYTES_MAX,
            renew_at: None,
            correlation_id: 0,
            version: 0,
            unsent: BytesMut::new(),
            received: Vec::new(),
            frame_len: None,
            active_at: Instant::now(),
        }
    }

    pub(super) fn set_versions(&mut self, response: &ApiVersionsResponse) {
        for api in &response.api_keys {
            self.versions
                .insert(api.api_key, api.min_version..=api.max_version);
        }
    }

    /// Sends a request and waits for its response. The socket must still be blocking.
    pub(super) fn call<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> io::Result<R::Response> {
        self.send(request, version)?;
        self.receive()?.ok_or(ErrorKind::TimedOut)?.decode()
    }

    /// From here on, nothing blocks.
    pub(super) fn finish_setup(
        &mut self,
        response_bytes_max: usize,
        renew_at: Option<Instant>,
    ) -> io::Result<()> {
        self.response_bytes_max = response_bytes_max;
        self.renew_at = renew_at;
        self.stream.socket().set_nonblocking(true)
    }

    /// The newest of our `versions` of a request that the broker takes too.
    pub fn common_version<R: Request>(
        &self,
        versions: RangeInclusive<i16>,
    ) -> Result<i16, OpenError> {
        let taken = self.versions.get(&R::KEY);
        let is_taken = |version: &i16| taken.is_some_and(|taken| taken.contains(version));
        let request = ApiKey::try_from(R::KEY).expect("the crate knows its own requests");
        versions
            .clone()
            .rfind(is_taken)
            .ok_or(OpenError::Unsupported { request, versions })
    }

    /// Whether a part of a response has come.
    pub fn is_receiving(&self) -> bool {
        self.frame_len.is_some()
    }

    pub fn needs_renewal(&self, now: Instant) -> bool {
        self.renew_at.is_some_and(|renew_at| now >= renew_at)
    }

    pub fn active_at(&self) -> Instant {
        self.active_at
    }

    /// What to wait for while a response is due.
    pub fn readiness(&self) -> PollFd<'_> {
        let mut flags = PollFlags::IN;
        if !self.unsent.is_empty() {
            flags |= PollFlags::OUT;
        }
        PollFd::new(self.stream.socket(), flags)
    }

    /// What the socket has no room for is sent by [`Self::receive`].
    pub fn send<R: Request>(&mut self, request: &R, version: i16) -> io::Result<()> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        self.version = version;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(self.client_id.clone()));
        let frame = &mut self.unsent;
        frame.put_u32(0);
        header
            .encode(frame, R::header_version(version))
            .map_err(io::Error::other)?;
        request.encode(frame, version).map_err(io::Error::other)?;
        let len = (frame.len() - LENGTH_BYTES) as u32;
        frame[..LENGTH_BYTES].copy_from_slice(&len.to_be_bytes());
        self.active_at = Instant::now();
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match self.stream.write(&self.unsent) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(len) => self.unsent.advance(len),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
            self.active_at = Instant::now();
        }
        Ok(())
    }

    /// Reads what has arrived, and returns the response once it is whole.
    pub fn receive(&mut self) -> io::Result<Option<Response>> {
        self.flush()?;
        if self.frame_len.is_none() && self.read_up_to(LENGTH_BYTES)? {
            let len = self.received.as_slice().get_u32() as usize;
            if len > self.response_bytes_max {
                return Err(io::Error::other(format!(
                    "a response of {len} bytes exceeds the limit of {}; see receive.message.max.bytes",
                    self.response_bytes_max
                )));
            }
            self.received = Vec::with_capacity(len.min(RESERVED_BYTES_MAX));
            self.frame_len = Some(len);
        }
        let Some(len) = self.frame_len else {
            return Ok(None);
        };
        if !self.read_up_to(len)? {
            return Ok(None);
        }
        self.frame_len = None;
        Ok(Some(Response {
            frame: std::mem::take(&mut self.received).into(),
            correlation_id: self.correlation_id,
            version: self.version,
        }))
    }

    /// Returns whether `received` has `len` bytes now.
    fn read_up_to(&mut self, len: usize) -> io::Result<bool> {
        let len_before = self.received.len();
        let outcome = self.stream.read_up_to(&mut self.received, len);
        if self.received.len() > len_before {
            self.active_at = Instant::now();
        }
        match outcome {
            Ok(_) if self.received.len() == len => Ok(true),
            Ok(_) => Err(io::Error::other("the broker has closed the connection")),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn malformed(why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("a response is malformed: {why}"))
}

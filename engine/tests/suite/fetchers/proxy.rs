//! Stands between a feed and the shared broker, and changes what the direct fetcher is answered.

use std::io::{Read, Result, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use crate::support::*;

/// A response on its way to the direct fetcher.
pub struct Exchange {
    pub key: ApiKey,
    pub version: i16,
    /// With the length before it.
    pub frame: Vec<u8>,
    /// The connection ends after this frame.
    pub is_last: bool,
}

impl Exchange {
    pub fn edit<R: Decodable + Encodable + HeaderVersion>(&mut self, edit: impl FnOnce(&mut R)) {
        let header_version = R::header_version(self.version);
        let mut bytes = Bytes::copy_from_slice(&self.frame[4..]);
        let header = ResponseHeader::decode(&mut bytes, header_version).unwrap();
        let mut response = R::decode(&mut bytes, self.version).unwrap();
        edit(&mut response);
        let mut body = Vec::new();
        header.encode(&mut body, header_version).unwrap();
        response.encode(&mut body, self.version).unwrap();
        self.frame = [&(body.len() as u32).to_be_bytes(), &body[..]].concat();
    }
}

type Meddler = Arc<Mutex<dyn FnMut(&mut Exchange) + Send>>;

/// A site whose feed reads `topic` through a proxy. `source` goes into `[source]`.
pub fn site_behind_proxy(
    topic: &Topic,
    source: &str,
    meddle: impl FnMut(&mut Exchange) + Send + 'static,
) -> Site {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let meddler: Meddler = Arc::new(Mutex::new(meddle));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let meddler = Arc::clone(&meddler);
            std::thread::spawn(move || {
                let _ = relay(&client, address.port(), &meddler);
                let _ = client.shutdown(Shutdown::Both);
            });
        }
    });
    let feed = topic.feed(source).replace(brokers(), &address.to_string());
    Site::with_feed(&(feed + DEFINITION))
}

fn relay(mut client: &TcpStream, own_port: u16, meddler: &Meddler) -> Result<()> {
    let mut broker = TcpStream::connect(brokers())?;
    client.set_nodelay(true)?;
    let mut is_direct = None;
    loop {
        let request = read_frame(client)?;
        broker.write_all(&request)?;
        let mut header = &request[4..];
        let mut exchange = Exchange {
            key: header.get_i16().try_into().unwrap(),
            version: header.get_i16(),
            frame: read_frame(&broker)?,
            is_last: false,
        };
        if exchange.key != ApiKey::Fetch {
            replace_port(&mut exchange.frame, broker.peer_addr()?.port(), own_port);
        }
        // Both clients begin with ApiVersions, and librdkafka with a later version of it.
        if *is_direct.get_or_insert(exchange.version == 0) {
            meddler.lock().unwrap()(&mut exchange);
        }
        client.write_all(&exchange.frame)?;
        if exchange.is_last {
            return Ok(());
        }
    }
}

fn read_frame(mut stream: &TcpStream) -> Result<Vec<u8>> {
    let mut frame = vec![0; 4];
    stream.read_exact(&mut frame)?;
    frame.resize(4 + frame.as_slice().get_u32() as usize, 0);
    stream.read_exact(&mut frame[4..])?;
    Ok(frame)
}

/// Every response that names a broker has its port right after its host.
fn replace_port(frame: &mut [u8], old: u16, new: u16) {
    let address = |port: u16| [&b"127.0.0.1\0\0"[..], &port.to_be_bytes()].concat();
    let old = address(old);
    while let Some(at) = memchr::memmem::find(frame, &old) {
        frame[at..at + old.len()].copy_from_slice(&address(new));
    }
}

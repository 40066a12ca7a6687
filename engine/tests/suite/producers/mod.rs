//! What real producers send: messages that are wrapped, other formats, and the replaced systems' spellings.

mod bombs;
mod inferred;
mod protobuf;
mod registry;
mod spellings;
mod wrapping;

use std::io::Write;

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

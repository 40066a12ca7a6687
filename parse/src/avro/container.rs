//! The header of an Avro file.

use super::{Bytes, Schema};

pub const CONTAINER_MAGIC: &[u8] = b"Obj\x01";

pub struct Header {
    pub schema: Schema,
    pub codec: String,
    /// Closes each block.
    pub marker: [u8; 16],
    pub len: usize,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self, String> {
        let mut schema = &[][..];
        let mut codec = &b"null"[..];
        let mut read = || {
            let mut bytes = Bytes(file.strip_prefix(CONTAINER_MAGIC)?);
            while let count @ 1.. = bytes.block()? {
                for _ in 0..count {
                    match (bytes.sized()?, bytes.sized()?) {
                        (b"avro.schema", value) => schema = value,
                        (b"avro.codec", value) => codec = value,
                        _ => {}
                    }
                }
            }
            Some((bytes.array()?, file.len() - bytes.0.len()))
        };
        let (marker, len) = read().ok_or("the Avro file's header is cut short")?;
        let schema = Schema::parse(&String::from_utf8_lossy(schema), &[])
            .map_err(|why| format!("the Avro file's schema: {why}"))?;
        Ok(Self {
            schema,
            codec: String::from_utf8_lossy(codec).into_owned(),
            marker,
            len,
        })
    }
}

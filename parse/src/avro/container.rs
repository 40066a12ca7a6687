//! Reads the header of an Avro object container file: the magic bytes, a map of metadata and a sync
//! marker.

use super::{ByteReader, Schema};

pub const CONTAINER_MAGIC: &[u8] = b"Obj\x01";

pub struct ContainerHeader {
    pub schema: Schema,
    pub codec: String,
    /// The sync marker, which follows each block of records.
    pub marker: [u8; 16],
    /// The length of the header in bytes.
    pub len: usize,
}

/// The entries of a header's metadata that are needed to read the file.
struct Metadata<'a> {
    schema: &'a [u8],
    codec: &'a [u8],
}

impl ContainerHeader {
    pub fn read(file: &[u8]) -> Result<Self, String> {
        const CUT_SHORT: &str = "the Avro file's header is truncated";
        let mut bytes = ByteReader(file.strip_prefix(CONTAINER_MAGIC).ok_or(CUT_SHORT)?);
        let metadata = read_metadata(&mut bytes).ok_or(CUT_SHORT)?;
        let marker = bytes.array().ok_or(CUT_SHORT)?;
        let schema = Schema::parse(&String::from_utf8_lossy(metadata.schema), &[])
            .map_err(|why| format!("the Avro file's schema is invalid: {why}"))?;
        Ok(Self {
            schema,
            codec: String::from_utf8_lossy(metadata.codec).into_owned(),
            marker,
            len: file.len() - bytes.0.len(),
        })
    }
}

fn read_metadata<'a>(bytes: &mut ByteReader<'a>) -> Option<Metadata<'a>> {
    let mut metadata = Metadata {
        schema: b"",
        codec: b"null",
    };
    while let count @ 1.. = bytes.block_count()? {
        for _ in 0..count {
            let key = bytes.sized()?;
            let value = bytes.sized()?;
            match key {
                b"avro.schema" => metadata.schema = value,
                b"avro.codec" => metadata.codec = value,
                _ => {}
            }
        }
    }
    Some(metadata)
}

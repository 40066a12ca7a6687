//! Confluent's framing, by which a message names its schema.

use geosluice_parse::FormatType;
use geosluice_parse::avro::ByteReader;

/// Protobuf's compilers allow types to nest 31 deep.
const INDEXES_MAX: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

impl SchemaId {
    /// Reads Confluent's wire format, and returns the id and the length of the prefix that holds it.
    ///
    /// That is a 0 and a 32-bit number that is not negative, or a 1 and a GUID.
    fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        match bytes.split_first()? {
            (0, rest @ [0..=0x7F, ..]) => {
                Some((Self::Number(u32::from_be_bytes(*rest.first_chunk()?)), 5))
            }
            (1, rest) => Some((Self::Guid(u128::from_be_bytes(*rest.first_chunk()?)), 17)),
            _ => None,
        }
    }

    pub(super) fn path(self) -> String {
        match self {
            Self::Number(number) => format!("/schemas/ids/{number}"),
            Self::Guid(guid) => format!("/schemas/guids/{}", crate::support::text::uuid(guid)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Framing {
    pub id: SchemaId,
    /// Which of a Protobuf schema's types the message has. None stands for the first, as most have.
    pub indexes: Vec<usize>,
    /// How many bytes of the message it takes.
    pub len: usize,
}

impl Framing {
    /// No framing is longer.
    pub const BYTES_MAX: usize = 256;

    /// Reads the framing at the start of a message of the format `kind`, or of its header.
    #[inline]
    pub fn read(bytes: &[u8], kind: FormatType) -> Option<Self> {
        let (id, id_len) = SchemaId::read(bytes)?;
        let mut rest = ByteReader(&bytes[id_len..]);
        let mut indexes = Vec::new();
        if kind.is_protobuf() {
            // The count and the indexes are zigzag varints, as Avro's numbers are.
            let mut next = || usize::try_from(rest.long()?).ok();
            for _ in 0..next().filter(|&count| count <= INDEXES_MAX)? {
                indexes.push(next()?);
            }
        }
        let len = bytes.len() - rest.0.len();
        Some(Self { id, indexes, len })
    }
}

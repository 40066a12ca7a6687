//! The reasons why a batch cannot be read.

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Damage {
    /// Not damage in itself, but the format's number lies outside the checksum.
    #[error("it is in the record format {0}, from before Kafka 0.11")]
    OldFormat(u8),
    #[error("it is in the unknown record format {0}")]
    UnknownFormat(u8),
    #[error("its length is invalid")]
    Length,
    #[error("its checksum is wrong")]
    Checksum,
    #[error("its offsets are out of order")]
    Offsets,
    #[error("it cannot be decompressed: {0}")]
    Compression(String),
    #[error("its records are malformed")]
    Records,
    #[error("it has a message of {0} bytes, which is more than receive.message.max.bytes")]
    TooLarge(usize),
    #[error("the broker reports that it is corrupt")]
    Reported,
}

//! Decompresses the tables in `parse/data`, which the program carries as gzip.

pub(crate) fn inflate(gzip: &[u8]) -> String {
    std::io::read_to_string(flate2::read::GzDecoder::new(gzip))
        .expect("an embedded table is gzipped text")
}

//! Avro files whose blocks are empty, or hold more or less than they say.

use std::io::Write;

use geosluice_parse::avro::{write_bytes, write_long};
use serde_json::json;

use crate::support::*;

const CODECS: [&str; 4] = ["null", "deflate", "snappy", "zstandard"];
const MARKER: &[u8; 16] = b"0123456789abcdef";
const IDS: &str = r#"{"type":"record","name":"R","fields":[{"name":"id","type":"long"}]}"#;
const NULLS: &str = r#"{"type":"record","name":"R","fields":[{"name":"id","type":"null"}]}"#;

struct File {
    codec: &'static str,
    bytes: Vec<u8>,
}

impl File {
    fn new(schema: &str, codec: &'static str) -> Self {
        let mut bytes = b"Obj\x01\x04".to_vec();
        for text in ["avro.schema", schema, "avro.codec", codec] {
            write_bytes(text.as_bytes(), &mut bytes);
        }
        bytes.push(0);
        bytes.extend(MARKER);
        Self { codec, bytes }
    }

    /// Adds a block that holds `ids`, and says that it holds `count` records.
    fn block(self, count: i64, ids: &[i64]) -> Self {
        let mut records = Vec::new();
        for &id in ids {
            write_long(id, &mut records);
        }
        let packed = pack(self.codec, &records);
        self.packed_block(count, &packed)
    }

    fn packed_block(mut self, count: i64, packed: &[u8]) -> Self {
        write_long(count, &mut self.bytes);
        write_bytes(packed, &mut self.bytes);
        self.bytes.extend(MARKER);
        self
    }

    fn parse(&self) -> Ran {
        let site = Site::new();
        site.write("in.avro", &self.bytes);
        site.run("parse --set format.type=avro in.avro")
    }
}

fn pack(codec: &str, records: &[u8]) -> Vec<u8> {
    match codec {
        "deflate" => {
            let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
            encoder.write_all(records).unwrap();
            encoder.finish().unwrap()
        }
        "snappy" => {
            let mut crc = flate2::Crc::new();
            crc.update(records);
            let mut packed = snap::raw::Encoder::new().compress_vec(records).unwrap();
            packed.extend(crc.sum().to_be_bytes());
            packed
        }
        "zstandard" => zstd::encode_all(records, 0).unwrap(),
        _ => records.to_vec(),
    }
}

#[test]
fn empty_blocks_are_passed_wherever_they_stand() {
    for codec in CODECS {
        let file = File::new(IDS, codec)
            .block(0, &[])
            .block(2, &[1, 2])
            .block(0, &[])
            .packed_block(0, &[])
            .block(0, &[])
            .block(1, &[3])
            .block(0, &[]);
        assert_eq!(file.parse().expect(0).ids(), [1, 2, 3], "{codec}");
        let no_blocks = File::new(IDS, codec);
        assert_eq!(no_blocks.parse().expect(0).stdout, "", "{codec}");
        assert_eq!(no_blocks.block(0, &[]).parse().expect(0).stdout, "");
    }
}

#[test]
fn a_file_that_grows_past_an_empty_block_is_read_on() {
    let site = Site::with_feed(
        "name = 'n'\n[source]\ntype = 'file'\npaths = 'in.avro'\n[format]\ntype = 'avro'",
    );
    let file = File::new(IDS, "deflate").block(2, &[1, 2]).block(0, &[]);
    site.write("in.avro", &file.bytes);
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [1, 2]);
    site.write("in.avro", file.block(0, &[]).block(1, &[3]).bytes);
    assert_eq!(site.run("run feed.toml").expect(0).ids(), [3]);
}

#[test]
fn records_that_take_no_bytes_are_events() {
    for codec in CODECS {
        let file = File::new(NULLS, codec).block(5000, &[]).block(1, &[]);
        let events = file.parse().expect(0).events();
        assert!(events == vec![json!({ "id": null }); 5001], "{codec}");
    }
    let endless = File::new(NULLS, "null").block(i64::MAX, &[]);
    endless.parse().expect(1).says("limits.message_bytes");
    let with_bytes = File::new(NULLS, "null").block(2, &[7]);
    assert_eq!(with_bytes.parse().expect(3).events().len(), 1);
}

#[test]
fn a_block_that_holds_more_or_less_than_it_says_is_never_passed_in_silence() {
    for codec in CODECS {
        let start = || File::new(IDS, codec).block(1, &[1]);
        let more = start().block(2, &[2, 3, 4]).block(1, &[5]).parse();
        assert_eq!(more.expect(3).says("1 rejects").ids(), [1, 2, 5]);
        let uncounted = start().block(0, &[2]).block(1, &[3]).parse();
        assert_eq!(uncounted.expect(1).says("holds no records").ids(), [1]);
        let fewer = start().block(3, &[2, 3]).parse();
        assert_eq!(fewer.expect(1).says("fewer records").ids(), [1, 2, 3]);
        let none = start().block(1, &[]).parse();
        assert_eq!(none.expect(1).says("fewer records").ids(), [1]);
        let mut cut = start().block(0, &[]);
        cut.bytes.pop();
        assert_eq!(cut.parse().expect(1).says("cut short").ids(), [1]);
    }
}

#[test]
fn a_container_s_schema_does_not_outlast_it() {
    let site = Site::with_feed(&format!("[format]\ntype = 'avro'\nschema = '{IDS}'"));
    let other = r#"{"type":"record","name":"R","fields":[{"name":"id","type":["null","long"]}]}"#;
    site.write(
        "first.avro",
        File::new(other, "null").block(1, &[1, 7]).bytes,
    );
    site.write("second.bin", [16]);
    let ran = site.run("parse --feed feed.toml first.avro second.bin");
    assert_eq!(ran.expect(0).ids(), [7, 8]);
}

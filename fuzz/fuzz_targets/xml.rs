//! An XML message has the same outcome alone, among others and as a file.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for root in [None, Some("r"), Some("t.r")] {
        let format = Format {
            kind: Some(FormatType::Xml),
            root: root.map(str::to_owned),
            inherit: root.map(|_| vec!["v".into(), "l".into()]),
            flatten: Some(data.len().is_multiple_of(2)),
            ..Format::default()
        };
        let fields = "v STRING, n DOUBLE, l ARRAY<STRUCT<a: INT DEFAULT 1>>, o_m MAP<STRING, DATE>";
        let settings = settings(format, fields);
        let whole = assert_alike_alone_and_repeated(&settings, data).unwrap();
        assert_eq!(stream(&settings, data.chunks(1 + data.len() % 13)), whole);
        infer_and_decode(&settings, data);
    }
});

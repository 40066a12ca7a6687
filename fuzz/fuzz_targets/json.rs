//! JSON must read as serde_json reads it, and as a file in pieces must give the events that it gives whole.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType, twin};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    twin::assert_json_agreement(data);
    for (kind, root) in [
        (FormatType::Json, None),
        (FormatType::Json, Some("o.l".into())),
        (FormatType::Geojson, None),
    ] {
        let format = Format {
            kind: Some(kind),
            root,
            flatten: Some(true),
            ..Format::default()
        };
        let settings = settings(
            format,
            "id ARRAY<STRUCT<a: INT DEFAULT '1'>>, s STRING, o_m MAP<STRING, DATE>",
        );
        let events = |counts: Option<(usize, usize)>| counts.unwrap().0;
        assert_eq!(
            events(stream(&settings, data, 1 + data.len() % 13)),
            events(decode(&settings, &[data]))
        );
    }
});

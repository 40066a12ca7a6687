//! JSON must read as serde_json reads it, and give the same values in pieces and across the end of a window.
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
        let fields = "id ARRAY<STRUCT<a: INT DEFAULT '1'>>, s STRING, o_m MAP<STRING, DATE>";
        let settings = settings(format, fields);
        twin::assert_json_shortcuts_agree(&settings, &[data, data], 1 + data.len() / 3);
        let whole = decode_one(&settings, data).unwrap();

        let padding = padding(2 * WINDOW_BYTES, data);
        let padded = decode(&settings, &[&padding, data, data]).unwrap();
        assert_eq!(padded, [Vec::new(), whole.clone(), whole.clone()]);

        let in_pieces = stream(&settings, data.chunks(1 + data.len() % 13));
        assert_eq!(events(in_pieces), events(whole));
    }
});

//! Connect's envelopes, and JSON that inherits members, give the same events whole and in pieces. Any JSON Schema can
//! be asked for its fields.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType, JsonSchema};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for (kind, root) in [
        (FormatType::ConnectJson, None),
        (FormatType::ConnectJson, Some("r")),
        (FormatType::Json, Some("payload.r")),
    ] {
        let format = Format {
            kind: Some(kind),
            root: root.map(str::to_owned),
            inherit: root.map(|_| vec!["v".into(), "o".into()]),
            flatten: Some(true),
            ..Format::default()
        };
        let fields = "v STRING, n DOUBLE, t TIMESTAMP, l ARRAY<STRUCT<d: DATE>>, o_n DECIMAL(9,2)";
        let settings = settings(format, fields);
        let whole = assert_alike_alone_and_repeated(&settings, data).unwrap();
        let in_pieces = stream(&settings, data.chunks(1 + data.len() % 13));
        assert_eq!(events(in_pieces), events(whole));
        infer_and_decode(&settings, data);
    }
    if let Ok(schema) = JsonSchema::parse(&String::from_utf8_lossy(data), &Default::default())
        && let Ok(fields) = schema.fields(&Format::default())
    {
        assert!(!fields.is_empty());
    }
});

//! A schema on the first line, and a message below it.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType, avro, infer};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = avro::Header::read(data);
    let (schema, message) = first_line(data);
    let format = Format {
        kind: Some(FormatType::Avro),
        schema: Some(schema),
        ..Format::default()
    };
    let Ok(Some(fields)) = infer::built_in_fields(&format) else {
        return;
    };
    assert!(
        decode(&with_fields(format, fields), &[message, message]).is_none_or(|counts| [
            (2, 0),
            (0, 2),
            (0, 0)
        ]
        .contains(&counts))
    );
});

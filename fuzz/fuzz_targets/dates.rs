//! A pattern on the first line, and a time below it.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (pattern, text) = first_line(data);
    let locale = ["en-US", "de-DE", "ar-EG", "ja-JP"][text.len() % 4].to_owned();
    let kind = Some(FormatType::Text);
    let time_zone = Some("Europe/Berlin".into());
    let format = Format {
        kind,
        time_zone,
        locale: Some(locale),
        date_format: Some(pattern),
        truncate_nanos: Some(text.len() % 8 < 4),
        ..Format::default()
    };
    for field in ["v TIMESTAMP", "v DATE"] {
        assert_alike_alone_and_repeated(&settings(format.clone(), field), text);
    }
});

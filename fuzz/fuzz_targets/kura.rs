//! A Kura message is one event or one reject.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType, infer};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let format = Format {
        kind: Some(FormatType::Kura),
        ..Format::default()
    };
    let fields = infer::built_in_fields(&format).unwrap().unwrap();
    let (events, rejects) = decode(&with_fields(format, fields), &[data]).unwrap();
    assert_eq!(events + rejects, usize::from(!data.is_empty()));
});

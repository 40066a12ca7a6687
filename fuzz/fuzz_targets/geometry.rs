//! One geometry in any notation, kept and transformed.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut settings = settings(
        Format {
            kind: Some(FormatType::Text),
            ..Format::default()
        },
        "v GEOMETRY",
    );
    for target in [None, Some("3857".into())] {
        settings.geometry.transform_to = target;
        assert!(decode(&settings, &[data]).is_some_and(|(events, rejects)| events + rejects <= 1));
    }
});

//! A locale on the first line, and a number below it.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Format, FormatType};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (locale, text) = first_line(data);
    let format = Format {
        kind: Some(FormatType::Text),
        locale: Some(locale).filter(|name| !name.is_empty()),
        ..Format::default()
    };
    for field in [
        "v DOUBLE",
        "v FLOAT",
        "v BIGINT",
        "v SMALLINT",
        "v DECIMAL(38,9)",
    ] {
        assert_alike_alone_and_repeated(&settings(format.clone(), field), text);
    }
});

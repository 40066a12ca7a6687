//! Delimited text with escapes, comments or aligned columns gives the same events whole, in pieces and wrapped.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::{Compression, Format};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let is_chosen = |bit: usize| data.len() >> bit & 1 == 1;
    let format = Format {
        field_separator: is_chosen(0).then(|| "whitespace".into()),
        escape: is_chosen(1).then(|| "\\".into()),
        header: Some(is_chosen(2)),
        skip_after_header: is_chosen(2).then_some(1),
        comment: Some("#".into()),
        keep: Some("^[^x]".into()),
        ..Format::default()
    };
    let mut settings = settings(format, "a STRING, b DOUBLE");
    let whole = events(assert_alike_alone_and_repeated(&settings, data).unwrap());
    assert_eq!(
        events(stream(&settings, data.chunks(1 + data.len() % 13))),
        whole
    );

    settings.format.compression = Some(Compression::Zstd);
    settings.format.strip_bytes = Some(1);
    let wrapped = [b"-", &zstd::encode_all(data, 1).unwrap()[..]].concat();
    assert_eq!(events(decode_one(&settings, &wrapped).unwrap()), whole);
    assert_alike_alone_and_repeated(&settings, data);
});

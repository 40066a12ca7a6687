//! Whatever is inferred from any bytes must be a definition that the decoder takes.
#![no_main]

use geosluice_fuzz::*;
use geosluice_parse::infer::{self, Sample, SampledMessage};
use geosluice_parse::{Format, Type};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let sampled = |bytes: &[u8]| SampledMessage {
        bytes: bytes.into(),
        is_first: true,
        ..SampledMessage::default()
    };
    let sample = Sample {
        messages: data.split(|&byte| byte == b'~').map(sampled).collect(),
        ..Sample::default()
    };
    let kind = infer::detect_format(&sample, &Default::default());
    let open = with_fields(
        Format {
            kind,
            flatten: Some(data.len().is_multiple_of(2)),
            ..Format::default()
        },
        Vec::new(),
    );
    let Ok(Some(inferred)) = infer::infer(&open, &sample) else {
        return;
    };
    let fields = inferred.definition.fields;
    assert!(
        kind.is_some_and(|kind| kind.is_avro())
            || fields
                .iter()
                .all(|field| Type::try_from(field.kind.to_string()).as_ref() == Ok(&field.kind))
    );
    assert!(
        decode(
            &with_fields(
                Format {
                    kind,
                    ..inferred.format
                },
                fields
            ),
            &[data]
        )
        .is_some()
            || kind.is_some_and(|kind| kind.is_avro())
    );
});

//! A Protobuf message has the same outcome alone and in a run, and any schema that compiles has fields.
#![no_main]

use std::sync::LazyLock;

use geosluice_fuzz::*;
use geosluice_parse::protobuf::ProtoFile;
use geosluice_parse::{Format, FormatType, Settings, infer};

const SCHEMA: &str = r#"
    syntax = "proto3";
    import "google/protobuf/timestamp.proto";
    import "google/protobuf/struct.proto";
    import "google/type/date.proto";
    import "confluent/type/decimal.proto";
    enum State { IDLE = 0; BUSY = 1; }
    message Fix {
      string id = 1; double x = 2; repeated sint64 counts = 3; State state = 4; Fix next = 5; repeated Fix more = 6;
      map<int32, Fix> by_number = 7; google.protobuf.Timestamp at = 8; google.protobuf.Value extra = 9;
      oneof reading { uint64 count = 10; google.type.Date day = 11; confluent.type.Decimal price = 12; }
    }
"#;

static ALL_SETTINGS: LazyLock<Vec<Settings>> = LazyLock::new(|| {
    let format = Format {
        kind: Some(FormatType::Protobuf),
        schema: Some(ProtoFile::from_setting(SCHEMA).unwrap().to_setting()),
        flatten: Some(true),
        ..Format::default()
    };
    let with_root = Format {
        root: Some("next.more".into()),
        inherit: Some(vec!["id".into()]),
        ..format.clone()
    };
    let own_fields = infer::built_in_fields(&format).unwrap().unwrap();
    vec![
        with_fields(format.clone(), own_fields),
        settings(
            format,
            "next_x FLOAT, counts STRING, by_number STRING, more ARRAY<STRUCT<state: INT>>",
        ),
        settings(with_root, "id STRING, at TIMESTAMP"),
    ]
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for settings in &*ALL_SETTINGS {
        let outcomes = assert_alike_alone_and_repeated(settings, data).unwrap();
        assert!(outcomes.len() <= 1 || settings.format.root.is_some());
    }
    // A registry may hold any text as a schema.
    if let Ok(text) = str::from_utf8(data)
        && let Ok(file) = ProtoFile::from_setting(text)
        && let Some(message) = file.message_at(&[0])
    {
        assert!(message.fields(&Format::default()).is_ok());
    }
});

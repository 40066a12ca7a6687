//! Properties, JSON parameters, URL options, JAAS and libpq's connection strings.
#![no_main]

// By its path, since the whole engine would need librdkafka built once more.
#[path = "../../engine/src/config/foreign.rs"]
mod foreign;

#[allow(dead_code)]
#[path = "../../engine/src/sink/postgis/conninfo.rs"]
mod conninfo;

use conninfo::Conninfo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// Any text, escaped for either form, is read back as the password and as nothing else.
fn check_password(password: &str) {
    let mut expected = Conninfo::default();
    expected.set("password", password.into()).unwrap();
    let quoted = password.replace('\\', "\\\\").replace('\'', "\\'");
    let encoded = utf8_percent_encode(password, NON_ALPHANUMERIC);
    for text in [
        format!("password='{quoted}'"),
        format!("postgresql://?password={encoded}"),
    ] {
        assert!(Conninfo::parse(&text).unwrap() == expected);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let _ = Conninfo::parse(&text);
    check_password(&text.replace('\0', ""));
    let _ = foreign::jaas(&text);
    for (name, value) in foreign::read(data).unwrap_or_default() {
        assert!(name.contains(foreign::plain_name(&name)));
        let quoted = value.replace('\\', "\\\\").replace('"', "\\\"");
        assert_eq!(
            foreign::jaas(&format!("a.B required k=\"{quoted}\";")),
            Ok(("B".into(), vec![("k".into(), value)]))
        );
    }
});

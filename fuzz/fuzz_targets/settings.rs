//! Properties, JSON parameters, URL options and JAAS.
#![no_main]

// By its path, since the whole engine would need librdkafka built once more.
#[path = "../../engine/src/config/foreign.rs"]
mod foreign;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = foreign::jaas(&String::from_utf8_lossy(data));
    for (name, value) in foreign::read(data).unwrap_or_default() {
        assert!(name.contains(foreign::plain_name(&name)));
        let quoted = value.replace('\\', "\\\\").replace('"', "\\\"");
        assert_eq!(
            foreign::jaas(&format!("a.B required k=\"{quoted}\";")),
            Ok(("B".into(), vec![("k".into(), value)]))
        );
    }
});

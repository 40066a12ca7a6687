//! Properties, JSON parameters, URL options, JAAS and libpq's connection strings.
//!
//! The input is used twice: as a value that is written in each form and must be read back as it was, and as a text whose
//! reading, if it has one, must survive being written again.
#![no_main]

// By its path, since the whole engine would need librdkafka built once more.
#[path = "../../engine/src/settings/foreign.rs"]
mod foreign;

#[allow(dead_code)]
#[path = "../../engine/src/connectors/postgis/conninfo.rs"]
mod conninfo;

use conninfo::Conninfo;
use foreign::Pairs;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// With a backslash before each backslash and each `quote`.
fn quoted(text: &str, quote: char) -> String {
    let inner = text
        .replace('\\', "\\\\")
        .replace(quote, &format!("\\{quote}"));
    format!("{quote}{inner}{quote}")
}

/// As Java's `Properties.store` writes a name or a value to a UTF-8 file.
fn property_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii_control() {
            escaped += &format!("\\u{:04X}", u32::from(character));
            continue;
        }
        if " \\=:#!".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

#[track_caller]
fn assert_reads(text: &str, pairs: &Pairs) {
    assert_eq!(
        foreign::read(text.as_bytes()).as_ref(),
        Ok(pairs),
        "{text:?}"
    );
}

/// The pair comes back from a properties file and from JSON, and leaves its neighbours alone.
fn check_pair(name: &str, value: &str) {
    let name = format!("m.{name}");
    let pairs = vec![
        ("a.first".into(), "1".into()),
        (name.clone(), value.into()),
        ("z.last".into(), "2".into()),
    ];
    let line = format!("{}={}", property_text(&name), property_text(value));
    assert_reads(&format!("a.first=1\n{line}\nz.last=2\n"), &pairs);
    let json = serde_json::json!({ "a.first": 1, &name: value, "z.last": "2" });
    assert_reads(&json.to_string(), &pairs);
}

fn check_url_option(value: &str) {
    let pairs = vec![
        ("ssl.key.password".into(), value.into()),
        ("bootstrap.servers".into(), "b".into()),
    ];
    let encoded = utf8_percent_encode(value, NON_ALPHANUMERIC);
    for start in ["&", "kafka:topic?"] {
        assert_reads(
            &format!("{start}sslKeyPassword={encoded}&brokers=b"),
            &pairs,
        );
    }
    // RAW has no way to escape its own end, or an ampersand as XML writes it.
    if !value.contains(")&") && !value.contains("&amp;") {
        let raw = format!("kafka:topic?sslKeyPassword=RAW({value})&brokers=b");
        assert_reads(&raw, &pairs);
    }
}

/// Spark's prefix is taken off once, and only at the start.
fn check_plain_name(text: &str) {
    let name = format!("a{text}z");
    assert_eq!(foreign::plain_name(&name), name);
    assert_eq!(foreign::plain_name(&format!(" kafka.{name} ")), name);
    let twice = format!("kafka.kafka.{name}");
    assert_eq!(foreign::plain_name(&twice), format!("kafka.{name}"));
}

fn check_jaas(module: &str, options: &Pairs) {
    let mut text = format!("{} required", quoted(&format!("a.{module}"), '"'));
    for (name, value) in options {
        text += &format!(" {}={}", quoted(name, '\''), quoted(value, '"'));
    }
    let wanted = (module.to_owned(), options.clone());
    assert_eq!(foreign::jaas(&(text + ";")), Ok(wanted));
}

/// Any text, escaped for either form, is read back as that parameter and as nothing else.
fn check_parameter(keyword: &str, value: &str) {
    let mut expected = Conninfo::default();
    expected.set(keyword, value.into()).unwrap();
    let encoded = utf8_percent_encode(value, NON_ALPHANUMERIC);
    for text in [
        format!("{keyword}={}", quoted(value, '\'')),
        format!("postgresql://?{keyword}={encoded}"),
    ] {
        let read = Conninfo::parse(&text).unwrap();
        assert_eq!(read.stated(keyword), Some(value));
        assert!(read == expected);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (name, value) = text.split_once('\n').unwrap_or(("", &text));
    check_pair(name, value);
    check_url_option(&text);
    check_plain_name(&text);
    check_jaas("B", &vec![(name.into(), value.into())]);
    check_parameter("password", &text.replace('\0', ""));

    for (name, value) in foreign::read(data).unwrap_or_default() {
        check_pair(&name, &value);
    }
    if let Ok((module, options)) = foreign::jaas(&text) {
        check_jaas(&module, &options);
    }
    if let Ok(read) = Conninfo::parse(&text) {
        for keyword in ["host", "port", "dbname", "user", "password", "options"] {
            if let Some(value) = read.stated(keyword) {
                check_parameter(keyword, value);
            }
        }
    }
});

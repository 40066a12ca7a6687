//! Times finer than a microsecond, counts since 1970, and the forms of .NET and Go.

use fastrand::Rng;
use geosluice_parse::infer::infer;
use geosluice_parse::{Type, twin};

use crate::support::{decode, read, refusal, sample_of, settings};

#[track_caller]
fn assert_reads(format: &str, kind: &str, cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        assert_eq!(read(format, kind, text).as_deref(), Ok(*wanted), "{text}");
    }
}

#[track_caller]
fn assert_rejects(format: &str, kind: &str, texts: &[&str], reason: &str) {
    for text in texts {
        let given = read(format, kind, text).expect_err(text);
        assert!(given.contains(reason), "{text}: {given}");
    }
}

#[test]
fn what_is_finer_than_a_microsecond_is_dropped_toward_the_past() {
    let cases = [
        ("", "1969-12-31T23:59:59.9999999Z"),
        ("", "1969-12-31T23:59:59.999999999"),
        ("", "1969-12-31T23:59:59.99999900000000000000000001Z"),
        ("", "1970-01-01 00:59:59.9999995 +0100 CET"),
        ("epoch_seconds", "-0.0000001"),
        ("epoch_seconds", "-1e-40"),
        ("epoch_millis", "-0.0005"),
        ("epoch_micros", "-0.5"),
        ("epoch_nanos", "-1"),
        ("epoch_nanos", "-999.5"),
        ("dd.MM.yyyy HH:mm:ss.SSSSSSS", "31.12.1969 23:59:59.9999999"),
        (
            "dd.MM.yyyy HH:mm:ss.S",
            "31.12.1969 23:59:59.99999900000000000000000001",
        ),
    ];
    for (pattern, text) in cases {
        let format = format!("date_format = '{pattern}'");
        let wanted = "1969-12-31T23:59:59.999999";
        assert_reads(&format, "timestamp", &[(text, wanted)]);
        let strict = format + "\ntruncate_nanos = false";
        assert_rejects(&strict, "timestamp", &[text], "truncate_nanos");
    }
}

#[test]
fn zeros_below_a_microsecond_are_never_a_reject() {
    let wanted = "2024-03-05T10:20:30.123456";
    let cases = [
        ("2024-03-05T10:20:30.1234560Z", wanted),
        ("2024-03-05T10:20:30.123456000000000Z", wanted),
        ("1709634030.123456000000", wanted),
    ];
    assert_reads("truncate_nanos = false", "timestamp", &cases);
}

#[test]
fn fractions_of_every_width_read_as_the_twin_reads_them() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let width = rng.usize(1..14);
        let offset = ["", "Z", "+01:00"][rng.usize(..3)];
        let mut text = String::new();
        for _ in 0..40 {
            let year = rng.u32(1960..1980);
            let mut fraction: String = (0..width).map(|_| rng.digit(10)).collect();
            if rng.bool() {
                fraction = format!("{fraction:0<width$.6}");
            }
            if rng.u32(..10) == 0 {
                let at = rng.usize(..width);
                fraction.replace_range(at..=at, ["/", ":", "x"][rng.usize(..3)]);
            }
            text += &format!("{year}-03-05T10:20:30.{fraction}{offset}\n");
        }
        let format = format!("format.truncate_nanos = {}", rng.bool());
        twin::assert_agreement(&settings(&format, "t:timestamp"), &[text.as_bytes()], 64);
    }
}

#[test]
fn seconds_and_milliseconds_may_have_a_fraction_or_an_exponent() {
    let half = "2024-03-05T10:20:30.500";
    let cases = [
        ("1709634030.5", half),
        ("1.7096340305E9", half),
        ("1.7096340305e+12", half),
        ("1709634030500.0", half),
        ("1709634030123.4567", "2024-03-05T10:20:30.123456"),
        ("1709634030.1234567891", "2024-03-05T10:20:30.123456"),
        ("999999999.25", "2001-09-09T01:46:39.250"),
    ];
    assert_reads("time_zone = 'Asia/Tokyo'", "timestamp", &cases);
    let others = [
        "47.25",
        "0.5",
        "20240305.5",
        "17096340305.5",
        "20240305102030.5",
        "-1709634030.5",
        "1709634030.",
        "1709634030.5.5",
        "1709634030.5e3000",
    ];
    assert_rejects("", "timestamp", &others, "date_format");
}

#[test]
fn a_dotnet_date_is_in_utc_whatever_its_offset() {
    let wanted = "2024-03-05T10:20:30.123";
    let cases = [
        ("/Date(1709634030123)/", wanted),
        ("/Date(1709634030123+0100)/", wanted),
        ("/Date(1709634030123-0830)/", wanted),
        (r"\/Date(1709634030123)\/", wanted),
        ("/Date(0+0100)/", "1970-01-01T00:00:00"),
        ("/Date(-1-0500)/", "1969-12-31T23:59:59.999"),
        ("/Date(-62135596800000)/", "0001-01-01T00:00:00"),
    ];
    assert_reads("time_zone = 'Asia/Tokyo'", "timestamp", &cases);
    let midnights = [
        ("/Date(1709596800000)/", "2024-03-05"),
        ("/Date(1709596800000-0500)/", "2024-03-05"),
        ("/Date(1709593200000+0100)/", "2024-03-05"),
    ];
    assert_reads("", "date", &midnights);
    let others = [
        "/Date()/",
        "/Date(-)/",
        "/Date(1.5)/",
        "/Date(1+1)/",
        "/Date(1+0100x)/",
        "/Date(1)",
        "/Date(99999999999999999999+0100)/",
        "/Date(-99999999999999999999-0100)/",
    ];
    assert_rejects("", "timestamp", &others, "date_format");
}

#[test]
fn json_gives_these_forms_as_escaped_strings_and_as_numbers() {
    let messages = [
        r#"{"t":"\/Date(1709634030500+0100)\/"}"#,
        r#"{"t":1709634030.5}"#,
        r#"{"t":1.7096340305E9}"#,
    ];
    let outcome = decode(&settings("format.type = 'json'", "t:timestamp"), &messages);
    assert_eq!(outcome.rows, ["2024-03-05T10:20:30.500"; 3]);
}

#[test]
fn a_go_time_is_placed_by_its_offset() {
    let wanted = "2024-03-05T10:20:30.500";
    let cases = [
        ("2024-03-05 10:20:30.5 +0000 UTC", wanted),
        ("2024-03-05 10:20:30.5 +0000 UTC m=+0.001", wanted),
        ("2024-03-05 18:20:30.5 +0800 CST", wanted),
        ("2024-03-05 04:20:30.5 -0600 CST m=-12.000000001", wanted),
        ("2024-03-05 20:20:30.5 +1000 ChST", wanted),
        ("2024-03-05 13:20:30.5 +0300 +03", wanted),
        ("2024-03-05 16:05:30.5 +0545 +0545", wanted),
        ("2024-03-05 18:20:30.5 +0800 UTC+8", wanted),
        ("2024-03-05 11:20:30.5 +0100", wanted),
        ("0001-01-01 00:00:00 +0000 UTC", "0001-01-01T00:00:00"),
    ];
    assert_reads("time_zone = 'Asia/Tokyo'", "timestamp", &cases);
    let others = [
        "2024-03-05 10:20:30 +0300 +04",
        "2024-03-05 10:20:30 +0000 PM",
        "2024-03-05 10:20:30 +0000 UTC 2024",
        "2024-03-05 10:20:30 +0000 UTC m=+",
        "2024-03-05 10:20:30 +0000 UTC m=+1 x",
        "2024-03-05 10:20:30 CST",
        "2024-02-30 10:20:30 +0000 UTC",
    ];
    assert_rejects("", "timestamp", &others, "date_format");
}

#[test]
fn a_count_of_days_is_a_date_as_written() {
    let format = "date_format = 'epoch_days'\ntime_zone = 'America/New_York'";
    let dates = [
        ("19787", "2024-03-05"),
        ("19787.0", "2024-03-05"),
        ("-1", "1969-12-31"),
        ("2932896", "9999-12-31"),
    ];
    assert_reads(format, "date", &dates);
    assert_reads(format, "timestamp", &[("19787", "2024-03-05T05:00:00")]);
    let others = ["19787.5", "2932897", "-719163", "1709634030", "1e30"];
    for kind in ["date", "timestamp"] {
        assert_rejects(format, kind, &others, "date_format");
    }
}

#[test]
fn a_count_of_nanoseconds_is_an_instant() {
    let format = "date_format = 'epoch_nanos'\ntime_zone = 'America/New_York'";
    let cases = [
        ("1709634030123456789", "2024-03-05T10:20:30.123456"),
        ("7000", "1970-01-01T00:00:00.000007"),
        ("10000000000000000000", "2286-11-20T17:46:40"),
    ];
    assert_reads(format, "timestamp", &cases);
    assert_reads(format, "date", &[("1709596800000000000", "2024-03-05")]);
    assert_rejects(format, "date", &["1709596800000000001"], "time of day");
    let misspelt = settings("format.date_format = 'epoch_nano'", "t:timestamp");
    assert!(refusal(&misspelt).contains("epoch_nanos"));
}

#[test]
fn inference_takes_the_new_forms_for_times_but_never_a_number() {
    let kind_of = |format: &str, text: String| {
        let sample = sample_of(text);
        let inferred = infer(&settings(format, ""), &sample).unwrap().unwrap();
        assert_eq!(inferred.format.truncate_nanos, None);
        inferred.definition.fields[0].kind.clone()
    };
    let cases = [
        ("1709634030.5", Type::Double, Type::String),
        ("1.709634030E9", Type::Double, Type::String),
        ("/Date(1709596800000)/", Type::Timestamp, Type::Timestamp),
        (
            "2024-03-05 10:20:30.123456789 +0000 UTC",
            Type::Timestamp,
            Type::Timestamp,
        ),
    ];
    for (value, in_text, in_json_string) in cases {
        let text = format!("v,w\n{value},1\n{value},2\n");
        assert_eq!(kind_of("format.header = true", text), in_text, "{value}");
        let json = format!(r#"{{"v":"{value}"}}"#);
        assert_eq!(
            kind_of("format.type = 'json'", json),
            in_json_string,
            "{value}"
        );
    }
}

use geosluice_parse::civil;

use crate::support::{decode, read, settings};

#[test]
fn integers_are_exact_or_rejected() {
    for (text, value) in [
        ("9007199254740993", "9007199254740993"),
        ("+007", "7"),
        ("60.0", "60"),
        ("1.5e1", "15"),
        ("-0e99", "0"),
    ] {
        assert_eq!(read("", "long", text).as_deref(), Ok(value));
    }
    for text in [
        "60.5",
        "9223372036854775808",
        "1e19",
        "-",
        "12abc",
        "1e",
        "NaN",
        "1 000",
    ] {
        assert!(read("", "long", text).is_err(), "{text}");
    }
    assert!(
        read("", "short", "32768")
            .unwrap_err()
            .contains("too large")
    );
}

#[test]
fn floats_are_rounded_once() {
    assert_eq!(
        read("", "float", "1.00000005960464477539062500001").unwrap(),
        "1.0000001"
    );
    assert_eq!(
        read("", "double", "9007199254740993").unwrap(),
        "9007199254740992"
    );
    assert!(read("", "double", "8,25").unwrap_err().contains("locale"));
    assert!(read("", "float", "1e39").is_err());
}

#[test]
fn times_need_no_pattern_in_the_common_forms() {
    let forms = "2019-12-31T23:59:59|1577836799|1577836799000|Tue Dec 31 23:59:59 -0000 2019|12/31/2019 11:59:59 PM|\
                 12/31/2019 23:59:59|2020-01-01 05:29:59+05:30|2019-12-31T18:59:59-0500|2019-12-31T23:59:59.000000000Z";
    for text in forms.split('|') {
        assert_eq!(
            read("", "timestamp", text).as_deref(),
            Ok("2019-12-31T23:59:59"),
            "{text}"
        );
    }
    for text in [
        "2019-02-29",
        "2019-12-31T24:00:00",
        "31/12/2019 1:00",
        "20191231",
        "Mon Dec 31 23:59:59 -0000 2019",
        "1/1/2019 13:00 PM",
    ] {
        assert!(read("", "timestamp", text).is_err(), "{text}");
    }
}

#[test]
fn a_zone_skips_one_hour_and_repeats_another() {
    let times = [
        "03-30T01:59",
        "03-30T02:00",
        "03-30T03:00",
        "10-26T01:59",
        "10-26T02:00",
        "10-26T01:00",
        "10-26T02:59",
    ];
    let outcome = decode(
        &settings("format.time_zone = 'Europe/Berlin'", "t:timestamp"),
        &times.map(|time| format!("2025-{time}")),
    );
    let wanted = [
        "03-30T00:59",
        "03-30T01:00",
        "10-25T23:59",
        "10-26T01:00",
        "10-25T23:00",
        "10-26T01:59",
    ];
    assert_eq!(outcome.rows, wanted.map(|time| format!("2025-{time}:00")));
    assert_eq!(outcome.rejects[0].message, 1);
}

#[test]
fn the_calendar_agrees_with_a_date_library_on_every_day() {
    let mut date = jiff::civil::date(1, 1, 1);
    for days in -719_162..2_932_896 {
        let parts = (date.year() as u32, date.month() as u32, date.day() as u32);
        assert_eq!(
            (civil::date(days), civil::days(parts.0, parts.1, parts.2)),
            (parts, Some(days))
        );
        date = date.tomorrow().unwrap();
    }
}

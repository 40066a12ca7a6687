//! Delimited text as reports and loggers write it is inferred so that it reads right.

use geosluice_parse::infer::{detect_format, infer};
use geosluice_parse::{FormatType, Settings};

use crate::support::*;

/// The rows of `text` under the settings that are inferred from it, and the notes.
#[track_caller]
fn read(text: &str) -> (Vec<String>, String) {
    let mut settings = settings("", "");
    let inferred = infer(&settings, &sample_of(text)).unwrap().unwrap();
    settings.definition = inferred.definition;
    settings.format = inferred.format;
    let outcome = decode(&settings, &[text]);
    assert_eq!(outcome.reasons(), "", "{text}");
    (outcome.rows, inferred.notes.join("\n"))
}

#[test]
fn each_way_to_write_a_table_gives_the_same_rows() {
    for text in [
        "id, x, n\na b, 1.50, 2\nc, -3, 4\n",
        "id\u{1}x\u{1}n\na b\u{1}1.50\u{1}2\nc\u{1}-3\u{1}4\n",
        "  id        x   n\n\"a b\"   1.50   2\n  c      -3    4\n",
        "# made by \"logger\nid,x,n\na b,1.50,2\n# restart, 2\nc,-3,4\n",
        "id,x,n\n,degrees_east,m\na b,1.50,2\nc,-3,4\n",
        "#id x n\n#- deg m\n\"a b\" 1.50 2\nc -3 4\n",
        "id,x,n\nRN,V,m/s\n,Avg,Smp\na b,1.50,2\nc,-3,4\n",
        "TOA5,mast,CR1000,1234,OS\nid,x,n\nRN,V,m/s\na b,1.50,2\nc,-3,4\n",
        "id,x,n\n,-,-\na b,1.50,2\nc,-3,4\n",
        "id;x;n\na b;1,50;2\nc;-3;4\nTotal;;6\n",
    ] {
        assert_eq!(read(text).0, ["a b|1.5|2", "c|-3|4"], "{text}");
    }
}

#[test]
fn records_that_only_look_odd_stay_records() {
    assert_eq!(read("id,x,n\n#1,1.5,2\nb,3,4\n").0.len(), 2);
    assert_eq!(read("id,x,n\na,unknown,2\nb,3,4\nc,5,6\n").0.len(), 3);
    assert_eq!(read("id,x,n\na,N/A,N/A\nb,3,4\nc,5,6\n").0.len(), 3);
    assert_eq!(read("id,x,n\na,unknown,unknown\nb,3,4\nc,5,6\n").0.len(), 3);
    assert_eq!(read("brand,x,n\nShell,1,2\nTotal,3,4\n").0.len(), 2);
    assert_eq!(
        read("id,path\n1,C:\\temp\n2,D:\\new\n").0,
        ["1|C:\\temp", "2|D:\\new"]
    );
    assert_eq!(
        read("2024-03-05 10:00:00\n2024-03-05 11:00:00\n").0[0],
        "2024-03-05T10:00:00"
    );
}

#[test]
fn escapes_are_found_where_they_mend_rows() {
    assert_eq!(
        read("n,s\n1,\"a \\\"b\\\"\"\n2,c\\,d\n3,e\n").0,
        ["1|a \"b\"", "2|c,d", "3|e"]
    );
    assert_eq!(read("n\ts\n1\t\\N\n2\ta\\\\b\n").0, ["1|null", "2|a\\b"]);
}

#[test]
fn months_may_have_names() {
    for written in [
        "15 Mar 2024 22:00:00",
        "March 15, 2024 10:00 PM",
        "15-MAR-24 22:00:00.000",
        "Fri, 15 Mar 2024 22:00:00 GMT",
        "15/Mar/2024:23:00:00 +0100",
        "Fri Mar 15 22:00:00 2024",
        "2024-Mar-15 22:00",
    ] {
        let (rows, _) = read(&format!("time;x\n{written};1,5\n"));
        assert_eq!(rows, ["2024-03-15T22:00:00|1.5"], "{written}");
    }
    assert_eq!(read("day,n\n5 May 2024,1\n").0, ["2024-05-05|1"]);
    assert_eq!(read("street,n\n5 May Road,1\n").0, ["5 May Road|1"]);
}

#[test]
fn full_width_digits_are_pointed_out() {
    assert!(
        read("n,m\n１２．５,1\n")
            .1
            .contains("`n` stays a string, because \"１２．５\" has full-width digits")
    );
}

#[test]
fn formats_are_told_by_their_start() {
    for (text, kind) in [
        (
            "\u{FEFF}<?xml version='1.0'?>\n<a/>\n",
            Some(FormatType::Xml),
        ),
        ("<34>Oct 11 a,b>", None),
        (
            r#"{"schema":null,"payload":{}}"#,
            Some(FormatType::ConnectJson),
        ),
        (
            r#"{"schema":"v1","payload":{},"id":1}"#,
            Some(FormatType::Json),
        ),
        (r#""{\"a\":1}""#, Some(FormatType::Json)),
        (r#""{""a"":1}",2"#, None),
        (
            r#"{"id":1,"at":{"type":"Feature","geometry":null}}"#,
            Some(FormatType::Json),
        ),
    ] {
        assert_eq!(
            detect_format(&sample_of(text), &Settings::default()),
            kind,
            "{text}"
        );
    }
}

#[test]
fn what_is_no_text_is_refused_with_the_key_to_set() {
    let key = |bytes: &[u8]| {
        infer(&Settings::default(), &sample_of(bytes))
            .err()
            .unwrap()
            .key
    };
    assert_eq!(key(&gzip("a,1")), "format.compression");
    assert_eq!(
        key(b"\x0A\x02ab\x11\0\0\0\0\0\0\x21\x40\x18\x05"),
        "format.type"
    );
    assert_eq!(key(b"a\0,\x001\0"), "format.encoding");
}

#[test]
fn what_python_writes_for_no_number_is_null() {
    let text = r#"{"a":NaN,"b":{"c":[1,-Infinity]},"d":NaN} {"a":1,"b":{"c":[]},"d":NaN}"#;
    let mut settings = settings("format.type = 'json'", "");
    settings.definition = infer(&settings, &sample_of(text))
        .unwrap()
        .unwrap()
        .definition;
    assert_eq!(
        decode(&settings, &[text]).rows,
        ["null|{[1,null]}|null", "1|{[]}|null"]
    );
}

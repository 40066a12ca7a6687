//! The Avro reader's quick ways give what its plain ways give: runs of records, varints and short strings.

use geosluice_parse::avro::{write_bytes, write_long};

use crate::avro::{assert_refused, feed, read_one, record, resolve};
use crate::support::decode;

/// A record of `MIXED`. One in `odds` of its values is a misfit, and as many records have a wrong length.
fn mixed_message(chance: &mut fastrand::Rng, odds: u32) -> Vec<u8> {
    let mut out = Vec::new();
    let words = ["", "n/a", "idle", "Zürich", "a name of some length"];
    write_bytes(words[chance.usize(..words.len())].as_bytes(), &mut out);
    write_long(chance.i64(..) >> chance.u32(..64), &mut out);
    write_long(chance.i64(0..4_000_000_000_000), &mut out);
    if chance.bool() {
        out.push(2);
        out.extend(f64::from(chance.i8(-2..3)).to_le_bytes());
    } else {
        out.push(0);
    }
    let is_misfit = chance.u32(..odds) == 0;
    write_long(
        if is_misfit {
            1 << 20
        } else {
            chance.i64(0..360)
        },
        &mut out,
    );
    out.push(chance.u8(..2));
    out.push(2 * chance.u8(..2));
    for _ in 0..chance.u8(..3) {
        out.extend([2, chance.u8(..100)]);
    }
    out.push(0);
    write_bytes(chance.u8(..).to_string().as_bytes(), &mut out);
    match chance.u32(..2 * odds) {
        0 => out.truncate(chance.usize(..out.len())),
        1 => out.push(0),
        _ => {}
    }
    out
}

const MIXED: [(&str, &str); 9] = [
    ("name", r#""string""#),
    ("COUNT", r#""long""#),
    ("at", r#"{"type":"long","logicalType":"timestamp-millis"}"#),
    ("speed", r#"["null","double"]"#),
    ("course", r#""int""#),
    ("on", r#""boolean""#),
    ("mode", r#"{"type":"enum","name":"M","symbols":["A","B"]}"#),
    ("stops", r#"{"type":"array","items":"int"}"#),
    ("count", r#""string""#),
];

#[test]
fn records_are_read_together_as_each_is_alone() {
    let readers = [
        "name STRING, count BIGINT, at TIMESTAMP, speed DOUBLE, course SMALLINT, on BOOLEAN, mode STRING, stops ARRAY<INT>",
        "speed STRING, absent STRUCT<a: INT DEFAULT 1>, course SMALLINT, late INT DEFAULT 7, at BIGINT",
    ];
    let mut chance = fastrand::Rng::with_seed(13);
    for reader in readers {
        let settings = feed("null_values = ['n/a', -1]", &record(&MIXED), reader);
        for odds in [10, 200, 1 << 30] {
            let messages: Vec<_> = (0..300).map(|_| mixed_message(&mut chance, odds)).collect();
            let mut rows = Vec::new();
            let mut rejects = Vec::new();
            for message in &messages {
                let alone = decode(&settings, &[message]);
                rows.extend(alone.rows);
                rejects.extend(alone.rejects.into_iter().map(|it| (it.raw, it.fault)));
            }
            assert!(rows.len() > 200);
            assert_eq!(rejects.is_empty(), odds > 200);
            let together = decode(&settings, &messages);
            assert_eq!(together.rows, rows);
            let found = together.rejects.into_iter().map(|it| (it.raw, it.fault));
            assert_eq!(found.collect::<Vec<_>>(), rejects);
        }
    }
}

#[test]
fn records_that_are_each_within_the_limit_are_read_together() {
    let writer = record(&[("v", r#"{"type":"array","items":"null"}"#)]);
    let mut settings = feed("", &writer, "v ARRAY<INT>");
    settings.limits.record_bytes = 10;
    let outcome = decode(&settings, &[b"\x06\0"; 100]);
    assert_eq!(outcome.rows, ["[null,null,null]"; 100]);
}

#[test]
fn a_long_of_any_length_is_read_wherever_it_stands() {
    let settings = feed(
        "",
        &record(&[("v", r#""long""#), ("rest", r#""string""#)]),
        "v BIGINT",
    );
    for shift in 0..64 {
        for value in [
            i64::MAX >> shift,
            i64::MIN >> shift,
            0x5A5A_5A5A_5A5A_5A5A >> shift,
        ] {
            for rest in ["", "ääääää"] {
                let mut message = Vec::new();
                write_long(value, &mut message);
                write_bytes(rest.as_bytes(), &mut message);
                assert_eq!(read_one(&settings, &message), Ok(value.to_string()));
            }
        }
    }
    let too_long = b"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02\0";
    assert_refused(read_one(&settings, too_long), "not an Avro record");
}

#[test]
fn a_stray_byte_is_found_anywhere_in_a_string() {
    for len in 1..20 {
        for place in 0..len {
            let mut text = vec![b'a'; len];
            text[place] = 0xE4;
            let mut message = Vec::new();
            write_bytes(&text, &mut message);
            assert_refused(resolve(r#""string""#, "v STRING", &message), "not UTF-8");
        }
    }
}

//! The keys that concern whole messages, in any format.

use geosluice_parse::{Cause, Extent};

use crate::support::*;

fn zstd(bytes: &str) -> Vec<u8> {
    zstd::encode_all(bytes.as_bytes(), 1).unwrap()
}

#[test]
fn compressed_and_plain_messages_may_share_a_topic() {
    let members = [gzip("a,1\n"), gzip("b,2")].concat();
    for (name, first, second) in [
        ("gzip", members, gzip("d,4")),
        ("zstd", zstd("a,1\nb,2"), zstd("d,4")),
    ] {
        let settings = settings(
            &format!("format.compression = '{name}'"),
            "id:string n:long",
        );
        let outcome = decode(&settings, &[&first[..], b"c,3", b"", &second]);
        assert_eq!(outcome.rows, ["a|1", "b|2", "c|3", "d|4"]);
        assert_eq!((outcome.blank, outcome.rejects.len()), (1, 0));
        assert_eq!(stream(&settings, &first, 3).rows, ["a|1", "b|2"]);
    }
}

#[test]
fn damage_anywhere_in_a_compressed_message_rejects_all_of_it() {
    let whole = gzip("a,1\nb,2\n");
    let mut wrong_checksum = whole.clone();
    wrong_checksum[whole.len() - 6] ^= 1;
    for format in ["delimited", "text"] {
        let keys = format!("[format]\ntype = '{format}'\ncompression = 'gzip'\nkeep_empty = true");
        let settings = settings(&keys, "line:string");
        for damaged in [&whole[..whole.len() - 1], &whole[..12], &wrong_checksum] {
            let outcome = decode(&settings, &[damaged, &gzip("next")]);
            assert_eq!(outcome.rows, ["next"]);
            assert_eq!((outcome.blank, outcome.rejects.len()), (0, 1));
            assert_eq!(outcome.rejects[0].raw, damaged);
            assert_eq!(outcome.rejects[0].extent, Extent::Message);
        }
    }
}

#[test]
fn a_message_that_expands_past_the_limit_is_one_reject() {
    let settings = settings(
        "format.compression = 'gzip'\nlimits.message_bytes = 4000",
        "n:long",
    );
    let outcome = decode(
        &settings,
        &[gzip("1\n".repeat(2001)), gzip("2\n".repeat(2000))],
    );
    assert_eq!(outcome.rows.len(), 2000);
    assert_eq!(outcome.rejects.len(), 1);
    assert!(outcome.reasons().contains("limits.message_bytes"));
}

#[test]
fn a_forgotten_compression_is_named_and_can_be_replayed() {
    let message = gzip((0..500).map(|n| format!("{n}\n")).collect::<String>());
    let wrong = settings("", "n:long");
    for outcome in [decode(&wrong, &[&message]), stream(&wrong, &message, 1)] {
        assert_eq!(outcome.rejects.len(), 1);
        assert!(outcome.reasons().contains("format.compression = \"gzip\""));
        let fixed = settings("format.compression = 'gzip'", "n:long");
        assert_eq!(replay(&fixed, &outcome.rejects[0]).rows.len(), 500);
    }
}

#[test]
fn a_record_within_a_prefix_and_compression_is_replayed_alone() {
    let keys = "[format]\nstrip_bytes = 2\ncompression = 'gzip'\nencoding = 'latin1'";
    let content = b"\xE9,1.5\nb,2\n\xE8,3.5";
    for message in [
        [b"id", &gzip(content)[..]].concat(),
        [b"id", &content[..]].concat(),
    ] {
        let outcome = decode(&settings(keys, "id:string n:long"), &[message]);
        assert_eq!(outcome.rows, ["b|2"]);
        let fixed = settings(keys, "id:string n:double");
        assert_eq!(replay(&fixed, &outcome.rejects[0]).rows, ["é|1.5"]);
        assert_eq!(replay(&fixed, &outcome.rejects[1]).rows, ["è|3.5"]);
    }
}

#[test]
fn a_wrong_number_of_stripped_bytes_loses_none() {
    let stripping = |count: usize| {
        settings(
            &format!("[format]\ntype = 'json'\nstrip_bytes = {count}"),
            "n:long",
        )
    };
    for count in [0, 4, 6, 99] {
        let outcome = decode(&stripping(count), &[b"\0\0\0\0\x07{\"n\":1}"]);
        assert_eq!(outcome.rejects.len(), 1, "{count}");
        assert_eq!(replay(&stripping(5), &outcome.rejects[0]).rows, ["1"]);
    }
}

#[test]
fn nul_bytes_that_end_a_message_are_dropped() {
    for (format, message) in [
        ("delimited", &b"a\0"[..]),
        ("delimited", b"a\r\n\0\0\0"),
        ("delimited", b"\xFF\xFEa\0\0\0"),
        ("delimited", b"\xFF\xFEa\0"),
        ("json", b"{\"id\":\"a\"}\0"),
        ("text", b"a\0"),
    ] {
        let settings = settings(&format!("format.type = '{format}'"), "id:string");
        for outcome in [decode(&settings, &[message]), stream(&settings, message, 1)] {
            assert_eq!(outcome.rows, ["a"], "{message:?}");
            assert_eq!(outcome.reasons(), "");
        }
    }
}

#[test]
fn records_of_other_kinds_are_counted_and_bad_ones_of_this_kind_rejected() {
    let text = settings("format.keep = '^V,.*[0-9x]$'", "kind:string n:long");
    let outcome = decode(&text, &["W,1,2\r\nV,1\r\nF,2\r\nV,x\r\n", "PING"]);
    assert_eq!(outcome.rows, ["V|1"]);
    assert_eq!((outcome.others, outcome.rejects.len()), (3, 1));
    assert_eq!(outcome.rejects[0].fault.cause, Cause::Value);

    let json = settings("[format]\ntype = 'json'\nkeep = '\"fix\"'", "n:long");
    let outcome = decode(
        &json,
        &[r#"[{"is":"fix","n":1},{"is":"ping"},{"is":"log","n":2}]"#],
    );
    assert_eq!(outcome.rows, ["1"]);
    assert_eq!((outcome.others, outcome.rejects.len()), (2, 0));
    assert!(refusal(&settings("format.keep = '('", "n:long")).contains("format.keep"));
}

#[test]
fn empty_messages_can_be_kept_in_their_places() {
    let settings = settings(
        "[format]\ntype = 'json'\nkeep_empty = true",
        "n:long s:struct<a:int>",
    );
    let messages: Vec<_> = (0..30_000)
        .map(|n| {
            if n % 3 == 0 {
                String::new()
            } else {
                format!("{{\"n\":{n}}}")
            }
        })
        .collect();
    let outcome = decode(&settings, &messages);
    let wanted: Vec<_> = (0..30_000)
        .map(|n| {
            if n % 3 == 0 {
                "null|null".into()
            } else {
                format!("{n}|null")
            }
        })
        .collect();
    assert_eq!(outcome.rows, wanted);
    assert_eq!(outcome.blank, 0);
    assert_eq!(stream(&settings, b"", 1).rows, ["null|null"]);
}

#[test]
fn kept_text_tells_a_tombstone_from_an_empty_message() {
    let settings = settings("[format]\ntype = 'text'\nkeep_empty = true", "value:string");
    let mut slab = slab_of(&["", "a", ""]);
    slab.set_tombstones([2].into_iter());
    assert_eq!(decode_slab(&settings, slab).rows, ["", "a", "null"]);
}

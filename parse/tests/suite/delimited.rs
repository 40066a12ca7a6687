use geosluice_parse::{Cause, Extent};

use crate::support::{decode, refusal, settings, stream};

const FIELDS: &str = "id:string x:double y:double";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn a_bad_record_keeps_its_bytes_and_spares_its_neighbours() {
    let outcome = decode(
        &settings("", FIELDS),
        &["a,1,2\nb,3,oops\n\"open,5,6\nc,7\nd,8,9,,\n", "e,0,0\r"],
    );
    assert_eq!(outcome.rows, ["a|1|2", "d|8|9", "e|0|0"]);
    let seen: Vec<_> = outcome
        .rejects
        .iter()
        .map(|r| {
            (
                r.record,
                r.fault.cause,
                r.fault.field.as_deref(),
                &r.raw[..],
            )
        })
        .collect();
    let wanted = [
        (2, Cause::Value, Some("y"), &b"b,3,oops"[..]),
        (3, Cause::Framing, None, b"\"open,5,6"),
        (4, Cause::FieldCount, None, b"c,7"),
    ];
    assert_eq!(seen, wanted);
}

#[test]
fn blank_records_and_repeated_names_are_counted() {
    let outcome = decode(
        &settings("", FIELDS),
        &["", "\n,,\n\"\",\"\",\"\"\n  \n ID , X,y\na,1,2"],
    );
    assert_eq!(
        (
            outcome.rows.len(),
            outcome.rejects.len(),
            outcome.blank,
            outcome.headers
        ),
        (1, 0, 5, 1)
    );
}

#[test]
fn a_repeated_header_is_known_whatever_space_is_around_its_names() {
    let settings = settings("format.header = true", "id:string note:string");
    for space in [" ", "\t", "\u{B}", "\u{C}", "\u{A0}"] {
        let header = format!("{space}id,note{space}\n");
        let outcome = decode(&settings, &[&format!("{header}a,1\n{header}b,2\n")]);
        assert_eq!(outcome.rows, ["a|1", "b|2"], "{space:?}");
        assert!(outcome.rejects.is_empty(), "{space:?}");
    }
}

#[test]
fn a_header_orders_the_columns_of_its_own_message() {
    let outcome = decode(
        &settings("format.header = true", FIELDS),
        &["Y,more,id,x\n2,m,a,1", "b,3,4", "id,x\nc,5"],
    );
    assert_eq!(outcome.rows, ["a|1|2", "b|3|4"]);
    assert_eq!(outcome.rejects[0].fault.field.as_deref(), Some("y"));
    assert_eq!(&*outcome.rejects[0].header, b"id,x\n");
}

#[test]
fn an_ambiguous_or_drifted_header_rejects_the_records_below_it() {
    let strict = settings(
        "format.header = true\ndefinition.unknown_fields = 'reject'",
        FIELDS,
    );
    assert!(
        decode(&strict, &["id,x,y,new\na,1,2,3"])
            .reasons()
            .contains("unknown_fields")
    );
    assert!(
        decode(&strict, &["id,x,y,X\na,1,2,3"])
            .reasons()
            .contains("twice")
    );
    assert!(
        decode(
            &settings("format.header = true", FIELDS),
            &["id,x,y,z\ra,1,2,3\r"]
        )
        .reasons()
        .contains("record_separator")
    );
}

#[test]
fn skip_rows_never_eats_a_message() {
    let outcome = decode(
        &settings("format.skip_rows = 1", FIELDS),
        &["Title\na,1,2", "b,3,4\n\n"],
    );
    assert_eq!(outcome.rows, ["a|1|2"]);
    assert_eq!(
        (outcome.rejects[0].extent, &outcome.rejects[0].raw[..]),
        (Extent::Message, &b"b,3,4\n\n"[..])
    );
}

#[test]
fn utf16_is_decoded_and_its_rejects_keep_the_original_bytes() {
    let file = utf16("é,1,2\r\n😀,x,4\nb,5,6");
    let whole = decode(&settings("", FIELDS), &[&file]);
    assert_eq!(whole.rows, ["é|1|2", "b|5|6"]);
    assert_eq!(whole.rejects[0].raw, utf16("😀,x,4"));
    (1..9).for_each(|piece| assert_eq!(stream(&settings("", FIELDS), &file, piece), whole));
}

#[test]
fn limits_refuse_with_their_key() {
    let limited = settings(
        "[limits]\nrecord_bytes = 20\nmessage_bytes = 100\nfields = 5",
        FIELDS,
    );
    let outcome = decode(
        &limited,
        &[
            format!("{},1,2\na,1,2\nb,1,2,,,", "w".repeat(30)),
            "c,1,2\n".repeat(20),
        ],
    );
    assert_eq!((outcome.rows, outcome.blank), (vec!["a|1|2".to_owned()], 0));
    let keys = [
        "limits.record_bytes",
        "limits.fields",
        "limits.message_bytes",
    ];
    assert!(
        outcome
            .rejects
            .iter()
            .map(|reject| keys
                .iter()
                .position(|key| reject.fault.reason.contains(key)))
            .eq([0, 1, 2].map(Some))
    );
    assert_eq!(outcome.rejects[2].raw.len(), 120);
}

#[test]
fn a_stream_drops_the_rest_of_a_record_past_the_limit() {
    let file = format!("a,1,2##{}##b,3,4##", "é".repeat(500));
    for piece in 1..40 {
        let outcome = stream(
            &settings(
                "limits.record_bytes = 20\nformat.record_separator = '##'",
                FIELDS,
            ),
            file.as_bytes(),
            piece,
        );
        assert_eq!(outcome.rows, ["a|1|2", "b|3|4"]);
        assert_eq!(
            outcome
                .rejects
                .iter()
                .map(|reject| reject.extent)
                .collect::<Vec<_>>(),
            [Extent::Truncated]
        );
    }
}

#[test]
fn a_message_of_many_records_comes_out_whole() {
    let outcome = decode(&settings("", FIELDS), &["a,1,2\nbad\n".repeat(20_000)]);
    assert_eq!(
        (
            outcome.rows.len(),
            outcome.rejects.len(),
            outcome.rejects[19_999].record
        ),
        (20_000, 20_000, 40_000)
    );
}

#[test]
fn settings_that_cannot_work_name_their_key() {
    for (toml, key) in [
        ("format.field_separator = ';;'", "format.field_separator"),
        ("format.quote = ','", "format.quote"),
        ("format.encoding = 'klingon'", "format.encoding"),
        ("geometry = { x = 'id', y = 'y' }", "geometry.x"),
        ("geometry.x = 'x'", "geometry.y"),
    ] {
        assert!(refusal(&settings(toml, FIELDS)).starts_with(key), "{toml}");
    }
    assert!(refusal(&settings("", "a:long a:long")).contains("two fields"));
}

//! Delimited text with escapes, comments, aligned columns and rows below the header.

use geosluice_parse::Settings;

use crate::support::*;

/// The rows of `text`, which must be the same however it arrives.
#[track_caller]
fn rows(settings: &Settings, text: &str) -> Vec<String> {
    let outcome = decode(settings, &[text]);
    assert_eq!(outcome.reasons(), "");
    for piece_bytes in [1, 7, 4096] {
        assert_eq!(stream(settings, text.as_bytes(), piece_bytes), outcome);
    }
    outcome.rows
}

#[test]
fn an_escape_takes_the_meaning_from_quotes_separators_and_line_ends() {
    let settings = settings(r"format.escape = '\'", "a:string b:string n:long");
    let text = [
        r#""say \"hi\", ""ok""",x\,y\\,1"#,
        "two\\\nlines,tab\\there,\\N",
        r#"\N,"\N",3"#,
        r"C:\data,\\N,4",
        r"\N,\N,\N",
    ];
    let wanted = [
        r#"say "hi", "ok"|x,y\|1"#,
        "two\nlines|tab\there|null",
        r"null|\N|3",
        r"C:\data|\N|4",
        "null|null|null",
    ];
    assert_eq!(rows(&settings, &text.join("\r\n")), wanted);
}

#[test]
fn an_escaped_space_is_not_trimmed() {
    let settings = settings(
        "[format]\nescape = '\\'\nfield_separator = 'whitespace'",
        "a:string b:string",
    );
    assert_eq!(rows(&settings, r"\tx\   y\\ "), ["\tx |y\\"]);
}

#[test]
fn an_escape_that_is_the_quote_changes_nothing() {
    let settings = settings(r#"format.escape = '"'"#, "a:string b:string");
    assert_eq!(rows(&settings, r#""a""b",c\"#), [r#"a"b|c\"#]);
}

#[test]
fn comments_may_stand_anywhere_and_hold_anything() {
    let settings = settings(
        "[format]\ncomment = '//'\nheader = true\nskip_rows = 1",
        "id:string n:long",
    );
    let text = "// made by,\"logger\nTitle\n//n,id\nn,id\n1,/a\n//2,\"b\n3,\"c\n// d\"\n//";
    assert_eq!(rows(&settings, text), ["/a|1", "c\n// d|3"]);
    assert_eq!(decode(&settings, &[text]).headers, 6);
}

#[test]
fn columns_may_be_aligned_by_spaces_and_tabs() {
    let settings = settings(
        "[format]\nfield_separator = 'whitespace'\nheader = true\ncomment = '#'",
        "name:string x:double",
    );
    let text = "   x    name \r\n  8.5 \t\"two  words \"\t\r\n \t \n  # note\n-7\t5\"\n1 \"\" ";
    assert_eq!(rows(&settings, text), ["two  words |8.5", "5\"|-7", "|1"]);
    assert!(decode(&settings, &["a 1 2"]).reasons().contains("3 fields"));
}

#[test]
fn rows_are_skipped_only_below_a_header() {
    let settings = settings(
        "[format]\nheader = true\nskip_after_header = 1",
        "id:string depth:double",
    );
    assert_eq!(rows(&settings, "id,depth\n,m\na,1\n"), ["a|1"]);
    assert_eq!(rows(&settings, "a,1\nb,2\n"), ["a|1", "b|2"]);
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (keys, words) in [
        ("escape = 'ab'", "format.escape: must be one"),
        ("skip_after_header = 1", "format.header = true"),
        ("escape = ','", "format.escape: must differ"),
        (r"comment = '#\n'", "format.comment"),
    ] {
        let settings = settings(&format!("[format]\n{keys}"), "a:string");
        assert!(refusal(&settings).contains(words), "{keys}");
    }
}

/// Long stretches of plain records take the SIMD index, and the others must interrupt it.
#[test]
fn what_a_writer_escapes_is_read_back() {
    let settings = settings(
        "[format]\nescape = '\\'\ncomment = '#'",
        "n:long a:string b:string",
    );
    let mut rng = fastrand::Rng::with_seed(18);
    for _ in 0..40 {
        let rarity = rng.u32(1..400);
        let mut lines = Vec::new();
        let mut wanted = Vec::new();
        for number in 0..1500 {
            let mut line = number.to_string();
            let mut row = number.to_string();
            for _ in 0..2 {
                let (written, value) = random_field(&mut rng, rarity);
                line += &format!(",{written}");
                row += &format!("|{value}");
            }
            lines.push(line);
            wanted.push(row);
            if rng.u32(..rarity) == 0 {
                lines.push("#1,\"a,b".into());
            }
        }
        assert_eq!(rows(&settings, &lines.join("\n")), wanted);
        assert_eq!(decode(&settings, &lines).rows, wanted);
    }
}

/// A field as it is written, and its value. One in `rarity` has special characters.
fn random_field(rng: &mut fastrand::Rng, rarity: u32) -> (String, String) {
    let quote = if rng.bool() { "\"" } else { "" };
    let alphabet = if rng.u32(..rarity) == 0 {
        "aN#,\"\\\n"
    } else {
        "ab#"
    };
    let mut written = String::new();
    let mut value = String::new();
    for _ in 0..rng.usize(..6) {
        let character = rng.choice(alphabet.bytes()).unwrap() as char;
        if ",\"\\\n".contains(character) {
            written.push('\\');
        }
        written.push(character);
        value.push(character);
    }
    (format!("{quote}{written}{quote}"), value)
}

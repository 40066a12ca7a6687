use geosluice_parse::infer::infer;
use geosluice_parse::{Cause, Extent, Settings};

use crate::support::*;

fn xml(keys: &str, fields: &str) -> Settings {
    settings(&format!("[format]\ntype = 'xml'\n{keys}"), fields)
}

#[test]
fn attributes_and_children_are_fields_whatever_their_prefixes() {
    let text = r#"<?xml version="1.0"?><!DOCTYPE a SYSTEM "none.dtd"><!-- <fix/> -->
        <s:all xmlns:s="urn:s" xmlns:xsi="urn:i">
          <s:fix s:id="a &amp; &#233;" xmlns="urn:d"><n unit="kn"> 1 </n><s:note>x&lt;<![CDATA[&y]]><!-- - -->z</s:note></s:fix>
          <list><fix ID='b'><n/><note/></fix></list>
          <fix id="c" xsi:type="T"><note xsi:nil="true"/><n>3</n></fix>
          <fix id="d"><note><b>bold</b></note></fix>
        </s:all>"#;
    let settings = xml(
        "root = 'fix'\n[definition]\nunknown_fields = 'reject'",
        "id:string n:long note:string",
    );
    let outcome = decode(&settings, &[text]);
    assert_eq!(
        outcome.rows,
        [
            "a & é|1|x<&yz",
            "b|null|",
            "c|3|null",
            "d|null|<note><b>bold</b></note>"
        ]
    );
    assert_eq!(stream(&settings, text.as_bytes(), 7), outcome);
    assert_eq!(
        decode(&xml("root = 'list/s:fix'", "id:string"), &[text]).rows,
        ["b"]
    );
}

#[test]
fn elements_nest_repeat_and_flatten() {
    let text =
        ["<fix><tag>a</tag><at x='1'><y>2</y></at><tag>b</tag><speed unit='kn'>5</speed></fix>"];
    let nested = xml(
        "",
        "tag:array<string> at:struct<x:int,y:int> speed:struct<unit:string,value:int>",
    );
    assert_eq!(decode(&nested, &text).rows, ["[a,b]|{1|2}|{kn|5}"]);
    assert_eq!(
        decode(&xml("", "at:map<string,int>"), &text).rows,
        ["[{x|1},{y|2}]"]
    );
    let flattened = xml(
        "flatten = true",
        "at_x:int at_y:int speed:int speed_unit:string",
    );
    assert_eq!(decode(&flattened, &text).rows, ["1|2|5|kn"]);
    assert!(
        decode(&xml("", "tag:string"), &text)
            .reasons()
            .contains("appears twice")
    );
}

#[test]
fn a_bad_record_spares_its_neighbours_and_is_replayed_with_what_it_inherits() {
    let keys = "root = 'trip.fix'\ninherit = ['fleet', 'driver']";
    let text = b"<?xml version='1.0' encoding='ISO-8859-1'?><all fleet='\"\xE9' driver='far'><trip>\
        <fix n='1'/><fix n='2.5' driver='\xE8'/><fix><n>AT&T</n></fix><fix n='&nbsp;'/><fix other='1'/>\
        <driver>near</driver></trip><trip><fix n='6'/></trip></all>";
    let outcome = decode(&xml(keys, "fleet:string driver:string n:long"), &[text]);
    assert_eq!(outcome.rows, ["\"é|near|1", "\"é|far|6"]);
    let numbers: Vec<_> = outcome.rejects.iter().map(|reject| reject.record).collect();
    assert_eq!(numbers, [2, 3, 4, 5]);
    let fixed = xml(keys, "fleet:string driver:string n:double");
    assert_eq!(replay(&fixed, &outcome.rejects[0]).rows, ["\"é|è|2.5"]);
}

#[test]
fn a_declaration_of_utf16_counts_only_with_its_byte_order_mark() {
    let text = "<?xml version='1.0' encoding='utf-16'?><fix id='é'/>";
    let utf16: Vec<u8> = format!("\u{FEFF}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        decode(&xml("", "id:string"), &[text.as_bytes(), &utf16]).rows,
        ["é", "é"]
    );
}

#[test]
fn a_broken_document_is_one_reject_and_the_next_is_read() {
    let settings = xml("root = 'fix'", "n:long");
    for broken in [
        "<all><fix n='1'/><fix></all>",
        "<all><fix n='1'/>",
        "<all><fix n='1/>",
        "<all><other/></all>",
        "<!DOCTYPE all [<!ENTITY e SYSTEM 'secret.txt'>]><all><fix n='1'/></all>",
        "n=1",
    ] {
        let alone = decode(&settings, &[broken]);
        assert_eq!(
            (alone.rows.len(), alone.rejects.len(), alone.blank),
            (0, 1, 0),
            "{broken}"
        );
        assert_eq!(alone.rejects[0].extent, Extent::Message);
        let among = decode(
            &settings,
            &[format!(
                "<all><fix n='0'/></all>\n{broken}\n<all><fix n='2'/></all>"
            )],
        );
        assert_eq!(among.rows, ["0", "2"], "{broken}");
        assert_eq!(among.rejects[0].raw, broken.as_bytes());
    }
}

#[test]
fn an_empty_list_is_blank() {
    let outcome = decode(
        &xml("root = 'list.fix'", "n:long"),
        &["<all/>", "<all><time/><list/></all>", " "],
    );
    assert_eq!((outcome.blank, outcome.rejects.len()), (3, 0));
}

#[test]
fn a_document_may_fill_many_batches_but_has_limits() {
    let settings = xml("root = 'fix'\ninherit = ['v']", "n:long v:string");
    let fixes: String = (0..20_000).map(|n| format!("<fix n='{n}'/>")).collect();
    let rows = decode(&settings, &[format!("<all>{fixes}<v>x</v></all>")]).rows;
    assert!(rows.into_iter().eq((0..20_000).map(|n| format!("{n}|x"))));

    let inheriting = format!("<all v='{}'>{fixes}</all>", "x".repeat(100_000));
    let wide = format!("<fix n='1'>{}</fix>", "<a/>".repeat(500_001));
    for bomb in ["<a>".repeat(100_000), inheriting, wide] {
        let outcome = decode(&settings, &[bomb]);
        assert_eq!((outcome.rows.len(), outcome.rejects.len()), (0, 1));
        assert_eq!(outcome.rejects[0].fault.cause, Cause::Limit);
    }
}

#[test]
fn fields_are_inferred_from_the_text() {
    let text = "<all fleet='7'><fix id='007' on='true'><at><x>1.5</x></at><tag>a</tag><tag>b</tag>\
                <time>2024-03-05T10:00:00Z</time></fix><fix id='8'><at><x/></at><tag>c</tag></fix></all>";
    let mut settings = xml("root = 'fix'\ninherit = ['fleet']", "");
    settings.definition = infer(&settings, &sample_of(text))
        .unwrap()
        .unwrap()
        .definition;
    let types = type_names(&settings);
    assert_eq!(
        types,
        [
            "long",
            "string",
            "boolean",
            "struct<x: double>",
            "array<string>",
            "timestamp"
        ]
    );
    assert_eq!(
        decode(&settings, &[text]).rows[1],
        "7|8|null|{null}|[c]|null"
    );
}

#[test]
fn nothing_within_a_broken_document_becomes_an_event() {
    for broken in [
        "<all><fix n='1'><![CDATA[<?xml version='1.0'?><all><fix n='2'/></all>]]></fix><fix n='3'>",
        "<all><!--\n<all><fix n='2'/></all>\n--><a></b></all>",
        "<all>\n<all><fix n='2'/></all>\n<x></all>",
        "<Error>Access denied</Error>",
    ] {
        let outcome = decode(&xml("root = 'fix'", "n:long"), &[broken]);
        assert_eq!(
            (outcome.rows.len(), outcome.rejects.len()),
            (0, 1),
            "{broken}"
        );
    }
}

#[test]
fn what_fits_no_field_is_rejected_and_not_guessed() {
    let inheriting = xml("root = 'fix'\ninherit = ['tag']", "n:long tag:string");
    let twice = decode(
        &inheriting,
        &["<all><tag>a</tag><fix n='1'/><TAG>b</TAG><tag>c</tag></all>"],
    );
    assert!(twice.reasons().contains("appears twice"));
    for kind in ["map<string,int>", "struct<a:int>"] {
        assert!(
            decode(&xml("", &format!("m:{kind}")), &["<r><m>hello</m></r>"])
                .reasons()
                .contains("is not an object")
        );
    }
}

#[test]
fn a_reject_under_a_wrong_encoding_keeps_its_bytes() {
    let wrong = xml("root = 'fix'\nencoding = 'latin1'", "id:long");
    let outcome = decode(&wrong, &["", "<all><fix id='é'/></all>"]);
    assert_eq!(
        replay(&xml("root = 'fix'", "id:string"), &outcome.rejects[0]).rows,
        ["é"]
    );
}

use crate::support::{DEFINITION, Site};

#[test]
fn a_fault_is_named_with_its_line_and_its_mend() {
    for (text, said) in [
        (
            "[format]\n\nfield_seperator = ';'",
            "line 3: format.field_seperator: unknown key `field_seperator`; did you mean `field_separator`",
        ),
        (
            "[sink]\ntype = 'stdot'",
            "line 2: sink.type: unknown value `stdot`; did you mean `stdout`",
        ),
        ("[source]\nconsumers = 0", "line 2: source.consumers"),
        ("[format]\nquote = ','", "line 2: format.quote"),
        ("name = \"C:\\data\"", "single quotes"),
    ] {
        Site::with_feed(&format!("{text}{DEFINITION}"))
            .run("parse --feed feed.toml")
            .expect(2)
            .says(said);
    }
}

#[test]
fn set_overrides_any_key() {
    let site = Site::with_feed(DEFINITION);
    site.write("data", "7;1;2");
    assert_eq!(
        site.run("parse --feed feed.toml --set format.field_separator=; --set name=7 data")
            .expect(0)
            .ids(),
        [7]
    );
    site.run("parse --feed feed.toml --set format.haeder=true")
        .expect(2)
        .says("--set: format.haeder");
}

#[test]
fn a_feed_file_may_be_saved_by_a_windows_editor() {
    let site = Site::new();
    let text = format!("\u{FEFF}{}", DEFINITION.replace('\n', "\r\n"));
    site.write("data", "7,1,2");
    for bytes in [
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.into_bytes(),
    ] {
        site.write("feed.toml", bytes);
        assert_eq!(site.run("parse --feed feed.toml data").expect(0).ids(), [7]);
    }
}

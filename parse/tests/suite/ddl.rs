use fastrand::Rng;
use geosluice_parse::{Field, Type, ddl};

/// The fields of `text` as this program writes them.
#[track_caller]
fn rewritten(text: &str) -> String {
    Type::Struct(ddl::fields(text).unwrap()).to_string()
}

fn nested_arrays(depth: usize) -> String {
    format!("a {}int{}", "array<".repeat(depth), ">".repeat(depth))
}

#[test]
fn every_form_of_a_schema_gives_the_same_fields() {
    for text in [
        "a INT, b STRING",
        "\u{FEFF}a: int,\r\n\tb:varchar(10)",
        "STRUCT<a: INT, b STRING>",
        "ARRAY<STRUCT<a: INT, b: STRING>>",
        "a INT NOT NULL COMMENT'x, y', b STRING COLLATE UTF8_BINARY DEFAULT NULL",
        "a INT, -- first, c INT\n b /* second */ STRING",
        r#"{"type":"struct","fields":[{"name":"a","type":"int"},{"name":"b","type":"string"}]}"#,
    ] {
        assert_eq!(rewritten(text), "struct<a: integer, b: string>", "{text}");
    }
}

#[test]
fn any_word_is_a_name() {
    let names = "select struct not default größe 名前 1st 2020 1e5 1e5x 1L 0x 0x1G 1_0 _ x n e b r";
    for name in names.split(' ') {
        let wanted = format!("struct<{name}: struct<{name}: date aliases ({name})>>");
        let text = format!("{name} STRUCT<{name}:DATE ALIASES({name})>");
        assert_eq!(rewritten(&text), wanted);
    }
    assert_eq!(ddl::fields(r"`a``b\` INT").unwrap()[0].name, r"a`b\");
}

#[test]
fn a_bare_default_is_kept_as_written() {
    let values = r#"-1 1.5e3 .5 1L 0x1F true 2020-01-31 12:30 N/A YWI= - -- != $$ [] {"a":1} f()"#;
    for value in values.split(' ') {
        let text = format!("a STRING DEFAULT {value}, s STRUCT<b: STRING DEFAULT {value}>");
        let member = format!("string default '{value}'");
        let wanted = format!("struct<a: {member}, s: struct<b: {member}>>");
        assert_eq!(rewritten(&text), wanted);
    }
}

#[test]
fn a_default_loses_its_quotes_and_escapes() {
    for (written, wanted) in [
        (r"'it''s \'x\''", "it's 'x'"),
        (r#""a""b''c""#, "a\"b''c"),
        (r"'\n\\'", r"n\"),
        ("'null'", "null"),
        ("''", ""),
        ("1\r\n", "1"),
    ] {
        let fields = ddl::fields(&format!("a STRING DEFAULT {written}")).unwrap();
        assert_eq!(fields[0].default.as_deref(), Some(wanted));
    }
}

#[test]
fn an_error_says_what_is_wrong_and_where() {
    for (text, wanted) in [
        ("a", "Expected: a type, found: EOF"),
        ("a INT b INT", "a comma, found: b at Line: 1, Column: 7"),
        ("a INT,", "Expected: a name"),
        ("'a' INT", "Expected: a name"),
        ("a ARRAY<INT>>", "found: > at Line: 1, Column: 13"),
        ("STRUCT<a: INT", "Expected: >, found: EOF"),
        ("STRUCT<a: TEXT>", "unknown type `text`"),
        ("ARRAY<INT>", "expected a list of fields"),
        ("a DECIMAL(p)", "Expected: a number, found: p"),
        ("a DECIMAL(39)", "must be 1 to 38"),
        ("a MAP<INT, INT>", "keys must be strings"),
        ("s STRUCT<a INT, `a` INT>", "two fields are named `a`"),
        ("a STRING DEFAULT 'open", "Line: 1, Column: 18"),
        ("a STRING DEFAULT -- , b INT", "quotes around"),
        ("a CHAR DEFAULT o'a, b CHAR DEFAULT o'b", "quotes around"),
    ] {
        let message = ddl::fields(text).unwrap_err();
        assert!(message.contains(wanted), "{text}: {message}");
    }
}

#[test]
fn types_nest_at_most_32_deep() {
    assert!(ddl::fields(&nested_arrays(32)).is_ok());
    let structs = "struct<a:".repeat(100_000);
    for text in [nested_arrays(33), nested_arrays(100_000), structs] {
        let message = ddl::fields(&text).unwrap_err();
        assert_eq!(message, "types can be nested at most 32 levels deep");
    }
}

#[test]
fn ten_thousand_fields_are_read() {
    let fields: Vec<_> = (0..10_000).map(|name| format!("{name} INT")).collect();
    assert_eq!(ddl::fields(&fields.join(", ")).unwrap().len(), 10_000);
}

/// Joins pieces that mean something to a SQL tokenizer, and any other characters.
fn random_text(rng: &mut Rng) -> String {
    let pieces = "0|1|e|x|L|n|_|.|é|'|\"|`|\\|,|:|<|>|(|)|$|--|/*| |\n|\r|null|default|aliases";
    let pieces: Vec<_> = pieces.split('|').collect();
    let mut text = String::new();
    for _ in 0..rng.usize(..5) {
        if rng.u8(..10) == 0 {
            text.push(rng.char(..));
        } else {
            text += pieces[rng.usize(..pieces.len())];
        }
    }
    text
}

fn random_field(rng: &mut Rng, depth: usize) -> Field {
    let mut field = Field::new(random_text(rng), random_type(rng, depth));
    if rng.bool() {
        field.default = Some(random_text(rng));
    }
    if rng.bool() {
        field.aliases = Some((0..rng.usize(1..3)).map(|_| random_text(rng)).collect());
    }
    field
}

fn random_type(rng: &mut Rng, depth: usize) -> Type {
    match rng.u8(..if depth == 0 { 2 } else { 7 }) {
        0 => Type::String,
        1 => Type::Decimal(rng.u8(9..=38), rng.u8(..=9)),
        2 => Type::List(Box::new(random_type(rng, depth - 1))),
        3 => Type::Map(Box::new(random_type(rng, depth - 1))),
        _ => {
            let mut fields: Vec<_> = (0..3).map(|_| random_field(rng, depth - 1)).collect();
            fields.sort_by_key(|field| field.name.clone());
            fields.dedup_by_key(|field| field.name.clone());
            Type::Struct(fields)
        }
    }
}

#[test]
fn a_written_type_reads_back_equal() {
    for seed in 0..5_000 {
        let kind = random_type(&mut Rng::with_seed(seed), 3);
        let text = kind.to_string();
        assert_eq!(Type::try_from(text.clone()), Ok(kind), "{seed}: {text}");
    }
}

use geosluice_parse::infer::{Inferred, Sample, SampledMessage, infer};

use crate::support::{sample_of, settings};

fn sample(feed: &str, messages: &[&str], is_stream: bool) -> Inferred {
    let sampled = |text: &&str| SampledMessage {
        bytes: text.as_bytes().into(),
        is_first: true,
        ..SampledMessage::default()
    };
    infer(
        &settings(feed, ""),
        &Sample {
            messages: messages.iter().map(sampled).collect(),
            is_stream,
            schemas: Vec::new(),
        },
    )
    .unwrap()
    .unwrap()
}

/// The fields and the format's keys, in short.
fn show(inferred: &Inferred) -> String {
    let field = |field: &geosluice_parse::Field| {
        let extras = [&field.date_format, &field.locale]
            .into_iter()
            .flatten()
            .map(|extra| format!("({extra})"));
        format!(
            "{}:{}{}",
            field.name,
            field.kind,
            extras.collect::<String>()
        )
    };
    let keys = toml::to_string(&inferred.format)
        .unwrap()
        .replace("field_separator = \",\"\n", "")
        .replace("header = true\n", "");
    inferred
        .definition
        .fields
        .iter()
        .map(field)
        .chain(keys.lines().map(|key| key.replace(' ', "")))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn files_as_people_save_them() {
    for (text, wanted) in [
        (
            "id,n,v,ok\na,1,1.5,TRUE\nb,2,2,false",
            "id:string n:long v:double ok:boolean",
        ),
        (
            "a|1\nb|2",
            r#"Field1:string Field2:long field_separator="|" header=false"#,
        ),
        (
            "sep=;\nid;v\na;8,25\n",
            r#"id:string v:double field_separator=";" skip_rows=1 locale="de-DE""#,
        ),
        (
            "Report\nby day\n\nid,v\na,1\n",
            "id:string v:long skip_rows=2",
        ),
        (
            "a,,\nb,1,2\n",
            "Field1:string Field2:long Field3:long header=false",
        ),
        (
            "id,v,\ra,1,\rb,2,\r",
            r#"id:string v:long record_separator="\r""#,
        ),
        (
            "id,v\nNA,N/A\nb,2\n",
            r#"id:string v:long null_values=["N/A"]"#,
        ),
        (
            "zip,big,v\n01234,99999999999999999999,\"1,234,567\"\n",
            "zip:string big:string v:long(en-US)",
        ),
        (
            "d,t,g\n2020-01-02,31.01.2020 10:00,POINT (1 2)\n",
            "d:date t:timestamp(dd.MM.yyyy HH:mm) g:geometry",
        ),
        (
            "t,u,n\n3/4/2019 1:00 PM,12/31/2019,1\n",
            "t:timestamp u:date n:long",
        ),
    ] {
        assert_eq!(show(&sample("", &[text], false)), wanted, "{text:?}");
    }
}

#[test]
fn what_is_ambiguous_stays_a_string_until_a_key_settles_it() {
    let text = ["d;v;n\n03/04/2019;1,234;1\n"];
    let unsettled = sample("", &text, false);
    assert!(show(&unsettled).starts_with("d:string v:string"));
    assert!(
        unsettled.notes[0].contains("format.date_format")
            && unsettled.notes[1].contains("format.locale")
    );
    assert!(
        show(&sample("format.locale = 'es-ES'", &text, false))
            .starts_with("d:date(dd/MM/yyyy) v:double")
    );
}

#[test]
fn codes_that_would_read_as_numbers_stay_strings() {
    let text = ["phone,icao24\n+31612345678,484066\n+4915112345678,4840E6\n"];
    let inferred = sample("", &text, false);
    assert_eq!(show(&inferred), "phone:string icao24:string");
    assert!(inferred.notes[0].contains("+31612345678"));
    assert!(inferred.notes[1].contains("4840E6"));
}

#[test]
fn a_fraction_a_minus_or_a_coordinate_shows_that_a_column_holds_no_codes() {
    let text = ["mass,shift,east,north\n2e3,+12345678,4e5,1\n0.5,-12345678,5e5,2\n"];
    let inferred = sample("geometry = { x = 'east', y = 'north' }", &text, false);
    assert_eq!(
        show(&inferred),
        "mass:double shift:long east:double north:double"
    );
}

#[test]
fn a_few_bad_values_do_not_make_strings() {
    let text = |good: usize| format!("n\n{}oops\n", "1\n".repeat(good));
    assert_eq!(show(&sample("", &[&text(200)], false)), "n:long");
    assert_eq!(show(&sample("", &[&text(50)], false)), "n:string");
}

#[test]
fn a_thin_stream_has_its_header_in_any_partition() {
    let inferred = sample("", &["367000140,7", "mmsi,speed", "367000141,9"], true);
    assert_eq!(show(&inferred), "mmsi:long speed:double");
}

#[test]
fn a_column_that_a_few_values_keep_from_its_type_is_named() {
    let text = format!("id,v\n{}9,(5)\n", "1,2.5\n".repeat(9));
    let sample = sample_of(text);
    let notes = geosluice_parse::infer::infer(&settings("", ""), &sample)
        .unwrap()
        .unwrap()
        .notes;
    assert!(
        notes
            .concat()
            .contains(r#"`v` stays a string because of values such as "(5)""#),
        "{notes:?}"
    );
}

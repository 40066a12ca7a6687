//! Holds every kernel to the twin.

use std::convert::Infallible;

use fastrand::Rng;
use geosluice_parse::{Decoder, Field, Kernel, Settings, Slab, Type, twin};

fn digits(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| rng.digit(10)).collect()
}

fn plausible(rng: &mut Rng, kind: &Type) -> String {
    let sign = ["", "", "-", "+"][rng.usize(..4)];
    match kind {
        Type::String => (0..rng.usize(..40))
            .map(|_| rng.choice("abcxy é5".chars().collect::<Vec<_>>()).unwrap())
            .collect(),
        Type::Boolean => {
            ["true", "FALSE", "True", "f", "no", "1", "truE ", "falsy"][rng.usize(..8)].into()
        }
        Type::Float | Type::Double => format!("{sign}{}.{}", digits(rng, 9), digits(rng, 9)),
        Type::Timestamp => {
            let month = rng.u32(2..=4);
            let day = rng.u32(27..=31);
            let hour = rng.u32(..=24);
            let tail = ["", "", "", "", "Z", ".250", "+01:00"][rng.usize(..7)];
            format!(
                "{}-{month:02}-{day}T{hour:02}:{:02}:07{tail}",
                rng.u32(2023..=2025),
                rng.u32(..=60)
            )
        }
        _ => format!(
            "{sign}{}{}",
            digits(rng, 5),
            ["", "", "", ".0", "e2", "000000000000"][rng.usize(..6)]
        ),
    }
}

/// Mostly well-formed records, with `noise` in a thousand fields damaged.
fn message(rng: &mut Rng, settings: &Settings, noise: u32) -> Vec<u8> {
    let format = &settings.format;
    let [field, record, quote] = [
        &format.field_separator,
        &format.record_separator,
        &format.quote,
    ]
    .map(|s| s.clone().unwrap());
    let oddities = [
        &*field,
        &record,
        &quote,
        &quote.repeat(2),
        "\r",
        "\r\n",
        " ",
        "#",
        ".",
        "-",
        "N/A",
        "\u{FEFF}",
        "\0",
    ];
    let mut text = Vec::new();
    let mut fields: Vec<&Field> = settings.definition.fields.iter().collect();
    if rng.bool() {
        rng.shuffle(&mut fields[..2.min(settings.definition.fields.len())]);
        text.extend(
            (fields
                .iter()
                .map(|field| field.name.to_uppercase())
                .collect::<Vec<_>>()
                .join(&field)
                + &record)
                .bytes(),
        );
    }
    for _ in 0..[0, 1, 1, 3, 30][rng.usize(..5)] {
        for (column, target) in fields.iter().enumerate() {
            let mut value = plausible(rng, &target.kind).into_bytes();
            if rng.u32(..4) == 0 {
                let inner = if rng.u32(..4) == 0 {
                    oddities[[0, 1, 3][rng.usize(..3)]]
                } else {
                    ""
                };
                value = [quote.as_bytes(), &value, inner.as_bytes(), quote.as_bytes()].concat();
            }
            while rng.u32(..1000) < noise {
                let at = rng.usize(..=value.len());
                value.splice(at..at, oddities[rng.usize(..oddities.len())].bytes());
            }
            text.extend(value);
            text.extend(
                if column + 1 < fields.len() {
                    &field
                } else if rng.u32(..5) == 0 && record == "\n" {
                    "\r\n"
                } else {
                    &record
                }
                .bytes(),
            );
        }
    }
    text.truncate(text.len().saturating_sub(rng.usize(..3)));
    text
}

#[test]
fn generated_messages_read_as_the_twin_reads_them() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let settings = twin::settings(rng.u32(..));
        let noise = [0, 5, 100, 500][rng.usize(..4)];
        let count = if seed % 100 == 0 {
            200
        } else {
            rng.usize(1..8)
        };
        let messages: Vec<_> = (0..count)
            .map(|_| message(&mut rng, &settings, noise))
            .collect();
        twin::assert_agreement(
            &settings,
            &messages.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            rng.usize(1..200),
        );
    }
}

#[test]
fn each_quoting_trap_reads_the_same_at_every_place_in_a_block() {
    let traps = [
        "\"a\"\",\nb\",c",
        "5\" pipe,c",
        "\"a\"x,c",
        "b,\"a\"\r",
        "\"a\"\r,c",
        "\"a\"  ,c",
        "\"open,c",
        "\"\",\"\"",
    ];
    for trap in traps {
        for shift in 0..130 {
            let text = format!("{},{trap}\nd,\"e\",f\n", "p".repeat(shift));
            twin::assert_agreement(&twin::settings(1), &[text.as_bytes(), b"\",g,h\ni,j,k"], 64);
        }
    }
}

#[test]
fn each_kernel_is_found_by_its_name() {
    for kernel in Kernel::all() {
        assert_eq!(Kernel::named(kernel.name()), Some(kernel));
    }
    assert_eq!(Kernel::named("mmx"), None);
    if cfg!(target_arch = "aarch64") {
        assert_eq!(Kernel::detect().name(), "neon");
    }
}

fn settings_of(kinds: &[Type]) -> Settings {
    let mut settings = twin::settings(0);
    let field = |(index, kind): (usize, &Type)| Field::new(format!("f{index}"), kind.clone());
    settings.definition.fields = kinds.iter().enumerate().map(field).collect();
    settings
}

/// A number of up to 18 characters. One in four has a stray character.
fn nearly_plain_number(rng: &mut Rng) -> String {
    let edges = [
        "2147483647",
        "2147483648",
        "4503599627370495",
        "4503599627370497",
        "9007199254740993",
        "0",
    ];
    let mut number = match rng.u32(..8) {
        0 => edges[rng.usize(..edges.len())].to_owned(),
        _ => digits(rng, 16),
    };
    if rng.bool() {
        number.insert(rng.usize(..=number.len()), '.');
    }
    if rng.bool() {
        number.insert(0, '-');
    }
    if rng.u32(..4) == 0 {
        let stray = rng
            .choice(['.', '-', '+', '/', ':', ' ', 'e', 'é'])
            .unwrap();
        number.insert(rng.usize(..=number.len()), stray);
    }
    number
}

#[test]
fn numbers_read_the_same_at_every_place_in_a_group() {
    for kind in [Type::Double, Type::Float, Type::Long, Type::Integer] {
        let settings = settings_of(&[kind, Type::String]);
        for rows in 1..140 {
            let mut rng = Rng::with_seed(rows);
            let text: String = (0..rows)
                .map(|_| nearly_plain_number(&mut rng) + ",7\n")
                .collect();
            twin::assert_agreement(&settings, &[text.as_bytes()], 1000);
        }
    }
}

/// A whole number with German thousands separators. Every other one has a character added or
/// changed.
fn nearly_grouped_number(rng: &mut Rng) -> String {
    let mut number = ["", "-"][rng.usize(..2)].to_owned() + &digits(rng, 3);
    for _ in 0..rng.usize(..5) {
        number += &format!(".{:03}", rng.u32(..1000));
    }
    if rng.bool() {
        let start = rng.usize(..=number.len());
        let end = number.len().min(start + rng.usize(..2));
        let stray = [".", ",", "-", "0", "7", "/", ":", ""][rng.usize(..8)];
        number.replace_range(start..end, stray);
    }
    number
}

/// The twin knows no locales, so this holds the kernels to the portable one.
#[test]
fn thousands_separators_read_the_same_with_every_kernel() {
    for kind in [Type::Double, Type::Long, Type::Integer] {
        let mut settings = settings_of(&[Type::String, kind]);
        settings.format.field_separator = Some(";".into());
        settings.format.locale = Some("de-DE".into());
        for rows in 1..140 {
            let mut rng = Rng::with_seed(rows);
            let mut text = "the first cell sets the form;1.000\n".to_owned();
            for row in 0..rows {
                text += &format!("{row};{}\n", nearly_grouped_number(&mut rng));
            }
            let mut slab = Slab::default();
            slab.push(text.as_bytes());
            let mut events_with = |kernel| {
                let mut batches = Vec::new();
                let mut decoder = Decoder::with_kernel(&settings, kernel).unwrap();
                let Ok(()) = decoder.decode::<Infallible>(&mut slab, |decoded| {
                    batches.push(decoded.events);
                    Ok(())
                });
                batches
            };
            let wanted = events_with(Kernel::PORTABLE);
            for kernel in Kernel::all() {
                assert_eq!(events_with(kernel), wanted, "{kernel:?} on {text}");
            }
        }
    }
}

#[test]
fn times_of_one_layout_read_the_same_with_any_digits() {
    let settings = settings_of(&[Type::Timestamp]);
    for tail in ["", "Z", ".5", ".123456", ".123456789", ".250+05:30"] {
        let valid = format!("2024-02-29T23:59:59{tail}\n");
        let mut text = valid.clone();
        for position in 0..valid.len() - 1 {
            for character in ["/", "0", "2", "3", "4", "5", "6", "9", ":"] {
                let mut changed = valid.clone();
                changed.replace_range(position..=position, character);
                text += &changed;
            }
        }
        text += &format!("2024-02-29T24:00:00{tail}\n");
        twin::assert_agreement(&settings, &[text.as_bytes()], 1 << 20);
    }
}

/// Records that all quote the same columns and end alike, but for `noise` in a thousand.
fn regular_message(rng: &mut Rng, kinds: &[Type], noise: u32) -> Vec<u8> {
    let oddities: [&[u8]; 9] = [
        b"\n",
        b",,,\n",
        b"f0,F1,f2,f3\n",
        b"a,1\n",
        b"a,1,true,b,\"\"\n",
        b"\xFF,1,true,b\n",
        b"5\" pipe,1,true,b\n",
        b"\"a\"\"\",1,true,b\n",
        b"a,1,true,b\r\n",
    ];
    let quoted_columns = rng.u32(..) & rng.u32(..);
    let line_end = ["\n", "\r\n"][rng.usize(..2)];
    let mut text = Vec::new();
    for _ in 0..rng.usize(..600) {
        if rng.u32(..1000) < noise {
            text.extend(oddities[rng.usize(..oddities.len())]);
        }
        let field = |(column, kind): (usize, &Type)| {
            let is_quoted = (quoted_columns >> column & 1 == 1) != (rng.u32(..1000) < noise);
            let quote = if is_quoted { "\"" } else { "" };
            format!("{quote}{}{quote}", plausible(rng, kind))
        };
        let fields: Vec<_> = kinds.iter().enumerate().map(field).collect();
        text.extend((fields.join(",") + line_end).bytes());
    }
    text.truncate(text.len().saturating_sub(rng.usize(..3)));
    text
}

#[test]
fn long_runs_of_regular_records_read_as_the_twin_reads_them() {
    let kinds = [Type::String, Type::Double, Type::Boolean, Type::String];
    let settings = settings_of(&kinds);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let noise = [0, 1, 20][rng.usize(..3)];
        let first = regular_message(&mut rng, &kinds, noise);
        let second = regular_message(&mut rng, &kinds, noise);
        twin::assert_agreement(&settings, &[&first, &second], rng.usize(500..20_000));
    }
}

#[test]
fn an_empty_last_field_does_not_take_the_quote_of_the_next_message() {
    let mut settings = settings_of(&[Type::String, Type::String]);
    settings.format.field_separator = Some("\n".into());
    settings.format.record_separator = Some("|".into());
    twin::assert_agreement(&settings, &[b"a\n\"b\"|c\n", b"\"d\""], 64);
}

//! Holds every kernel to the twin.

use fastrand::Rng;
use geosluice_parse::{Field, Settings, Type, twin};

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

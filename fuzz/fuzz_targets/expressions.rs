//! Expressions, select lists and DDL, as any text.
//!
//! The first line is that text, and the rest is a value for the field `s`. What is accepted must give valid columns,
//! and give each row the same value or fault in a batch as on its own.
#![no_main]

// By its path, since the whole engine would need librdkafka built once more.
#[allow(dead_code, unused_imports)]
#[path = "../../engine/src/steps/expression/mod.rs"]
mod expression;

use arrow_array::{ArrayRef, RecordBatch};
use expression::{Compiler, Evaluation, Expression, Options, Scope};
use geosluice_fuzz::{first_line, settings};
use geosluice_parse::{Decoder, Fault, Format, FormatType, Slab, Type, ddl};
use serde_json::json;

const FIELDS: &str = "i INT, n BIGINT, x DOUBLE, f FLOAT, d DECIMAL(38,2), s STRING, b BOOLEAN, t TIMESTAMP, day DATE, \
                      g GEOMETRY, bin BINARY, a ARRAY<STRING>, m MAP<STRING, INT>, p STRUCT<v: SHORT, l: ARRAY<STRUCT<k: STRING, v: DOUBLE>>>";
const RECORD_BYTES: usize = 1 << 14;

/// An ordinary row, two of extremes, and one of nulls.
fn batch(text: &str) -> RecordBatch {
    let records = json!([
        {
            "i": 7, "n": 2, "x": 2.5, "f": 0.1, "d": 1.25, "s": text, "b": true, "t": "2024-03-31T00:59:59.5Z",
            "day": "2024-02-29", "g": "POINT (8 47)", "bin": "w6k=", "a": ["a", null, "é"], "m": { "k": 1 },
            "p": { "v": 3, "l": [{ "k": "k", "v": 1 }, null] },
        },
        {
            "i": i32::MIN, "n": i64::MIN, "x": -1e308, "f": -3e38, "d": "-999999999999999999999999999999999999.99", "s": "",
            "b": false, "t": "0001-01-01T00:00:00Z", "day": "0001-01-01", "g": "POINT EMPTY", "bin": "/w==", "a": [], "m": {},
            "p": {},
        },
        {
            "i": 0, "n": i64::MAX, "x": 5e-324, "f": 0, "d": 0, "s": "Zürich 12", "t": "9999-12-31T23:59:59.999999Z",
            "day": "9999-12-31", "g": "LINESTRING (0 0, 1 1)",
        },
        { "i": null },
    ]);
    let format = Format {
        kind: Some(FormatType::Json),
        ..Format::default()
    };
    let mut slab = Slab::default();
    slab.push(records.to_string().as_bytes());
    let mut events = None;
    let mut decoder = Decoder::new(&settings(format, FIELDS)).unwrap();
    let decoded = decoder.decode(&mut slab, |decoded| {
        events = Some(decoded.events);
        Ok::<_, ()>(())
    });
    decoded.unwrap();
    events.filter(|events| events.num_rows() == 4).unwrap()
}

fn outcomes(expression: &mut Expression, batch: &RecordBatch) -> Vec<Result<ArrayRef, Fault>> {
    let mut evaluation = Evaluation::new(batch.num_rows(), batch.columns().to_vec()).unbounded();
    let column = expression.evaluate(&mut evaluation).unwrap();
    column.to_data().validate_full().unwrap();
    assert_eq!(column.data_type(), expression.field().data_type());
    assert_eq!(column.len(), batch.num_rows());
    let mut outcomes: Vec<_> = (0..column.len())
        .map(|row| Ok(column.slice(row, 1)))
        .collect();
    for (row, fault) in evaluation.into_faults() {
        outcomes[row] = Err(fault);
    }
    outcomes
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (text, value) = first_line(data);
    if let Ok(fields) = ddl::fields(&text) {
        let kind = Type::Struct(fields);
        // As one struct they are a level deeper, which may be too deep.
        if let Ok(read_back) = Type::try_from(kind.to_string()) {
            assert_eq!(read_back, kind);
        }
    }
    if expression::check_list_syntax(&text).is_err() {
        return;
    }

    let batch = batch(&String::from_utf8_lossy(value));
    let compiler = Compiler {
        scope: Scope::new(batch.schema().fields(), &[]),
        options: Options {
            record_bytes: RECORD_BYTES,
            ..Options::default()
        },
    };
    let mut expressions = compiler.select_list(&text).unwrap_or_default();
    expressions.extend(compiler.expression(&text, "v", None));
    for mut expression in expressions {
        let together = outcomes(&mut expression, &batch);
        for (row, outcome) in together.into_iter().enumerate() {
            assert_eq!(outcomes(&mut expression, &batch.slice(row, 1)), [outcome]);
        }
        assert!(outcomes(&mut expression, &batch.slice(0, 0)).is_empty());
    }
});

//! Makes random expressions whose types fit.

use fastrand::Rng;

use super::columns::{COLUMNS, pick, random_value};
use super::tree::Tree;
use super::tree::Type::{self, *};

const COMPARABLE: [Type; 7] = [Boolean, Long, Double, Decimal(2), Text, Timestamp, Date];

/// Forms of [`Tree::Call`] with `;` between them, and the types of the operands that each of them takes.
type Forms = (&'static str, Vec<Type>);

pub fn random_type(rng: &mut Rng) -> Type {
    pick(rng, &COLUMNS).1
}

pub fn random_tree(rng: &mut Rng, of_type: Type, depth: u32) -> Tree {
    if depth == 0 {
        return leaf(rng, of_type);
    }
    let mut choices = forms_giving(of_type, rng);
    if choices.is_empty() || rng.u8(..5) == 0 {
        choices = choosing_forms(of_type);
    }
    let (forms, operand_types) = rng.choice(choices).unwrap();
    let form = pick(rng, &forms.split(';').collect::<Vec<_>>());
    let mut operands = Vec::new();
    for operand_type in operand_types {
        let operand_depth = rng.u32(..depth);
        operands.push(random_tree(rng, operand_type, operand_depth));
    }
    Tree::Call(form, operands)
}

fn leaf(rng: &mut Rng, of_type: Type) -> Tree {
    let has_literals = !matches!(of_type, Longs | Texts | Map | Struct);
    if has_literals && rng.u8(..3) == 0 {
        return Tree::Constant(random_value(rng, of_type), of_type);
    }
    let columns: Vec<_> = COLUMNS
        .iter()
        .filter(|column| column.1 == of_type)
        .collect();
    Tree::Column(pick(rng, &columns).0)
}

/// The forms that give one of their operands.
fn choosing_forms(any: Type) -> Vec<Forms> {
    let mut forms = vec![
        ("if", vec![Boolean, any, any]),
        ("coalesce", vec![any; 3]),
        ("CASE WHEN {} THEN {} END", vec![Boolean, any]),
        (
            "CASE WHEN {} THEN {} WHEN {} THEN {} ELSE {} END",
            vec![Boolean, any, Boolean, any, any],
        ),
        (
            "CASE {} WHEN {} THEN {} ELSE {} END",
            vec![Long, Long, any, any],
        ),
    ];
    if COMPARABLE.contains(&any) {
        forms.push(("nullif;greatest;least", vec![any; 2]));
    }
    forms
}

fn forms_giving(result: Type, rng: &mut Rng) -> Vec<Forms> {
    let plain = pick(rng, &COMPARABLE);
    let number = pick(rng, &[Long, Double, Decimal(2), Decimal(4)]);
    let time = pick(rng, &[Timestamp, Date]);
    match result {
        Boolean => conditions(plain, number, random_type(rng)),
        Long => vec![
            ("{} + {};{} - {};{} * {}", vec![Long; 2]),
            ("{} DIV {};{} % {};pmod", vec![Long; 2]),
            (
                "{} & {};{} | {};{} ^ {};shiftleft;shiftright",
                vec![Long; 2],
            ),
            ("- {};~ {};abs", vec![Long]),
            (
                "CAST({} AS long);TRY_CAST({} AS long);CAST({} AS int)",
                vec![pick(rng, &[number, Text, Boolean, Timestamp])],
            ),
            ("floor;ceil", vec![Double]),
            ("length", vec![Text]),
            ("instr", vec![Text; 2]),
            (
                "year;month;day;hour;minute;second;dayofweek;unix_seconds;unix_millis",
                vec![time],
            ),
            ("datediff", vec![time, Date]),
            ("size", vec![pick(rng, &[Longs, Texts, Map])]),
            ("{}[{}];element_at;try_element_at", vec![Longs, Long]),
            ("{}[{}];element_at", vec![Map, Text]),
            ("{}.id", vec![Struct]),
        ],
        Double => vec![
            ("{} + {};{} - {};{} * {};{} % {}", vec![Double, number]),
            ("{} + {};{} - {};{} * {};pow;atan2", vec![number, Double]),
            ("{} / {}", vec![number, pick(rng, &[Long, Double])]),
            ("- {};abs;round;round({}, 2)", vec![Double]),
            ("sqrt;exp;ln;sin;cos;asin;radians;degrees", vec![number]),
            (
                "CAST({} AS double);TRY_CAST({} AS double)",
                vec![pick(rng, &[number, Text])],
            ),
        ],
        Decimal(2) => vec![
            ("{} + {};{} - {};{} % {}", vec![result; 2]),
            ("{} + {};{} * {}", vec![result, Long]),
            ("- {};abs", vec![result]),
            ("round({}, 2)", vec![Decimal(4)]),
            (
                "CAST({} AS decimal(12,2));TRY_CAST({} AS decimal(12,2))",
                vec![number],
            ),
        ],
        Decimal(_) => vec![("{} * {}", vec![Decimal(2); 2])],
        Text => texts(plain),
        Timestamp => vec![
            (
                "{} + INTERVAL 90 MINUTES;{} - INTERVAL 1 DAY;{} + INTERVAL 1 MONTH",
                vec![Timestamp],
            ),
            (
                "date_trunc('month', {});date_trunc('week', {});date_trunc('hour', {})",
                vec![time],
            ),
            (
                "from_utc_timestamp({}, '-03:30');to_utc_timestamp({}, '-03:30')",
                vec![time],
            ),
            ("timestamp_seconds;timestamp_millis", vec![Long]),
            (
                "CAST({} AS timestamp);TRY_CAST({} AS timestamp)",
                vec![pick(rng, &[TimeText, Date])],
            ),
        ],
        Date => vec![
            ("{} + {};{} - {}", vec![Date, Long]),
            ("{} - INTERVAL 1 DAY;{} + INTERVAL 1 MONTH", vec![Date]),
            (
                "CAST({} AS date);TRY_CAST({} AS date)",
                vec![pick(rng, &[TimeText, Timestamp])],
            ),
        ],
        Longs => vec![("array", vec![Long; rng.usize(1..4)])],
        Texts => vec![("array", vec![Text; 2]), ("split({}, ',')", vec![Text])],
        Struct => vec![(
            "struct(CAST({} AS long) AS id, {} AS name)",
            vec![Long, Text],
        )],
        TimeText | Map => Vec::new(),
    }
}

fn conditions(plain: Type, number: Type, any: Type) -> Vec<Forms> {
    const COMPARISONS: &str =
        "{} = {};{} <> {};{} < {};{} <= {};{} > {};{} >= {};{} <=> {};{} IS DISTINCT FROM {}";
    vec![
        ("{} AND {}", vec![Boolean; 2]),
        ("{} AND {};{} OR {}", vec![Boolean; 2]),
        ("NOT {};{} IS TRUE;{} IS NOT FALSE", vec![Boolean]),
        (COMPARISONS, vec![plain; 2]),
        (COMPARISONS, vec![number, Long]),
        ("{} IS NULL;{} IS NOT NULL", vec![any]),
        (
            "{} BETWEEN {} AND {};{} IN ({}, {});{} NOT IN ({}, {})",
            vec![plain; 3],
        ),
        (
            "{} LIKE {};{} ILIKE {};startswith;endswith;contains",
            vec![Text; 2],
        ),
        (
            "{} RLIKE '[0-9]';CAST({} AS boolean);TRY_CAST({} AS boolean)",
            vec![Text],
        ),
        ("array_contains", vec![Longs, Long]),
        ("array_contains", vec![Texts, Text]),
    ]
}

fn texts(plain: Type) -> Vec<Forms> {
    vec![
        ("CAST({} AS string)", vec![plain]),
        ("upper;lower;trim;ltrim;rtrim", vec![Text]),
        (
            "regexp_extract({}, '([0-9]+)');regexp_replace({}, '[a-c]', '<$0>')",
            vec![Text],
        ),
        ("{} || {};concat", vec![Text, plain]),
        ("{} || {} || {};concat_ws;replace", vec![Text; 3]),
        ("substring;left;right", vec![Text, Long]),
        ("substring", vec![Text, Long, Long]),
        ("lpad;rpad", vec![Text, Long, Text]),
        ("split_part", vec![Text, Text, Long]),
        ("array_join", vec![Texts, Text]),
        ("{}[{}];element_at;try_element_at", vec![Texts, Long]),
        ("{}.name", vec![Struct]),
    ]
}

//! The expressions that the generator makes and the twin interprets, and how they are written as SQL.

use fastrand::Rng;
use jiff::civil::{Date, DateTime};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Boolean,
    Long,
    Double,
    /// With its scale, which is 2 or 4.
    Decimal(u32),
    Text,
    /// Text that is either a time in ISO 8601 or plainly none.
    TimeText,
    Timestamp,
    Date,
    Longs,
    Texts,
    /// From text to longs.
    Map,
    /// It has a long `id` and a text `name`.
    Struct,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Null,
    Boolean(bool),
    Long(i64),
    Double(f64),
    /// Its digits, and how many of them are after the point.
    Decimal(i128, u32),
    Text(String),
    Timestamp(DateTime),
    Date(Date),
    Array(Vec<Value>),
    Map(Vec<(String, Value)>),
    Struct(Vec<Value>),
}

pub enum Tree {
    Column(&'static str),
    Constant(Value, Type),
    /// The form is a function's name, or SQL with `{}` for each operand.
    Call(&'static str, Vec<Tree>),
}

/// The levels of Spark's grammar, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Or,
    And,
    Not,
    Predicate,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Sum,
    Product,
    Sign,
    Primary,
}

/// The level of a form, and the loosest that its first and its later operands may have without parentheses.
fn levels(form: &str) -> [Level; 3] {
    use Level::*;

    let operator = form
        .strip_prefix("{} ")
        .and_then(|rest| rest.split(' ').next());
    match operator {
        Some("OR") => [Or, Or, And],
        Some("AND") => [And, And, Not],
        Some("=" | "<>" | "<" | "<=" | ">" | ">=" | "<=>") => [Comparison, Comparison, BitOr],
        Some("|") => [BitOr, BitOr, BitXor],
        Some("^") => [BitXor, BitXor, BitAnd],
        Some("&") => [BitAnd, BitAnd, Sum],
        Some("+" | "-") => [Sum, Sum, Product],
        // A chain of `||` is one call, so it is a form of its own.
        Some("||") => [Sum, Product, Product],
        Some("*" | "/" | "%" | "DIV") => [Product, Product, Sign],
        Some(_) => [Predicate, Comparison, Comparison],
        None if form.starts_with("NOT") => [Not; 3],
        None if form.starts_with(['-', '~']) => [Sign; 3],
        None if form.starts_with("{}") => [Primary, Primary, Or],
        None => [Primary, Or, Or],
    }
}

impl Tree {
    /// Half of the texts have only the parentheses that they need.
    pub fn sql(&self, rng: &mut Rng) -> String {
        self.written(if rng.bool() {
            Level::Or
        } else {
            Level::Primary
        })
    }

    /// Operands that are looser than `bare` get parentheses whether they need them or not.
    fn written(&self, bare: Level) -> String {
        let (form, operands) = match self {
            Self::Column(name) => return name.to_string(),
            Self::Constant(value, of_type) => return literal(value, *of_type),
            Self::Call(form, operands) => (form, operands),
        };
        let [_, first, later] = levels(form);
        let mut texts = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            let needed = if index == 0 { first } else { later };
            let text = operand.written(bare);
            if operand.level() < needed || operand.level() < bare {
                texts.push(format!("({text})"));
            } else {
                texts.push(text);
            }
        }
        if !form.contains("{}") {
            return format!("{form}({})", texts.join(", "));
        }
        texts.push(String::new());
        let pieces = form.split("{}").zip(&texts);
        pieces.flat_map(|(piece, text)| [piece, text]).collect()
    }

    fn level(&self) -> Level {
        match self {
            Self::Call(form, _) => levels(form)[0],
            _ => Level::Primary,
        }
    }
}

fn literal(value: &Value, of_type: Type) -> String {
    match value {
        Value::Boolean(value) => value.to_string(),
        Value::Long(value) => value.to_string(),
        Value::Double(value) => format!("{value:e}"),
        Value::Decimal(digits, scale) => decimal_text(*digits, *scale) + "BD",
        Value::Text(text) => format!("'{}'", text.replace('\'', r"\'")),
        Value::Timestamp(time) => format!("TIMESTAMP '{time}'"),
        Value::Date(date) => format!("DATE '{date}'"),
        _ => match of_type {
            Type::Decimal(scale) => format!("CAST(NULL AS decimal(12,{scale}))"),
            Type::Text | Type::TimeText => "CAST(NULL AS string)".into(),
            other => format!("CAST(NULL AS {other:?})"),
        },
    }
}

pub fn decimal_text(digits: i128, scale: u32) -> String {
    let sign = if digits < 0 { "-" } else { "" };
    let whole = digits.abs() / 10i128.pow(scale);
    let fraction = digits.abs() % 10i128.pow(scale);
    format!("{sign}{whole}.{fraction:0width$}", width = scale as usize)
}

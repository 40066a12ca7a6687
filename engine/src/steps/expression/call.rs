//! A call of a function, while its arguments are checked.

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::arrays;
use super::cast::convert;
use super::kind::Kind;
use super::mistake::{Mistake, Place};
use super::node::Node;
use super::options::Options;
use super::outcome::{Outcome, fault};
use super::row::Row;
use super::row_wise::RowWise;

/// A pattern that comes from a record is compiled for that record, so it must be short.
const VARYING_SETTING_BYTES_MAX: usize = 1024;

pub type Checked = Result<Node, Mistake>;

/// What an argument must be. Each says which other types are converted to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    /// Any number, as a double.
    Double,
    /// Any number, without its fraction. So `length(s) / 2` can be a position.
    Long,
    /// Any whole number, as a long.
    Whole,
    /// Any value that can be cast to text.
    Text,
    /// Text too.
    Binary,
    /// A date or text too.
    Timestamp,
    /// A timestamp or text too. Text gives the day that it spells, whatever zone follows.
    Date,
    Geometry,
    Array,
    Any,
}

impl Parameter {
    fn name(self) -> &'static str {
        match self {
            Self::Double => "number",
            Self::Long | Self::Whole => "whole number",
            Self::Text => "text",
            Self::Binary => "text or binary",
            Self::Timestamp => "timestamp",
            Self::Date => "date",
            Self::Geometry => "geometry",
            Self::Array => "array",
            Self::Any => "value",
        }
    }

    /// The kind that an argument of this kind is passed as.
    fn passes(self, kind: Kind) -> Option<Kind> {
        let (is_taken, passed) = match self {
            Self::Double => (kind.is_number(), Kind::Double),
            Self::Long => (kind.is_number(), Kind::Long),
            Self::Whole => (kind.is_integer(), Kind::Long),
            Self::Text => (kind.is_plain() && !kind.is_interval(), Kind::Text),
            Self::Binary => (matches!(kind, Kind::Text | Kind::Binary), Kind::Binary),
            Self::Timestamp => (kind.is_time() || kind == Kind::Text, Kind::Timestamp),
            Self::Date => (kind.is_time() || kind == Kind::Text, Kind::Date),
            Self::Geometry => return (kind == Kind::Geometry).then_some(kind),
            Self::Array => return (kind == Kind::Array).then_some(kind),
            Self::Any => return Some(kind),
        };
        (is_taken || kind == Kind::Null).then_some(passed)
    }
}

pub struct Call<'a> {
    pub name: &'a str,
    pub place: Place,
    pub arguments: Vec<Node>,
    pub options: &'a Options,
}

impl Call<'_> {
    /// Checks the arguments, and converts each to its parameter's type.
    pub fn expect(self, parameters: &[Parameter]) -> Result<Self, Mistake> {
        self.expect_optional(parameters, &[])
    }

    pub fn expect_optional(
        mut self,
        required: &[Parameter],
        optional: &[Parameter],
    ) -> Result<Self, Mistake> {
        let parameters = [required, optional].concat();
        let names = |parameters: &[Parameter]| -> Vec<_> {
            parameters.iter().map(|one| one.name()).collect()
        };
        let mut usage = format!("{}({}", self.name, names(required).join(", "));
        for name in names(optional) {
            usage += &format!("[, {name}]");
        }
        usage += ")";
        if !(required.len()..=parameters.len()).contains(&self.arguments.len()) {
            return Err(self.mistake(format!("wrong number of arguments; the call is {usage}")));
        }
        let arguments = std::mem::take(&mut self.arguments);
        for (argument, parameter) in arguments.into_iter().zip(parameters) {
            self.arguments.push(pass(argument, parameter, &usage)?);
        }
        Ok(self)
    }

    /// For a function that takes any number of arguments.
    pub fn expect_many(mut self, least: usize, parameter: Parameter) -> Result<Self, Mistake> {
        let first = format!("{}, ", parameter.name()).repeat(least);
        let usage = format!("{}({first}…)", self.name);
        if self.arguments.len() < least {
            return Err(self.mistake(format!("wrong number of arguments; the call is {usage}")));
        }
        for argument in std::mem::take(&mut self.arguments) {
            self.arguments.push(pass(argument, parameter, &usage)?);
        }
        Ok(self)
    }

    /// The arguments of a function that takes so many of any type.
    pub fn exactly<const COUNT: usize>(self) -> Result<[Node; COUNT], Mistake> {
        let arguments = self.expect(&[Parameter::Any; COUNT])?.arguments;
        Ok(arguments.try_into().ok().expect("they have been counted"))
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.place, message)
    }

    pub fn kind(&self, argument: usize) -> Option<Kind> {
        self.arguments.get(argument).map(Node::kind)
    }

    /// A function whose name starts with `try_` gives null in place of its own faults.
    pub fn is_forgiving(&self) -> bool {
        self.name.starts_with("try_")
    }

    pub fn constant_text(&self, argument: usize) -> Option<&str> {
        let constant = self.arguments.get(argument)?.as_constant()?;
        constant.as_string_opt::<i32>()?.iter().next()?
    }

    pub fn constant_long(&self, argument: usize) -> Option<i64> {
        let constant = self.arguments.get(argument)?.as_constant()?;
        constant.is_valid(0).then(|| arrays::numbers(constant)[0])
    }

    /// Reads a text argument that says how the function works, such as a pattern. A constant is read now.
    pub fn setting<T>(
        &self,
        argument: usize,
        read: impl Fn(&str) -> Result<T, String> + Send + 'static,
    ) -> Result<Setting<T>, Mistake> {
        let mut latest = None;
        if let Some(text) = self.constant_text(argument) {
            let value = read(text).map_err(|why| self.arguments[argument].mistake(why))?;
            latest = Some((text.to_owned(), Ok(value)));
        }
        Ok(Setting {
            argument,
            is_constant: latest.is_some(),
            read: Box::new(read),
            latest,
        })
    }

    pub fn rows(self) -> RowWise {
        let is_forgiving = self.is_forgiving();
        RowWise::new(self.place, self.arguments)
            .forgiving(is_forgiving)
            .limited_to(self.options.record_bytes)
    }
}

fn pass(argument: Node, parameter: Parameter, usage: &str) -> Checked {
    let kind = argument.kind();
    let Some(passed) = parameter.passes(kind) else {
        let advice = match parameter {
            Parameter::Timestamp | Parameter::Date if kind.is_number() => {
                "; convert it with timestamp_seconds or timestamp_millis"
            }
            Parameter::Geometry | Parameter::Array => "",
            _ if kind.is_plain() => "; CAST it",
            _ => "",
        };
        return Err(argument.mistake(format!(
            "this argument is {kind}, but the call is {usage}{advice}"
        )));
    };
    convert(argument, passed)
}

type ReadSetting<T> = dyn Fn(&str) -> Result<T, String> + Send;

/// See [`Call::setting`].
pub struct Setting<T> {
    argument: usize,
    is_constant: bool,
    read: Box<ReadSetting<T>>,
    /// The last text that was read, with what it gave.
    latest: Option<(String, Result<T, String>)>,
}

impl<T> Setting<T> {
    /// What has been read at the start.
    pub fn constant(&self) -> Option<&T> {
        self.latest.as_ref()?.1.as_ref().ok()
    }

    #[inline]
    pub fn of(&mut self, row: &Row) -> Outcome<&mut T> {
        if !self.is_constant {
            self.follow(row.text(self.argument))?;
        }
        let (_, value) = self.latest.as_mut().expect("it has been read");
        value.as_mut().map_err(|why| fault(why.as_str()))
    }

    fn follow(&mut self, text: &str) -> Outcome {
        if text.len() > VARYING_SETTING_BYTES_MAX {
            return Err(fault(format!(
                "a pattern or name that comes from the record must be at most \
                 {VARYING_SETTING_BYTES_MAX} bytes long"
            )));
        }
        if self
            .latest
            .as_ref()
            .is_none_or(|(latest, _)| latest != text)
        {
            self.latest = Some((text.to_owned(), (self.read)(text)));
        }
        Ok(())
    }
}

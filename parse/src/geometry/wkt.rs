//! Reads well-known text.

use super::read::{MALFORMED, UNSUPPORTED, point};
use super::{Kind, Position, Shape, ShapeReader};
use crate::value::Misfit;
use crate::value::number::Number;

struct Parser<'a> {
    rest: &'a str,
    reader: &'a ShapeReader,
    /// What the last tag said of the third and fourth numbers.
    has_z: bool,
    has_m: bool,
}

pub(super) fn read(text: &str, reader: &ShapeReader) -> Result<Shape, Misfit> {
    let mut parser = Parser {
        rest: text,
        reader,
        has_z: false,
        has_m: false,
    };
    let shape = parser.tagged(0)?;
    parser
        .rest
        .trim()
        .is_empty()
        .then_some(shape)
        .ok_or(MALFORMED)
}

impl<'a> Parser<'a> {
    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let taken;
        (taken, self.rest) = text.split_at(
            text.find(|character| !wanted(character))
                .unwrap_or(text.len()),
        );
        taken
    }

    fn eat(&mut self, word: &str) -> bool {
        let found = self.rest.trim_start().split_at_checked(word.len());
        found
            .filter(|(start, _)| start.eq_ignore_ascii_case(word))
            .map(|(_, rest)| self.rest = rest)
            .is_some()
    }

    fn tagged(&mut self, depth: usize) -> Result<Shape, Misfit> {
        let depth = self.reader.deeper(depth)?;
        let Some(kind) = Kind::ALL.into_iter().find(|kind| self.eat(kind.name())) else {
            let unsupported = UNSUPPORTED.iter().find(|kind| self.eat(kind.name));
            let is_wkt = self.rest.contains('(');
            return Err(match unsupported {
                Some(kind) if is_wkt => kind.misfit,
                _ => MALFORMED,
            });
        };
        self.has_z = self.eat("Z");
        self.has_m = self.eat("M");
        self.body(kind, depth)
    }

    fn body(&mut self, kind: Kind, depth: usize) -> Result<Shape, Misfit> {
        if self.eat("EMPTY") {
            return Ok(Shape::of_parts(kind, Vec::new()));
        }
        let parts = match kind.part() {
            None if kind == Kind::GeometryCollection => self.list(|parser| parser.tagged(depth))?,
            None => {
                let positions = self.list(Self::position)?;
                let is_whole = kind != Kind::Point || positions.len() == 1;
                return is_whole
                    .then(|| Shape::of_positions(kind, positions))
                    .ok_or(MALFORMED);
            }
            Some(Kind::Point) => {
                self.list(|parser| match parser.rest.trim_start().starts_with('(') {
                    true => parser.body(Kind::Point, depth),
                    false => parser.position().map(point),
                })?
            }
            Some(part) => self.list(|parser| parser.body(part, depth))?,
        };
        Ok(Shape::of_parts(kind, parts))
    }

    fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T, Misfit>,
    ) -> Result<Vec<T>, Misfit> {
        let mut items = Vec::new();
        while self.eat(if items.is_empty() { "(" } else { "," }) {
            items.push(item(self)?);
        }
        (!items.is_empty() && self.eat(")"))
            .then_some(items)
            .ok_or(MALFORMED)
    }

    fn position(&mut self) -> Result<Position, Misfit> {
        let mut numbers = [0.0; 4];
        let mut count = 0;
        loop {
            let number = self.take_while(|character| {
                character.is_ascii_alphanumeric() || "+-.".contains(character)
            });
            if number.is_empty() {
                break;
            }
            *numbers.get_mut(count).ok_or(MALFORMED)? =
                f64::parse(number.as_bytes()).map_err(|_| MALFORMED)?;
            count += 1;
        }
        if (self.has_z || self.has_m)
            && count != 2 + usize::from(self.has_z) + usize::from(self.has_m)
        {
            return Err(MALFORMED);
        }
        self.reader.position(&numbers[..count], self.has_m)
    }
}

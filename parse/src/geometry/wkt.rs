//! Reads a geometry in OGC's well-known text, such as `LINESTRING Z (1 2 3, 4 5 6)`.
//!
//! Words may be in any case, and spaces may stand between any two tokens. The WKT of a spatial
//! reference is another language, which `crs_wkt` reads.

use super::rules::{MALFORMED, UNSUPPORTED_TYPES};
use super::{GeometryType, Position, Shape, ShapeRules};
use crate::value::ValueError;
use crate::value::number::Number;

pub(super) fn read(text: &str, rules: &ShapeRules) -> Result<Shape, ValueError> {
    let mut parser = WktParser {
        rest: text,
        rules,
        has_z: false,
        has_m: false,
    };
    let shape = parser.geometry(0)?;
    if !parser.rest.trim().is_empty() {
        return Err(MALFORMED);
    }
    Ok(shape)
}

struct WktParser<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
    rules: &'a ShapeRules,
    /// Whether the last type name was followed by `Z`, and whether by `M`.
    has_z: bool,
    has_m: bool,
}

impl<'a> WktParser<'a> {
    /// Skips `token` if it comes next, and says whether it did.
    fn eat(&mut self, token: &str) -> bool {
        if let Some((start, rest)) = self.rest.trim_start().split_at_checked(token.len())
            && start.eq_ignore_ascii_case(token)
        {
            self.rest = rest;
            return true;
        }
        false
    }

    /// Takes the characters that could be a number. The text is empty if none comes next.
    fn take_number_text(&mut self) -> &'a str {
        let ends_number = |next: char| !next.is_ascii_alphanumeric() && !"+-.".contains(next);
        let text = self.rest.trim_start();
        let len = text.find(ends_number).unwrap_or(text.len());
        let (number, rest) = text.split_at(len);
        self.rest = rest;
        number
    }

    /// Reads a type name and its body. `depth` is the number of collections around it.
    fn geometry(&mut self, depth: usize) -> Result<Shape, ValueError> {
        let depth = self.rules.nest(depth)?;
        let kind = self.type_name()?;
        self.has_z = self.eat("Z");
        self.has_m = self.eat("M");
        self.body(kind, depth)
    }

    fn type_name(&mut self) -> Result<GeometryType, ValueError> {
        for kind in GeometryType::ALL {
            if self.eat(kind.name()) {
                return Ok(kind);
            }
        }
        for unsupported in &UNSUPPORTED_TYPES {
            if self.eat(unsupported.name) {
                // With no bracket it is just a word, such as `Tin` or `Triangle`.
                let is_wkt = self.rest.contains('(');
                return Err(if is_wkt {
                    unsupported.reason
                } else {
                    MALFORMED
                });
            }
        }
        Err(MALFORMED)
    }

    fn body(&mut self, kind: GeometryType, depth: usize) -> Result<Shape, ValueError> {
        if self.eat("EMPTY") {
            return Ok(Shape::of_parts(kind, Vec::new()));
        }
        let parts = match kind.part() {
            Some(GeometryType::Point) => self.list(|parser| parser.point_of_multipoint(depth))?,
            Some(part) => self.list(|parser| parser.body(part, depth))?,
            None if kind == GeometryType::GeometryCollection => {
                self.list(|parser| parser.geometry(depth))?
            }
            None => return self.point_or_line(kind),
        };
        Ok(Shape::of_parts(kind, parts))
    }

    fn point_or_line(&mut self, kind: GeometryType) -> Result<Shape, ValueError> {
        let positions = self.list(Self::position)?;
        if kind == GeometryType::Point && positions.len() != 1 {
            return Err(MALFORMED);
        }
        Ok(Shape::of_positions(kind, positions))
    }

    /// Both `MULTIPOINT ((1 2), (3 4))` and `MULTIPOINT (1 2, 3 4)` are in use.
    fn point_of_multipoint(&mut self, depth: usize) -> Result<Shape, ValueError> {
        if self.rest.trim_start().starts_with('(') {
            return self.body(GeometryType::Point, depth);
        }
        Ok(Shape::point(self.position()?))
    }

    /// Reads one or more items in brackets, with commas between them.
    fn list<T>(
        &mut self,
        mut read_item: impl FnMut(&mut Self) -> Result<T, ValueError>,
    ) -> Result<Vec<T>, ValueError> {
        if !self.eat("(") {
            return Err(MALFORMED);
        }
        let mut items = Vec::new();
        loop {
            items.push(read_item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        if !self.eat(")") {
            return Err(MALFORMED);
        }
        Ok(items)
    }

    fn position(&mut self) -> Result<Position, ValueError> {
        let mut numbers = [0.0; 4];
        let mut count = 0;
        loop {
            let text = self.take_number_text();
            if text.is_empty() {
                break;
            }
            let number = numbers.get_mut(count).ok_or(MALFORMED)?;
            *number = f64::parse(text.as_bytes()).map_err(|_| MALFORMED)?;
            count += 1;
        }
        // With neither letter, the count itself says which axes there are.
        let stated_count = 2 + usize::from(self.has_z) + usize::from(self.has_m);
        if (self.has_z || self.has_m) && count != stated_count {
            return Err(MALFORMED);
        }
        self.rules.position(&numbers[..count], self.has_m)
    }
}

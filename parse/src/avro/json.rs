//! Converts an Avro value to JSON text.
//!
//! That is how a record, array or map is read into a string or geometry field, and how the defaults
//! of a schema become those of a definition.

use super::{DecodeError, Input, Node, Scalar, Schema};
use crate::value::typed::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum JsonStyle {
    /// For a string field. A branch of a union of several types is wrapped as `{"name": value}`.
    Text,
    /// For a default. As `Text`, but a date gets a time of day, since that form is read under any
    /// `date_format`.
    Default,
    /// For a geometry field. No branch is wrapped, so that the result can be GeoJSON or Esri JSON.
    Geometry,
}

struct JsonWriter<'w, 'a> {
    schema: &'w Schema,
    style: JsonStyle,
    input: &'w mut Input<'a>,
    out: &'w mut Vec<u8>,
    buffer: Vec<u8>,
}

impl Input<'_> {
    /// Reads a value of the type `node`, and replaces the contents of `out` with its JSON.
    pub fn json(
        &mut self,
        schema: &Schema,
        node: usize,
        depth_left: usize,
        style: JsonStyle,
        out: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        out.clear();
        let mut writer = JsonWriter {
            schema,
            style,
            input: self,
            out,
            buffer: Vec::new(),
        };
        writer.value(node, depth_left)?;
        self.spend(out.len())
    }
}

impl JsonWriter<'_, '_> {
    fn value(&mut self, node: usize, depth_left: usize) -> Result<(), DecodeError> {
        if self.out.len() > self.input.budget {
            return Err(DecodeError::TooLarge);
        }
        let schema = self.schema;
        let inner_depth = || depth_left.checked_sub(1).ok_or(DecodeError::TooDeep);
        match &schema.nodes[schema.layout(node)] {
            Node::Enum(symbols) => {
                let symbol = self.input.choice(symbols)?;
                Value::Text(symbol.as_bytes()).write_json(self.out);
            }
            Node::Union(branches) => self.union(branches, depth_left)?,
            Node::Array(item) => self.blocks(*item, false, inner_depth()?)?,
            Node::Map(value) => self.blocks(*value, true, inner_depth()?)?,
            Node::Record(members) => {
                self.out.push(b'{');
                for member in members {
                    self.name(member.name.as_bytes());
                    self.value(member.node, inner_depth()?)?;
                    self.out.push(b',');
                }
                self.close(b'}');
            }
            other => match Scalar::of(other) {
                Some(scalar) => self.scalar(scalar)?,
                None => self.out.extend_from_slice(b"null"),
            },
        }
        Ok(())
    }

    fn scalar(&mut self, scalar: Scalar) -> Result<(), DecodeError> {
        scalar.read(self.input, &mut self.buffer, |value| {
            value.write_json(self.out)
        })?;
        if scalar == Scalar::Date && self.style == JsonStyle::Default {
            // The time goes inside the closing quote.
            self.out.pop();
            self.out.extend_from_slice(b"T00:00:00\"");
        }
        Ok(())
    }

    fn union(&mut self, branches: &[usize], depth_left: usize) -> Result<(), DecodeError> {
        let schema = self.schema;
        let branch = *self.input.choice(branches)?;
        let is_named = self.style != JsonStyle::Geometry
            && !matches!(schema.nodes[branch], Node::Null)
            && schema.is_mixed(branches);
        if !is_named {
            return self.value(branch, depth_left);
        }
        self.out.push(b'{');
        self.name(schema.labels[branch].as_bytes());
        self.value(branch, depth_left)?;
        self.out.push(b'}');
        Ok(())
    }

    /// Writes an array, or a map if `has_keys` is set.
    fn blocks(
        &mut self,
        item: usize,
        has_keys: bool,
        depth_left: usize,
    ) -> Result<(), DecodeError> {
        self.out.push(if has_keys { b'{' } else { b'[' });
        while let count @ 1.. = self.input.block_count()? {
            for _ in 0..count {
                if has_keys {
                    let key = self.input.string()?;
                    self.name(key);
                }
                self.value(item, depth_left)?;
                self.out.push(b',');
            }
        }
        self.close(if has_keys { b'}' } else { b']' });
        Ok(())
    }

    fn name(&mut self, name: &[u8]) {
        Value::Text(name).write_json(self.out);
        self.out.push(b':');
    }

    /// Closes an object or an array whose every item was followed by a comma.
    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

//! Writes the primitives of Avro's binary encoding, and encodes the default values of a schema.

use serde_json::Value;

use super::{Node, Schema};

/// Each union in a default tries its branches in turn, so nested ones multiply.
const DEFAULT_STEPS_MAX: usize = 1 << 16;
/// A default that leaves out a member of its own type would never end.
const DEFAULT_DEPTH_MAX: usize = 128;

/// Appends an int or a long, as a zigzag varint.
pub fn write_long(value: i64, out: &mut Vec<u8>) {
    let mut rest = ((value << 1) ^ (value >> 63)) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

/// Appends bytes or a string, with the length before them.
pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// Appends the items of an array or a map as one block, and then the empty block that ends them.
/// Returns `None` as soon as `write` does.
pub fn write_block<T>(
    items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    if items.len() > 0 {
        write_long(items.len() as i64, out);
    }
    for item in items {
        write(item, out)?;
    }
    out.push(0);
    Some(())
}

impl Schema {
    /// Appends a default, which a schema gives as JSON, in the binary encoding. Returns `None` if
    /// it is not a value of the type `node`.
    pub fn write_default(&self, node: usize, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        let mut encoder = DefaultEncoder {
            schema: self,
            steps_left: DEFAULT_STEPS_MAX,
        };
        encoder.write(node, value, DEFAULT_DEPTH_MAX, out)
    }
}

struct DefaultEncoder<'a> {
    schema: &'a Schema,
    steps_left: usize,
}

impl DefaultEncoder<'_> {
    fn write(
        &mut self,
        node: usize,
        value: &Value,
        depth_left: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        let depth_left = depth_left.checked_sub(1)?;
        match &self.schema.nodes[node] {
            Node::Null => value.as_null()?,
            Node::Boolean => out.push(value.as_bool()?.into()),
            Node::Int(_) => {
                let int = i32::try_from(value.as_i64()?).ok()?;
                write_long(int.into(), out);
            }
            Node::Long(_) => write_long(value.as_i64()?, out),
            Node::Float => out.extend((value.as_f64()? as f32).to_le_bytes()),
            Node::Double => out.extend(value.as_f64()?.to_le_bytes()),
            Node::Bytes(_) => write_bytes(&latin1_bytes(value)?, out),
            Node::String => write_bytes(value.as_str()?.as_bytes(), out),
            Node::Fixed(size, _) => {
                let bytes = latin1_bytes(value)?;
                if bytes.len() != *size {
                    return None;
                }
                out.extend(bytes);
            }
            Node::Enum(symbols) => {
                let index = symbols.iter().position(|symbol| value == symbol)?;
                write_long(index as i64, out);
            }
            Node::Array(item) => write_block(value.as_array()?.iter(), out, |value, out| {
                self.write(*item, value, depth_left, out)
            })?,
            Node::Map(item) => write_block(value.as_object()?.iter(), out, |(key, value), out| {
                write_bytes(key.as_bytes(), out);
                self.write(*item, value, depth_left, out)
            })?,
            Node::Union(branches) => self.write_union(branches, value, depth_left, out)?,
            Node::Record(members) => {
                let object = value.as_object()?;
                for member in members {
                    let value = object.get(&member.name).or(member.default.as_ref())?;
                    self.write(member.node, value, depth_left, out)?;
                }
            }
        }
        Some(())
    }

    /// Writes the value as the first branch that it suits.
    fn write_union(
        &mut self,
        branches: &[usize],
        value: &Value,
        depth_left: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let start = out.len();
        for (index, &branch) in branches.iter().enumerate() {
            out.truncate(start);
            write_long(index as i64, out);
            if self.write(branch, value, depth_left, out).is_some() {
                return Some(());
            }
        }
        None
    }
}

/// A schema writes bytes as a string in which each character is one byte.
fn latin1_bytes(value: &Value) -> Option<Vec<u8>> {
    let characters = value.as_str()?.chars();
    characters
        .map(|character| u8::try_from(character).ok())
        .collect()
}

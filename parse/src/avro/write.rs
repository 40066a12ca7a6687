//! The pieces of Avro's encoding.

use std::cell::Cell;

use serde_json::Value;

use super::{Node, Schema};

/// Each union in a default tries its branches in turn, so nested ones multiply.
const DEFAULT_STEPS_MAX: usize = 1 << 16;
/// A default that leaves out a member of its own type would never end.
const DEFAULT_DEPTH_MAX: usize = 128;

pub fn write_long(value: i64, out: &mut Vec<u8>) {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub fn write_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    write_long(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

/// The items of an array or a map. It ends at the first that gives `None`.
pub fn write_block<T>(
    mut items: impl ExactSizeIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    if items.len() > 0 {
        write_long(items.len() as i64, out);
    }
    items
        .try_for_each(|item| write(item, out))
        .map(|()| out.push(0))
}

impl Schema {
    /// Appends a default in Avro's encoding. `None` if it does not suit the node.
    pub fn write_default(&self, node: usize, value: &Value, out: &mut Vec<u8>) -> Option<()> {
        self.write_json(
            node,
            value,
            DEFAULT_DEPTH_MAX,
            &Cell::new(DEFAULT_STEPS_MAX),
            out,
        )
    }

    fn write_json(
        &self,
        node: usize,
        value: &Value,
        depth_left: usize,
        steps_left: &Cell<usize>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        steps_left.set(steps_left.get().checked_sub(1)?);
        let depth_left = depth_left.checked_sub(1)?;
        let latin1 = || {
            value
                .as_str()?
                .chars()
                .map(|character| u8::try_from(character).ok())
                .collect::<Option<Vec<_>>>()
        };
        match &self.nodes[node] {
            Node::Null => value.as_null()?,
            Node::Boolean => out.push(value.as_bool()?.into()),
            Node::Int(_) => write_long(i32::try_from(value.as_i64()?).ok()?.into(), out),
            Node::Long(_) => write_long(value.as_i64()?, out),
            Node::Float => out.extend((value.as_f64()? as f32).to_le_bytes()),
            Node::Double => out.extend(value.as_f64()?.to_le_bytes()),
            Node::Bytes(_) => write_bytes(&latin1()?, out),
            Node::String => write_bytes(value.as_str()?.as_bytes(), out),
            Node::Fixed(size, _) => out.extend(latin1().filter(|bytes| bytes.len() == *size)?),
            Node::Enum(symbols) => write_long(
                symbols.iter().position(|symbol| value == symbol)? as i64,
                out,
            ),
            Node::Array(item) => write_block(value.as_array()?.iter(), out, |value, out| {
                self.write_json(*item, value, depth_left, steps_left, out)
            })?,
            Node::Map(item) => write_block(value.as_object()?.iter(), out, |(key, value), out| {
                write_bytes(key.as_bytes(), out);
                self.write_json(*item, value, depth_left, steps_left, out)
            })?,
            Node::Union(branches) => {
                let start = out.len();
                let mut suits = |index: usize| {
                    out.truncate(start);
                    write_long(index as i64, out);
                    self.write_json(branches[index], value, depth_left, steps_left, out)
                        .is_some()
                };
                (0..branches.len()).find(|&index| suits(index))?;
            }
            Node::Record(members) => {
                let object = value.as_object()?;
                for member in members {
                    let value = object.get(&member.name).or(member.default.as_ref())?;
                    self.write_json(member.node, value, depth_left, steps_left, out)?;
                }
            }
        }
        Some(())
    }
}

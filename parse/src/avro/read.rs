//! Rewrites one record as JSON. No length in it is believed before its bytes are seen.

use super::{Logical, Node, Schema};
use crate::definition::{Field, Type};
use crate::jot;
use crate::reject::{Cause, Fault};
use crate::settings::Limits;
use crate::value::civil;

/// What is left of a message.
pub struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub(crate) fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self
                .0
                .split_off_first()
                .filter(|&&byte| shift < 63 || byte < 2)?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    pub fn long(&mut self) -> Option<i64> {
        self.varint()
            .map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    pub fn sized(&mut self) -> Option<&'a [u8]> {
        let len = usize::try_from(self.long()?).ok()?;
        self.0.split_off(..len)
    }

    pub(crate) fn array<const LEN: usize>(&mut self) -> Option<[u8; LEN]> {
        self.0.split_off(..LEN)?.try_into().ok()
    }

    /// How many items the next block of an array or a map holds.
    pub(super) fn block(&mut self) -> Option<u64> {
        let count = self.long()?;
        if count < 0 {
            self.long().map(|_bytes| count.unsigned_abs())
        } else {
            Some(count as u64)
        }
    }
}

/// What a record is read for.
#[derive(Clone, Copy)]
pub(crate) struct Purpose<'a> {
    pub limits: &'a Limits,
    /// The feed's fields. With none, only the record's length counts.
    pub fields: Option<&'a [Field]>,
    /// One of them is binary, which a string may be promoted to.
    pub has_binary: bool,
}

struct Reader<'a> {
    schema: &'a Schema,
    bytes: Bytes<'a>,
    out: &'a mut Vec<u8>,
    out_len_max: usize,
    purpose: Purpose<'a>,
    /// The members on the way to this value.
    path: Vec<&'a str>,
    /// Why reading ended, if not for bytes that do not fit.
    fault: Option<Fault>,
}

fn misfit(what: &str) -> Fault {
    Fault::new(
        Cause::Framing,
        format!("{what}; check the schema, format.type and format.strip_bytes"),
    )
}

impl Schema {
    /// The length of the record that `bytes` start with.
    pub fn record_len(&self, bytes: &[u8], limits: &Limits) -> Option<usize> {
        self.read(
            self.root,
            bytes,
            Purpose {
                limits,
                fields: None,
                has_binary: false,
            },
            &mut Vec::new(),
        )
        .ok()
    }

    /// Appends the record as an object. Bytes after it mean that it was misread.
    pub(crate) fn read_message(
        &self,
        bytes: &[u8],
        purpose: Purpose,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let (open, close) = if self.record(self.root).is_some() {
            ("[", "]")
        } else {
            (r#"{"value":"#, "}")
        };
        out.extend_from_slice(open.as_bytes());
        let left = bytes.len() - self.read(self.root, bytes, purpose, out)?;
        out.extend_from_slice(close.as_bytes());
        if left == 0 {
            Ok(())
        } else {
            Err(misfit(&format!("{left} bytes follow the Avro record")))
        }
    }

    pub(super) fn read(
        &self,
        node: usize,
        bytes: &[u8],
        purpose: Purpose,
        out: &mut Vec<u8>,
    ) -> Result<usize, Fault> {
        let limits = purpose.limits;
        let path = Vec::from_iter(self.record(node).is_none().then_some("value"));
        // Items that take no bytes could otherwise make the whole limit's worth of text from a few.
        let out_len_max = out.len() + limits.record_bytes.min((1 << 20) + 1024 * bytes.len());
        let mut reader = Reader {
            schema: self,
            bytes: Bytes(bytes),
            out,
            out_len_max,
            purpose,
            path,
            fault: None,
        };
        match reader.value(node, limits.nesting) {
            Some(()) => Ok(bytes.len() - reader.bytes.0.len()),
            None => Err(reader.fault.unwrap_or_else(|| {
                misfit("the bytes are cut short, or no Avro record of this schema")
            })),
        }
    }
}

impl Reader<'_> {
    fn fail(&mut self, fault: Fault) -> Option<()> {
        self.fault = Some(fault);
        None
    }

    fn string(&mut self, bytes: &[u8]) -> Option<()> {
        match simdutf8::basic::from_utf8(bytes) {
            Ok(text) => jot::string(text, self.out),
            Err(_) if self.purpose.fields.is_none() => {}
            Err(_) => self.fail(misfit("a string in the Avro record is not UTF-8"))?,
        }
        Some(())
    }

    /// The type that the feed has for the value here, or for the items of that.
    fn wanted(&self) -> Option<&Type> {
        let mut fields = self.purpose.fields;
        let mut kind = None;
        for name in &self.path {
            kind = fields?
                .iter()
                .find(|field| field.name.eq_ignore_ascii_case(name))
                .map(|field| &field.kind);
            while let Some(Type::List(item) | Type::Map(item)) = kind {
                kind = Some(item);
            }
            fields = if let Some(Type::Struct(members)) = kind {
                Some(members)
            } else {
                None
            };
        }
        kind
    }

    /// A field that is not the union's own struct takes whichever branch comes.
    fn names_branch(&self, branches: &[usize]) -> bool {
        let is_label = |field: &Field| {
            branches
                .iter()
                .any(|&branch| self.schema.labels[branch] == field.name)
        };
        self.schema.is_mixed(branches)
            && self.wanted().is_none_or(
                |kind| matches!(kind, Type::Struct(members) if members.iter().any(is_label)),
            )
    }

    fn choice<'s, T>(&mut self, among: &'s [T]) -> Option<&'s T> {
        among.get(usize::try_from(self.bytes.long()?).ok()?)
    }

    fn value(&mut self, node: usize, depth: usize) -> Option<()> {
        if self.out.len() > self.out_len_max {
            return self.fail(Fault::new(
                Cause::Limit,
                format!(
                    "the Avro record has a false length, or is past limits.record_bytes ({})",
                    self.purpose.limits.record_bytes
                ),
            ));
        }
        let schema = self.schema;
        match &schema.nodes[node] {
            Node::Null => self.out.extend_from_slice(b"null"),
            Node::Boolean => self.out.extend_from_slice(
                ["false", "true"]
                    .get(usize::from(*self.bytes.0.split_off_first()?))?
                    .as_bytes(),
            ),
            Node::Int(logical) => whole(
                i32::try_from(self.bytes.long()?).ok()?.into(),
                *logical,
                self.out,
            ),
            Node::Long(logical) => whole(self.bytes.long()?, *logical, self.out),
            Node::Float => jot::number(f32::from_le_bytes(self.bytes.array()?), self.out),
            Node::Double => jot::number(f64::from_le_bytes(self.bytes.array()?), self.out),
            Node::Bytes(Logical::Plain) if self.wanted() == Some(&Type::String) => {
                self.bytes.sized().and_then(|bytes| self.string(bytes))?
            }
            Node::Bytes(logical) => binary(self.bytes.sized()?, *logical, self.out)?,
            Node::Fixed(size, logical) => {
                binary(self.bytes.0.split_off(..*size)?, *logical, self.out)?
            }
            Node::String if self.purpose.has_binary && self.wanted() == Some(&Type::Binary) => {
                jot::base64(self.bytes.sized()?, self.out)
            }
            Node::String => self.bytes.sized().and_then(|bytes| self.string(bytes))?,
            Node::Enum(symbols) => jot::string(self.choice(symbols)?, self.out),
            Node::Union(branches) => match *self.choice(branches)? {
                branch
                    if self.names_branch(branches)
                        && !matches!(schema.nodes[branch], Node::Null) =>
                {
                    self.out.push(b'{');
                    jot::string(&schema.labels[branch], self.out);
                    self.out.push(b':');
                    self.path.push(&schema.labels[branch]);
                    self.value(branch, depth)?;
                    self.path.pop();
                    self.out.push(b'}');
                }
                branch => self.value(branch, depth)?,
            },
            _ if depth == 0 => self.fail(Fault::past_limit(
                "the depth of nesting",
                "nesting",
                self.purpose.limits.nesting,
            ))?,
            Node::Array(item) => self.blocks(*item, false, depth - 1)?,
            Node::Map(value) => self.blocks(*value, true, depth - 1)?,
            Node::Record(members) => {
                self.out.push(b'{');
                for member in members {
                    self.out.extend_from_slice(member.json.as_bytes());
                    self.path.push(&member.name);
                    self.value(member.node, depth - 1)?;
                    self.path.pop();
                    self.out.push(b',');
                }
                jot::close(b'}', self.out);
            }
        }
        Some(())
    }

    fn blocks(&mut self, item: usize, has_keys: bool, depth: usize) -> Option<()> {
        self.out.push(if has_keys { b'{' } else { b'[' });
        while let count @ 1.. = self.bytes.block()? {
            for _ in 0..count {
                if has_keys {
                    self.bytes.sized().and_then(|key| self.string(key))?;
                    self.out.push(b':');
                }
                self.value(item, depth)?;
                self.out.push(b',');
            }
        }
        jot::close(if has_keys { b'}' } else { b']' }, self.out);
        Some(())
    }
}

fn whole(value: i64, logical: Logical, out: &mut Vec<u8>) {
    match logical {
        Logical::Timestamp {
            nanos_per_unit,
            is_local,
        } => {
            jot::time(
                i128::from(value) * i128::from(nanos_per_unit),
                if is_local { "" } else { "Z" },
                out,
            );
        }
        // With a time, it is read under any date_format.
        Logical::Date => jot::time(i128::from(value) * i128::from(civil::DAY) * 1000, "", out),
        _ => jot::number(value, out),
    }
}

fn binary(bytes: &[u8], logical: Logical, out: &mut Vec<u8>) -> Option<()> {
    match logical {
        Logical::Decimal { scale, .. } => decimal(bytes, scale as usize, out)?,
        Logical::Uuid => {
            let hex = format!("{:032x}", u128::from_be_bytes(bytes.try_into().ok()?));
            jot::string(
                &[
                    &hex[..8],
                    &hex[8..12],
                    &hex[12..16],
                    &hex[16..20],
                    &hex[20..],
                ]
                .join("-"),
                out,
            );
        }
        Logical::Duration => {
            let [months, days, millis] =
                std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
            jot::display(
                format_args!(r#"{{"months":{months},"days":{days},"millis":{millis}}}"#),
                out,
            );
        }
        _ => jot::base64(bytes, out),
    }
    Some(())
}

/// From two's complement of up to 1,000 digits.
fn decimal(bytes: &[u8], scale: usize, out: &mut Vec<u8>) -> Option<()> {
    let is_negative = *bytes.first().filter(|_| bytes.len() <= 420)? >= 0x80;
    let mut digits = vec![0u8; scale + 1];
    let mut times_plus = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += u32::from(*digit) * factor;
            (*digit, carry) = ((carry % 10) as u8, carry / 10);
        }
        while carry > 0 {
            digits.push((carry % 10) as u8);
            carry /= 10;
        }
    };
    bytes
        .iter()
        .for_each(|&byte| times_plus(256, u32::from(if is_negative { !byte } else { byte })));
    times_plus(1, is_negative.into());
    out.extend(is_negative.then_some(b'-'));
    out.extend(digits.iter().rev().map(|digit| b'0' + digit));
    if scale > 0 {
        out.insert(out.len() - scale, b'.');
    }
    Some(())
}

//! Reads Protobuf's scalar values, and the well-known messages that stand for one value.

use std::io::Write;

use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, MessageDescriptor};

use super::wire::{Wire, WireError, WireType};
use crate::avro::{decimal, is_utf8};
use crate::value::civil::DAY;
use crate::value::standard::standard_time;
use crate::value::typed::{Time, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scalar {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
}

impl Scalar {
    /// Returns `None` for a message. An enum is its number.
    pub fn of(kind: &Kind) -> Option<Self> {
        Some(match kind {
            Kind::Double => Self::Double,
            Kind::Float => Self::Float,
            Kind::Int32 | Kind::Enum(_) => Self::Int32,
            Kind::Int64 => Self::Int64,
            Kind::Uint32 => Self::Uint32,
            Kind::Uint64 => Self::Uint64,
            Kind::Sint32 => Self::Sint32,
            Kind::Sint64 => Self::Sint64,
            Kind::Fixed32 => Self::Fixed32,
            Kind::Fixed64 => Self::Fixed64,
            Kind::Sfixed32 => Self::Sfixed32,
            Kind::Sfixed64 => Self::Sfixed64,
            Kind::Bool => Self::Bool,
            Kind::String => Self::String,
            Kind::Bytes => Self::Bytes,
            Kind::Message(_) => return None,
        })
    }

    /// Reads the value that comes next, after its tag, and passes it to `take`.
    #[inline(always)]
    pub fn read(self, wire: &mut Wire, take: impl FnOnce(&Value)) -> Result<(), WireError> {
        let zigzag = |bits: u64| (bits >> 1) as i64 ^ -((bits & 1) as i64);
        match self {
            Self::Double => take(&Value::Double(f64::from_le_bytes(wire.array()?))),
            Self::Float => take(&Value::Float(f32::from_le_bytes(wire.array()?))),
            Self::Int32 => take(&Value::Integer((wire.varint()? as i32).into())),
            Self::Int64 => take(&Value::Integer(wire.varint()? as i64)),
            Self::Uint32 => take(&Value::Integer((wire.varint()? as u32).into())),
            Self::Uint64 => take(&unsigned(wire.varint()?)),
            Self::Sint32 => take(&Value::Integer(zigzag((wire.varint()? as u32).into()))),
            Self::Sint64 => take(&Value::Integer(zigzag(wire.varint()?))),
            Self::Fixed32 => take(&Value::Integer(u32::from_le_bytes(wire.array()?).into())),
            Self::Fixed64 => take(&unsigned(u64::from_le_bytes(wire.array()?))),
            Self::Sfixed32 => take(&Value::Integer(i32::from_le_bytes(wire.array()?).into())),
            Self::Sfixed64 => take(&Value::Integer(i64::from_le_bytes(wire.array()?))),
            Self::Bool => take(&Value::Boolean(wire.varint()? != 0)),
            Self::String => {
                let text = wire.sized()?;
                if !is_utf8(text) {
                    return Err(WireError::NotUtf8);
                }
                take(&Value::Text(text));
            }
            Self::Bytes => take(&Value::Bytes(wire.sized()?)),
        }
        Ok(())
    }
}

impl WireType {
    /// How one value of the member is encoded, unless it is packed.
    pub fn of(member: &FieldDescriptor) -> Self {
        match member.kind() {
            _ if member.is_group() => Self::Group,
            Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => Self::Fixed64,
            Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => Self::Fixed32,
            Kind::String | Kind::Bytes | Kind::Message(_) => Self::Sized,
            _ => Self::Varint,
        }
    }

    /// Whether a list of these may also come as one field with a length.
    pub fn is_packable(self) -> bool {
        !matches!(self, Self::Sized | Self::Group)
    }
}

#[inline(always)]
fn unsigned(number: u64) -> Value<'static> {
    match i64::try_from(number) {
        Ok(number) => Value::Integer(number),
        Err(_) => Value::Decimal {
            unscaled: number.into(),
            scale: 0,
        },
    }
}

/// In any type, these are the bytes of zero, false, or what is empty.
const ZERO: &[u8] = &[0; 8];

/// The encoded value that a single member has where a message lacks it, or `None` if it then has none.
pub(crate) fn absent_value(member: &FieldDescriptor) -> Option<Vec<u8>> {
    if member.field_descriptor_proto().default_value.is_some() {
        let mut message = DynamicMessage::new(member.parent_message().clone());
        message.set_field(member, member.default_value());
        return Some(Wire(&message.encode_to_vec()).field().ok()??.value.to_vec());
    }
    // A map's entry has a key and a value, even where zeros are left out.
    if member.supports_presence() && !member.parent_message().is_map_entry() {
        return None;
    }
    Some(ZERO.to_vec())
}

/// A message type that stands for one value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum WellKnown {
    Timestamp,
    Date,
    Decimal,
    /// One such as `DoubleValue`, which makes a scalar optional.
    Wrapper(Scalar),
}

impl WellKnown {
    pub fn of(message: &MessageDescriptor) -> Option<Self> {
        match (message.package_name(), message.name()) {
            ("google.protobuf", "Timestamp") => Some(Self::Timestamp),
            ("google.type", "Date") => Some(Self::Date),
            ("confluent.type", "Decimal") => Some(Self::Decimal),
            ("google.protobuf", name) if name.ends_with("Value") && message.fields().len() == 1 => {
                Scalar::of(&message.get_field(1)?.kind()).map(Self::Wrapper)
            }
            _ => None,
        }
    }

    /// Passes the message's value to `take`. Text for it goes into `buffer`.
    #[inline(always)]
    pub fn read(
        self,
        message: &[u8],
        buffer: &mut Vec<u8>,
        take: impl FnOnce(&Value),
    ) -> Result<(), WireError> {
        use WireType::{Sized, Varint};
        match self {
            Self::Timestamp => {
                let [mut seconds, mut nanos] = members(message, [Varint; 2])?;
                take(&Value::Time(time(
                    seconds.varint()? as i64,
                    nanos.varint()?,
                )?));
            }
            Self::Date => {
                let [year, month, day] =
                    members(message, [Varint; 3])?.map(|mut part| part.varint());
                buffer.clear();
                write!(buffer, "{:04}-{:02}-{:02}", year?, month?, day?)
                    .expect("a vector takes any bytes");
                take(&day_of(buffer));
            }
            Self::Decimal => {
                let [mut bytes, _, mut scale] = members(message, [Sized, Varint, Varint])?;
                let bytes = Some(bytes.sized()?).filter(|bytes| !bytes.is_empty());
                let scale = scale
                    .varint()?
                    .try_into()
                    .map_err(|_| WireError::Malformed)?;
                take(&decimal(bytes.unwrap_or(ZERO), scale, buffer).ok_or(WireError::Malformed)?);
            }
            Self::Wrapper(scalar) => {
                let wire_type = match scalar {
                    Scalar::Double => WireType::Fixed64,
                    Scalar::Float => WireType::Fixed32,
                    Scalar::String | Scalar::Bytes => Sized,
                    _ => Varint,
                };
                let [mut value] = members(message, [wire_type])?;
                scalar.read(&mut value, take)?;
            }
        }
        Ok(())
    }
}

/// The values of the fields numbered from 1, which have these types.
#[inline(always)]
fn members<const COUNT: usize>(
    message: &[u8],
    types: [WireType; COUNT],
) -> Result<[Wire<'_>; COUNT], WireError> {
    let mut values = [Wire(ZERO); COUNT];
    let mut wire = Wire(message);
    while let Some(field) = wire.field()? {
        let index = field.number as usize - 1;
        match types.get(index) {
            Some(&wanted) if wanted == field.wire_type => values[index] = Wire(field.value),
            Some(_) => return Err(WireError::WrongWireType(field.number)),
            None => {}
        }
    }
    Ok(values)
}

/// A time that is too far off becomes one that is just as invalid.
#[inline(always)]
fn time(seconds: i64, nanos: u64) -> Result<Time, WireError> {
    const NANOS_PER_SECOND: i64 = 1_000_000_000;
    if nanos >= NANOS_PER_SECOND as u64 {
        return Err(WireError::Malformed);
    }
    let nanos = nanos as i64;
    // Nanoseconds span only the years 1678 to 2261.
    let has_nanos =
        nanos % 1000 != 0 && seconds.unsigned_abs() < (i64::MAX / NANOS_PER_SECOND) as u64;
    let nanos_per_unit = if has_nanos { 1 } else { 1000 };
    let count = if has_nanos {
        seconds * NANOS_PER_SECOND + nanos
    } else {
        seconds
            .saturating_mul(1_000_000)
            .saturating_add(nanos / 1000)
    };
    Ok(Time {
        count,
        nanos_per_unit,
        is_local: false,
    })
}

/// The day that `text` names, or else the text itself, which a date field refuses as any other.
fn day_of(text: &[u8]) -> Value<'_> {
    let day = str::from_utf8(text).ok().and_then(standard_time);
    day.map_or(Value::Text(text), |micros| {
        Value::Date((micros / DAY) as i32)
    })
}

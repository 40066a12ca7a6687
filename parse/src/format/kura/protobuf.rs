//! Reads the fields of a protobuf message, as far as Kura's payload needs.

use crate::avro::ByteReader;

/// A field's value, by its wire type. Kura uses the fixed-width types only for floating-point
/// numbers.
#[derive(Clone, Copy)]
pub(super) enum WireValue<'a> {
    Varint(u64),
    Double(f64),
    Float(f32),
    LengthDelimited(&'a [u8]),
}

/// Calls `visit` with the number and value of each field. Returns `None` if the message is
/// malformed, or as soon as `visit` does.
pub(super) fn for_each_field<'a>(
    message: &'a [u8],
    mut visit: impl FnMut(u64, WireValue<'a>) -> Option<()>,
) -> Option<()> {
    // Protobuf's varints are the same as Avro's.
    let mut bytes = ByteReader(message);
    while !bytes.0.is_empty() {
        let tag = bytes.varint()?;
        let field_number = tag >> 3;
        let wire_type = tag & 7;
        if field_number == 0 {
            return None;
        }
        let value = match wire_type {
            0 => WireValue::Varint(bytes.varint()?),
            1 => WireValue::Double(f64::from_le_bytes(bytes.array()?)),
            2 => {
                let len = usize::try_from(bytes.varint()?).ok()?;
                WireValue::LengthDelimited(bytes.0.split_off(..len)?)
            }
            5 => WireValue::Float(f32::from_le_bytes(bytes.array()?)),
            _ => return None,
        };
        visit(field_number, value)?;
    }
    Some(())
}

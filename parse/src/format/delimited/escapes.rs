//! Replaces the escapes in a field, as MySQL, PostgreSQL, Hive and Spark write them.

/// Within a quoted field, `quote` is its quote, two of which stand for one.
pub(super) fn unescape(mut text: &[u8], escape: u8, quote: Option<u8>) -> Vec<u8> {
    let mut value = Vec::with_capacity(text.len());
    while let Some((&byte, rest)) = text.split_first() {
        text = rest;
        let next = rest.first().copied();
        if byte == escape
            && let Some(meant) = next.and_then(escaped_byte)
        {
            value.push(meant);
            text = &rest[1..];
            continue;
        }
        if Some(byte) == quote && next == quote {
            text = &rest[1..];
        }
        value.push(byte);
    }
    value
}

/// What `byte` stands for after the escape. No writer escapes other letters or digits, so there the
/// escape is text, as in `C:\data`.
fn escaped_byte(byte: u8) -> Option<u8> {
    match byte {
        b'0' => Some(0),
        b'b' => Some(0x08),
        b'f' => Some(0x0C),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'v' => Some(0x0B),
        b'Z' => Some(0x1A),
        _ if byte.is_ascii_alphanumeric() => None,
        _ => Some(byte),
    }
}

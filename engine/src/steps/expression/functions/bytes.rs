//! Functions that make text of bytes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::super::call::Parameter::{Binary, Long, Text};
use super::super::call::{Call, Checked};
use super::super::mistake::shortened;
use super::super::outcome::{Outcome, fault};
use super::super::text_out::TextOut;

pub fn sha2(call: Call) -> Checked {
    sha2_after(String::new(), call)
}

pub fn sha2_with_secret(call: Call) -> Checked {
    let Some(secret) = call.options.secret.clone() else {
        return Err(call.mistake(
            "this function needs a compute step with a secret, such as \
             secret = { env = \"HASH_SECRET\" }",
        ));
    };
    sha2_after(secret, call)
}

/// Hashes `prefix` and the value as one.
fn sha2_after(prefix: String, call: Call) -> Checked {
    let call = call.expect(&[Binary, Long])?;
    let write = match call.constant_long(1) {
        Some(224) => write_digest::<Sha224>,
        Some(0 | 256) => write_digest::<Sha256>,
        Some(384) => write_digest::<Sha384>,
        Some(512) => write_digest::<Sha512>,
        _ => {
            return Err(
                call.arguments[1].mistake("the number of bits must be 224, 256, 384 or 512")
            );
        }
    };
    Ok(call
        .rows()
        .text(move |row, out| write(&prefix, row.bytes(0), out)))
}

fn write_digest<Hash: Digest>(prefix: &str, bytes: &[u8], out: &mut TextOut) -> Outcome {
    const DIGITS: &str = "0123456789abcdef";
    for byte in Hash::new_with_prefix(prefix).chain_update(bytes).finalize() {
        out.push(&DIGITS[usize::from(byte >> 4)..][..1])?;
        out.push(&DIGITS[usize::from(byte & 15)..][..1])?;
    }
    Ok(())
}

/// The web's standard, which `encoding_rs` follows, has other meanings for the first three of Java's names.
enum Charset {
    Ascii,
    Latin1,
    /// Big-endian, unless a byte-order mark says otherwise.
    Utf16,
    Other(&'static Encoding),
}

fn charset(name: &str) -> Result<Charset, String> {
    Ok(match name.to_ascii_uppercase().as_str() {
        "US-ASCII" => Charset::Ascii,
        "ISO-8859-1" => Charset::Latin1,
        "UTF-16" => Charset::Utf16,
        _ => Charset::Other(
            Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
                format!(
                    "unknown character set `{}`; use a name such as UTF-8",
                    shortened(name)
                )
            })?,
        ),
    })
}

pub fn decode(call: Call) -> Checked {
    let call = call.expect(&[Binary, Text])?;
    let mut charset = call.setting(1, charset)?;
    Ok(call.rows().text(move |row, out| {
        let bytes = row.bytes(0);
        let strictly = Encoding::decode_without_bom_handling_and_without_replacement;
        let text = match (charset.of(row)?, bytes) {
            (Charset::Ascii, _) => strictly(UTF_8, bytes).filter(|text| text.is_ascii()),
            (Charset::Latin1, _) => Some(encoding_rs::mem::decode_latin1(bytes)),
            (Charset::Utf16, [0xFF, 0xFE, rest @ ..]) => strictly(UTF_16LE, rest),
            (Charset::Utf16, [0xFE, 0xFF, rest @ ..] | rest) => strictly(UTF_16BE, rest),
            (Charset::Other(encoding), _) => strictly(encoding, bytes),
        };
        out.push(
            &text
                .ok_or_else(|| fault(format!("the bytes are not valid text in {}", row.text(1))))?,
        )
    }))
}

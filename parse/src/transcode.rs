//! Converts messages in other encodings to UTF-8, which is all that the format readers understand.
//!
//! A reject must keep the bytes that arrived, so this module also maps positions in the converted
//! text back to the original, and rebuilds a message from a reject.

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use quick_xml::events::Event;

use crate::settings::{Format, FormatType, SettingError};

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Stands for bytes that could not be decoded. It is never valid UTF-8, so only its record is
/// rejected.
const UNDECODABLE: u8 = 0xFF;

/// The encoding of a feed, or of one of its messages.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Charset {
    encoding: &'static Encoding,
    /// The byte-order mark that selected it, if one did.
    pub mark: &'static [u8],
    /// The format is binary, so nothing is converted and no byte-order mark is looked for.
    is_binary: bool,
    /// The format is XML, and the feed leaves the encoding to each message's declaration.
    is_declared: bool,
}

impl Charset {
    pub fn new(format: &Format) -> Result<Self, SettingError> {
        let label = format.encoding.as_deref().unwrap_or("utf-8");
        let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
            let message = format!(
                "unknown encoding `{label}`; use a label such as utf-8, windows-1252 or shift_jis"
            );
            return Err(SettingError::new("format.encoding", message));
        };
        let is_binary = format.kind.unwrap_or_default().is_binary();
        Ok(Self {
            encoding: if is_binary { UTF_8 } else { encoding },
            mark: b"",
            is_binary,
            is_declared: format.kind() == FormatType::Xml && format.encoding.is_none(),
        })
    }

    /// The charset of one message. A byte-order mark at its start overrides the feed's encoding.
    #[inline]
    pub fn of(self, message: &[u8]) -> Self {
        match message {
            _ if self.is_binary => self,
            [0xFF, 0xFE, ..] => Self {
                encoding: encoding_rs::UTF_16LE,
                mark: b"\xFF\xFE",
                ..self
            },
            [0xFE, 0xFF, ..] => Self {
                encoding: encoding_rs::UTF_16BE,
                mark: b"\xFE\xFF",
                ..self
            },
            [0xEF, 0xBB, 0xBF, ..] if !self.is_utf8() => Self {
                encoding: UTF_8,
                mark: b"\xEF\xBB\xBF",
                ..self
            },
            [b'<', b'?', ..] if self.is_declared => Self {
                encoding: declared_encoding(message).unwrap_or(self.encoding),
                ..self
            },
            _ => self,
        }
    }

    #[inline]
    pub fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    /// Appends `source` to `text` as UTF-8. Unless `is_last` is set, an incomplete character at the
    /// end is left out.
    pub fn decode(self, source: &[u8], is_last: bool, text: &mut Vec<u8>) {
        if self.is_utf8() {
            text.extend_from_slice(source);
        } else {
            let mut decoder = self.encoding.new_decoder_without_bom_handling();
            decode(&mut decoder, source, is_last, text);
        }
    }
}

#[inline(never)]
fn declared_encoding(message: &[u8]) -> Option<&'static Encoding> {
    const DECLARATION_BYTES_MAX: usize = 200;
    let start = &message[..message.len().min(DECLARATION_BYTES_MAX)];
    let Event::Decl(declaration) = quick_xml::Reader::from_reader(start).read_event().ok()? else {
        return None;
    };
    let label = declaration.encoding()?.ok()?;
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    Some(Encoding::for_label(label.as_bytes())?.output_encoding())
}

fn decode(
    decoder: &mut encoding_rs::Decoder,
    mut source: &[u8],
    is_last: bool,
    text: &mut Vec<u8>,
) {
    let mut end = text.len();
    loop {
        // Each malformed sequence ends a call, so room is made for only a piece of the source at a
        // time.
        text.resize(text.len().max(end + source.len().min(4096) + 16), 0);
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(source, &mut text[end..], is_last);
        source = &source[read..];
        end += written;
        match result {
            DecoderResult::InputEmpty => return text.truncate(end),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => {
                text.resize(text.len().max(end + 1), 0);
                text[end] = UNDECODABLE;
                end += 1;
            }
        }
    }
}

/// Maps positions in a converted message back to the original, by converting it again.
///
/// It only moves forward, so positions must be asked for in rising order.
pub(crate) struct Locator {
    /// `None` for UTF-8, where positions are the same on both sides.
    decoder: Option<encoding_rs::Decoder>,
    /// How many bytes of the original have been converted.
    read: usize,
    /// How many bytes of UTF-8 they gave.
    pub written: usize,
    scratch: Vec<u8>,
}

impl Locator {
    pub fn new(charset: Charset) -> Self {
        let decoder = if charset.is_utf8() {
            None
        } else {
            Some(charset.encoding.new_decoder_without_bom_handling())
        };
        Self {
            decoder,
            read: 0,
            written: 0,
            scratch: Vec::new(),
        }
    }

    /// Returns the position in `source` that corresponds to `position` in its UTF-8 form.
    pub fn locate(&mut self, source: &[u8], position: usize) -> usize {
        let Some(decoder) = &mut self.decoder else {
            return position.min(source.len());
        };
        while self.written < position && self.read < source.len() {
            // No byte decodes to more than three, so a step of this size cannot overshoot.
            let step = ((position - self.written) / 4)
                .saturating_sub(4)
                .clamp(1, source.len() - self.read)
                .min(1 << 16);
            self.scratch.clear();
            decode(
                decoder,
                &source[self.read..self.read + step],
                false,
                &mut self.scratch,
            );
            self.read += step;
            self.written += self.scratch.len();
        }
        self.read
    }
}

/// Builds a message from which a rejected record can be decoded again.
///
/// `raw` is in its original encoding, while `header` and `trailer` are UTF-8. If they must be
/// joined, the whole message becomes UTF-8, with a byte-order mark that says so.
pub fn reassemble(
    format: &Format,
    header: &[u8],
    raw: &[u8],
    trailer: &[u8],
) -> Result<Vec<u8>, SettingError> {
    if header.is_empty() && trailer.is_empty() {
        return Ok(raw.to_vec());
    }
    let charset = Charset::new(format)?;
    let mut message = BYTE_ORDER_MARK.to_vec();
    let mut record = Vec::new();
    match str::from_utf8(header) {
        Ok(_) => message.extend_from_slice(header),
        // The header was kept as it arrived, because the encoding was set wrongly at the time.
        Err(_) => charset.decode(header, true, &mut message),
    }
    charset.of(raw).decode(raw, true, &mut record);
    message.extend_from_slice(record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&record));
    message.extend_from_slice(trailer);
    Ok(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn charset(label: &str) -> Charset {
        let format = Format {
            encoding: Some(label.to_owned()),
            ..Format::default()
        };
        Charset::new(&format).unwrap()
    }

    #[test]
    fn a_position_in_the_converted_text_maps_back_to_the_original() {
        let source = b"\xE9\x80,x";
        let charset = charset("windows-1252");
        let mut text = Vec::new();
        charset.decode(source, true, &mut text);
        assert_eq!(text, "é€,x".as_bytes());

        let mut locator = Locator::new(charset);
        assert_eq!(locator.locate(source, "é".len()), 1);
        assert_eq!(locator.locate(source, "é€,".len()), 3);
    }

    #[test]
    fn an_incomplete_character_is_undecodable_only_at_the_very_end() {
        let decode = |is_last| {
            let mut text = Vec::new();
            charset("utf-16le").decode(b"a\0b", is_last, &mut text);
            text
        };
        assert_eq!(decode(false), b"a");
        assert_eq!(decode(true), [b'a', UNDECODABLE]);
    }
}

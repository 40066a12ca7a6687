//! Decodes text to UTF-8 before it is split, and finds the original bytes of a record afterwards.

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::settings::{Format, SettingError};

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Stands for bytes that could not be decoded. It is never valid UTF-8, so only its record is rejected.
const UNDECODABLE: u8 = 0xFF;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Charset {
    encoding: &'static Encoding,
    /// The byte-order mark that selected it, if one did.
    pub mark: &'static [u8],
    /// The bytes are no text, and pass as they are.
    is_binary: bool,
}

impl Charset {
    pub fn new(format: &Format) -> Result<Self, SettingError> {
        let label = format.encoding.as_deref().unwrap_or("utf-8");
        let unknown = || {
            format!(
                "unknown encoding `{label}`; use a label such as utf-8, windows-1252 or shift_jis"
            )
        };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        let encoding = encoding.ok_or_else(|| SettingError::new("format.encoding", unknown()))?;
        let is_binary = format.kind.unwrap_or_default().is_binary();
        Ok(Self {
            encoding: if is_binary { UTF_8 } else { encoding },
            mark: b"",
            is_binary,
        })
    }

    /// The charset of a message that starts like this.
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
            _ => self,
        }
    }

    #[inline]
    pub fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    /// Appends `source` as UTF-8. Unless it `is_last`, a character that it cuts is left out.
    pub fn decode(self, source: &[u8], is_last: bool, text: &mut Vec<u8>) {
        match self.is_utf8() {
            true => text.extend_from_slice(source),
            false => decode(
                &mut self.encoding.new_decoder_without_bom_handling(),
                source,
                is_last,
                text,
            ),
        }
    }
}

fn decode(
    decoder: &mut encoding_rs::Decoder,
    mut source: &[u8],
    is_last: bool,
    text: &mut Vec<u8>,
) {
    let mut at = text.len();
    loop {
        // Room for a piece at a time, as each malformed sequence ends a call.
        text.resize(text.len().max(at + source.len().min(4096) + 16), 0);
        let (result, read, written) =
            decoder.decode_to_utf8_without_replacement(source, &mut text[at..], is_last);
        (source, at) = (&source[read..], at + written);
        match result {
            DecoderResult::InputEmpty => return text.truncate(at),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => {
                text.resize(text.len().max(at + 1), 0);
                text[at] = UNDECODABLE;
                at += 1;
            }
        }
    }
}

/// Maps positions in one decoded message back to its source, by decoding it again. Asking in order is linear.
pub(crate) struct Locator {
    decoder: Option<encoding_rs::Decoder>,
    read: usize,
    pub written: usize,
    scratch: Vec<u8>,
}

impl Locator {
    pub fn new(charset: Charset) -> Self {
        let decoder =
            (!charset.is_utf8()).then(|| charset.encoding.new_decoder_without_bom_handling());
        Self {
            decoder,
            read: 0,
            written: 0,
            scratch: Vec::new(),
        }
    }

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

/// A message that holds one rejected record, between the UTF-8 `header` and `trailer` that it stood in.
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
        // It was never decoded, as the encoding was wrong.
        Err(_) => charset.decode(header, true, &mut message),
    }
    charset.of(raw).decode(raw, true, &mut record);
    message.extend_from_slice(record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&record));
    message.extend_from_slice(trailer);
    Ok(message)
}

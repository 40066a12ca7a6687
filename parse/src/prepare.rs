//! Makes messages into the bytes that a format's reader understands.
//!
//! A message *arrives*, is unwrapped into its *content*, and that is converted into UTF-8 *text*
//! without any NUL at its end. Most messages need none of this, and are read where they are.

use crate::reject::Fault;
use crate::settings::{Compression, FormatType, Limits, SettingError, Settings};
use crate::slab::Slab;
use crate::transcode::Charset;
use crate::wrapping::Wrapping;
use crate::writers::{Writer, Writers, lacks_schema};

/// Messages are prepared in groups, each of which is read as soon as its text is this long.
const GROUP_BYTES: usize = 1 << 20;

/// A longer run of NUL bytes within a file is text, so that it cannot pile up.
const HELD_BACK_NULS_MAX: usize = 64 << 10;

/// Prepared messages, each at the index that it has in the slab that arrived.
#[derive(Default)]
pub(crate) struct Group {
    pub contents: Slab,
    pub text: Slab,
    /// The messages that could not be prepared. Tombstones stand in their places.
    pub faults: Vec<(usize, Fault)>,
}

impl Group {
    /// Frees what one huge message has left.
    pub fn shrink(&mut self) {
        for slab in [&mut self.contents, &mut self.text] {
            slab.clear();
            slab.shrink_to(4 * GROUP_BYTES);
        }
    }
}

pub(crate) struct Preparer {
    pub wrapping: Wrapping,
    pub charset: Charset,
    limits: Limits,
    /// The reader of typed values takes any bytes, and checks their length itself.
    is_typed: bool,
    /// An XML document is checked to its end before any of its records is read.
    is_xml: bool,
    /// Whether a registry's framing stands before the text.
    is_framed: bool,
    /// Whether the reader parses the text, rather than take it as one value.
    is_parsed: bool,
    /// C programs often send a string with its terminator, or a whole buffer that is padded with it.
    drops_nul: bool,
}

impl Preparer {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let format = &settings.format;
        let kind = format.kind();
        let is_parsed = !kind.is_typed() && !kind.is_whole_message();
        let separator = format.field_separator.as_deref().unwrap_or_default();
        Ok(Self {
            wrapping: Wrapping::new(settings),
            charset: Charset::new(format)?,
            limits: settings.limits,
            is_typed: kind.is_typed(),
            is_framed: kind == FormatType::JsonFromRegistry,
            is_xml: kind == FormatType::Xml,
            is_parsed,
            drops_nul: is_parsed && crate::format::delimited::unescape(separator) != "\0",
        })
    }

    fn unwraps(&self, slab: &Slab) -> bool {
        (!self.wrapping.is_none() || self.is_framed) && !slab.is_unwrapped
    }

    /// Whether every message is its own text.
    pub fn is_ready(&self, slab: &Slab) -> bool {
        if self.unwraps(slab) {
            return false;
        }
        let is_ready = |index| self.is_plain_text(slab.message(index));
        self.is_typed
            || (slab.byte_len() <= self.limits.message_bytes && (0..slab.len()).all(is_ready))
    }

    #[inline]
    fn is_plain_text(&self, message: &[u8]) -> bool {
        self.charset.of(message).is_utf8()
            && Compression::of_bytes(message).is_none()
            && message.last() != Some(&0)
    }

    /// Whether a file that starts with these bytes can only be read as a whole.
    pub fn needs_whole(&self, start: &[u8]) -> bool {
        let is_wrapped = !self.wrapping.is_none() || Compression::of_bytes(start).is_some();
        self.is_typed || self.is_xml || self.is_framed || is_wrapped
    }

    /// Fills `group` with the messages from `first` on, and returns the index after its last.
    pub fn fill(&self, slab: &Slab, writers: &Writers, first: usize, group: &mut Group) -> usize {
        group.contents.clear();
        group.text.clear();
        for _ in 0..first {
            group.contents.push(b"");
            group.text.push(b"");
        }
        let mut tombstones = Vec::new();
        let mut index = first;
        while index < slab.len() && group.text.byte_len() + group.contents.byte_len() < GROUP_BYTES
        {
            if let Err(fault) = self.add(slab, index, writers.get(index), group) {
                group.faults.push((index, fault));
                group.text.push(b"");
                tombstones.push(index);
            } else if slab.is_tombstone(index) || (self.is_typed && slab.message(index).is_empty())
            {
                tombstones.push(index);
            }
            index += 1;
        }
        group.text.was_wrapped = self.unwraps(slab);
        group.text.set_tombstones(tombstones.into_iter());
        index
    }

    /// Adds the message's content, and then its text unless there is a fault.
    fn add(
        &self,
        slab: &Slab,
        index: usize,
        writer: Option<&Writer>,
        group: &mut Group,
    ) -> Result<(), Fault> {
        let message = slab.message(index);
        group.contents.push_with(|out| {
            if message.len() > self.limits.message_bytes {
                return Err(self.limits.message_too_long());
            }
            if self.unwraps(slab) {
                return self.unwrap(message, writer, out);
            }
            out.extend_from_slice(message);
            Ok(())
        })?;
        let content = group.contents.message(index);
        // As text it would fall apart into several rejects, which no replay could put together.
        if self.is_parsed
            && let Some(compression) = Compression::of_bytes(content)
        {
            return Err(compression.unexpected());
        }
        self.push_text(content, self.charset.of(content), true, &mut group.text);
        Ok(())
    }

    fn unwrap(
        &self,
        message: &[u8],
        writer: Option<&Writer>,
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let start = out.len();
        self.wrapping.unwrap(message, out)?;
        if !self.is_framed || message.is_empty() {
            return Ok(());
        }
        match writer {
            Some(Ok((_, prefix_len))) => {
                out.drain(start..out.len().min(start + prefix_len));
                Ok(())
            }
            Some(Err(fault)) => Err(fault.clone()),
            None => Err(lacks_schema()),
        }
    }

    /// Adds `content` to `text` as a message. Unless `is_last` is set, more of it is to come.
    pub fn push_text(&self, content: &[u8], charset: Charset, is_last: bool, text: &mut Slab) {
        text.push_with(|bytes| {
            let start = bytes.len();
            charset.decode(content, is_last, bytes);
            if !self.drops_nul {
                return;
            }
            // Those that may yet turn out to end the message are held back too.
            let nuls = bytes[start..].iter().rev().take_while(|&&byte| byte == 0);
            let count = nuls.count();
            if is_last || count <= HELD_BACK_NULS_MAX {
                bytes.truncate(bytes.len() - count);
            }
        });
    }
}

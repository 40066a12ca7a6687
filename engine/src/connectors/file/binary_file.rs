//! Reads a file of Avro or Kura as messages.
//!
//! An Avro container gives a message for each record, and any other file is one message.

use std::io::{Cursor, Read};
use std::sync::Arc;

use geosluice_parse::avro::{CONTAINER_MAGIC, ContainerHeader, Schema};
use geosluice_parse::{FormatType, Settings};

use super::container::{Container, read_at_most};
use crate::error::{Doing, Result};
use crate::runtime::parcel::Parcel;

const HEADER_BYTES_MAX: usize = 4 << 20;

enum BinaryContents {
    Container(Container),
    /// The one message, until it is taken.
    Message(Option<Vec<u8>>),
}

pub struct BinaryFile {
    name: String,
    contents: BinaryContents,
}

impl BinaryFile {
    pub fn open(mut reader: Box<dyn Read>, name: &str, settings: &Settings) -> Result<Self> {
        let doing = format!("cannot read {name}");
        let mut head = read_at_most(&mut reader, HEADER_BYTES_MAX).or_fail(&doing)?;
        let is_container =
            settings.format.kind() == FormatType::Avro && head.starts_with(CONTAINER_MAGIC);
        let contents = if is_container {
            let header = ContainerHeader::read(&head).or_fail(&doing)?;
            let blocks = Box::new(Cursor::new(head.split_off(header.len)).chain(reader));
            BinaryContents::Container(
                Container::new(header, blocks, settings.limits).or_fail(&doing)?,
            )
        } else {
            // One byte past the limit lets the decoder see that the message is too long.
            let room = (settings.limits.message_bytes + 1).saturating_sub(head.len());
            head.extend(read_at_most(reader, room).or_fail(&doing)?);
            BinaryContents::Message(Some(head))
        };
        Ok(Self {
            name: name.into(),
            contents,
        })
    }

    pub fn schema(&self) -> Option<&Arc<Schema>> {
        match &self.contents {
            BinaryContents::Container(container) => Some(&container.schema),
            BinaryContents::Message(_) => None,
        }
    }

    /// Adds from one to `messages_max` messages to an empty parcel, or none at the file's end.
    ///
    /// They are all of one block, so the records before a damaged block are delivered before it is reported.
    pub fn fill(&mut self, parcel: &mut Parcel, messages_max: u64) -> Result<()> {
        match &mut self.contents {
            BinaryContents::Message(message) => {
                if let Some(message) = message.take() {
                    push(parcel, &message);
                }
            }
            BinaryContents::Container(container) => {
                let doing = format_args!("cannot read {}", self.name);
                if !container.advance().or_fail(doing)? {
                    return Ok(());
                }
                while !parcel.is_full()
                    && (parcel.values.len() as u64) < messages_max
                    && let Some(record) = container.next_record()
                {
                    push(parcel, record);
                }
            }
        }
        Ok(())
    }
}

fn push(parcel: &mut Parcel, message: &[u8]) {
    parcel.values.push(message);
    parcel.manifest.envelopes.push_plain(None);
}

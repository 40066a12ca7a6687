//! Reads a file into parcels, the batches of undecoded messages that a lane works on.
//!
//! Most files are one long message, and each parcel holds its next piece. An Avro container gives one message for each
//! record. In either case an empty parcel with `is_last` ends the file.

use std::io::{ErrorKind, Read};
use std::sync::Arc;

use geosluice_parse::{Fault, FormatType, Settings};

use super::binary_file::BinaryFile;
use super::container::read_at_most;
use super::input::Input;
use crate::error::{Doing, Result};
use crate::runtime::envelope::Channel;
use crate::runtime::parcel::{PARCEL_BYTES, Parcel};

pub struct FileReader {
    name: Arc<str>,
    contents: Contents,
}

enum Contents {
    Text {
        bytes: Box<dyn Read>,
        buffer: Vec<u8>,
    },
    /// A compressed file that is damaged. It gives one parcel, with its start.
    Unreadable(Box<dyn Read>, Fault),
    Binary {
        file: BinaryFile,
        records_read: u64,
        /// So many records at the start are left out.
        skipped: u64,
    },
}

impl FileReader {
    /// The first `skipped` records are left out here if the file is binary. In text, only the decoder can count them.
    pub fn open(mut input: Input, settings: &Settings, skipped: u64) -> Result<Self> {
        let name: Arc<str> = input.path.to_string_lossy().into();
        if let Some(fault) = input.find_fault(&settings.limits)? {
            let contents = Contents::Unreadable(input.into_stored_bytes()?, fault);
            return Ok(Self { name, contents });
        }
        let bytes = input.into_reader()?;
        let kind = settings.format.kind();
        let contents = if kind.is_avro() || kind == FormatType::Kura {
            Contents::Binary {
                file: BinaryFile::open(bytes, &name, settings)?,
                records_read: 0,
                skipped,
            }
        } else {
            let buffer = vec![0; PARCEL_BYTES];
            Contents::Text { bytes, buffer }
        };
        Ok(Self { name, contents })
    }

    /// Fills an empty parcel. It stays empty if all that was read is left out.
    pub fn fill(&mut self, parcel: &mut Parcel) -> Result<()> {
        let envelopes = &mut parcel.manifest.envelopes;
        envelopes.set_channel(Channel::File(Arc::clone(&self.name)));
        match &mut self.contents {
            Contents::Text { bytes, buffer } => {
                let len =
                    read_some(bytes, buffer).or_fail(format_args!("cannot read {}", self.name))?;
                envelopes.push_plain(None);
                parcel.values.push(&buffer[..len]);
                parcel.is_last = len == 0;
            }
            Contents::Unreadable(bytes, fault) => {
                let start = read_at_most(bytes, PARCEL_BYTES)
                    .or_fail(format_args!("cannot read {}", self.name))?;
                envelopes.push_plain(None);
                parcel.values.push(&start);
                parcel.file_fault = Some(fault.clone());
                parcel.is_last = true;
            }
            Contents::Binary {
                file,
                records_read,
                skipped,
            } => {
                let left_to_skip = skipped.saturating_sub(*records_read);
                let most = if left_to_skip > 0 {
                    left_to_skip
                } else {
                    u64::MAX
                };
                parcel.manifest.first_record = Some(*records_read + 1);
                parcel.container_schema = file.schema().cloned();
                file.fill(parcel, most)?;
                *records_read += parcel.values.len() as u64;
                if parcel.values.is_empty() {
                    parcel.is_last = true;
                } else if left_to_skip > 0 {
                    parcel.clear();
                }
            }
        }
        Ok(())
    }
}

/// Returns 0 only at the file's end.
fn read_some(bytes: &mut dyn Read, buffer: &mut [u8]) -> std::io::Result<usize> {
    loop {
        match bytes.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            other => return other,
        }
    }
}

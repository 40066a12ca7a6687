//! Recognises how a sample's messages are wrapped, and their format.

use geosluice_parse::FormatType;
use geosluice_parse::infer::{Sample, detect_format};

use crate::decode::Decoding;
use crate::decode::registry::Framing;
use crate::error::Result;
use crate::observe::log;
use crate::support::retry::retry_briefly;

/// Sets the keys `compression`, `type` and `strip_bytes`, where the feed leaves them open and the sample needs them.
pub fn recognise(decoding: &mut Decoding, sample: &Sample) -> Result<()> {
    if decoding.format().compression.is_none() && decoding.format().kind() != FormatType::Kura {
        decoding.settings.format.compression = sample.unwrapped(&decoding.settings).compression();
    }
    if decoding.format().kind.is_some() {
        return Ok(());
    }
    let contents = sample.unwrapped(&decoding.settings);
    decoding.settings.format.kind = detect_format(&contents, &decoding.settings);
    let framings = decoding.framings(sample);
    let filled_count = contents
        .messages
        .iter()
        .filter(|message| !message.bytes.is_empty())
        .count();
    let Some((framing, subject)) = framings
        .first()
        .filter(|_| 10 * framings.len() >= 9 * filled_count)
    else {
        return Ok(());
    };

    if decoding.has_registry()? {
        let registry = decoding.open_registry()?;
        let kind = retry_briefly(|| registry.format_of(framing.id, subject.as_deref()))?;
        decoding.settings.format.kind = kind.or(decoding.format().kind);
        return Ok(());
    }
    if decoding.format().kind.is_none() {
        read_framed_text(decoding, contents, framing)?;
    }
    Ok(())
}

/// Without the registry, only JSON can be read.
fn read_framed_text(
    decoding: &mut Decoding,
    mut contents: Sample,
    framing: &Framing,
) -> Result<()> {
    let advice = "give its address with --set registry.url=URL";
    for message in &mut contents.messages {
        message.bytes.drain(..framing.len.min(message.bytes.len()));
    }
    let kind = detect_format(&contents, &decoding.settings).filter(|kind| kind.is_json());
    let format = &mut decoding.settings.format;
    if kind.is_none() || format.compression.is_some() {
        let message = format!(
            "the data is binary and starts like a Schema Registry message; if it uses a \
             registry, {advice}, or else set this key"
        );
        return Err(decoding.context.file.error("format.type", message));
    }
    format.kind = kind;
    format.strip_bytes = Some(format.strip_bytes.unwrap_or(0) + framing.len);
    log::warn(format_args!(
        "each message starts with a Schema Registry id, which is stripped; to get the fields \
         from the registry, {advice}"
    ));
    Ok(())
}

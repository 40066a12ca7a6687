//! What the targets share.

use geosluice_parse::{Decoded, Decoder, Field, Format, Settings, Slab, Stream, ddl};

pub fn settings(format: Format, fields: &str) -> Settings {
    with_fields(format, ddl::fields(fields).unwrap())
}

pub fn with_fields(format: Format, fields: Vec<Field>) -> Settings {
    let mut settings = Settings {
        format,
        now: 1_800_000_000,
        ..Settings::default()
    };
    settings.definition.fields = fields;
    settings
}

/// The text before the first line end, and the rest.
pub fn first_line(data: &[u8]) -> (String, &[u8]) {
    let end = data
        .iter()
        .position(|&byte| byte == b'\n')
        .unwrap_or(data.len());
    (
        String::from_utf8_lossy(&data[..end]).into(),
        data.get(end + 1..).unwrap_or_default(),
    )
}

fn count(decoded: &Decoded, counts: &mut (usize, usize)) -> Result<(), ()> {
    decoded
        .events
        .columns()
        .iter()
        .for_each(|column| column.to_data().validate_full().unwrap());
    *counts = (
        counts.0 + decoded.events.num_rows(),
        counts.1 + decoded.rejects().count(),
    );
    Ok(())
}

/// How many events and rejects the messages give, unless the settings are refused.
pub fn decode(settings: &Settings, messages: &[&[u8]]) -> Option<(usize, usize)> {
    let mut slab = Slab::default();
    let mut counts = (0, 0);
    messages.iter().for_each(|message| slab.push(message));
    Decoder::new(settings)
        .ok()?
        .decode(&mut slab, |decoded| count(&decoded, &mut counts))
        .ok()
        .map(|()| counts)
}

/// The same for a file that comes in pieces.
pub fn stream(settings: &Settings, file: &[u8], piece_bytes: usize) -> Option<(usize, usize)> {
    let mut decoder = Decoder::new(settings).ok()?;
    let mut stream = Stream::default();
    let mut counts = (0, 0);
    let mut pieces = file.chunks(piece_bytes).chain([&[][..]]);
    pieces
        .try_for_each(|piece| {
            stream.push(&mut decoder, piece, |decoded| count(&decoded, &mut counts))
        })
        .ok()
        .map(|()| counts)
}

/// A value among many takes the vector path, and one alone does not. Both must agree, with no effect on a neighbour.
pub fn assert_alike_alone_and_repeated(settings: &Settings, message: &[u8]) {
    let Some((events, rejects)) = decode(settings, &[message]) else {
        return;
    };
    assert_eq!(
        decode(settings, &[message; 12]),
        Some((12 * events, 12 * rejects))
    );
}

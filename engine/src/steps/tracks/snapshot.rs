//! The stored form of a table of tracks. It is part of version 1 of the state log.
//!
//! A snapshot is one or more pieces. Each has a header, and then items up to its end:
//!
//! | Part | Holds |
//! |---|---|
//! | Header | The clock and its origin; the names and types of the alerts' fields; the WKTs of custom references |
//! | Item | A track's id, and a flag that is false if the track is forgotten. If not: its time, repeat, `seen_at` and state. |

use geosluice_parse::geometry::Reference;

use super::clock::Clock;
use super::rule::Remembered;
use super::table::{Table, Track};
use super::wire::{Reader, Writer};
use crate::error::Result;

const PIECE_BYTES: usize = 1 << 20;

/// `fields` describes the alerts' fields.
pub fn save<State: Remembered>(
    table: &mut Table<State>,
    fields: &str,
    is_full: bool,
    take: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut piece = Vec::new();
    write_header(table.clock, fields, &mut Writer(&mut piece));
    let header_len = piece.len();
    let mut take_if_full = |piece: &mut Vec<u8>| -> Result<()> {
        if piece.len() - header_len >= PIECE_BYTES {
            take(piece)?;
            piece.truncate(header_len);
        }
        Ok(())
    };
    let (forgotten, tracks) = table.changes(is_full);
    for key in forgotten {
        let mut out = Writer(&mut piece);
        out.bytes(key.as_bytes());
        out.flag(false);
        take_if_full(&mut piece)?;
    }
    for track in tracks {
        write_track(track, &mut Writer(&mut piece));
        take_if_full(&mut piece)?;
    }
    table.clear_changes();
    take(&piece)
}

fn write_header(clock: Clock, fields: &str, out: &mut Writer) {
    out.integer(clock.now);
    out.flag(clock.origin.is_some());
    out.integer(clock.origin.unwrap_or(0));
    out.bytes(fields.as_bytes());
    // A remembered geometry has only the number of its reference.
    let references = Reference::all_custom();
    out.count(references.len());
    for reference in references {
        out.bytes(reference.to_string().as_bytes());
    }
}

fn write_track<State: Remembered>(track: &Track<State>, out: &mut Writer) {
    out.bytes(track.key.as_bytes());
    out.flag(true);
    out.integer(track.time);
    out.count(track.repeat as usize);
    out.integer(track.seen_at);
    track.state.write(out);
}

/// `adopt` is shown each track, and gives its deadline. Returns `None` if the piece is damaged.
pub fn load<State: Remembered>(
    table: &mut Table<State>,
    fields: &str,
    piece: &[u8],
    adopt: impl Fn(&mut Track<State>) -> i64,
) -> Option<()> {
    let mut input = Reader(piece);
    table.clock.now = input.integer()?;
    let has_origin = input.flag()?;
    table.clock.origin = Some(input.integer()?).filter(|_| has_origin);
    let has_same_fields = input.text()? == fields;
    for _ in 0..input.count()? {
        Reference::parse(input.text()?).ok()?;
    }
    while !input.is_empty() {
        let key = input.bytes()?;
        let slot = table.slot_of(key, table.hash(key));
        if !input.flag()? {
            table.forget(slot);
            continue;
        }
        let track = table.change(slot);
        track.is_vacant = false;
        track.time = input.integer()?;
        track.repeat = input.count()? as u32;
        track.seen_at = input.integer()?;
        track.state = State::read(&mut input)?;
        if !has_same_fields {
            track.state.drop_fields();
        }
        let deadline = adopt(track);
        table.timers.set(slot as usize, deadline);
    }
    table.sweep();
    table.clear_changes();
    Some(())
}

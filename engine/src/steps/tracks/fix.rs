//! An event's place among those of its track.

/// Tells an event from all others of its track, and is the same whenever the event is read.
#[derive(Debug, Clone, Copy)]
pub struct Stamp {
    /// In Unix microseconds.
    pub time: i64,
    /// How many events of the track had this very time before it.
    pub repeat: u32,
}

/// An event that is not late.
#[derive(Debug, Clone, Copy)]
pub struct Fix {
    pub row: usize,
    pub stamp: Stamp,
    /// The track's event before it, if it has had one.
    pub previous: Option<Stamp>,
}

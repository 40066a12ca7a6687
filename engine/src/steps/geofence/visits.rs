//! What a `geofence` step remembers of a track: where it was last, and which fences it is in.

use std::sync::Arc;

use crate::steps::tracks::{Reader, Remembered, Sighting, Writer};

#[derive(Clone)]
pub struct Visit {
    /// The fence's id, which outlasts a change of the fences.
    pub fence: Arc<String>,
    /// In Unix microseconds.
    pub entered_at: i64,
    /// Whether it has lasted for the step's `dwell`.
    pub has_dwelt: bool,
}

/// A track's visits, in the order of their fences' ids. Most tracks have at most one, which needs no allocation.
#[derive(Clone, Default)]
pub enum Visits {
    #[default]
    None,
    One(Visit),
    Many(Box<[Visit]>),
}

impl Visits {
    #[inline]
    pub fn as_slice(&self) -> &[Visit] {
        match self {
            Self::None => &[],
            Self::One(visit) => std::slice::from_ref(visit),
            Self::Many(visits) => visits,
        }
    }

    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [Visit] {
        match self {
            Self::None => &mut [],
            Self::One(visit) => std::slice::from_mut(visit),
            Self::Many(visits) => visits,
        }
    }

    pub fn has(&self, fence: &Arc<String>) -> bool {
        self.as_slice()
            .binary_search_by(|visit| visit.fence.cmp(fence))
            .is_ok()
    }
}

impl From<Vec<Visit>> for Visits {
    fn from(mut visits: Vec<Visit>) -> Self {
        if visits.len() > 1 {
            return Self::Many(visits.into());
        }
        visits.pop().map_or(Self::None, Self::One)
    }
}

#[derive(Clone, Default)]
pub struct Whereabouts {
    pub last: Sighting,
    pub visits: Visits,
}

impl Remembered for Whereabouts {
    fn write(&self, out: &mut Writer) {
        self.last.write(out);
        out.count(self.visits.as_slice().len());
        for visit in self.visits.as_slice() {
            out.bytes(visit.fence.as_bytes());
            out.integer(visit.entered_at);
            out.flag(visit.has_dwelt);
        }
    }

    fn read(input: &mut Reader) -> Option<Self> {
        let last = Sighting::read(input)?;
        let mut visits = Vec::new();
        for _ in 0..input.count()? {
            visits.push(Visit {
                fence: Arc::new(input.text()?.to_owned()),
                entered_at: input.integer()?,
                has_dwelt: input.flag()?,
            });
        }
        Some(Self {
            last,
            visits: visits.into(),
        })
    }

    fn drop_fields(&mut self) {
        self.last.drop_fields();
    }
}

//! Compares the fences that hold an event with its track's visits, and raises exits, crosses, enters and dwells.

use std::sync::Arc;

use super::logged::read_fences;
use super::visits::{Visit, Visits, Whereabouts};
use crate::error::Result;
use crate::runtime::state::StepTable;
use crate::steps::fences::{FenceIndex, FenceSet, Locator};
use crate::steps::table::Live;
use crate::steps::tracks::{Alert, AlertKind, EventColumns, Fix, Raiser, Rule, Stamp};

pub struct VisitRule {
    pub live: Arc<Live<FenceSet>>,
    pub kinds: Vec<AlertKind>,
    /// In microseconds.
    pub dwell: Option<i64>,
    /// In metres.
    pub margin: f64,
    pub enters_on_first_fix: bool,
}

/// An event among the fences.
pub struct Located<'a> {
    pub fix: Fix,
    pub columns: &'a EventColumns,
    pub fences: &'a FenceSet,
    /// The fences that hold it.
    pub held: &'a [FenceIndex],
    pub locator: &'a mut Locator,
}

impl<'a> Located<'a> {
    fn geometry(&self) -> &'a [u8] {
        self.columns
            .geometry(self.fix.row)
            .expect("only an event with a geometry is of use")
    }

    /// Whether it is in just the fences of these visits. After a change of the fences it says no once.
    #[inline]
    fn stays_in(&self, visits: &[Visit]) -> bool {
        let is_same =
            |(visit, &fence): (&Visit, _)| Arc::ptr_eq(&visit.fence, self.fences.id(fence));
        visits.len() == self.held.len() && visits.iter().zip(self.held).all(is_same)
    }

    fn raise(&self, kind: AlertKind, fence: &str, since: Option<i64>, alerts: &mut Raiser) {
        alerts.raise(Alert {
            kind,
            stamp: self.fix.stamp,
            fence: Some(fence),
            since,
            sighting: &self.columns.sighting(self.fix.row),
        });
    }
}

impl Rule for VisitRule {
    type State = Whereabouts;

    const TYPE: &str = "geofence";

    fn end(&self, track: &Whereabouts, last: Stamp, alerts: &mut Raiser) {
        if !self.raises(AlertKind::Exit) {
            return;
        }
        for visit in track.visits.as_slice() {
            alerts.raise(Alert {
                kind: AlertKind::Exit,
                stamp: last,
                fence: Some(&visit.fence),
                since: Some(visit.entered_at),
                sighting: &track.last,
            });
        }
    }

    /// A loaded visit shares its id with the fence, and not with a copy of its own.
    fn adopt(&self, track: &mut Whereabouts) {
        for visit in track.visits.as_mut_slice() {
            let fences = self.live.current();
            if let Some(fence) = fences.find(&visit.fence) {
                visit.fence = Arc::clone(fences.id(fence));
            }
        }
    }

    fn newest_table(&self) -> Option<Arc<dyn StepTable>> {
        Some(self.live.current())
    }

    fn read_table(&self, bytes: &[u8]) -> Result<Option<Arc<dyn StepTable>>> {
        read_fences(bytes)
    }
}

impl VisitRule {
    #[inline]
    fn raises(&self, kind: AlertKind) -> bool {
        self.kinds.contains(&kind)
    }

    #[inline]
    pub fn take(&self, mut event: Located, track: &mut Whereabouts, alerts: &mut Raiser) {
        if event.stays_in(track.visits.as_slice()) {
            if self.raises(AlertKind::Cross) {
                self.raise_crosses(&mut event, track, alerts);
            }
        } else {
            self.change_visits(&mut event, track, alerts);
        }
        if let Some(dwell) = self.dwell {
            for visit in track.visits.as_mut_slice() {
                if !visit.has_dwelt && event.fix.stamp.time - visit.entered_at >= dwell {
                    visit.has_dwelt = true;
                    event.raise(
                        AlertKind::Dwell,
                        &visit.fence,
                        Some(visit.entered_at),
                        alerts,
                    );
                }
            }
        }
        event.columns.update(&mut track.last, event.fix.row);
    }

    #[inline(never)]
    fn change_visits(&self, event: &mut Located, track: &mut Whereabouts, alerts: &mut Raiser) {
        let mut visits = Vec::with_capacity(event.held.len());
        for visit in track.visits.as_slice() {
            match self.fence_that_keeps(event, visit) {
                Some(fence) => visits.push(Visit {
                    fence: Arc::clone(event.fences.id(fence)),
                    ..*visit
                }),
                None if self.raises(AlertKind::Exit) => {
                    event.raise(
                        AlertKind::Exit,
                        &visit.fence,
                        Some(visit.entered_at),
                        alerts,
                    );
                }
                None => {}
            }
        }
        if self.raises(AlertKind::Cross) {
            self.raise_crosses(event, track, alerts);
        }
        let is_announced = event.fix.previous.is_some() || self.enters_on_first_fix;
        for &fence in event.held {
            let id = event.fences.id(fence);
            if track.visits.has(id) {
                continue;
            }
            if is_announced && self.raises(AlertKind::Enter) {
                event.raise(AlertKind::Enter, id, None, alerts);
            }
            visits.push(Visit {
                fence: Arc::clone(id),
                entered_at: event.fix.stamp.time,
                has_dwelt: false,
            });
        }
        visits.sort_by(|one, other| one.fence.cmp(&other.fence));
        track.visits = Visits::from(visits);
    }

    /// The visit's fence, if it is still there and the event is in it or within the margin.
    fn fence_that_keeps(&self, event: &mut Located, visit: &Visit) -> Option<FenceIndex> {
        let fences = event.fences;
        if let Ok(index) = event
            .held
            .binary_search_by(|&fence| fences.id(fence).cmp(&visit.fence))
        {
            return Some(event.held[index]);
        }
        if self.margin == 0.0 {
            return None;
        }
        let fence = fences.find(&visit.fence)?;
        Some(fence).filter(|_| {
            event
                .locator
                .is_near(fences, fence, event.geometry(), self.margin)
        })
    }

    #[inline(never)]
    fn raise_crosses(&self, event: &mut Located, track: &Whereabouts, alerts: &mut Raiser) {
        let mut crossed = Vec::new();
        track.last.with_geometry(|from| {
            if let Some(from) = from {
                event
                    .locator
                    .crossed(event.fences, from, event.geometry(), &mut crossed);
            }
        });
        for fence in crossed {
            // Within the margin, a track has not left yet.
            let id = event.fences.id(fence);
            if !track.visits.has(id) {
                event.raise(AlertKind::Cross, id, None, alerts);
            }
        }
    }
}

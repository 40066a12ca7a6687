//! Bounds what the map costs a feed that has more tracks than the map shows.
//!
//! While all tracks fit, every event is indexed. Once they do not, only so many are in each second, and the last of the
//! others wait for the next. If any were passed over, no track is known to be current, so the index starts again from
//! those that waited. Either way, a track is never shown at a position that a later event has replaced.

use arrow_array::RecordBatch;

use super::RecentBatches;
use super::index::TrackIndex;
use super::keys::{Keyed, Keyer};

const INDEXED_ROWS_A_SECOND: usize = 250_000;
const DEFERRED_ROWS_MAX: usize = 10_000;
const DEFERRED_BYTES_MAX: usize = 8 << 20;

#[derive(Default)]
pub struct LatestEvents {
    pub index: TrackIndex,
    rows_this_second: usize,
    deferred: RecentBatches,
    has_passed_over: bool,
}

impl LatestEvents {
    /// Returns `false` if the batch is to be added now.
    pub fn defer(&mut self, events: &RecordBatch) -> bool {
        self.rows_this_second += events.num_rows();
        if !self.index.is_capped() || self.rows_this_second <= INDEXED_ROWS_A_SECOND {
            return false;
        }
        self.has_passed_over |= self
            .deferred
            .push(events, DEFERRED_ROWS_MAX, DEFERRED_BYTES_MAX);
        true
    }

    pub fn add(&mut self, keyed: &Keyed, now: i64) {
        self.index.add(keyed, now);
    }

    pub fn tick(&mut self, keyer: &Keyer, now: i64) {
        self.rows_this_second = 0;
        self.index.allow_eviction();
        if std::mem::take(&mut self.has_passed_over) {
            self.index.clear();
        }
        let deferred = std::mem::take(&mut self.deferred);
        for keyed in deferred.batches().filter_map(|events| keyer.key(events)) {
            self.index.add(&keyed, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use arrow_array::{ArrayRef, BinaryArray, Int64Array, StringArray, TimestampMicrosecondArray};
    use arrow_schema::{Field, Schema};
    use geosluice_parse::geometry::{Reference, wkb};
    use geosluice_parse::{Tag, schema};

    use super::super::TRACKS_MAX;
    use super::*;

    const MINUTE: i64 = 60_000_000;
    const NOW: i64 = 1_000_000 * MINUTE;

    /// Numbers its events from 0.
    #[derive(Default)]
    struct Feed {
        keyer: Keyer,
        latest: LatestEvents,
        sent: i64,
        padding_bytes: usize,
    }

    impl Feed {
        fn send(&mut self, events: &[(String, Option<i64>)]) {
            let numbers = self.sent..self.sent + events.len() as i64;
            self.sent = numbers.end;
            let mut point = wkb::point_2d(1.0, 2.0, Reference::WGS84).to_vec();
            point.extend(vec![0; self.padding_bytes]);
            let columns: Vec<ArrayRef> = vec![
                Arc::new(StringArray::from_iter_values(
                    events.iter().map(|event| &event.0),
                )),
                Arc::new(Int64Array::from_iter_values(numbers)),
                Arc::new(TimestampMicrosecondArray::from_iter(
                    events.iter().map(|event| event.1),
                )),
                Arc::new(BinaryArray::from_iter_values(events.iter().map(|_| &point))),
            ];
            let field =
                |at: usize| Field::new(at.to_string(), columns[at].data_type().clone(), true);
            let fields = vec![
                schema::with_tag(field(0), Some(Tag::TrackId)),
                field(1),
                schema::with_tag(field(2), Some(Tag::TimeStart)),
                schema::with_tag(
                    schema::geometry_field("3", Reference::WGS84),
                    Some(Tag::Geometry),
                ),
            ];
            let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).unwrap();
            if !self.latest.defer(&batch) {
                self.latest.add(&self.keyer.key(&batch).unwrap(), NOW);
            }
        }

        /// The number of the event that is shown of each track.
        fn shown(&mut self) -> BTreeMap<String, i64> {
            self.latest.tick(&self.keyer, NOW);
            let mut shown = BTreeMap::new();
            for batch in self.latest.index.rows() {
                let ids = batch.columns.column(0).as_string::<i32>();
                let numbers = batch.columns.column(1).as_primitive::<Int64Type>();
                for (row, _) in batch.rows {
                    assert!(
                        shown
                            .insert(ids.value(row).into(), numbers.value(row))
                            .is_none()
                    );
                }
            }
            shown
        }
    }

    fn id(number: usize) -> String {
        format!("{number:0width$}", width = number % 20)
    }

    #[test]
    fn each_track_shows_its_latest_event_whatever_the_batches() {
        for seed in 0..4 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut feed = Feed::default();
            let mut expected = BTreeMap::<String, (i64, i64)>::new();
            for _ in 0..1500 {
                let mut events = Vec::new();
                for number in feed.sent..feed.sent + rng.i64(1..40) {
                    let track = id(rng.usize(..TRACKS_MAX));
                    let time = NOW - rng.i64(0..5) * MINUTE;
                    let known = expected.entry(track.clone()).or_insert((time, number));
                    *known = (time, number).max(*known);
                    events.push((track, Some(time)));
                }
                feed.send(&events);
            }
            let expected = expected.into_iter().map(|(id, (_, number))| (id, number));
            assert!(feed.shown() == expected.collect(), "seed {seed}");
            assert!(!feed.latest.index.is_capped());
        }
    }

    #[test]
    fn an_event_from_the_future_or_with_no_time_does_not_freeze_its_track() {
        let mut feed = Feed::default();
        let times = [Some(-9), Some(60), Some(-8), Some(-20), None, Some(-7)];
        for (minutes, shown) in times.into_iter().zip([0, 1, 2, 2, 4, 5]) {
            feed.send(&[("a".into(), minutes.map(|minutes| NOW + minutes * MINUTE))]);
            assert_eq!(feed.shown()["a"], shown);
        }
    }

    #[test]
    fn past_the_cap_silent_tracks_make_room_and_none_is_outdated() {
        let mut feed = Feed::default();
        let old: Vec<_> = (0..=TRACKS_MAX)
            .map(|track| (id(track), Some(NOW - 60 * MINUTE)))
            .collect();
        feed.send(&old);
        assert!(feed.shown().len() == TRACKS_MAX && feed.latest.index.is_capped());
        feed.send(&[("new".into(), Some(NOW))]);
        assert!(feed.shown().contains_key("new"));

        let mut rng = fastrand::Rng::with_seed(1);
        let mut last = BTreeMap::new();
        for _ in 0..2 * INDEXED_ROWS_A_SECOND / 5000 {
            let events: Vec<_> = (0..5000)
                .map(|_| (id(rng.usize(..20_000)), Some(NOW)))
                .collect();
            last.extend(events.iter().map(|event| event.0.clone()).zip(feed.sent..));
            feed.send(&events);
        }
        let shown = feed.shown();
        assert_eq!(shown.len(), TRACKS_MAX);
        assert!(shown.iter().all(|(id, number)| last[id] == *number));
    }

    #[test]
    fn large_events_lower_the_cap() {
        let mut feed = Feed {
            padding_bytes: 1 << 20,
            ..Feed::default()
        };
        for track in 0..100 {
            feed.send(&[(id(track), Some(NOW))]);
        }
        assert!((1..=24).contains(&feed.shown().len()) && feed.latest.index.is_capped());
    }
}

//! Makes the CSV reports of the demo's vessels, with a silence or a bad record now and then.
//!
//! It has no clock or I/O of its own: the caller says what time it is.

use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::route::{Route, Voyage};

/// Vessels move this many times as fast as the speed that they report, or the map would seem to stand still.
pub const TIME_LAPSE: f64 = 10.0;

/// The lengths of these lists have no common factor, so the first 72 names differ.
const FIRST_WORDS: [&str; 8] = [
    "Amber", "Cobalt", "Silver", "Coral", "Indigo", "Saffron", "Jade", "Russet",
];
const SECOND_WORDS: [&str; 9] = [
    "Petrel", "Gannet", "Tern", "Fulmar", "Skua", "Curlew", "Plover", "Avocet", "Dunlin",
];

/// The first bad records come sooner, so that each kind is seen early.
const DAMAGE_INTERVAL_MAX: Duration = Duration::from_secs(15);

pub struct Traffic {
    vessels: Vec<Vessel>,
    /// The indexes of the vessels that take turns to fall silent.
    unreliable: Vec<usize>,
    gap: Duration,
    next_vessel: usize,
    damaged_count: u32,
    next_damage_at: Duration,
}

struct Vessel {
    name: String,
    kind: String,
    voyage: Voyage,
}

pub struct Report<'a> {
    pub vessel: &'a str,
    pub line: String,
}

impl Traffic {
    /// The caller will ask for `rate` reports a second.
    pub fn new(rate: u32) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut vessels = Vec::new();
        let mut unreliable = Vec::new();
        for route in Route::all() {
            for index in 0..route.vessels {
                if route.falls_silent {
                    unreliable.push(vessels.len());
                }
                vessels.push(Vessel {
                    name: vessel_name(vessels.len()),
                    kind: route.kind.clone(),
                    voyage: route.voyage(index, &mut rng),
                });
            }
        }
        let report_interval_seconds = (vessels.len() as u64).div_ceil(rate.into());
        Self {
            vessels,
            unreliable,
            gap: Duration::from_secs(2 + 3 * report_interval_seconds),
            next_vessel: 0,
            damaged_count: 0,
            next_damage_at: Duration::from_secs(1),
        }
    }

    pub fn vessel_count(&self) -> usize {
        self.vessels.len()
    }

    /// A silence longer than this is a gap. One bad record does not make one, at any rate.
    pub fn gap(&self) -> Duration {
        self.gap
    }

    /// The report of the next vessel in turn, `elapsed` after the start, with the time `now`.
    pub fn next_report(&mut self, elapsed: Duration, now: Timestamp) -> Report<'_> {
        if self.silent_vessel(elapsed) == Some(self.next_vessel) {
            self.take_turn();
        }
        let index = self.take_turn();
        let mut fields = self.vessels[index].fields(elapsed, now);
        if elapsed >= self.next_damage_at {
            damage(&mut fields, self.damaged_count);
            self.damaged_count += 1;
            let interval = Duration::from_secs(self.damaged_count.into());
            self.next_damage_at = elapsed + interval.min(DAMAGE_INTERVAL_MAX);
        }
        Report {
            vessel: &self.vessels[index].name,
            line: fields.join(",") + "\n",
        }
    }

    fn take_turn(&mut self) -> usize {
        let index = self.next_vessel;
        self.next_vessel = (index + 1) % self.vessels.len();
        index
    }

    /// Time is divided into rounds of six gaps. Early in each, another vessel is silent for the length of two.
    fn silent_vessel(&self, elapsed: Duration) -> Option<usize> {
        let gaps = elapsed.div_duration_f64(self.gap);
        if !(0.4..2.4).contains(&(gaps % 6.0)) {
            return None;
        }
        let round = (gaps / 6.0) as usize;
        Some(self.unreliable[round % self.unreliable.len()])
    }
}

fn vessel_name(index: usize) -> String {
    let first = FIRST_WORDS[index % FIRST_WORDS.len()];
    let second = SECOND_WORDS[index % SECOND_WORDS.len()];
    format!("{first} {second}")
}

impl Vessel {
    /// In the order of the definition in `feed.toml`.
    fn fields(&self, elapsed: Duration, now: Timestamp) -> Vec<String> {
        let minutes = elapsed.as_secs_f64() * TIME_LAPSE / 60.0;
        let fix = self.voyage.fix_after(minutes);
        vec![
            self.name.clone(),
            format!("{now:.3}"),
            format!("{:.5}", fix.position.lon),
            format!("{:.5}", fix.position.lat),
            format!("{:.1}", fix.knots),
            format!("{}", fix.heading as u32),
            self.kind.clone(),
            fix.status.to_owned(),
        ]
    }
}

/// Gives a report the next of four faults that real feeds have.
fn damage(fields: &mut Vec<String>, damaged_count: u32) {
    const TIME: usize = 1;
    const LATITUDE: usize = 3;
    const KNOTS: usize = 4;
    match damaged_count % 4 {
        // AIS sends this for an unknown latitude.
        0 => fields[LATITUDE] = "91".into(),
        1 => fields[KNOTS] += " kn",
        2 => fields[TIME] = "0000-00-00T00:00:00Z".into(),
        _ => fields.truncate(LATITUDE),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_week_later_all_vessels_report_from_the_bay_and_one_falls_silent() {
        let mut traffic = Traffic::new(100);
        let week = Duration::from_secs(7 * 24 * 3600);
        let mut counts = BTreeSet::new();
        for second in 0..30 {
            let elapsed = week + Duration::from_secs(second);
            let mut names = BTreeSet::new();
            for _ in 0..100 {
                let report = traffic.next_report(elapsed, Timestamp::UNIX_EPOCH);
                let lon: f64 = report
                    .line
                    .split(',')
                    .nth(2)
                    .unwrap()
                    .trim()
                    .parse()
                    .unwrap();
                assert!((-5.52..-5.25).contains(&lon), "{}", report.line);
                names.insert(report.vessel.to_owned());
            }
            counts.insert(names.len());
        }
        let all = traffic.vessel_count();
        assert_eq!(counts, BTreeSet::from([all - 1, all]));
    }
}

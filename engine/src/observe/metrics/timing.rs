//! Records durations, such as latencies, in a histogram that threads share.

use std::sync::Mutex;
use std::time::Duration;

use hdrhistogram::Histogram;

/// All durations that a [`Timing`] had recorded at one moment.
#[derive(Debug, Clone)]
pub struct Times {
    pub micros: Histogram<u64>,
    pub sum_seconds: f64,
}

impl Times {
    pub fn millis_at(&self, quantile: f64) -> f64 {
        self.micros.value_at_quantile(quantile) as f64 / 1000.0
    }
}

#[derive(Debug)]
pub struct Timing(Mutex<Times>);

impl Default for Timing {
    fn default() -> Self {
        const HOUR_MICROS: u64 = 3_600_000_000;
        Self(Mutex::new(Times {
            micros: Histogram::new_with_max(HOUR_MICROS, 2).expect("the bounds are valid"),
            sum_seconds: 0.0,
        }))
    }
}

impl Timing {
    /// Records `count` things that each took `time`.
    pub fn record(&self, time: Duration, count: u64) {
        let mut times = self.0.lock().unwrap();
        times
            .micros
            .saturating_record_n(time.as_micros() as u64, count);
        times.sum_seconds += time.as_secs_f64() * count as f64;
    }

    pub fn get(&self) -> Times {
        self.0.lock().unwrap().clone()
    }
}

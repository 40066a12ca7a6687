//! Divides rows into row groups that each cover a small area and a short time, so that readers can skip most of them.
//!
//! In the order of their arrival, every row group would cover the whole fleet. So the rows are halved again and again,
//! as in a k-d tree. Within a row group they keep their order.

use arrow_array::{BinaryArray, TimestampMicrosecondArray};
use geosluice_parse::geometry::wkb;

pub const ROWS_MAX: usize = 50_000;
/// A median is taken of about this many rows.
const SAMPLE_ROWS: usize = 256;

/// Each row's x, y and time. A row that lacks one has NaN there, and an axis that all lack is empty.
#[derive(Default)]
pub struct Axes {
    x: Vec<f32>,
    y: Vec<f32>,
    time: Vec<f32>,
}

/// Where some rows can be halved along one axis.
struct Cut<'a> {
    values: &'a [f32],
    median: f32,
    /// The width of the middle half of the values, which a few strays do not change.
    spread: f32,
}

impl Axes {
    /// A line or a polygon counts as lying at its first position.
    pub fn new(
        geometries: Option<&BinaryArray>,
        times: Option<&TimestampMicrosecondArray>,
    ) -> Self {
        let mut axes = Self::default();
        for geometry in geometries.into_iter().flatten() {
            let position = geometry.and_then(|geometry| match wkb::as_point(geometry) {
                Some((position, _)) => Some(position),
                None => wkb::read(geometry).0.first_position(),
            });
            axes.x
                .push(position.map_or(f32::NAN, |position| position[0] as f32));
            axes.y
                .push(position.map_or(f32::NAN, |position| position[1] as f32));
        }
        if let Some(times) = times {
            // A float is precise enough only for times that count from one nearby.
            let origin = times.iter().flatten().next_back().unwrap_or(0);
            let since_origin =
                |time: Option<i64>| time.map_or(f32::NAN, |time| (time - origin) as f32);
            axes.time = times.iter().map(since_origin).collect();
        }
        axes
    }

    pub fn divide(&self, rows: Vec<u32>) -> Vec<Vec<u32>> {
        let mut groups = Vec::new();
        self.divide_into(rows, 0, &mut groups);
        groups
    }

    fn divide_into(&self, rows: Vec<u32>, depth: usize, groups: &mut Vec<Vec<u32>>) {
        if rows.len() <= ROWS_MAX {
            groups.push(rows);
            return;
        }
        for half in self.halve(rows, depth) {
            self.divide_into(half, depth + 1, groups);
        }
    }

    /// Every third cut is by time, and the others are across the longer side of the area.
    fn halve(&self, mut rows: Vec<u32>, depth: usize) -> [Vec<u32>; 2] {
        let mut cuts: Vec<_> = [&self.x, &self.y]
            .into_iter()
            .filter_map(|axis| Cut::find(axis, &rows))
            .collect();
        cuts.sort_by(|a, b| b.spread.total_cmp(&a.spread));
        if let Some(by_time) = Cut::find(&self.time, &rows) {
            let rank = if depth % 3 == 1 { 0 } else { cuts.len() };
            cuts.insert(rank, by_time);
        }
        if let Some(halves) = cuts.iter().find_map(|cut| cut.apply(&rows)) {
            return halves;
        }
        let later = rows.split_off(rows.len() / 2);
        [rows, later]
    }
}

impl<'a> Cut<'a> {
    fn find(values: &'a [f32], rows: &[u32]) -> Option<Self> {
        // Evenly spaced rows could all be of the few vehicles whose turn it is.
        let mut rng = fastrand::Rng::with_seed(0);
        let picks = std::iter::repeat_with(|| rows[rng.usize(..rows.len())]).take(SAMPLE_ROWS);
        let mut sample: Vec<f32> = picks
            .filter_map(|row| values.get(row as usize).copied())
            .collect();
        sample.retain(|value| !value.is_nan());
        sample.sort_by(f32::total_cmp);
        Some(Self {
            values,
            median: *sample.get(sample.len() / 2)?,
            spread: sample[sample.len() * 3 / 4] - sample[sample.len() / 4],
        })
    }

    /// `None` if one side would get almost all rows, as when most have the same value.
    fn apply(&self, rows: &[u32]) -> Option<[Vec<u32>; 2]> {
        let value_of = |row: u32| self.values[row as usize];
        let below = rows
            .iter()
            .filter(|&&row| value_of(row) < self.median)
            .count();
        // Rows at the median go to the side that needs them more.
        let limit = if below < rows.len() / 4 {
            self.median.next_up()
        } else {
            self.median
        };
        let mut halves = [
            Vec::with_capacity(rows.len()),
            Vec::with_capacity(rows.len()),
        ];
        for &row in rows {
            let is_below = value_of(row) < limit;
            halves[usize::from(!is_below)].push(row);
        }
        Some(halves).filter(|halves| halves.iter().all(|half| half.len() >= rows.len() / 8))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_cannot_be_told_apart_are_divided_in_their_order() {
        let count = 4 * ROWS_MAX;
        let axes = Axes {
            x: vec![1.0; count],
            y: vec![f32::NAN; count],
            time: Vec::new(),
        };
        let rows: Vec<_> = (0..count as u32).collect();
        let groups = axes.divide(rows.clone());
        assert_eq!(groups.len(), 4);
        assert_eq!(groups.concat(), rows);
    }
}

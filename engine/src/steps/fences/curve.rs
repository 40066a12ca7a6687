//! Measures between segments that are straight on a map, and so are curves on the Earth.
//!
//! A curve is taken for its chord, with a bound on how far it strays from that. It is halved only while that bound
//! leaves an answer open, so a long edge is cheap and a small radius is still true.

use super::earth::Earth;
use super::plane::{Point, Segment};
use super::space::{Cuboid, Vector, along, distance, distance_between_segments};
use crate::support::prefetch::prefetch;

/// Distances are true to this share, or to `TOLERANCE_MIN` metres.
const TOLERANCE: f64 = 0.001;
const TOLERANCE_MIN: f64 = 1e-4;
/// A curve that strays further, in metres or as a share of its length, is too bent for its middle to show how much.
const SLACK_MAX: f64 = 500.0;
const SLACK_SHARE_MAX: f64 = 0.1;
/// These end the halving where a map is torn, so that the slack does not shrink.
const FIRST_HALVINGS_MAX: u32 = 12;
const HALVINGS_MAX: u32 = 48;

#[derive(Clone, Copy)]
pub struct Curve {
    on_map: Segment,
    ends: [Vector; 2],
    /// No point of it is further from its chord, in metres.
    slack: f64,
}

impl Curve {
    pub fn point(on_map: Point, in_space: Vector) -> Self {
        Self {
            on_map: [on_map; 2],
            ends: [in_space; 2],
            slack: 0.0,
        }
    }

    /// Appends a segment as curves that are nearly straight. Gives `None` if any of it is off the map.
    pub fn push_all(segment: Segment, earth: &mut Earth, out: &mut Vec<Self>) -> Option<()> {
        let from = earth.place(segment[0])?;
        if segment[0] == segment[1] {
            out.push(Self::point(segment[0], from));
            return Some(());
        }
        let ends = [from, earth.place(segment[1])?];
        Self::new(segment, ends, earth)?.push_straightened(FIRST_HALVINGS_MAX, earth, out)
    }

    fn new(on_map: Segment, ends: [Vector; 2], earth: &mut Earth) -> Option<Self> {
        let middle = earth.place(midpoint(on_map))?;
        Some(Self {
            on_map,
            ends,
            slack: 2.0 * distance(middle, along(ends, 0.5)),
        })
    }

    fn push_straightened(
        self,
        halvings: u32,
        earth: &mut Earth,
        out: &mut Vec<Self>,
    ) -> Option<()> {
        let length = distance(self.ends[0], self.ends[1]);
        let slack_max = (length * SLACK_SHARE_MAX).clamp(TOLERANCE_MIN, SLACK_MAX);
        if self.slack <= slack_max || halvings == 0 {
            out.push(self);
            return Some(());
        }
        for half in self.halves(earth)? {
            half.push_straightened(halvings - 1, earth, out)?;
        }
        Some(())
    }

    fn halves(&self, earth: &mut Earth) -> Option<[Self; 2]> {
        let on_map = midpoint(self.on_map);
        let middle = earth.place(on_map)?;
        Some([
            Self::new([self.on_map[0], on_map], [self.ends[0], middle], earth)?,
            Self::new([on_map, self.on_map[1]], [middle, self.ends[1]], earth)?,
        ])
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.ends[0]);
        prefetch(&self.slack);
    }

    /// The middle of its chord.
    pub fn middle(&self) -> Vector {
        along(self.ends, 0.5)
    }

    pub fn cuboid(&self) -> Cuboid {
        Cuboid::around(self.ends, self.slack)
    }

    /// So many smaller cuboids, which hold it together.
    pub fn cuboids(&self, count: usize) -> impl Iterator<Item = Cuboid> {
        let cut = move |index: usize| along(self.ends, index as f64 / count as f64);
        (0..count).map(move |index| Cuboid::around([cut(index), cut(index + 1)], self.slack))
    }

    /// Whether a straight line of at most `reach` metres joins the two.
    pub fn is_within(&self, other: &Self, reach: f64, earth: &mut Earth) -> bool {
        self.is_within_after(other, reach, HALVINGS_MAX, earth)
    }

    fn is_within_after(&self, other: &Self, reach: f64, halvings: u32, earth: &mut Earth) -> bool {
        let apart = distance_between_segments(self.ends, other.ends);
        let slack = self.slack + other.slack;
        let is_settled = (apart - reach).abs() > slack;
        if is_settled || slack <= (reach * TOLERANCE).max(TOLERANCE_MIN) || halvings == 0 {
            return apart <= reach;
        }
        let [bent, straight] = if self.slack > other.slack {
            [self, other]
        } else {
            [other, self]
        };
        let Some(halves) = bent.halves(earth) else {
            return apart <= reach;
        };
        let is_within = |half: &Self| straight.is_within_after(half, reach, halvings - 1, earth);
        halves.iter().any(is_within)
    }
}

fn midpoint([from, to]: Segment) -> Point {
    [from[0].midpoint(to[0]), from[1].midpoint(to[1])]
}

//! Asks a set of fences about points, segments and shapes that are in its own reference.
//!
//! Each question has two halves. The grid of areas answers for polygons, exactly. For radii, the grid of surroundings
//! names the fences that are close, and their outlines measure.

use super::curve::Curve;
use super::earth::{Earth, boxes_around, in_space};
use super::grid::sort_from;
use super::part::Part;
use super::plane::{Bounds, Point, Segment};
use super::{FenceIndex, FenceSet};

/// It serves any set of fences in one reference.
pub struct Search {
    pub earth: Earth,
    /// These two are only kept for their memory.
    candidates: Vec<FenceIndex>,
    curves: Vec<Curve>,
}

impl Search {
    pub fn new(earth: Earth) -> Self {
        Self {
            earth,
            candidates: Vec::new(),
            curves: Vec::new(),
        }
    }

    /// Whether a point is at longitude 180, where it has a place on both edges of the map.
    #[inline]
    pub fn is_on_seam(&self, point: Point) -> bool {
        point[0].abs() == 180.0 && self.earth.is_in_degrees()
    }

    /// Appends the fences that an event's parts intersect, in order and each once.
    pub fn intersecting(&mut self, fences: &FenceSet, parts: &[Part], out: &mut Vec<FenceIndex>) {
        let start = out.len();
        let mut sorted_len = 0;
        for part in parts {
            self.holding(fences, part.first_point(), out);
            if part.is_polygon {
                fences.anchors.within(&part.paths, out);
            }
            for segment in part.segments() {
                self.touching(fences, segment, out);
                // Each of many segments may find the same many fences.
                if out.len() - start > 2 * sorted_len {
                    sort_from(start, out);
                    sorted_len = out.len() - start;
                }
            }
        }
        sort_from(start, out);
    }

    /// Appends the fences that hold a point, in any order and perhaps repeated.
    pub fn holding(&mut self, fences: &FenceSet, point: Point, out: &mut Vec<FenceIndex>) {
        fences.areas.holding(point, out);
        if self.is_on_seam(point) {
            fences.areas.holding([-point[0], point[1]], out);
        }
        if !fences.surroundings.is_empty()
            && let Some(degrees) = self.earth.degrees(point)
        {
            self.candidates.clear();
            fences.surroundings.holding(degrees, &mut self.candidates);
            let curve = Curve::point(point, in_space(degrees));
            push_reaching(fences, &self.candidates, &curve, &mut self.earth, out);
        }
    }

    /// Appends the fences whose border a segment touches or whose radius reaches it, in any order and perhaps repeated.
    pub fn touching(&mut self, fences: &FenceSet, segment: Segment, out: &mut Vec<FenceIndex>) {
        fences.areas.touching(segment, out);
        if fences.surroundings.is_empty() {
            return;
        }
        self.find_candidates_along(fences, segment);
        for index in 0..self.candidates.len() {
            let fence = self.candidates[index];
            if self.reaches_curves(fences, fence, 0.0) {
                out.push(fence);
            }
        }
    }

    /// If it finds any, it also sets the segment's curves.
    fn find_candidates_along(&mut self, fences: &FenceSet, segment: Segment) {
        let grid = &fences.surroundings;
        self.candidates.clear();
        if self.earth.is_in_degrees() {
            grid.around(
                Bounds::of_segment(segment),
                Some(segment),
                &mut self.candidates,
            );
            if !self.candidates.is_empty() {
                self.set_curves(segment);
            }
        } else {
            self.set_curves(segment);
            for curve in &self.curves {
                for bounds in boxes_around(&curve.cuboid(), 0.0) {
                    grid.around(bounds, None, &mut self.candidates);
                }
            }
        }
        sort_from(0, &mut self.candidates);
    }

    /// Whether a segment comes within `margin` metres of a fence's points and edges, or of their radius.
    pub fn is_close(
        &mut self,
        fences: &FenceSet,
        fence: FenceIndex,
        segment: Segment,
        margin: f64,
    ) -> bool {
        self.set_curves(segment);
        self.reaches_curves(fences, fence, margin)
    }

    /// What is off the map is left out, since it is in no fence.
    fn set_curves(&mut self, segment: Segment) {
        self.curves.clear();
        Curve::push_all(segment, &mut self.earth, &mut self.curves);
    }

    fn reaches_curves(&mut self, fences: &FenceSet, fence: FenceIndex, margin: f64) -> bool {
        let outline = fences.outline(fence, &mut self.earth);
        let reaches = |curve| outline.reaches(curve, margin, &mut self.earth);
        self.curves.iter().any(reaches)
    }
}

/// Appends those of the candidates whose radius reaches a curve.
#[inline]
pub fn push_reaching(
    fences: &FenceSet,
    candidates: &[FenceIndex],
    curve: &Curve,
    earth: &mut Earth,
    out: &mut Vec<FenceIndex>,
) {
    let reaches = |&fence: &FenceIndex| fences.outline(fence, earth).reaches(curve, 0.0, earth);
    out.extend(candidates.iter().copied().filter(reaches));
}

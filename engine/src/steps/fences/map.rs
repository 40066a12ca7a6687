//! Brings events to the spatial reference of a set of fences.

use geosluice_parse::geometry::{Reference, ValueReprojector, wkb};

use super::earth::Earth;
use super::part::Part;
use super::plane::{Point, Segment};
use crate::observe::log;

/// A step from one edge of a projected map to the other is longer than this, in the map's unit, other than near a pole.
const JUMP_MIN: f64 = 5e6;
/// So often halved, a way across the map's edge is under a millimetre long.
const HALVINGS_MAX: u32 = 36;

pub struct Map {
    pub reference: Reference,
    reprojector: ValueReprojector,
    has_warned: bool,
}

impl Map {
    pub fn new(reference: Reference, skips_datum_shift: bool) -> Self {
        Self {
            reference,
            reprojector: ValueReprojector::new(reference, skips_datum_shift),
            has_warned: false,
        }
    }

    /// Where a value from a geometry column is, if it is a point that the map can show.
    #[inline]
    pub fn point(&mut self, value: &[u8]) -> Option<Point> {
        let ([x, y, _], source) = wkb::as_point(value)?;
        if source == self.reference {
            return Some([x, y]);
        }
        self.transform([x, y], source)
    }

    fn transform(&mut self, [x, y]: Point, source: Reference) -> Option<Point> {
        let Ok([x, y, _]) = self.reprojector.position([x, y, f64::NAN], source) else {
            self.warn_if_unreachable(source);
            return None;
        };
        Some([x, y])
    }

    /// The events' usual reference has been checked at the start, but a record may bring its own.
    fn warn_if_unreachable(&mut self, source: Reference) {
        if !self.has_warned
            && let Err(why) = self.reprojector.check_source(source)
        {
            log::warn(format_args!(
                "some events cannot be tested against the fences, and count as outside all of \
                 them: {why}"
            ));
            self.has_warned = true;
        }
    }

    /// The parts of a value from a geometry column, cut at longitude 180. It has none if any vertex is off the map.
    pub fn parts(&mut self, value: &[u8]) -> Vec<Part> {
        if wkb::as_point(value).is_some() {
            return self.point(value).map(Part::point).into_iter().collect();
        }
        let Ok(shape) = self.reprojector.shape(value) else {
            self.warn_if_unreachable(wkb::reference(value));
            return Vec::new();
        };
        Part::all_of(&shape, 0.0)
    }

    /// Appends the short way between two points of the map. It is straight, unless the map's edge is between them.
    pub fn short_way(&mut self, ends: Segment, earth: &mut Earth, out: &mut Vec<Segment>) {
        if earth.is_in_degrees() {
            push_in_degrees(ends, out);
        } else if is_jump(ends)
            && let Some(from) = earth.degrees(ends[0])
            && let Some(to) = earth.degrees(ends[1])
        {
            self.push_halved(ends, [from, unwrapped(to, from)], HALVINGS_MAX, out);
        } else {
            out.push(ends);
        }
    }

    /// Follows a way on the globe, and leaves out the bit where it jumps across the map.
    fn push_halved(
        &mut self,
        ends: Segment,
        degrees: Segment,
        halvings: u32,
        out: &mut Vec<Segment>,
    ) {
        if !is_jump(ends) {
            out.push(ends);
            return;
        }
        let [from, to] = degrees;
        let halfway = [from[0].midpoint(to[0]), from[1].midpoint(to[1])];
        if halvings > 0
            && let Some(middle) = self.transform(unwrapped(halfway, [0.0; 2]), Reference::WGS84)
        {
            self.push_halved([ends[0], middle], [from, halfway], halvings - 1, out);
            self.push_halved([middle, ends[1]], [halfway, to], halvings - 1, out);
        }
    }
}

fn is_jump([from, to]: Segment) -> bool {
    (to[0] - from[0]).abs() > JUMP_MIN
}

/// A way across 180 is drawn twice, so that it leaves the map on one side and enters it on the other.
fn push_in_degrees([from, to]: Segment, out: &mut Vec<Segment>) {
    if (to[0] - from[0]).abs() <= 180.0 {
        out.push([from, to]);
    } else {
        out.push([from, unwrapped(to, from)]);
        out.push([unwrapped(from, to), to]);
    }
}

/// The same place, with a longitude at most 180 degrees from that of `other`.
fn unwrapped([longitude, latitude]: Point, other: Point) -> Point {
    let eastward = longitude - other[0];
    if eastward.abs() <= 180.0 {
        return [longitude, latitude];
    }
    [longitude - 360.0_f64.copysign(eastward), latitude]
}

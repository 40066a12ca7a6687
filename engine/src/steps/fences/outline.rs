//! The points and edges of one fence on the Earth, in a tree of boxes. It measures radii and margins.

use super::curve::Curve;
use super::earth::{Earth, boxes_around, chord};
use super::part::Part;
use super::plane::Bounds;
use super::space::Cuboid;
use crate::support::prefetch::prefetch;

const LEAF_LEN_MAX: usize = 4;
/// Edges that span at most this many radii share one box on the map, so that few boxes overlap.
const RADII_PER_BOX: f64 = 4.0;

pub struct Outline {
    root: Option<Node>,
    stroke_count: usize,
    /// It is false if an edge has been left out, because it is off the map.
    pub is_complete: bool,
}

/// A piece of an edge, with the radius of its part.
#[derive(Clone, Copy)]
struct Stroke {
    curve: Curve,
    radius: f64,
}

struct Node {
    cuboid: Cuboid,
    /// The largest of its strokes'.
    radius: f64,
    content: Content,
}

enum Content {
    /// A circle is measured without another read from memory.
    One(Curve),
    Few(Box<[Stroke]>),
    Halves(Box<[Node; 2]>),
}

impl Outline {
    pub fn new(parts: &[Part], earth: &mut Earth) -> Self {
        let mut strokes = Vec::new();
        let mut curves = Vec::new();
        let mut is_complete = true;
        for part in parts {
            let radius = part.radius;
            for segment in part.segments() {
                is_complete &= Curve::push_all(segment, earth, &mut curves).is_some();
                strokes.extend(curves.drain(..).map(|curve| Stroke { curve, radius }));
            }
        }
        Self {
            stroke_count: strokes.len(),
            root: Node::new(&mut strokes),
            is_complete,
        }
    }

    /// Whether `curve` is at most `margin` metres beyond the radius of any part. A sum of zero reaches nothing.
    pub fn reaches(&self, curve: &Curve, margin: f64, earth: &mut Earth) -> bool {
        let mut search = Search {
            curve,
            cuboid: curve.cuboid(),
            margin,
            earth,
        };
        self.root.as_ref().is_some_and(|root| search.finds_in(root))
    }

    /// Asks for the memory that a search starts with.
    #[inline]
    pub fn prefetch(&self) {
        if let Some(root) = &self.root {
            prefetch(&root.radius);
            if let Content::One(curve) = &root.content {
                curve.prefetch();
            }
        }
    }

    /// Boxes in degrees that hold all that the radii reach. Long edges are cut up, as far as `spare_boxes` allows.
    pub fn boxes(&self, spare_boxes: usize) -> Vec<Bounds> {
        let pieces_max = spare_boxes / self.stroke_count.max(1);
        let mut boxes = Vec::new();
        let mut nodes: Vec<_> = self.root.iter().collect();
        while let Some(node) = nodes.pop() {
            let radius = node.radius;
            let is_wide = node.cuboid.diagonal() > RADII_PER_BOX * radius;
            match &node.content {
                _ if radius == 0.0 => {}
                Content::Halves(halves) if is_wide => nodes.extend(halves.iter()),
                Content::Few(strokes)
                    if is_wide && (pieces_max > 0 || are_scattered(strokes, node)) =>
                {
                    for stroke in strokes {
                        stroke.push_boxes(pieces_max, &mut boxes);
                    }
                }
                &Content::One(curve) => Stroke { curve, radius }.push_boxes(pieces_max, &mut boxes),
                _ => boxes.extend(boxes_around(&node.cuboid, chord(radius))),
            }
        }
        boxes
    }
}

/// Whether they lie far apart for their size, as the points of one fence may.
fn are_scattered(strokes: &[Stroke], node: &Node) -> bool {
    let sizes = strokes
        .iter()
        .map(|stroke| stroke.curve.cuboid().diagonal());
    node.cuboid.diagonal() > 2.0 * sizes.sum::<f64>()
}

impl Stroke {
    fn push_boxes(&self, pieces_max: usize, boxes: &mut Vec<Bounds>) {
        if self.radius == 0.0 {
            return;
        }
        let wanted = self.curve.cuboid().diagonal() / (RADII_PER_BOX * self.radius);
        for cuboid in self.curve.cuboids((wanted as usize).min(pieces_max).max(1)) {
            boxes.extend(boxes_around(&cuboid, chord(self.radius)));
        }
    }
}

impl Node {
    fn new(strokes: &mut [Stroke]) -> Option<Self> {
        let cuboids = strokes.iter().map(|stroke| stroke.curve.cuboid());
        let cuboid = cuboids.reduce(Cuboid::union)?;
        let radius = strokes
            .iter()
            .map(|stroke| stroke.radius)
            .fold(0.0, f64::max);
        let content = if let [stroke] = strokes {
            Content::One(stroke.curve)
        } else if strokes.len() <= LEAF_LEN_MAX {
            Content::Few((*strokes).into())
        } else {
            let axis = cuboid.longest_axis();
            let position = |stroke: &Stroke| stroke.curve.middle()[axis];
            let half = strokes.len() / 2;
            strokes.select_nth_unstable_by(half, |a, b| position(a).total_cmp(&position(b)));
            let (low, high) = strokes.split_at_mut(half);
            Content::Halves(Box::new([Self::new(low)?, Self::new(high)?]))
        };
        Some(Self {
            cuboid,
            radius,
            content,
        })
    }
}

struct Search<'a> {
    curve: &'a Curve,
    cuboid: Cuboid,
    margin: f64,
    earth: &'a mut Earth,
}

impl Search<'_> {
    fn finds_in(&mut self, node: &Node) -> bool {
        match &node.content {
            Content::One(curve) => self.is_reached_by(curve, node.radius),
            _ if self.distance_to(node) > chord(node.radius + self.margin) => false,
            Content::Few(strokes) => {
                let reaches = |stroke: &Stroke| self.is_reached_by(&stroke.curve, stroke.radius);
                strokes.iter().any(reaches)
            }
            Content::Halves(halves) => {
                let nearer =
                    usize::from(self.distance_to(&halves[1]) < self.distance_to(&halves[0]));
                self.finds_in(&halves[nearer]) || self.finds_in(&halves[1 - nearer])
            }
        }
    }

    fn distance_to(&self, node: &Node) -> f64 {
        self.cuboid.distance_to(&node.cuboid)
    }

    fn is_reached_by(&mut self, curve: &Curve, radius: f64) -> bool {
        let reach = chord(radius + self.margin);
        reach > 0.0 && self.curve.is_within(curve, reach, self.earth)
    }
}

//! Divides the plane into a quadtree, until each cell has no edges or few.
//!
//! Dividing does not always help: edges may coincide, or meet in one vertex. So each area has an *allowance*, the number
//! of edges that its cells may list in all. It is shared out as cells are divided, and a cell stays whole once its areas
//! cannot pay for its quarters. That keeps time and memory linear, and one area cannot use up another's share.

use std::ops::Range;

use super::super::plane::{Bounds, Point, Segment, path_crosses};
use super::border::{Border, Group};
use super::cell::{Cell, Label, Node};
use super::lattice::{Lattice, Square};
use super::lists::ListsBuilder;
use super::{Grid, pack};
use crate::support::huge_pages::back_with_huge_pages;

/// A cell with more edges is divided.
const EDGES_MAX: usize = 16;
/// So is one that is wider than this share of an area that it borders, so that most points meet no edge.
const WIDTH_SHARE_MAX: f64 = 1.0 / 24.0;
const ALLOWANCE_PER_EDGE: usize = 4;
/// An area of few edges needs more for each. All areas share this much, up to a limit for each.
const BONUS_IN_ALL: usize = 2 << 20;
const BONUS_MAX: usize = 2048;
/// Within these, each position fits in a `Cell`, also once the quadtree is packed.
const QUARTERS_MAX: usize = 60 << 20;
const WORDS_MAX: usize = 1 << 29;

#[derive(Default)]
pub struct GridBuilder {
    vertices: Vec<Point>,
    whole: Contents,
}

/// The edges in a square, area by area. An edge is the index of its first vertex.
#[derive(Default)]
struct Contents {
    shares: Vec<Share>,
    edges: Vec<u32>,
}

/// What one area has in a square.
#[derive(Clone)]
struct Share {
    label: Label,
    holds_corner: bool,
    area_width: f32,
    allowance: f32,
    edges: Range<u32>,
}

impl Contents {
    fn edges_of(&self, share: &Share) -> &[u32] {
        &self.edges[share.edges.start as usize..share.edges.end as usize]
    }
}

impl GridBuilder {
    /// Adds the area that closed rings enclose, by the even-odd rule. Several areas may have one label.
    pub fn add(&mut self, label: Label, rings: &[Vec<Point>]) {
        let first_edge = self.whole.edges.len() as u32;
        for ring in rings {
            let start = self.vertices.len() as u32;
            self.vertices.extend_from_slice(ring);
            self.whole
                .edges
                .extend(start..self.vertices.len() as u32 - 1);
        }
        self.whole.shares.push(Share {
            label,
            holds_corner: false,
            area_width: Bounds::of_points(rings.iter().flatten()).longer_side() as f32,
            allowance: 0.0,
            edges: first_edge..self.whole.edges.len() as u32,
        });
    }

    /// Gives `None` if the grid would take gigabytes.
    pub fn finish(mut self) -> Option<Grid> {
        let lattice = Lattice::new(Bounds::of_points(&self.vertices));
        let mut tree = Tree {
            vertices: &self.vertices,
            lattice: &lattice,
            quarters: Vec::new(),
            borders: Vec::new(),
            lists: ListsBuilder::default(),
        };
        tree.prepare(&mut self.whole);
        let root = tree.cell(lattice.whole(), self.whole, Cell::EMPTY)?;
        let (root, cells) = pack::pack(root, &tree.quarters);
        back_with_huge_pages(&cells);
        back_with_huge_pages(&tree.borders);
        back_with_huge_pages(&self.vertices);
        Some(Grid {
            root,
            cells,
            borders: tree.borders,
            lists: tree.lists.lists,
            lattice,
            vertices: self.vertices,
        })
    }
}

struct Tree<'a> {
    vertices: &'a [Point],
    lattice: &'a Lattice,
    /// The cells of the nodes, which all have one level.
    quarters: Vec<Cell>,
    borders: Vec<u32>,
    lists: ListsBuilder,
}

/// A quarter of a square, with the labels that cover it and did not cover the whole.
#[derive(Default)]
struct Quarter {
    contents: Contents,
    covering: Vec<Label>,
}

impl Tree<'_> {
    fn prepare(&self, whole: &mut Contents) {
        let corner = self.lattice.point([0, 0]);
        let from_outside = [[corner[0] - 1.0, corner[1]], corner];
        let bonus = (BONUS_IN_ALL / whole.shares.len().max(1)).min(BONUS_MAX);
        for index in 0..whole.shares.len() {
            let edges = whole.edges_of(&whole.shares[index]);
            let holds_corner = self.has_odd_crossings(from_outside, edges);
            let share = &mut whole.shares[index];
            share.holds_corner = holds_corner;
            share.allowance = (ALLOWANCE_PER_EDGE * share.edges.len() + bonus) as f32;
        }
    }

    /// `cover` has the labels that cover all of the square.
    fn cell(&mut self, square: Square, contents: Contents, cover: Cell) -> Option<Cell> {
        let word_count = self.borders.len() + self.lists.word_count();
        if self.quarters.len() > QUARTERS_MAX || word_count > WORDS_MAX {
            return None;
        }
        if contents.edges.is_empty() {
            return Some(cover);
        }
        let Some(quarters) = self.divide(square, &contents) else {
            let groups = contents.shares.iter().map(|share| Group {
                label: share.label,
                holds_corner: share.holds_corner,
                edges: contents.edges_of(share),
            });
            return Some(Border::write(cover, square.bits, groups, &mut self.borders));
        };
        drop(contents);
        let start = self.quarters.len();
        self.quarters.extend([Cell::EMPTY; 4]);
        for (index, mut quarter) in quarters.into_iter().enumerate() {
            let cover = self.lists.extend(cover, &mut quarter.covering);
            self.quarters[start + index] =
                self.cell(square.quarters()[index], quarter.contents, cover)?;
        }
        Some(Cell::node(Node { start, levels: 1 }))
    }

    /// Gives nothing if the square should stay whole.
    fn divide(&self, square: Square, contents: &Contents) -> Option<[Quarter; 4]> {
        let width = self.lattice.bounds_of(square).longer_side();
        let is_too_wide = |share: &Share| width > f64::from(share.area_width) * WIDTH_SHARE_MAX;
        let is_fine = contents.edges.len() <= EDGES_MAX && !contents.shares.iter().any(is_too_wide);
        if is_fine || square.bits == 0 {
            return None;
        }
        let bounds = square.quarters().map(|part| self.lattice.bounds_of(part));
        let mut quarters: [Quarter; 4] = Default::default();
        let mut allowance = 0.0;
        for share in &contents.shares {
            self.divide_share(share, contents.edges_of(share), &bounds, &mut quarters);
            allowance += f64::from(share.allowance);
        }
        if edge_count(&quarters) as f64 > allowance {
            return None;
        }
        Some(quarters)
    }

    fn divide_share(
        &self,
        share: &Share,
        edges: &[u32],
        bounds: &[Bounds; 4],
        quarters: &mut [Quarter; 4],
    ) {
        let starts = quarters.each_ref().map(|part| part.contents.edges.len());
        for &edge in edges {
            self.place_edge(edge, bounds, quarters);
        }
        let placed_count = edge_count(quarters) - starts.iter().sum::<usize>();
        for (index, quarter) in quarters.iter_mut().enumerate() {
            let path = [bounds[0].min, bounds[index].min];
            let is_flipped = index > 0 && self.has_odd_crossings(path, edges);
            let holds_corner = share.holds_corner != is_flipped;
            let edges = starts[index] as u32..quarter.contents.edges.len() as u32;
            if !edges.is_empty() {
                quarter.contents.shares.push(Share {
                    holds_corner,
                    allowance: share.allowance * edges.len() as f32 / placed_count as f32,
                    edges,
                    ..*share
                });
            } else if holds_corner {
                quarter.covering.push(share.label);
            }
        }
    }

    /// Adds an edge to the quarters that it passes through.
    fn place_edge(&self, edge: u32, bounds: &[Bounds; 4], quarters: &mut [Quarter; 4]) {
        let segment = self.segment(edge);
        let Bounds { min, max } = Bounds::of_segment(segment);
        let centre = bounds[3].min;
        let quarter_of =
            |[x, y]: Point| usize::from(x >= centre[0]) + 2 * usize::from(y >= centre[1]);
        let first = quarter_of(min);
        let last = quarter_of(max);
        if first == last {
            quarters[first].contents.edges.push(edge);
            return;
        }
        for index in first..=last {
            let is_in_box = index & first == first && index | last == last;
            if is_in_box && bounds[index].meets_line(segment) {
                quarters[index].contents.edges.push(edge);
            }
        }
    }

    fn has_odd_crossings(&self, path: Segment, edges: &[u32]) -> bool {
        let bounds = Bounds::of_segment(path);
        let mut is_odd = false;
        for &edge in edges {
            let segment = self.segment(edge);
            is_odd ^= bounds.overlaps(&Bounds::of_segment(segment)) && path_crosses(path, segment);
        }
        is_odd
    }

    fn segment(&self, edge: u32) -> Segment {
        super::segment(self.vertices, edge)
    }
}

fn edge_count(quarters: &[Quarter; 4]) -> usize {
    quarters.iter().map(|part| part.contents.edges.len()).sum()
}

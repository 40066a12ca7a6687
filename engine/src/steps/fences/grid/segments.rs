//! Finds the areas along a segment, or around a box.

use super::super::plane::{Bounds, Segment, segments_touch};
use super::border::Border;
use super::cell::Node;
use super::lattice::{Spot, Square};
use super::{Cell, Grid, Label, segment};

impl Grid {
    /// Appends the labels of the areas whose edges a segment touches, in any order and perhaps repeated.
    pub fn touching(&self, path: Segment, out: &mut Vec<Label>) {
        let start = out.len();
        self.visit(Bounds::of_segment(path), Some(path), &mut |cell| {
            if !cell.is_border() {
                return;
            }
            let touches = |&edge: &u32| segments_touch(path, segment(&self.vertices, edge));
            for group in Border::read(cell, &self.borders) {
                if out[start..].last() != Some(&group.label) && group.edges.iter().any(touches) {
                    out.push(group.label);
                }
            }
        });
    }

    /// Appends the label of each area that meets `bounds`, and `line` if there is one. It may add others that are close.
    pub fn around(&self, bounds: Bounds, line: Option<Segment>, out: &mut Vec<Label>) {
        let mut covers = Vec::new();
        self.visit(bounds, line, &mut |mut cell| {
            if cell.is_border() {
                let border = Border::read(cell, &self.borders);
                cell = border.cover;
                out.extend(border.map(|group| group.label));
            }
            if cell.is_plain() {
                self.lists.push_labels(cell, out);
            } else {
                covers.push(cell);
            }
        });
        // Many cells may have one long list.
        covers.sort_unstable();
        covers.dedup();
        for cover in covers {
            self.lists.push_labels(cover, out);
        }
    }

    /// Calls `each` with the cells that meet the box and the line, other than nodes.
    fn visit(&self, bounds: Bounds, line: Option<Segment>, each: &mut impl FnMut(Cell)) {
        if !self.lattice.bounds.overlaps(&bounds) {
            return;
        }
        let mut walk = Walk {
            grid: self,
            low: self.lattice.nearest_spot(bounds.min),
            high: self.lattice.nearest_spot(bounds.max),
            line,
            last: Cell::EMPTY,
            each,
        };
        walk.cell(self.root, self.lattice.whole());
    }
}

struct Walk<'a, Each> {
    grid: &'a Grid,
    /// The corners of the box.
    low: Spot,
    high: Spot,
    line: Option<Segment>,
    /// A table repeats a large cell, and those repeats are visited in a row.
    last: Cell,
    each: &'a mut Each,
}

impl<Each: FnMut(Cell)> Walk<'_, Each> {
    fn cell(&mut self, cell: Cell, square: Square) {
        if cell.is_node() {
            let node = cell.as_node();
            let cell_bits = square.bits - node.levels;
            self.block(node, cell_bits, self.narrowed(square, cell_bits));
        } else if cell != self.last {
            self.last = cell;
            (self.each)(cell);
        }
    }

    /// The smallest square within `square` that has all of the box, if `square` has it all.
    fn narrowed(&self, square: Square, bits_min: u32) -> Square {
        let differing = (self.low[0] ^ self.high[0]) | (self.low[1] ^ self.high[1]);
        let bits = (u64::BITS - differing.leading_zeros()).max(bits_min);
        if bits >= square.bits {
            return square;
        }
        Square {
            corner: self.low.map(|steps| steps >> bits << bits),
            bits,
        }
    }

    /// Visits a square of a node's cells, whose size is `cell_bits`.
    fn block(&mut self, node: Node, cell_bits: u32, square: Square) {
        if square.bits == cell_bits {
            let [column, row] = square.corner.map(|steps| steps >> cell_bits);
            self.cell(self.grid.cells[node.index(column, row)], square);
            return;
        }
        for quarter in square.quarters() {
            if self.meets(quarter) {
                self.block(node, cell_bits, quarter);
            }
        }
    }

    fn meets(&self, square: Square) -> bool {
        let overlaps = |axis: usize| {
            let start = square.corner[axis];
            start <= self.high[axis] && self.low[axis] < start + (1 << square.bits)
        };
        let meets_line = |line| self.grid.lattice.bounds_of(square).meets_line(line);
        overlaps(0) && overlaps(1) && self.line.is_none_or(meets_line)
    }
}

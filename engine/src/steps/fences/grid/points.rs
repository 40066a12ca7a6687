//! Finds the areas that hold a point.

use super::super::plane::{Point, is_beside, is_on, path_crosses};
use super::border::{Border, Group};
use super::{Cell, Grid, Label, segment};
use crate::support::prefetch::prefetch;

/// So many points are looked up together, in passes, so that their cache misses overlap.
pub const GROUP_LEN: usize = 256;

/// A point on its way down through the nodes.
#[derive(Clone, Copy, Default)]
struct Descent {
    row: u32,
    /// The size of its next cell, and where that is.
    bits: u32,
    index: usize,
}

impl Grid {
    /// Appends the labels of the areas that hold a point, in order and each once.
    pub fn holding(&self, point: Point, out: &mut Vec<Label>) {
        if !self.lattice.bounds.contains(point) {
            return;
        }
        let [x, y] = self.lattice.spot(point);
        let mut cell = self.root;
        let mut bits = self.lattice.bits;
        while cell.is_node() {
            let node = cell.as_node();
            bits -= node.levels;
            cell = self.cells[node.index(x >> bits, y >> bits)];
        }
        self.holding_in(cell, point, out);
    }

    /// Finds the cell of each point, for [`Self::holding_in`]. There are at most `GROUP_LEN`. A NaN is in no area.
    pub fn find_cells(&self, points: &[Point], cells: &mut [Cell; GROUP_LEN]) {
        let mut spots = [[0; 2]; GROUP_LEN];
        let mut descents = [Descent::default(); GROUP_LEN];
        let mut count = 0;
        // The lists of rows are kept without branches, since no processor could predict those.
        for (row, &point) in points.iter().enumerate() {
            let is_within = self.lattice.bounds.contains(point);
            spots[row] = self.lattice.spot(point);
            cells[row] = if is_within { self.root } else { Cell::EMPTY };
            descents[count].row = row as u32;
            descents[count].bits = self.lattice.bits;
            count += usize::from(cells[row].is_node());
        }
        while count > 0 {
            for descent in &mut descents[..count] {
                let node = cells[descent.row as usize].as_node();
                let [x, y] = spots[descent.row as usize];
                descent.bits -= node.levels;
                descent.index = node.index(x >> descent.bits, y >> descent.bits);
                prefetch(&self.cells[descent.index]);
            }
            for position in 0..std::mem::take(&mut count) {
                let descent = descents[position];
                let cell = self.cells[descent.index];
                cells[descent.row as usize] = cell;
                descents[count] = descent;
                count += usize::from(cell.is_node());
            }
        }
        self.prefetch_borders(&cells[..points.len()]);
    }

    fn prefetch_borders(&self, cells: &[Cell]) {
        let mut borders = [Cell::EMPTY; GROUP_LEN];
        let mut count = 0;
        for &cell in cells {
            borders[count] = cell;
            count += usize::from(cell.is_border());
        }
        for cell in &borders[..count] {
            prefetch(&self.borders[cell.start()]);
        }
        for &cell in &borders[..count] {
            for group in Border::read(cell, &self.borders) {
                prefetch(&self.vertices[group.edges[0] as usize]);
                prefetch(&self.vertices[group.edges[group.edges.len() - 1] as usize + 1]);
            }
        }
    }

    /// As [`Self::holding`], for a point whose cell is known.
    #[inline]
    pub fn holding_in(&self, cell: Cell, point: Point, out: &mut Vec<Label>) {
        let start = out.len();
        if cell.is_plain() {
            out.push(cell.0);
            out.truncate(start + usize::from(cell != Cell::EMPTY));
            return;
        }
        if cell.is_border() {
            self.holding_in_border(cell, point, out);
        } else {
            self.lists.push_labels(cell, out);
        }
        sort_from(start, out);
    }

    fn holding_in_border(&self, cell: Cell, point: Point, out: &mut Vec<Label>) {
        let border = Border::read(cell, &self.borders);
        let spot = self.lattice.spot(point);
        let corner = spot.map(|steps| steps >> border.bits << border.bits);
        let corner = self.lattice.point(corner);
        self.lists.push_labels(border.cover, out);
        for group in border {
            let holds = self.holds(&group, corner, point);
            out.push(group.label);
            out.truncate(out.len() - usize::from(!holds));
        }
    }

    #[inline]
    fn holds(&self, group: &Group, corner: Point, point: Point) -> bool {
        let path = [corner, point];
        let mut is_inside = group.holds_corner;
        for &edge in group.edges {
            let edge = segment(&self.vertices, edge);
            if is_beside(path, edge) {
                continue;
            }
            if is_on(edge, point) {
                return true;
            }
            is_inside ^= path_crosses(path, edge);
        }
        is_inside
    }
}

/// Sorts the labels from `start` on, and drops their repeats.
#[inline]
pub fn sort_from(start: usize, labels: &mut Vec<Label>) {
    if labels[start..].is_sorted_by(|a, b| a < b) {
        return;
    }
    labels[start..].sort_unstable();
    let mut end = start + 1;
    for index in start + 1..labels.len() {
        if labels[index] != labels[end - 1] {
            labels[end] = labels[index];
            end += 1;
        }
    }
    labels.truncate(end);
}

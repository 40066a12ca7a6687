//! Merges the levels of a quadtree into larger tables, so that a point needs few reads to reach its cell.
//!
//! A table takes as many levels as it can fill well enough. So dense regions get large tables and sparse ones small.

use super::cell::{Cell, Node};

/// A table may have this many times the cells of the quadtree's nodes that it replaces.
const GROWTH_MAX: usize = 4;
/// The root may have this many cells more, since there is only one.
const ROOT_BONUS: usize = 1 << 16;
const LEVELS_MAX: u32 = 11;

/// Returns the new root, and the cells of all tables.
pub fn pack(root: Cell, quarters: &[Cell]) -> (Cell, Vec<Cell>) {
    let mut packer = Packer {
        quarters,
        cells: Vec::new(),
    };
    (packer.pack(root, ROOT_BONUS), packer.cells)
}

struct Packer<'a> {
    quarters: &'a [Cell],
    cells: Vec<Cell>,
}

impl Packer<'_> {
    fn pack(&mut self, cell: Cell, bonus: usize) -> Cell {
        if !cell.is_node() {
            return cell;
        }
        let table = Node {
            start: self.cells.len(),
            levels: self.levels(cell, bonus),
        };
        let end = table.start + (1 << (2 * table.levels));
        self.cells.resize(end, Cell::EMPTY);
        self.fill(table, cell, [0, 0], table.levels);
        for index in table.start..end {
            self.cells[index] = self.pack(self.cells[index], 0);
        }
        Cell::node(table)
    }

    fn levels(&self, node: Cell, bonus: usize) -> u32 {
        let mut nodes = vec![node];
        let mut replaced = 0;
        for levels in 0..LEVELS_MAX {
            replaced += 4 * nodes.len();
            if nodes.is_empty() || 4 << (2 * levels) > GROWTH_MAX * replaced + bonus {
                return levels;
            }
            let below = nodes.iter().flat_map(|&node| self.quarters_of(node));
            nodes = below.filter(|cell| cell.is_node()).collect();
        }
        LEVELS_MAX
    }

    /// Writes a quadtree's cell to the table's cells that it covers, which are two to the power of `levels` on a side.
    fn fill(&mut self, table: Node, cell: Cell, [column, row]: [u64; 2], levels: u32) {
        if levels == 0 || !cell.is_node() {
            for row in row..row + (1 << levels) {
                self.cells[table.index(column, row)..][..1 << levels].fill(cell);
            }
            return;
        }
        let half = 1 << (levels - 1);
        for (index, quarter) in (0..).zip(self.quarters_of(cell)) {
            let corner = [column + index % 2 * half, row + index / 2 * half];
            self.fill(table, quarter, corner, levels - 1);
        }
    }

    fn quarters_of(&self, node: Cell) -> [Cell; 4] {
        let start = node.as_node().start;
        std::array::from_fn(|index| self.quarters[start + index])
    }
}

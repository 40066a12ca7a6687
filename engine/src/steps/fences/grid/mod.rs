//! An adaptive grid over labelled areas, which says exactly which of them hold a point or touch a segment.
//!
//! Most cells lie wholly inside or outside each area, and answer at once. A *border* cell lists its few edges, and knows
//! which areas hold its corner. A point is on the other side if the path from that corner crosses an odd number of edges.
//! A *node* is a table of smaller cells.
//!
//! | Module | Job |
//! |---|---|
//! | `lattice` | Whole-number coordinates |
//! | `cell`, `lists`, `border` | What is stored for a cell |
//! | `build`, `pack` | From areas to a quadtree, and from that to tables |
//! | `points`, `segments` | The questions |

mod border;
mod build;
mod cell;
mod lattice;
mod lists;
mod pack;
mod points;
mod segments;

pub use self::build::GridBuilder;
pub use self::cell::{Cell, Label};
use self::lattice::Lattice;
use self::lists::Lists;
pub use self::points::{GROUP_LEN, sort_from};
use super::plane::{Point, Segment};

pub struct Grid {
    lattice: Lattice,
    root: Cell,
    /// The cells of all nodes.
    cells: Vec<Cell>,
    lists: Lists,
    borders: Vec<u32>,
    vertices: Vec<Point>,
}

impl Grid {
    pub fn is_empty(&self) -> bool {
        self.root == Cell::EMPTY
    }
}

/// An edge is the index of its first vertex.
#[inline]
fn segment(vertices: &[Point], edge: u32) -> Segment {
    let ends = &vertices[edge as usize..][..2];
    [ends[0], ends[1]]
}

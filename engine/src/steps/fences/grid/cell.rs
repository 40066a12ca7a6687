//! What a grid knows of one cell, in 32 bits.

/// The number that an area was given. It is below `Cell::EMPTY`'s.
pub type Label = u32;

const TAG_SHIFT: u32 = 30;
const VALUE_MASK: u32 = (1 << TAG_SHIFT) - 1;
const LIST: u32 = 1;
const NODE: u32 = 2;
const BORDER: u32 = 3;
/// The low bits of a node's value hold its levels.
const LEVEL_BITS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(pub u32);

/// A square table of smaller cells, row by row.
#[derive(Clone, Copy)]
pub struct Node {
    /// Where its cells start. It is a multiple of four.
    pub start: usize,
    /// It has two to this power of cells on each side.
    pub levels: u32,
}

impl Cell {
    pub const EMPTY: Self = Self(VALUE_MASK);

    fn tagged(tag: u32, value: usize) -> Self {
        assert!(value < VALUE_MASK as usize, "the builder bounds a grid");
        Self(tag << TAG_SHIFT | value as u32)
    }

    /// One label covers it.
    pub fn single(label: Label) -> Self {
        Self::tagged(0, label as usize)
    }

    /// Several labels cover it.
    pub fn list(start: usize) -> Self {
        Self::tagged(LIST, start)
    }

    /// Edges pass through it.
    pub fn border(start: usize) -> Self {
        Self::tagged(BORDER, start)
    }

    pub fn node(node: Node) -> Self {
        Self::tagged(NODE, (node.start / 4) << LEVEL_BITS | node.levels as usize)
    }

    /// Whether it is empty or has a single label.
    #[inline]
    pub fn is_plain(self) -> bool {
        self.0 <= VALUE_MASK
    }

    #[inline]
    pub fn is_node(self) -> bool {
        self.0 >> TAG_SHIFT == NODE
    }

    #[inline]
    pub fn is_border(self) -> bool {
        self.0 >> TAG_SHIFT == BORDER
    }

    /// Where the words of a list or a border start.
    #[inline]
    pub fn start(self) -> usize {
        (self.0 & VALUE_MASK) as usize
    }

    #[inline]
    pub fn as_node(self) -> Node {
        Node {
            start: (self.start() >> LEVEL_BITS) * 4,
            levels: self.0 & ((1 << LEVEL_BITS) - 1),
        }
    }
}

impl Node {
    #[inline]
    pub fn index(self, column: u64, row: u64) -> usize {
        let mask = (1 << self.levels) - 1;
        self.start + ((row & mask) << self.levels | (column & mask)) as usize
    }
}

//! The record of a cell that edges pass through, as a run of words.
//!
//! ```text
//! the cell of the labels that cover it | its size in bits | the number of groups | group | group | ...
//! a group: label * 2 + 1 if the area holds the cell's corner | the number of edges | each edge's first vertex
//! ```

use super::cell::{Cell, Label};

pub struct Border<'a> {
    pub cover: Cell,
    pub bits: u32,
    groups_left: u32,
    words: &'a [u32],
}

/// The edges that one area has in a cell.
pub struct Group<'a> {
    pub label: Label,
    pub holds_corner: bool,
    pub edges: &'a [u32],
}

impl<'a> Border<'a> {
    pub fn write(
        cover: Cell,
        bits: u32,
        groups: impl ExactSizeIterator<Item = Group<'a>>,
        words: &mut Vec<u32>,
    ) -> Cell {
        let cell = Cell::border(words.len());
        words.extend([cover.0, bits, groups.len() as u32]);
        for group in groups {
            words.push(group.label << 1 | u32::from(group.holds_corner));
            words.push(group.edges.len() as u32);
            words.extend_from_slice(group.edges);
        }
        cell
    }

    #[inline]
    pub fn read(cell: Cell, words: &'a [u32]) -> Self {
        let (head, words) = words[cell.start()..].split_at(3);
        Self {
            cover: Cell(head[0]),
            bits: head[1],
            groups_left: head[2],
            words,
        }
    }
}

impl<'a> Iterator for Border<'a> {
    type Item = Group<'a>;

    #[inline]
    fn next(&mut self) -> Option<Group<'a>> {
        self.groups_left = self.groups_left.checked_sub(1)?;
        let (head, words) = self.words.split_at(2);
        let (edges, rest) = words.split_at(head[1] as usize);
        self.words = rest;
        Some(Group {
            label: head[0] >> 1,
            holds_corner: head[0] & 1 == 1,
            edges,
        })
    }
}

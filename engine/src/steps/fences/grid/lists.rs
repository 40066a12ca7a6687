//! The lists of labels that cover cells.
//!
//! A list is its length, the cell that holds its further labels, and its own labels in order. Short lists are whole and
//! shared. A long one links to that of the larger cell around it, so that nested areas do not take quadratic memory.

use std::collections::HashMap;

use super::cell::{Cell, Label};

const WHOLE_LEN_MAX: usize = 8;

#[derive(Default)]
pub struct Lists {
    words: Vec<u32>,
}

impl Lists {
    /// Appends the labels of a cell that is neither a node nor a border, perhaps out of order or twice.
    #[inline]
    pub fn push_labels(&self, mut cell: Cell, out: &mut Vec<Label>) {
        while !cell.is_plain() {
            let (labels, rest) = self.link(cell);
            // Most lists are too short for a call to `memcpy` to pay.
            for &label in labels {
                out.push(label);
            }
            cell = rest;
        }
        if cell != Cell::EMPTY {
            out.push(cell.0);
        }
    }

    #[inline]
    fn link(&self, cell: Cell) -> (&[Label], Cell) {
        let words = &self.words[cell.start()..];
        (&words[2..][..words[0] as usize], Cell(words[1]))
    }

    fn is_short(&self, cell: Cell) -> bool {
        if cell.is_plain() {
            return true;
        }
        let (labels, rest) = self.link(cell);
        rest == Cell::EMPTY && labels.len() < WHOLE_LEN_MAX
    }

    fn add(&mut self, labels: &[Label], rest: Cell) -> Cell {
        let cell = Cell::list(self.words.len());
        self.words.extend([labels.len() as u32, rest.0]);
        self.words.extend_from_slice(labels);
        cell
    }
}

#[derive(Default)]
pub struct ListsBuilder {
    pub lists: Lists,
    shared: HashMap<Vec<Label>, Cell, foldhash::fast::FixedState>,
}

impl ListsBuilder {
    pub fn word_count(&self) -> usize {
        self.lists.words.len()
    }

    /// The cell that has `labels` and those of `outer`.
    pub fn extend(&mut self, outer: Cell, labels: &mut Vec<Label>) -> Cell {
        if labels.is_empty() {
            return outer;
        }
        if labels.len() > WHOLE_LEN_MAX || !self.lists.is_short(outer) {
            return self.lists.add(labels, outer);
        }
        self.lists.push_labels(outer, labels);
        labels.sort_unstable();
        labels.dedup();
        if let [label] = labels[..] {
            return Cell::single(label);
        }
        if let Some(&cell) = self.shared.get(labels) {
            return cell;
        }
        let cell = self.lists.add(labels, Cell::EMPTY);
        self.shared.insert(labels.clone(), cell);
        cell
    }
}

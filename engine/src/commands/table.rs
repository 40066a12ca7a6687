//! Lays text out in columns for a terminal.

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

pub struct Table<const COLUMNS: usize> {
    aligns: [Align; COLUMNS],
    /// The first has the headings.
    rows: Vec<[String; COLUMNS]>,
}

/// Escapes what a terminal would act on or hide, such as control characters and changes of direction.
pub fn printable(text: &str) -> String {
    let escaped = text.escape_debug().to_string();
    escaped.replace("\\'", "'").replace("\\\"", "\"")
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(columns: [(&str, Align); COLUMNS]) -> Self {
        Self {
            aligns: columns.map(|(_, align)| align),
            rows: vec![columns.map(|(heading, _)| heading.to_owned())],
        }
    }

    pub fn push(&mut self, row: [String; COLUMNS]) {
        self.rows.push(row.map(|cell| printable(&cell)));
    }

    /// Each is indented. A table with no rows has no lines.
    pub fn lines(&self) -> Vec<String> {
        if self.rows.len() == 1 {
            return Vec::new();
        }
        let mut widths = [0; COLUMNS];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        let mut lines = Vec::new();
        for row in &self.rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let width = widths[column];
                line += &match self.aligns[column] {
                    Align::Left => format!("  {cell:<width$}"),
                    Align::Right => format!("  {cell:>width$}"),
                };
            }
            lines.push(line.trim_end().to_owned());
        }
        lines
    }
}

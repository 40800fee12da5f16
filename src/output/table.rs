//! Plain tables, with no lines to get in the way of `grep` or a paste.

use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};

use super::style::{FAINT, paint};

pub struct Table {
    table: comfy_table::Table,
    right_aligned: Vec<bool>,
}

impl Table {
    /// A heading that starts with `>` is that of a column of numbers. With only empty ones there is no header.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let headings: Vec<S> = headings.into_iter().collect();
        let names = || headings.iter().map(|heading| heading.as_ref().trim_start_matches('>'));
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        if names().any(|name| !name.is_empty()) {
            table.set_header(names().map(|name| {
                name.split('\n').map(|line| paint(FAINT, line)).collect::<Vec<_>>().join("\n")
            }));
        }
        Self {
            table,
            right_aligned: headings
                .iter()
                .map(|heading| heading.as_ref().starts_with('>'))
                .collect(),
        }
    }

    /// Text that came from a log must have been [cleaned](super::text::clean).
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.table.add_row(cells.into_iter().collect::<Vec<_>>());
    }

    pub fn write(mut self, out: &mut dyn Write, indent: usize) -> io::Result<()> {
        for (column, is_right) in self.table.column_iter_mut().zip(&self.right_aligned) {
            column.set_padding((0, 2));
            column.set_cell_alignment(if *is_right {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        self.table.lines().try_for_each(|line| writeln!(out, "{:indent$}{}", "", line.trim_end()))
    }
}

//! Output for people: aligned columns and grouped digits.

use std::fmt::{self, Display};

use comfy_table::{CellAlignment, presets};

use super::colour::bold;
use crate::plural::quantity;

/// Rows under a heading. Columns of numbers are aligned to the right.
pub(crate) struct Table(comfy_table::Table);

impl Table {
    pub(crate) fn new(heading: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).set_header(printable_cells(heading));
        for column in table.column_iter_mut() {
            column.set_padding((0, 2)).set_cell_alignment(CellAlignment::Right);
        }
        Self(table)
    }

    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let cells = printable_cells(cells);
        for (column, cell) in self.0.column_iter_mut().zip(&cells) {
            if !is_quantity(cell) {
                column.set_cell_alignment(CellAlignment::Left);
            }
        }
        self.0.add_row(cells);
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.lines().enumerate().try_for_each(|(index, line)| match line.trim_end() {
            heading if index == 0 => writeln!(formatter, "{}", bold(heading)),
            line => writeln!(formatter, "{line}"),
        })
    }
}

/// A number, with or without a short unit, or a dash for none.
fn is_quantity(cell: &str) -> bool {
    let number = cell.trim_end_matches(|letter: char| letter.is_ascii_alphabetic()).trim_end();
    let has_short_unit = !number.is_empty() && cell.len() <= number.len() + " MB".len();
    cell.is_empty() || has_short_unit && number.bytes().all(|byte| b"0123456789,.-".contains(&byte))
}

fn printable_cells(cells: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    cells.into_iter().map(|cell| printable(&cell.to_string())).collect()
}

/// Other people choose the names of groups and clients, so control characters are escaped.
pub(crate) fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

/// `number` with commas between its thousands.
pub(crate) fn digits(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// As [`quantity`], with commas between the thousands.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    quantity(digits(count as u64), noun)
}

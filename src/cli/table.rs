//! Output for people: aligned columns, grouped digits, and colour where a terminal shows it.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal};

use comfy_table::{CellAlignment, presets};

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
            if !cell.bytes().all(|byte| b"0123456789,.-".contains(&byte)) {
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

fn printable_cells(cells: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    cells.into_iter().map(|cell| printable(&cell.to_string())).collect()
}

/// `text`, in bold if standard output is a terminal and `NO_COLOR` is not set.
pub(crate) fn bold(text: &str) -> String {
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let is_declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if io::stdout().is_terminal() && !is_dumb && !is_declined {
        format!("\x1b[1m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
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

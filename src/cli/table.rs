//! Output for people: aligned columns, grouped digits, and colour where a terminal shows it.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal};

/// Rows under a heading. Columns of numbers are aligned to the right.
pub(crate) struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(heading: impl IntoIterator<Item = impl Display>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.push(heading);
        table
    }

    pub(crate) fn push(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell.to_string())).collect());
    }

    fn column(&self, index: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |row| Some(row.get(index)?.as_str()))
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_number = |cell: &str| cell.bytes().all(|byte| b"0123456789,.-".contains(&byte));
        let layout: Vec<_> = (0..self.rows[0].len())
            .map(|index| {
                let width = self.column(index).map(|cell| cell.chars().count()).max();
                (
                    width.unwrap_or(0),
                    self.rows.len() > 1 && self.column(index).skip(1).all(is_number),
                )
            })
            .collect();
        for (index, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for (cell, &(width, to_right)) in row.iter().zip(&layout) {
                let padding = " ".repeat(width - cell.chars().count());
                let (left, right) = if to_right { (&padding, cell) } else { (cell, &padding) };
                line.extend([left, right, "  "]);
            }
            match line.trim_end() {
                heading if index == 0 => writeln!(formatter, "{}", bold(heading))?,
                line => writeln!(formatter, "{line}")?,
            }
        }
        Ok(())
    }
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

/// Other people choose the names of groups and clients, which must not steer the terminal.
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
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", digits(thousands), number % 1000),
    }
}

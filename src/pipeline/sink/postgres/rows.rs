//! From records to rows, each in the form that its statement takes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::Settings;
use super::table::{Kind, Table};
use super::value;
use crate::jq::{self, Tape, View};
use crate::pipeline::error::BadData;
use crate::pipeline::records::{Record, Records};

/// One for each record.
#[derive(Default)]
pub(super) struct Rows {
    bytes: Vec<u8>,
    statements: Vec<String>,
    /// With the offset of its input record.
    entries: Vec<(i64, Result<Entry, BadData>)>,
    /// The fields that had no column.
    pub(super) unknown_fields: BTreeSet<String>,
}

struct Entry {
    statement: usize,
    data: Range<usize>,
    /// The key follows the data.
    key_end: usize,
    is_key_canonical: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) statement: &'a str,
    /// A line for `COPY`, or a JSON object.
    pub(super) data: &'a [u8],
    /// Empty for an append.
    pub(super) key: &'a [u8],
    pub(super) is_key_canonical: bool,
}

impl Rows {
    pub(super) fn of(records: &Records, table: &Table, settings: &Settings) -> Self {
        let rows = Self { bytes: Vec::with_capacity(records.size()), ..Self::default() };
        let (text, cells, columns, statements, last) = Default::default();
        let mut converter =
            Converter { table, settings, rows, text, cells, columns, statements, last };
        let mut tape = Tape::default();
        for record in records.iter() {
            let entry = converter.convert(&record, &mut tape);
            converter.rows.entries.push((record.offset, entry));
        }
        converter.rows
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len() + self.entries.len() * size_of::<Entry>()
    }

    pub(super) fn offset(&self, index: usize) -> i64 {
        self.entries[index].0
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (i64, Result<Row<'_>, &BadData>)> {
        let row = |entry: &Entry| Row {
            statement: &self.statements[entry.statement],
            data: &self.bytes[entry.data.clone()],
            key: &self.bytes[entry.data.end..entry.key_end],
            is_key_canonical: entry.is_key_canonical,
        };
        self.entries.iter().map(move |(offset, entry)| (*offset, entry.as_ref().map(row)))
    }
}

#[derive(Clone)]
enum Cell {
    Missing,
    Null,
    Text(Range<usize>),
}

struct Converter<'a> {
    table: &'a Table,
    settings: &'a Settings,
    rows: Rows,
    /// That of the cells of one record, which are by column.
    text: String,
    cells: Vec<Cell>,
    /// Those that the record writes. A delete writes none.
    columns: Vec<usize>,
    /// By such columns.
    statements: HashMap<Vec<usize>, usize>,
    last: Option<(Vec<usize>, usize)>,
}

impl Converter<'_> {
    fn convert(&mut self, record: &Record<'_>, tape: &mut Tape) -> Result<Entry, BadData> {
        let table = self.table;
        self.text.clear();
        self.cells.clear();
        self.cells.resize(table.columns.len(), Cell::Missing);
        match record.value.map(|json| tape.read(json)) {
            Some(Ok(value)) => self.read_value(value)?,
            Some(Err(cause)) => {
                return Err(BadData::new(format_args!("the value is not JSON: {cause}")));
            }
            None if table.key.is_empty() => {
                return Err(BadData::new("a tombstone cannot be appended to a table").hint(
                    "give the output a `primary_key`, or a jq processor `tombstones: drop`",
                ));
            }
            None => {}
        }
        if table.key.iter().any(|at| matches!(self.cells[*at], Cell::Missing)) {
            self.read_key(record.key, tape)?;
        }
        self.columns.clear();
        if record.value.is_some() {
            // A missing field leaves its column to the default, and null is the same as none.
            let is_written = |at: &usize| match (&self.cells[*at], &table.columns[*at]) {
                (Cell::Missing, column) => !column.has_default && !column.is_generated,
                _ => true,
            };
            self.columns.extend((0..table.columns.len()).filter(is_written));
            if self.columns.is_empty() {
                return Err(BadData::new("the value has no field for any column"));
            }
        }
        self.write()
    }

    fn read_value(&mut self, value: View<'_>) -> Result<(), BadData> {
        let table = self.table;
        if let Some(whole) = table.whole {
            for &at in &table.key {
                value.get(&table.columns[at].name).map_or(Ok(()), |field| self.set(at, field))?;
            }
            return self.set(whole, value);
        }
        if !value.is_object() {
            return Err(BadData::new(format_args!("the value {} is not an object", value.brief()))
                .hint("name a `column` for the whole value"));
        }
        for (name, field) in value.fields() {
            match table.by_name.get(name) {
                Some(&at) if table.columns[at].is_generated => {}
                Some(&at) => self.set(at, field)?,
                None if self.settings.ignores_unknown_fields => {}
                None => {
                    if !self.rows.unknown_fields.contains(name) {
                        self.rows.unknown_fields.insert(name.to_owned());
                    }
                    return Err(BadData::new(format_args!(
                        "{} has no column {name:?}",
                        table.name
                    ))
                    .hint("add the column, set `unknown_fields: ignore`"));
                }
            }
        }
        Ok(())
    }

    /// Takes the columns of the primary key that the value lacks from the record's key.
    fn read_key(&mut self, key: Option<&[u8]>, tape: &mut Tape) -> Result<(), BadData> {
        let (table, Some(key)) = (self.table, key) else { return Ok(()) };
        if let (&[at], false) = (&table.key[..], self.settings.has_json_keys) {
            let column = &table.columns[at];
            // Debezium's keys are such objects. As text, they would match no row.
            if column.kind != Kind::Json
                && key.starts_with(b"{")
                && let Ok(object) = tape.read(key)
                && object.len() == 1
                && let Some(part) = object.get(&column.name)
            {
                return self.set(at, part);
            }
            let key = str::from_utf8(key).map_err(|_| BadData::new("the key is not UTF-8"))?;
            let start = self.text.len();
            value::write_string(key, column.kind, &mut self.text)
                .map_err(|problem| BadData::new(format_args!("the key {problem}")))?;
            self.cells[at] = Cell::Text(start..self.text.len());
            return Ok(());
        }
        let key = tape.read(key);
        let key =
            key.map_err(|cause| BadData::new(format_args!("the key is not JSON: {cause}")))?;
        for &at in &table.key {
            let whole = (table.key.len() == 1 && !key.is_object()).then_some(key);
            if let (Cell::Missing, Some(part)) =
                (&self.cells[at], key.get(&table.columns[at].name).or(whole))
            {
                self.set(at, part)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn set(&mut self, at: usize, value: View<'_>) -> Result<(), BadData> {
        let (column, start) = (&self.table.columns[at], self.text.len());
        if value.is_null() {
            self.cells[at] = Cell::Null;
            return Ok(());
        }
        value::write(value, column, &mut self.text).map_err(|problem| {
            let (value, name) = (value.brief(), &column.name);
            BadData::new(format_args!("{value} {problem}, as the column {name:?} needs"))
        })?;
        self.cells[at] = Cell::Text(start..self.text.len());
        Ok(())
    }

    fn write(&mut self) -> Result<Entry, BadData> {
        let (table, statement) = (self.table, self.statement());
        let cell = |at: usize| match &self.cells[at] {
            Cell::Text(range) => Some(&self.text[range.clone()]),
            Cell::Missing | Cell::Null => None,
        };
        if let Some(&at) = table.key.iter().find(|at| cell(**at).is_none()) {
            return Err(BadData::new(format_args!(
                "neither the value nor the key has {:?}, which is in the primary key",
                table.columns[at].name
            )));
        }
        let (bytes, mut is_key_canonical) = (&mut self.rows.bytes, true);
        let start = bytes.len();
        let columns = if self.columns.is_empty() { &table.key } else { &self.columns };
        if table.is_copied {
            for (index, &at) in columns.iter().enumerate() {
                match cell(at) {
                    Some(text) => value::escape_for_copy(text.as_bytes(), bytes),
                    None => bytes.extend_from_slice(b"\\N"),
                }
                bytes.push(if index + 1 < columns.len() { b'\t' } else { b'\n' });
            }
        } else {
            bytes.push(b'{');
            for (at, text) in columns.iter().filter_map(|&at| Some((at, cell(at)?))) {
                bytes.extend_from_slice(if bytes.len() > start + 1 { b",\"" } else { b"\"" });
                bytes.extend_from_slice(itoa::Buffer::new().format(at).as_bytes());
                bytes.extend_from_slice(b"\":");
                jq::write_string(text, bytes);
            }
            bytes.push(b'}');
        }
        let data = start..bytes.len();
        for (at, text) in table.key.iter().filter_map(|&at| Some((at, cell(at)?))) {
            is_key_canonical &= value::is_canonical(text, &table.columns[at]);
            bytes.extend_from_slice(text.as_bytes());
            // No text has this byte.
            bytes.push(0xff);
        }
        Ok(Entry { statement, data, key_end: bytes.len(), is_key_canonical })
    }

    fn statement(&mut self) -> usize {
        if let Some((_, statement)) = self.last.as_ref().filter(|(it, _)| *it == self.columns) {
            return *statement;
        }
        let statement = *self.statements.entry(self.columns.clone()).or_insert_with(|| {
            self.rows.statements.push(match self.columns.is_empty() {
                true => self.table.delete(),
                false => self.table.insert(&self.columns),
            });
            self.rows.statements.len() - 1
        });
        self.last = Some((self.columns.clone(), statement));
        statement
    }
}

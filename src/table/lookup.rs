//! Tables that filters read by key, or by the value of an indexed field.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use super::index::Index;
use super::map::CountedMap;
use super::row::Row;
use super::{Full, Memory};
use crate::jq::{self, Tape, View};

/// The same bound as on any value in a filter.
const MAX_ANSWER: usize = 128 << 20;

thread_local! {
    static SCRATCH: RefCell<(Tape, Vec<u8>)> = RefCell::default();
}

/// The latest row of each key, as compact JSON.
pub(crate) struct Table {
    pub(crate) name: String,
    /// Whether every key is a string, so that any other value is looked up by its JSON text.
    has_text_keys: bool,
    pub(crate) indexed_fields: Vec<String>,
    content: RwLock<Content>,
    has_had_placeholders: AtomicBool,
    misses: AtomicU64,
}

struct Content {
    rows: CountedMap<Row, ()>,
    /// One for each indexed field.
    indexes: Vec<Index>,
    memory: Memory,
}

/// The position of an index, and a row's canonical value for it.
type IndexedValue = (usize, Box<[u8]>);

/// Why a row was not stored. The table is as it was.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Problem {
    NotJson(String),
    Full(Full),
}

impl Table {
    pub(crate) fn new(
        name: &str,
        has_text_keys: bool,
        indexed_fields: Vec<String>,
        limit: usize,
    ) -> Self {
        let indexes = indexed_fields.iter().map(|_| Index::new()).collect();
        let content = Content { rows: CountedMap::new(), indexes, memory: Memory::new(limit) };
        Self {
            name: name.to_owned(),
            has_text_keys,
            indexed_fields,
            content: RwLock::new(content),
            has_had_placeholders: AtomicBool::new(false),
            misses: AtomicU64::new(0),
        }
    }

    /// How many lookups have found nothing.
    pub(crate) fn misses(&self) -> u64 {
        self.misses.load(Ordering::Relaxed)
    }

    /// Whether a row has ever been stored with a value that Debezium left out.
    #[inline]
    pub(crate) fn has_had_placeholders(&self) -> bool {
        self.has_had_placeholders.load(Ordering::Relaxed)
    }

    /// To be called before such a row is stored. The lock then shows it to whoever finds the row.
    pub(crate) fn expect_placeholders(&self) {
        self.has_had_placeholders.store(true, Ordering::Relaxed);
    }

    /// The row of a key. Both are JSON texts.
    pub(crate) fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        SCRATCH.with_borrow_mut(|(tape, canonical)| {
            canonical.clear();
            tape.read(key).ok()?.write_canonical(canonical);
            let content = self.content.read().unwrap_or_else(PoisonError::into_inner);
            Some(content.rows.get_key_value(&**canonical)?.0.json().to_vec())
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.content.read().unwrap_or_else(PoisonError::into_inner).rows.len()
    }

    /// Sets or deletes the row of a key, as read from `partition`. Both are JSON texts.
    pub(crate) fn put(
        &self,
        partition: i32,
        key: &[u8],
        row: Option<&[u8]>,
    ) -> Result<(), Problem> {
        SCRATCH.with_borrow_mut(|(tape, bytes)| {
            let not_json =
                |part| move |cause| Problem::NotJson(format!("the {part} is not JSON: {cause}"));
            bytes.clear();
            tape.read(key).map_err(not_json("key"))?.write_canonical(bytes);
            let key_length = u32::try_from(bytes.len());
            let key_length = key_length.map_err(|error| not_json("key")(error.to_string()))?;
            let row = row.map(|row| tape.read(row)).transpose().map_err(not_json("value"))?;
            let new = row.map(|row| {
                row.write(bytes);
                (Row::new(partition, key_length, bytes), self.indexed_values(row))
            });

            let content = &mut *self.content.write().unwrap_or_else(PoisonError::into_inner);
            let Some((row, values)) = new else {
                self.remove(content, bytes, tape);
                return Ok(());
            };
            let reserved = content.reserve(&row, &values).map_err(Problem::Full)?;
            self.remove(content, row.key(), tape);
            let used = content.insert(row, values);
            content.memory.release(reserved - used);
            Ok(())
        })
    }

    /// Deletes the rows that came from `partition`.
    pub(crate) fn clear_partition(&self, partition: i32) {
        let content = &mut *self.content.write().unwrap_or_else(PoisonError::into_inner);
        let Content { rows, indexes, memory } = content;
        let mut tape = Tape::default();
        for (row, ()) in rows.extract_if(|row, ()| row.partition() == partition) {
            self.release(&row, indexes, memory, &mut tape);
        }
    }

    fn remove(&self, content: &mut Content, key: &[u8], tape: &mut Tape) {
        if let Some((row, ())) = content.rows.remove_entry(key) {
            self.release(&row, &mut content.indexes, &mut content.memory, tape);
        }
    }

    /// Takes a deleted row out of the indexes and the memory count.
    fn release(&self, row: &Row, indexes: &mut [Index], memory: &mut Memory, tape: &mut Tape) {
        memory.release(row.allocated());
        if !indexes.is_empty()
            && let Ok(json) = tape.read(row.json())
        {
            for (index, value) in self.indexed_values(json) {
                memory.release(indexes[index].remove(&value, row));
            }
        }
    }

    /// The canonical value of each indexed field that `row` has, and that is not null.
    fn indexed_values(&self, row: View<'_>) -> Vec<IndexedValue> {
        let value = |(index, field): (usize, &String)| {
            let mut value = Vec::new();
            row.get(field).filter(|value| !value.is_null())?.write_canonical(&mut value);
            Some((index, value.into()))
        };
        self.indexed_fields.iter().enumerate().filter_map(value).collect()
    }

    fn find(&self, index: Option<usize>, wanted: &str, answer: &mut Vec<u8>) -> Result<(), String> {
        SCRATCH.with_borrow_mut(|(tape, canonical)| {
            canonical.clear();
            let key = match (wanted.starts_with('"'), self.has_text_keys && index.is_none()) {
                // jq spells a string in only one way.
                (true, _) => wanted.as_bytes(),
                (false, true) => {
                    jq::write_string(wanted, canonical);
                    canonical
                }
                (false, false) => {
                    tape.read(wanted.as_bytes())?.write_canonical(canonical);
                    canonical
                }
            };
            let content = self.content.read().unwrap_or_else(PoisonError::into_inner);
            let Some(index) = index else {
                let row = content.rows.get_key_value(key).filter(|_| wanted != "null");
                if row.is_none() {
                    self.misses.fetch_add(1, Ordering::Relaxed);
                }
                answer.extend_from_slice(row.map_or(b"null", |(row, ())| row.json()));
                return Ok(());
            };
            answer.push(b'[');
            for (position, row) in content.indexes[index].get(key).enumerate() {
                answer.extend((position > 0).then_some(b','));
                answer.extend_from_slice(row.json());
                if answer.len() > MAX_ANSWER {
                    return Err("the rows that share the value take more than 128 MiB".into());
                }
            }
            if answer.ends_with(b"[") {
                self.misses.fetch_add(1, Ordering::Relaxed);
            }
            answer.push(b']');
            Ok(())
        })
    }
}

impl Content {
    /// Makes room for a row, and counts the most that it can take, which it returns.
    fn reserve(&mut self, row: &Row, values: &[IndexedValue]) -> Result<usize, Full> {
        self.rows.reserve_one(&mut self.memory)?;
        let mut bytes = row.allocated();
        for (index, value) in values {
            bytes += self.indexes[*index].reserve(value, &mut self.memory)?;
        }
        self.memory.resize(0, bytes).map(|()| bytes)
    }

    /// Adds a row whose key is not in the table, and returns the bytes that it takes.
    fn insert(&mut self, row: Row, values: Vec<IndexedValue>) -> usize {
        let mut bytes = row.allocated();
        for (index, value) in values {
            bytes += self.indexes[index].insert(value, row.clone());
        }
        self.rows.insert(row, ());
        bytes
    }
}

/// The tables of one pipeline.
#[derive(Clone, Default)]
pub(crate) struct Tables(pub(crate) Vec<Arc<Table>>);

impl Tables {
    /// The table, and the place of its index on `field`; or which of the two is not declared.
    pub(crate) fn resolve(
        &self,
        name: &str,
        field: Option<&str>,
    ) -> Result<(&Table, Option<usize>), String> {
        let table = self.0.iter().find(|table| table.name == name);
        let table =
            table.ok_or_else(|| format!("no table named {name:?} is declared under `tables`"))?;
        let index = |field: &str| {
            let position = table.indexed_fields.iter().position(|indexed| indexed == field);
            position.ok_or_else(|| {
                format!("the table {name:?} does not list {field:?} in its `indexes`")
            })
        };
        Ok((table, field.map(index).transpose()?))
    }
}

impl jq::Lookup for Tables {
    fn find(
        &self,
        table: &str,
        field: Option<&str>,
        key: &str,
        answer: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (table, index) = self.resolve(table, field)?;
        table.find(index, key, answer)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn find(table: &Table, index: Option<usize>, key: &str) -> String {
        let mut answer = Vec::new();
        table.find(index, key, &mut answer).unwrap();
        String::from_utf8(answer).unwrap()
    }

    #[test]
    fn rows_and_the_index_follow_any_changes() {
        let mut random = fastrand::Rng::with_seed(1);
        let table = Table::new("t", false, vec!["state".into()], 10_000);
        let mut model = BTreeMap::new();
        for step in 0..2000 {
            let (key, state) = (random.u8(10..30), random.choice(["1", "2", "null"]).unwrap());
            let row = random.bool().then(|| format!(r#"{{"state":{state},"step":{step}}}"#));
            table
                .put(0, format!("{key}.0").as_bytes(), row.as_ref().map(String::as_bytes))
                .unwrap();
            match row {
                Some(row) => model.insert(key, row),
                None => model.remove(&key),
            };
            assert_eq!(
                find(&table, None, &key.to_string()),
                model.get(&key).map_or("null", |row| row)
            );
            let ones: Vec<_> = model.values().filter(|row| row.contains(":1,")).cloned().collect();
            assert_eq!(find(&table, Some(0), "1"), format!("[{}]", ones.join(",")));
            assert_eq!(find(&table, Some(0), "null"), "[]");
        }
    }

    #[test]
    fn clearing_a_partition_keeps_a_key_that_has_moved_to_another() {
        let table = Table::new("t", false, vec!["a".into()], 10_000);
        for (partition, key) in [(0, "1"), (0, "2"), (1, "2"), (1, "3")] {
            let row = format!(r#"{{"a":0,"b":{key}}}"#);
            table.put(partition, key.as_bytes(), Some(row.as_bytes())).unwrap();
        }
        table.clear_partition(0);
        assert_eq!(find(&table, None, "1"), "null");
        assert_eq!(find(&table, Some(0), "0"), r#"[{"a":0,"b":2},{"a":0,"b":3}]"#);
    }

    #[test]
    fn text_keys_match_other_values_by_their_json_but_never_null() {
        let table = Table::new("t", true, Vec::new(), 1000);
        table.put(0, b"\"7\"", Some(b"{ \"a\": 1 }")).unwrap();
        table.put(0, b"\"null\"", Some(b"2")).unwrap();
        let found = ["7", "\"7\"", "null", "\"null\""].map(|key| find(&table, None, key));
        assert_eq!(found, [r#"{"a":1}"#, r#"{"a":1}"#, "null", "2"]);
    }

    #[test]
    fn a_row_past_the_limit_changes_nothing() {
        let table = Table::new("t", false, vec!["a".into()], 3000);
        let row = |length| format!(r#"{{"a":1,"b":"{}"}}"#, "x".repeat(length));
        let put = |key: &[u8], length| table.put(0, key, Some(row(length).as_bytes()));
        put(b"1", 1000).unwrap();
        assert_eq!(put(b"2", 1000), Err(Problem::Full(Full(3000))));
        assert_eq!(put(b"1", 3000), Err(Problem::Full(Full(3000))));
        assert_eq!(find(&table, Some(0), "1"), format!("[{}]", row(1000)));
        table.put(0, b"1", None).unwrap();
        put(b"2", 1000).unwrap();
    }
}

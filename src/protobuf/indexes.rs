//! Confluent's message indexes, which follow the schema's id and say which message of the file a
//! record holds: a count, then a position at each level of nesting, all as zigzag varints.

use super::schema::{MessageId, Schema};
use super::wire::Cursor;
use crate::schema::{SchemaMismatch, unzigzag, write_varint, zigzag};

impl Schema {
    /// Takes the indexes off the front of `bytes`.
    #[inline]
    pub(crate) fn split_indexes(&self, bytes: &mut &[u8]) -> Result<MessageId, SchemaMismatch> {
        // Java's clients count the messages that the text declares. Python's count the entries of
        // maps too, so theirs is the reading for indexes that name nothing otherwise.
        let (id, rest) =
            self.follow(bytes, false).or_else(|| self.follow(bytes, true)).ok_or_else(|| {
                SchemaMismatch::new("its message indexes name no message of the schema")
            })?;
        *bytes = rest;
        Ok(id)
    }

    /// The message that a serializer writes unless it is told another: the first of the file.
    pub(crate) fn first(&self) -> Result<MessageId, String> {
        self.top_level.first().map_or_else(|| self.find(None), |id| Ok(*id))
    }

    /// Appends the indexes of `wanted`, which has to be declared in the file itself.
    pub(crate) fn write_indexes(
        &self,
        wanted: MessageId,
        bytes: &mut Vec<u8>,
    ) -> Result<(), String> {
        let imported = || format!("{} is in a file that it only imports", self.name(wanted));
        let mut path = self.path(&self.top_level, wanted).ok_or_else(imported)?;
        // The first message has a short form.
        if path == [0] {
            path.clear();
        }
        for number in [path.len()].into_iter().chain(path) {
            write_varint(zigzag(number as i64), bytes);
        }
        Ok(())
    }

    #[inline]
    fn follow<'b>(&self, bytes: &'b [u8], counts_entries: bool) -> Option<(MessageId, &'b [u8])> {
        let mut cursor = Cursor(bytes);
        let mut next = || usize::try_from(unzigzag(cursor.varint().ok()?)).ok();
        let (mut level, mut found) = (&self.top_level, self.top_level.first().copied());
        for _ in 0..next()? {
            let id = self.counted(level, counts_entries).nth(next()?)?;
            (level, found) = (&self.message(id).nested, Some(id));
        }
        Some((found.filter(|id| !self.message(*id).is_implied)?, cursor.0))
    }

    fn path(&self, level: &[MessageId], wanted: MessageId) -> Option<Vec<usize>> {
        self.counted(level, false).enumerate().find_map(|(index, id)| {
            let nested = &self.message(id).nested;
            let rest = if id == wanted { Vec::new() } else { self.path(nested, wanted)? };
            Some([vec![index], rest].concat())
        })
    }

    fn counted(
        &self,
        level: &[MessageId],
        counts_entries: bool,
    ) -> impl Iterator<Item = MessageId> {
        level.iter().copied().filter(move |id| counts_entries || !self.message(*id).is_implied)
    }
}

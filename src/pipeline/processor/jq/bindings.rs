//! The variables that a filter sees of a record.

use super::Filter;
use crate::jq;
use crate::pipeline::error::BadData;
use crate::pipeline::processor::{Datum, Message, headers};
use crate::pipeline::record_view::{HEADERS, INPUT, KEY, Variables};
use crate::pipeline::records::Origin;

/// Which of the variables that take work to make are read.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reads {
    input: bool,
    key: bool,
    headers: bool,
}

impl Reads {
    /// For filters that run on the record's value.
    pub(crate) fn of<'a>(filters: impl IntoIterator<Item = &'a Filter>) -> Self {
        let of =
            |filter: &Filter| Self { input: filter.reads_row(), ..Self::of_variables([filter]) };
        filters.into_iter().map(of).fold(Self::default(), Self::or)
    }

    /// For filters that run on something else.
    pub(super) fn of_variables<'a>(filters: impl IntoIterator<Item = &'a Filter>) -> Self {
        let of = |filter: &Filter| {
            let [input, key, headers] =
                [INPUT, KEY, HEADERS].map(|index| filter.reads_variable(index));
            Self { input, key, headers }
        };
        filters.into_iter().map(of).fold(Self::default(), Self::or)
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            input: self.input | other.input,
            key: self.key | other.key,
            headers: self.headers | other.headers,
        }
    }
}

/// The buffers for the variables of one record at a time.
#[derive(Default)]
pub(crate) struct Bindings {
    value: String,
    key: String,
    headers: Vec<u8>,
}

impl Bindings {
    /// What is not read is null. A value that cannot be read is blamed on `filter`.
    #[inline(always)]
    pub(crate) fn bind<'a>(
        &'a mut self,
        record: &Message<'a>,
        origin: &Origin<'a>,
        offset: i64,
        reads: Reads,
        filter: &Filter,
    ) -> Result<Variables<'a>, BadData> {
        let mut variables: Variables<'_> = [
            jq::Input::Null,
            jq::Input::Null,
            jq::Input::Null,
            jq::Input::String(origin.topic),
            jq::Input::Integer(origin.partition.into()),
            jq::Input::Integer(offset),
            jq::Input::Integer(record.timestamp),
            jq::Input::Bool(matches!(record.value, Datum::Absent)),
        ];
        if reads.input {
            variables[INPUT] =
                record.value.read("value", &mut self.value).map_err(|bad| filter.blame(bad))?;
        }
        if reads.key {
            variables[KEY] = record.key.read("key", &mut self.key)?;
        }
        if reads.headers {
            headers::to_json(record.headers, &mut self.headers)?;
            variables[HEADERS] = jq::Input::Json(&self.headers);
        }
        Ok(variables)
    }
}

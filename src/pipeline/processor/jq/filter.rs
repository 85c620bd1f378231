//! One compiled filter of a processor.

use crate::jq;
use crate::pipeline::debezium::Placeholder;
use crate::pipeline::error::{BadData, CauseKind, ErrorKind};
use crate::pipeline::processor::Datum;
use crate::pipeline::record_view::{self, INPUT, Variables};
use crate::table::Tables;

const DEFINITIONS: &str = "
    def lookup($table; $key): null | _lookup($table; null; $key);
    def lookup($table; $field; $value): null | _lookup($table; $field; $value);";

#[derive(Clone)]
pub(crate) struct Filter {
    filter: jq::Filter,
    /// Where the configuration has it.
    path: String,
    /// The pipeline's, if the filter has a `lookup`.
    tables: Tables,
}

impl Filter {
    /// A builder with the variables and definitions that every filter of a processor has.
    pub(super) fn builder() -> jq::Builder {
        record_view::builder().definitions(DEFINITIONS).raw_output(true)
    }

    /// `filter` must come from [`Filter::builder`].
    pub(crate) fn new(filter: jq::Filter, path: String) -> Self {
        Self { filter, path, tables: Tables::default() }
    }

    pub(super) fn with_tables(self, tables: Option<&Tables>) -> Self {
        let tables = tables.filter(|_| !self.filter.lookups().is_empty());
        Self { tables: tables.cloned().unwrap_or_default(), ..self }
    }

    pub(super) fn reads_input(&self) -> bool {
        self.filter.reads_input()
    }

    /// Whether it reads the result that it is run on, or the value that came in.
    pub(super) fn reads_row(&self) -> bool {
        self.reads_input() || self.reads_variable(INPUT)
    }

    pub(crate) fn reads_variable(&self, index: usize) -> bool {
        self.filter.reads_variable(index)
    }

    /// Replaces `results` with the filter's.
    #[inline]
    pub(crate) fn run(
        &self,
        input: jq::Input<'_>,
        variables: &[jq::Input<'_>],
        results: &mut jq::Output,
    ) -> Result<(), BadData> {
        results.clear();
        self.filter.run_reusing(input, variables, results).map_err(|error| self.explain(&error))?;
        match self.tables.0.iter().any(|table| table.has_had_placeholders()) {
            true => self.refuse_placeholders(results),
            false => Ok(()),
        }
    }

    /// Runs on the record's value. A single result may be returned with its tape instead, as
    /// [`jq::Filter::run_handing_on`] says.
    #[inline]
    pub(super) fn run_handing_on(
        &self,
        variables: &Variables<'_>,
        is_read_again: bool,
        results: &mut jq::Output,
    ) -> Result<Option<jq::Scanned>, BadData> {
        if !self.tables.0.is_empty() {
            return self.run(variables[INPUT], variables, results).map(|()| None);
        }
        results.clear();
        let outcome =
            self.filter.run_handing_on(variables[INPUT], variables, is_read_again, results);
        outcome.map_err(|error| self.explain(&error))
    }

    #[cold]
    fn refuse_placeholders(&self, results: &jq::Output) -> Result<(), BadData> {
        let found = (0..results.len()).find_map(|index| match Datum::from_result(results, index) {
            Datum::Text(text) => Placeholder::of_text(text),
            other => Placeholder::find(other.bytes()?),
        });
        found.map_or(Ok(()), |placeholder| Err(self.blame(placeholder.error(None))))
    }

    /// Runs a filter that must have exactly one result.
    #[inline]
    pub(crate) fn run_for_one<'r>(
        &self,
        input: jq::Input<'_>,
        variables: &[jq::Input<'_>],
        results: &'r mut jq::Output,
    ) -> Result<Datum<'r>, BadData> {
        self.run(input, variables, results)?;
        match results.len() {
            1 => Ok(Datum::from_result(results, 0)),
            count => {
                Err(self.blame(BadData::new(format_args!("expected one result, got {count}"))))
            }
        }
    }

    /// Names this filter as the place of `bad`.
    pub(crate) fn blame(&self, bad: BadData) -> BadData {
        bad.at(format_args!("in {}", self.path)).within(&self.path)
    }

    #[cold]
    fn explain(&self, error: &jq::RunError) -> BadData {
        let bad = match error.at() {
            Some(at) => BadData::new(error).at(format_args!("at {at} in {}", self.path)),
            None => self.blame(BadData::new(error)),
        };
        let bad = bad.within(&self.path).of_kind(match error.kind() {
            jq::RunErrorKind::Input => CauseKind::Decode,
            jq::RunErrorKind::Limit => CauseKind::Limit,
            _ => CauseKind::Filter,
        });
        match (error.hint(), error.kind()) {
            (_, jq::RunErrorKind::Internal) => bad.fatal(ErrorKind::Internal),
            (Some(hint), _) => bad.hint(hint),
            (None, jq::RunErrorKind::Input) => {
                bad.hint("give the input a value_format or key_format of string or base64")
            }
            (None, _) => bad,
        }
    }
}

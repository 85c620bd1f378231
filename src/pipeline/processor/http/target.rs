//! The part of a URL that a record decides: more segments of the path, and more of the query.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Service;
use crate::jq::{self, Content, Tape, View};
use crate::pipeline::config::Section;
use crate::pipeline::error::BadData;
use crate::pipeline::processor::{Datum, Filter};
use crate::pipeline::record_view::{INPUT, Variables};

/// All but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const MAX_BYTES: usize = 16 << 10;

pub(crate) struct Target {
    path: Option<Filter>,
    query: Option<Filter>,
    /// The parameters of the configured URL, which a record may not give again.
    fixed: Vec<String>,
}

/// For running a filter and reading its result.
#[derive(Default)]
pub(crate) struct FilterBuffers {
    pub(crate) output: jq::Output,
    tape: Tape,
}

impl Target {
    pub(crate) fn read(
        section: &mut Section<'_>,
        builder: &jq::Builder,
        service: Option<&Service>,
    ) -> Self {
        let mut filter = |key| section.optional(key).and_then(|it| Filter::read(&it, builder));
        let pairs = service.into_iter().flat_map(|service| service.url.query_pairs());
        let fixed = pairs.map(|(name, _)| name.into_owned()).collect();
        Self { path: filter("path"), query: filter("query"), fixed }
    }

    pub(crate) fn filters(&self) -> impl Iterator<Item = &Filter> {
        self.path.iter().chain(&self.query)
    }

    /// Writes `/segment/segment?name=value`, escaped, into the empty `target`.
    pub(crate) fn write(
        &self,
        variables: &Variables<'_>,
        buffers: &mut FilterBuffers,
        target: &mut String,
    ) -> Result<(), BadData> {
        if let Some(filter) = &self.path {
            let path = buffers.view(filter, variables)?;
            write_path(path, target).map_err(|bad| filter.blame(bad))?;
        }
        if let Some(filter) = &self.query {
            let query = buffers.view(filter, variables)?;
            self.write_query(query, target).map_err(|bad| filter.blame(bad))?;
        }
        match target.len() {
            ..=MAX_BYTES => Ok(()),
            _ => Err(BadData::new("the path and the query take more than 16 KiB")),
        }
    }

    fn write_query(&self, query: Option<View<'_>>, target: &mut String) -> Result<(), BadData> {
        let Some(query) = query.filter(|query| query.is_object() || query.is_null()) else {
            return Err(BadData::new("the query must be an object").hint("write it as {id: .id}"));
        };
        let mut separator = '?';
        for (name, value) in query.fields() {
            if self.fixed.iter().any(|fixed| fixed == name) {
                return Err(BadData::new(format_args!("`url` already has the parameter {name:?}")));
            }
            let is_list = matches!(value.content(), Content::Array);
            let values = value.elements().filter(|_| is_list).chain((!is_list).then_some(value));
            for value in values.filter(|value| !value.is_null()) {
                let text = scalar(value).ok_or_else(|| {
                    BadData::new(format_args!("{} cannot be a parameter", value.brief()))
                        .hint("convert it with tojson")
                })?;
                target.push(std::mem::replace(&mut separator, '&'));
                target.extend(utf8_percent_encode(name, ESCAPED));
                target.push('=');
                target.extend(utf8_percent_encode(&text, ESCAPED));
            }
        }
        Ok(())
    }
}

impl FilterBuffers {
    /// The one result of `filter`, unless it is a string.
    fn view(
        &mut self,
        filter: &Filter,
        variables: &Variables<'_>,
    ) -> Result<Option<View<'_>>, BadData> {
        Ok(match filter.run_for_one(variables[INPUT], variables, &mut self.output)? {
            Datum::Json(json) => self.tape.read(json).ok(),
            _ => None,
        })
    }
}

fn write_path(path: Option<View<'_>>, target: &mut String) -> Result<(), BadData> {
    let Some(path) = path.filter(|path| matches!(path.content(), Content::Array)) else {
        return Err(BadData::new("the path must be an array of segments")
            .hint(r#"write it as ["users", .id]"#));
    };
    for segment in path.elements() {
        // No escaping keeps a server from reading these three as another path.
        let text = scalar(segment).filter(|text| !matches!(&**text, "" | "." | ".."));
        let text = text.ok_or_else(|| {
            BadData::new(format_args!("{} cannot be a segment of a path", segment.brief()))
        })?;
        target.push('/');
        target.extend(utf8_percent_encode(&text, ESCAPED));
    }
    Ok(())
}

fn scalar(value: View<'_>) -> Option<Cow<'_, str>> {
    match value.content() {
        Content::String(text) => Some(text),
        Content::Number(literal) => Some(literal.into()),
        Content::Bool(truth) => Some(if truth { "true" } else { "false" }.into()),
        Content::Null | Content::Array | Content::Object => None,
    }
}

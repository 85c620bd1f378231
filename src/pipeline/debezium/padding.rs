//! Whether the `before` of a delete is the row as it was.
//!
//! PostgreSQL logs only the columns of a table's replica identity. Debezium pads the others: one that
//! may be null with null or its default, and any other with its default or a zero of its type.
//! Nothing in the event says which columns those are, so `before` has to prove that there are none.

use super::{Change, Operation, Row, logical_types};
use crate::jq::{Content, View};
use crate::pipeline::codec::{Column, Decoder};
use crate::pipeline::error::BadData;

/// The connectors that give all of a deleted row, or nothing.
const NEVER_PAD: [&str; 6] = ["db2", "mariadb", "mongodb", "mysql", "oracle", "sqlserver"];

impl Change<'_> {
    /// `decoder` is what has just decoded the event, unless that is JSON.
    pub(crate) fn check_whole(
        &self,
        before: Row<'_>,
        decoder: Option<&dyn Decoder>,
    ) -> Result<(), BadData> {
        if self.operation != Operation::Delete
            || self.source("connector").is_some_and(|name| NEVER_PAD.contains(&&*name))
        {
            return Ok(());
        }
        let mut doubt = None;
        for (name, value) in before.value.fields() {
            let column = match (before.schema, decoder) {
                (Some(schema), _) => logical_types::field(schema, name).map(|it| column(it, value)),
                (None, decoder) => decoder.and_then(|it| it.column("before", name, value)),
            };
            let name = name.escape_debug();
            match column {
                None => doubt = Some("the event has no schema to tell them by".to_owned()),
                // No replica identity but FULL has a column that may be null.
                Some(Column { is_optional: true, may_be_default: false }) if !value.is_null() => {
                    return Ok(());
                }
                Some(Column { may_be_default, .. }) if may_be_default || may_be_zero(value) => {
                    doubt.get_or_insert_with(|| format!("such as that of `{name}`"));
                }
                Some(_) => {}
            }
        }
        doubt.map_or(Ok(()), |doubt| {
            let problem = format!("`before` may hold made-up values ({doubt})");
            Err(self.distrust(&problem, ", and then give unwrap_cdc `trust_before: true`"))
        })
    }
}

fn column(schema: View<'_>, value: View<'_>) -> Column {
    let canonical = |value: View<'_>| {
        let mut json = Vec::new();
        value.write_canonical(&mut json);
        json
    };
    Column {
        is_optional: matches!(schema.get("optional").map(View::content), Some(Content::Bool(true))),
        may_be_default: schema.get("default").is_some_and(|it| canonical(it) == canonical(value)),
    }
}

/// It errs towards true.
fn may_be_zero(value: View<'_>) -> bool {
    match value.content() {
        Content::Null | Content::Array | Content::Object => true,
        Content::Bool(truth) => !truth,
        Content::Number(literal) => literal.parse() == Ok(0.0),
        // Of a time, an interval, a UUID, base64 or JSON.
        Content::String(text) => (text.strip_prefix("1970-01-01").unwrap_or(&text).bytes())
            .all(|byte| b"0:.+-TZPYMDHSA={}[] ".contains(&byte)),
    }
}

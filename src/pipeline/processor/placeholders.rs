//! Keeping Debezium's placeholder for an unchanged value out of the results.

use super::{Datum, Emitter, Message, Placement};
use crate::pipeline::debezium::{Placeholder, may_hold_placeholder};
use crate::pipeline::error::ProcessError;
use crate::pipeline::records::{Record, Records};

/// Runs the later processors on a row that has a placeholder, and fails if they need the value.
pub(crate) struct PlaceholderCheck {
    /// Whether a result may hold the placeholder itself, because state will complete it.
    is_completed_later: bool,
    /// Whether a later processor calls a service, which must not see the row twice.
    calls: bool,
    results: Records,
    others: Records,
}

impl PlaceholderCheck {
    pub(crate) fn new(placement: &Placement<'_>) -> Self {
        let (results, others) = Default::default();
        Self {
            is_completed_later: placement.completes_rows,
            calls: placement.calls,
            results,
            others,
        }
    }

    /// The results of `row`. `setting` is as for [`Placeholder::error`].
    #[cold]
    pub(crate) fn collect(
        &mut self,
        row: &Message<'_>,
        placeholder: &Placeholder,
        setting: Option<&str>,
        next: &mut Emitter<'_>,
    ) -> Result<&Records, ProcessError> {
        let Self { is_completed_later, calls, results, others } = self;
        let outcome = next.collect(row, results);
        let is_held = results.iter().flat_map(parts).flatten().any(may_hold_placeholder);
        outcome.map_err(|error| match error {
            ProcessError::Failed(bad) if !bad.is_fatal() => {
                let cause = placeholder.error(setting);
                bad.because(format_args!("perhaps because {cause}")).into()
            }
            other => other,
        })?;
        // A placeholder that is only copied into the value does no harm, if state completes it.
        let is_copy = |own: Record<'_>, other: Record<'_>| {
            let copied = own.value.filter(|_| *is_completed_later).and_then(Placeholder::find);
            copied.is_some_and(|it| {
                identity(Record { value: Some(&it.nulled), ..own }) == identity(other)
            })
        };
        let is_same = |(own, other): (Record<'_>, Record<'_>)| {
            identity(own) == identity(other) || is_copy(own, other)
        };
        let mut gives_the_same = |row: &Message<'_>| match next.collect(row, others) {
            Ok(()) => {
                Ok(results.len() == others.len() && results.iter().zip(others.iter()).all(is_same))
            }
            Err(error) if error.is_bad_data() => Ok(false),
            Err(error) => Err(error),
        };
        // A result such as the value's length shows that it was read only by changing with it.
        // One that changes anyway, as with `now`, shows nothing.
        let nulled = Message { value: Datum::Json(&placeholder.nulled), ..*row };
        let is_needed = match calls {
            true => is_held,
            false => {
                !gives_the_same(&nulled)?
                    && (is_held && !*is_completed_later || gives_the_same(row)?)
            }
        };
        if is_needed {
            return Err(placeholder.error(setting).into());
        }
        Ok(results)
    }
}

fn parts(record: Record<'_>) -> [Option<&[u8]>; 4] {
    [record.key, record.value, Some(record.headers.as_bytes()), record.topic.map(str::as_bytes)]
}

fn identity(record: Record<'_>) -> ([Option<&[u8]>; 4], Option<i32>, i64) {
    (parts(record), record.partition, record.timestamp)
}

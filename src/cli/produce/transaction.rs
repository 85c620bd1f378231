//! Ending the one transaction that holds all of the input.

use kajaq::client::{ErrorKind, Producer};

use crate::cli::Failure;

/// Commits, unless there has been an `error`.
pub(super) async fn end(producer: &Producer, error: Option<String>) -> Result<(), Failure> {
    let error = match error {
        Some(error) => error,
        None => match producer.commit_transaction().await {
            Ok(()) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::AbortRequired => error.to_string(),
            Err(error) => {
                return Err(Failure::running(format_args!(
                    "{error}\n  the commit is not confirmed: either all of the records are \
                     committed, or none is"
                )));
            }
        },
    };
    let fate = match producer.abort_transaction().await {
        Ok(()) => "the transaction is aborted",
        Err(_) => "the transaction is left for the broker to abort",
    };
    Err(Failure::running(format_args!(
        "{error}\n  {fate}, so read_committed consumers see none of the records"
    )))
}

//! Finding some broker that answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::client::config::Address;
use crate::client::connection::{Connection, Environment};
use crate::client::{Error, ErrorKind};
use crate::plural::quantity;

/// How long each address is tried before the next is too, so that a silent one costs little.
const CONNECT_STAGGER: Duration = Duration::from_millis(400);

/// The first of `addresses` to accept a connection. Each is tried once.
///
/// Of several failures it returns one that retrying cannot fix, if there is any.
pub(super) async fn connect_to_any(
    addresses: Vec<Address>,
    environment: &Arc<Environment>,
) -> Result<Connection, Error> {
    let mut waiting = addresses.into_iter();
    let mut attempts = JoinSet::new();
    let mut failures = Vec::new();
    loop {
        if let Some(address) = waiting.next() {
            let environment = Arc::clone(environment);
            attempts.spawn(async move {
                let opened = Connection::open(&address, &environment).await;
                opened.map_err(|error| error.context(format_args!("cannot connect to {address}")))
            });
        }
        let wait = if waiting.len() > 0 { CONNECT_STAGGER } else { Duration::MAX };
        match timeout(wait, attempts.join_next()).await {
            Ok(Some(Ok(Ok(connection)))) => return Ok(connection),
            Ok(Some(Ok(Err(error)))) => failures.push(error),
            // Only the application's token callback can panic here.
            Ok(Some(Err(cause))) => failures.push(Error::new(ErrorKind::Usage, cause)),
            Ok(None) => break,
            Err(_) => {}
        }
    }
    let others = failures.len().saturating_sub(1);
    let most_useful = failures.into_iter().min_by_key(Error::is_retriable);
    Err(most_useful
        .unwrap_or_else(|| Error::new(ErrorKind::Connection, "no broker is known"))
        .detail((others > 0).then(|| format!("{} failed too", quantity(others, "more address")))))
}

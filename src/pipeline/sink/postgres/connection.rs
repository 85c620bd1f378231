//! One connection, and what its errors mean.

use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::time::Duration;

use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, NoTls, Socket, Statement};

use crate::client::internal::{Backoff, Task};
use crate::net::TlsOptions;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::retry::OutageLog;

/// For trying every host, and logging in.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_STATEMENTS: usize = 256;

pub(super) struct Server {
    config: Config,
    #[cfg(feature = "tls")]
    tls: crate::net::tls::Reloader,
    outages: OutageLog,
}

/// Dropping it rolls back any open transaction.
pub(super) struct Connection {
    pub(super) client: Client,
    statements: HashMap<String, Statement>,
    _task: Task,
}

pub(super) enum Trouble {
    /// A new connection may do better.
    Outage(String),
    /// Some row of the statement is at fault.
    Refusal(String),
    Fatal(String),
}

impl Server {
    #[cfg_attr(not(feature = "tls"), allow(unused_variables, reason = "only TLS has options"))]
    pub(super) fn new(config: Config, tls: TlsOptions) -> Self {
        Self {
            config,
            #[cfg(feature = "tls")]
            tls: crate::net::tls::Reloader::new(tls),
            outages: OutageLog::default(),
        }
    }

    pub(super) async fn connect(&self) -> Result<Connection, Trouble> {
        #[cfg(feature = "tls")]
        if self.config.get_ssl_mode() != tokio_postgres::config::SslMode::Disable {
            let tls = super::tls::Tls(self.tls.config().map_err(Trouble::Fatal)?);
            return self.connect_with(tls).await;
        }
        self.connect_with(NoTls).await
    }

    async fn connect_with<T>(&self, tls: T) -> Result<Connection, Trouble>
    where
        T: MakeTlsConnect<Socket, Stream: Send + 'static>,
    {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.config.connect(tls)).await;
        let silent = |_| Trouble::Outage(format!("no connection within {CONNECT_TIMEOUT:?}"));
        let (client, connection) = connecting.map_err(silent)??;
        // The client's next call fails too.
        let task = Task::spawn(async { _ = connection.await });
        Ok(Connection { client, statements: HashMap::new(), _task: task })
    }

    /// Repeats `attempt` for as long as an outage lasts.
    pub(super) async fn retry<T, F: Future<Output = Result<T, Trouble>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let mut backoff = backoff();
        loop {
            let trouble = match attempt().await {
                Ok(value) => return Ok(value),
                Err(trouble) => trouble,
            };
            self.wait_out(trouble, &mut backoff).await?;
        }
    }

    /// Waits before another attempt, unless `trouble` is more than an outage.
    pub(super) async fn wait_out(
        &self,
        trouble: Trouble,
        backoff: &mut Backoff,
    ) -> Result<(), Error> {
        match trouble {
            Trouble::Outage(cause) => self.outages.note("write to PostgreSQL", cause),
            Trouble::Refusal(cause) | Trouble::Fatal(cause) => {
                return Err(Error::new(ErrorKind::Service, format_args!("PostgreSQL: {cause}")));
            }
        }
        backoff.wait().await;
        Ok(())
    }
}

pub(super) fn backoff() -> Backoff {
    Backoff::new(Duration::from_millis(100), Duration::from_secs(2))
}

impl Connection {
    pub(super) async fn prepare(&mut self, sql: &str) -> Result<Statement, Trouble> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MAX_STATEMENTS {
            self.statements.clear();
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl From<tokio_postgres::Error> for Trouble {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(error) = error.as_db_error() {
            let (code, message) = (error.code().code(), error.message());
            return by_code(code, error.routine())(format!("{message:.500} (SQLSTATE {code})"));
        }
        let cause = error.source();
        let io = cause.and_then(|cause| cause.downcast_ref::<io::Error>());
        #[cfg(feature = "tls")]
        if let Some(cause) = io.and_then(|error| error.get_ref()?.downcast_ref()) {
            return Self::Fatal(format!(
                "TLS: {}\n  hint: trust the server's CA with `tls.root_cas_file`, or add \
                 sslmode=disable to the URL",
                crate::net::tls::Failure::of(cause)
            ));
        }
        let message = cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        if error.is_closed() || io.is_some() { Self::Outage(message) } else { Self::Fatal(message) }
    }
}

/// By the classes of Appendix A of PostgreSQL's manual. `routine` is the server's function that failed.
fn by_code(code: &str, routine: Option<&str>) -> fn(String) -> Trouble {
    match (code.get(..2).unwrap_or_default(), code) {
        // Close to a wraparound of its ids, the server refuses every write until it is vacuumed.
        ("54", _) if matches!(routine, Some("GetNewTransactionId" | "GetNewMultiXactId")) => {
            Trouble::Outage
        }
        // A sequence has run out, which is no fault of the row.
        (_, "2200H") => Trouble::Fatal,
        // One key twice, bad data, a constraint, a view's check, a limit of size, a trigger's RAISE.
        ("21" | "22" | "23" | "44" | "54", _) | (_, "P0001") => Trouble::Refusal,
        // The connection, a deadlock, resources, a shutdown, the system.
        ("08" | "40" | "53" | "57" | "58", _) => Trouble::Outage,
        // A standby, as during a failover; an idle transaction; a lock's timeout.
        (_, "25006" | "25P03" | "55P03") => Trouble::Outage,
        _ => Trouble::Fatal,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wraparound_is_an_outage_although_a_row_that_is_too_large_has_the_same_code() {
        let limit = |routine: &str| by_code("54000", Some(routine))(String::new());
        assert!(matches!(limit("GetNewTransactionId"), Trouble::Outage(_)));
        assert!(matches!(limit("index_form_tuple"), Trouble::Refusal(_)));
    }
}

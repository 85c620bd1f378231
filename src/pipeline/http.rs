//! `/metrics`, `/ready` and `/ping`: one request per connection, with no body.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::error::Error;
use super::monitor::Monitor;
use crate::client::internal::Task;

const MAX_REQUEST: usize = 32 << 10;
const MAX_CONNECTIONS: usize = 256;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves until the task is dropped.
pub(crate) async fn serve(address: SocketAddr, monitor: Monitor) -> Result<Task, Error> {
    let failed = |error| Error::io(format_args!("http.address: cannot listen on {address}"), error);
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    tracing::info!(
        "serving /metrics, /ready and /ping on http://{}",
        listener.local_addr().map_err(failed)?
    );
    Ok(Task::spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => {
                        connections.spawn(timeout(CONNECTION_TIMEOUT, answer(stream, monitor.clone())));
                    }
                    // Out of file descriptors, most likely, which passes.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }))
}

async fn answer(mut stream: TcpStream, monitor: Monitor) -> io::Result<()> {
    let mut received = Vec::with_capacity(1024);
    let ((status, kind, body), is_head) = loop {
        if stream.read_buf(&mut received).await? == 0 {
            return Ok(());
        }
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&received) {
            Ok(httparse::Status::Partial) if received.len() < MAX_REQUEST => {}
            Ok(httparse::Status::Complete(_)) => {
                break (route(&request, &monitor), request.method == Some("HEAD"));
            }
            _ => break (("400 Bad Request", TEXT, "bad request\n".to_owned()), false),
        }
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if is_head { "" } else { &body },
    );
    stream.write_all(response.as_bytes()).await?;
    stream.shutdown().await
}

/// The status, content type and body.
fn route(
    request: &httparse::Request<'_, '_>,
    monitor: &Monitor,
) -> (&'static str, &'static str, String) {
    if !matches!(request.method, Some("GET" | "HEAD")) {
        return ("405 Method Not Allowed", TEXT, "use GET\n".to_owned());
    }
    match request.path.and_then(|target| target.split('?').next()) {
        Some("/metrics") => ("200 OK", OPEN_METRICS, monitor.metrics()),
        Some("/ping") => ("200 OK", TEXT, "pong\n".to_owned()),
        Some("/ready") => match monitor.status().trouble {
            None => ("200 OK", TEXT, "ready\n".to_owned()),
            Some(trouble) => ("503 Service Unavailable", TEXT, trouble + "\n"),
        },
        _ => ("404 Not Found", TEXT, "try /metrics, /ready or /ping\n".to_owned()),
    }
}

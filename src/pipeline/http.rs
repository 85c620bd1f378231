//! `/metrics`, `/ready` and `/ping`: one request per connection, with no body.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::error::Error;
use super::monitor::Board;
use crate::client::internal::Task;

const MAX_REQUEST: usize = 32 << 10;
const MAX_CONNECTIONS: usize = 256;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

const TEXT: &str = "text/plain; charset=utf-8";
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves until the task is dropped.
pub(crate) async fn serve(address: SocketAddr, board: Board) -> Result<Task, Error> {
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
                        connections.spawn(timeout(CONNECTION_TIMEOUT, serve_connection(stream, board.clone())));
                    }
                    // Most likely the process is out of file descriptors, which is temporary.
                    Err(_) => sleep(Duration::from_millis(100)).await,
                },
            }
        }
    }))
}

async fn serve_connection(stream: TcpStream, board: Board) -> hyper::Result<()> {
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(respond(&request, &board))));
    http1::Builder::new()
        .keep_alive(false)
        // `nc` and some probes close their side as soon as the request is sent.
        .half_close(true)
        .title_case_headers(true)
        .max_headers(128)
        .max_buf_size(MAX_REQUEST)
        .serve_connection(TokioIo::new(stream), service)
        .await
}

fn respond<B>(request: &Request<B>, board: &Board) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match request.uri().path() {
        _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
            (StatusCode::METHOD_NOT_ALLOWED, TEXT, "use GET\n".to_owned())
        }
        "/metrics" => (StatusCode::OK, OPEN_METRICS, board.metrics()),
        "/ping" => (StatusCode::OK, TEXT, "pong\n".to_owned()),
        "/ready" => match board.troubles() {
            reasons if reasons.is_empty() => (StatusCode::OK, TEXT, "ready\n".to_owned()),
            reasons => (StatusCode::SERVICE_UNAVAILABLE, TEXT, reasons),
        },
        _ => (StatusCode::NOT_FOUND, TEXT, "try /metrics, /ready or /ping\n".to_owned()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;
    use crate::pipeline::Pipeline;

    /// The response to a client that closes its side after `request`.
    async fn exchange(request: &str) -> String {
        let pipeline = Pipeline::from_yaml("input: {stdin: {}}\noutput: {stdout: {}}").unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        client.write_all(request.as_bytes()).await.unwrap();
        client.shutdown().await.unwrap();
        serve_connection(listener.accept().await.unwrap().0, Board::of_one(pipeline.monitor()))
            .await
            .unwrap();
        let mut response = String::new();
        client.read_to_string(&mut response).await.unwrap();
        response
    }

    #[tokio::test]
    async fn minimal_clients_are_answered_and_head_has_no_body() {
        for (request, body) in [
            ("GET /ping HTTP/1.0\r\n\r\n", "pong\n"),
            ("GET /ping?a HTTP/1.1\n\n", "pong\n"),
            ("HEAD /ping HTTP/1.1\r\n\r\n", ""),
        ] {
            let response = exchange(request).await;
            let (head, rest) = response.split_once("\r\n\r\n").unwrap();
            assert_eq!((&head[9..15], rest), ("200 OK", body));
            assert!(
                head.contains("Content-Length: 5") && head.contains("Allow: GET, HEAD"),
                "{head}"
            );
            assert_eq!(head.contains("Connection: close"), request.contains("1.1"), "{head}");
        }
    }
}

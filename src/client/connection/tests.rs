//! Connections against a scripted peer, in simulated time.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::api_versions::{ApiVersion, ApiVersionsRequest};
use kajaq_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kajaq_protocol::messages::metadata::MetadataRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::time::Instant;

use super::*;
use crate::client::Config;

struct Peer(DuplexStream);

impl Peer {
    /// The next request's version and correlation id.
    async fn request(&mut self) -> (i16, i32) {
        let mut body = vec![0; self.0.read_u32().await.unwrap() as usize];
        self.0.read_exact(&mut body).await.unwrap();
        let (header, _) = frame::decode_request_header(body.into()).unwrap();
        (header.version, header.correlation_id)
    }

    async fn respond<R: Request>(&mut self, response: &R::Response, (version, id): (i16, i32)) {
        let chunks = frame::encode_response::<R>(response, version, id).unwrap();
        self.0.write_all(&chunks.concat()).await.unwrap();
    }

    async fn beat(&mut self, throttle_time_ms: i32, request: (i16, i32)) {
        let response = HeartbeatResponse { throttle_time_ms, ..Default::default() };
        self.respond::<HeartbeatRequest>(&response, request).await;
    }
}

/// The stream carries a few bytes at a time, so that every read and write is partial.
fn start() -> (tokio::task::JoinHandle<Result<Session, Error>>, Peer) {
    let (ours, theirs) = tokio::io::duplex(3);
    let environment = Environment::new(Config::new("peer").resolve().unwrap()).unwrap();
    (tokio::spawn(Session::start(Box::new(ours), "peer".into(), environment)), Peer(theirs))
}

/// Connects to a peer that knows ApiVersions up to 2, and Heartbeat up to 3.
async fn connect() -> (Connection, Peer) {
    let (session, mut peer) = start();
    let range = |api_key, max_version| ApiVersion { api_key, min_version: 0, max_version };
    let mut versions = ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![range(ApiVersionsRequest::KEY, 2), range(HeartbeatRequest::KEY, 3)],
        ..Default::default()
    };
    let (_, id) = peer.request().await;
    peer.respond::<ApiVersionsRequest>(&versions, (0, id)).await;
    let retry = peer.request().await;
    assert_eq!(retry.0, 2);
    versions.error_code = ErrorCode::NONE;
    peer.respond::<ApiVersionsRequest>(&versions, retry).await;
    (Connection::drive(Address::parse("peer").unwrap(), session.await.unwrap().unwrap()), peer)
}

fn beat(connection: &Connection) -> Pending<HeartbeatRequest> {
    connection.request(&HeartbeatRequest::default()).send().unwrap()
}

#[tokio::test(start_paused = true)]
async fn requests_are_pipelined_in_the_highest_common_version() {
    let (connection, mut peer) = connect().await;
    let (abandoned, kept) = (beat(&connection), beat(&connection));
    let requests = [peer.request().await, peer.request().await];
    assert_eq!(requests.map(|(version, _)| version), [3, 3]);
    drop(abandoned);
    peer.beat(0, requests[0]).await;
    peer.beat(7, requests[1]).await;
    assert_eq!(kept.response().await.unwrap().throttle_time_ms, 7);

    let error = connection.call(&MetadataRequest::default()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[tokio::test(start_paused = true)]
async fn a_throttle_holds_back_the_next_request() {
    let (connection, mut peer) = connect().await;
    let first = beat(&connection);
    let request = peer.request().await;
    peer.beat(45_000, request).await;
    first.response().await.unwrap();
    let (throttled, second) = (Instant::now(), beat(&connection));
    let request = peer.request().await;
    assert_eq!(throttled.elapsed().as_secs(), 45);
    peer.beat(0, request).await;
    second.response().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_throttle_of_minutes_extends_the_requests_in_flight() {
    let (connection, mut peer) = connect().await;
    let (abandoned, second, third) = (beat(&connection), beat(&connection), beat(&connection));
    drop(abandoned);
    let requests = [peer.request().await, peer.request().await, peer.request().await];
    peer.beat(300_000, requests[0]).await;
    tokio::time::sleep(Duration::from_secs(329)).await;
    peer.beat(100_000, requests[1]).await;
    second.response().await.unwrap();
    let answered = Instant::now();
    assert_eq!(third.response().await.unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(answered.elapsed().as_secs(), 130);
}

#[tokio::test(start_paused = true)]
async fn silence_ends_the_connection_and_every_request() {
    let (connection, _peer) = connect().await;
    let started = Instant::now();
    for pending in [beat(&connection), beat(&connection)] {
        assert_eq!(pending.response().await.unwrap_err().kind(), ErrorKind::Timeout);
    }
    assert_eq!((started.elapsed().as_secs(), connection.is_open()), (30, false));
}

#[tokio::test(start_paused = true)]
async fn a_response_to_no_request_ends_the_connection() {
    let (connection, mut peer) = connect().await;
    let pending = beat(&connection);
    let (version, id) = peer.request().await;
    peer.beat(0, (version, id + 1)).await;
    assert_eq!(pending.response().await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_is_not_kafka_is_named() {
    for (greeting, name) in [(b"HTTP", "HTTP"), (b"\x15\x03\x03\x00", "TLS")] {
        let (session, mut peer) = start();
        peer.request().await;
        peer.0.write_all(greeting).await.unwrap();
        let error = session.await.unwrap().err().unwrap();
        assert!(error.to_string().contains(name) && !error.is_retriable(), "{error}");
    }
}

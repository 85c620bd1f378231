//! What a proxy can do to a frame, and to which frames.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::wait_until;

/// Kafka's API keys, for [`Fault::request`], [`Fault::response`] and [`Request::api`].
#[allow(missing_docs)]
pub mod api {
    pub const PRODUCE: i16 = 0;
    pub const FETCH: i16 = 1;
    pub const LIST_OFFSETS: i16 = 2;
    pub const METADATA: i16 = 3;
    pub const OFFSET_COMMIT: i16 = 8;
    pub const OFFSET_FETCH: i16 = 9;
    pub const FIND_COORDINATOR: i16 = 10;
    pub const JOIN_GROUP: i16 = 11;
    pub const HEARTBEAT: i16 = 12;
    pub const SYNC_GROUP: i16 = 14;
    pub const API_VERSIONS: i16 = 18;
    pub const CREATE_TOPICS: i16 = 19;
    pub const INIT_PRODUCER_ID: i16 = 22;
    pub const ADD_PARTITIONS_TO_TXN: i16 = 24;
    pub const ADD_OFFSETS_TO_TXN: i16 = 25;
    pub const END_TXN: i16 = 26;
    pub const TXN_OFFSET_COMMIT: i16 = 28;
    pub const DESCRIBE_CLUSTER: i16 = 60;
    pub const CONSUMER_GROUP_HEARTBEAT: i16 = 68;
    pub const SHARE_FETCH: i16 = 78;
    pub const SHARE_ACKNOWLEDGE: i16 = 79;
}

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    /// The broker that it was meant for.
    pub broker: i32,
    /// The number of its connection, counted over the whole proxy.
    pub connection: usize,
    /// Its API key.
    pub api: i16,
    /// Its API version.
    pub version: i16,
    /// The `client.id` of its sender.
    pub client_id: String,
    /// Its size in bytes.
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Request,
    Response,
}

type Editor = dyn Fn(&Request, &mut Vec<u8>) + Send + Sync;

/// What happens to a frame.
#[derive(Clone)]
pub enum Action {
    /// The frame is lost, and the client's connection is closed.
    Cut,
    /// The frame is lost, as is all that follows in its direction, but the connection stays open.
    Swallow,
    /// The frame, and all behind it, waits until the [`Injection`] is dropped. A request then
    /// reaches the broker even if the client has hung up meanwhile.
    Hold,
    /// The frame, and all behind it, waits this long.
    Delay(Duration),
    /// See [`Action::edit`].
    Edit(Arc<Editor>),
}

impl Action {
    /// Shows the frame, without its length prefix, to a function that may change it.
    pub fn edit(editor: impl Fn(&Request, &mut Vec<u8>) + Send + Sync + 'static) -> Self {
        Self::Edit(Arc::new(editor))
    }
}

/// Picks frames. Unless told otherwise it picks only the next one that matches.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    kind: Option<(Direction, i16)>,
    broker: Option<i32>,
    client_id: Option<String>,
    skip: usize,
    times: usize,
}

impl Fault {
    /// A request with this [`api`] key, before the broker sees it.
    pub fn request(api: i16) -> Self {
        Self { kind: Some((Direction::Request, api)), times: 1, ..Self::everything() }
    }

    /// A response with this [`api`] key, after the broker has acted.
    pub fn response(api: i16) -> Self {
        Self { kind: Some((Direction::Response, api)), times: 1, ..Self::everything() }
    }

    /// Every frame in both directions, for as long as the [`Injection`] lives.
    pub fn everything() -> Self {
        Self { kind: None, broker: None, client_id: None, skip: 0, times: usize::MAX }
    }

    /// Only frames to or from this broker.
    pub fn broker(self, id: i32) -> Self {
        Self { broker: Some(id), ..self }
    }

    /// Only frames from or to clients with this `client.id`.
    pub fn client(self, client_id: &str) -> Self {
        Self { client_id: Some(client_id.to_owned()), ..self }
    }

    /// Lets the first `count` matching frames pass.
    pub fn skip(self, count: usize) -> Self {
        Self { skip: count, ..self }
    }

    /// Picks `count` frames.
    pub fn times(self, count: usize) -> Self {
        Self { times: count, ..self }
    }

    /// Picks every matching frame, for as long as the [`Injection`] lives.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }
}

/// A fault with its action and its progress.
pub(super) struct Rule {
    fault: Fault,
    pub action: Action,
    progress: Mutex<Progress>,
    lifted: Condvar,
}

#[derive(Default)]
struct Progress {
    matched: usize,
    lifted: bool,
}

impl Rule {
    pub(super) fn new(fault: Fault, action: Action) -> Arc<Self> {
        Arc::new(Self { fault, action, progress: Mutex::default(), lifted: Condvar::new() })
    }

    /// Whether the action applies to this frame, which counts against the fault's number.
    pub(super) fn strikes(&self, direction: Direction, request: &Request) -> bool {
        let Fault { kind, broker, client_id, skip, times } = &self.fault;
        let mut progress = self.progress.lock().unwrap();
        let matches = !progress.lifted
            && kind.is_none_or(|kind| kind == (direction, request.api))
            && broker.is_none_or(|id| id == request.broker)
            && client_id.as_ref().is_none_or(|id| *id == request.client_id);
        progress.matched += usize::from(matches);
        matches && progress.matched > *skip && progress.matched - skip <= *times
    }

    pub(super) fn await_lifting(&self) {
        drop(self.lifted.wait_while(self.progress.lock().unwrap(), |progress| !progress.lifted));
    }
}

/// A fault that is in force. Dropping it lifts the fault, and lets held frames go.
#[must_use = "dropping an injection lifts its fault"]
pub struct Injection(pub(super) Arc<Rule>);

impl Injection {
    /// How many frames it has struck.
    pub fn hits(&self) -> usize {
        let matched = self.0.progress.lock().unwrap().matched;
        matched.saturating_sub(self.0.fault.skip).min(self.0.fault.times)
    }

    /// Waits until it has struck a frame.
    #[track_caller]
    pub fn await_hit(&self) {
        wait_until(&format!("a frame for {:?}", self.0.fault), || self.hits() > 0);
    }
}

impl Drop for Injection {
    fn drop(&mut self) {
        self.0.progress.lock().unwrap().lifted = true;
        self.0.lifted.notify_all();
    }
}

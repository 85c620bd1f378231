//! Waiting for the client's futures in code that is not async.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, EnterGuard, Handle};
use tokio::task::coop::unconstrained;

/// Blocks the thread in place of `.await`, so that a program needs no runtime of its own.
///
/// A client that is connected this way does its I/O, and runs its hooks, on one background thread.
/// The first call starts that thread, and it lasts as long as the process. Async code, hooks
/// included, must use `.await`: blocking there stalls the tasks that the call is waiting for.
/// Dropping such a consumer outside async code waits until it has closed.
///
/// ```no_run
/// use std::time::Duration;
/// use kajaq::client::{Blocking, Config, Consumer, Producer, Record};
///
/// let config = Config::new("localhost:9092").group_id("billing");
/// let producer = Producer::connect(&config).wait()?;
/// producer.send(Record::new("orders").value("paid")).wait()?.wait()?;
///
/// let consumer = Consumer::connect(&config).wait()?;
/// consumer.subscribe(["orders"])?;
/// while let Some(batch) = consumer.recv().wait_timeout(Duration::from_secs(10)) {
///     batch?.mark_done();
/// }
/// consumer.close().wait()?;
/// # Ok::<(), kajaq::client::Error>(())
/// ```
pub trait Blocking: Future + Sized {
    /// Blocks until the future is done.
    fn wait(self) -> Self::Output {
        let mut future = pin!(self);
        loop {
            if let Some(output) = block_on(future.as_mut(), None) {
                return output;
            }
        }
    }

    /// Blocks for `timeout` at most. After that it cancels the future, and returns `None`.
    fn wait_timeout(self, timeout: Duration) -> Option<Self::Output> {
        block_on(self, Instant::now().checked_add(timeout))
    }
}

impl<F: Future> Blocking for F {}

/// Absent inside if it could not be started.
static BACKGROUND: OnceLock<Option<Handle>> = OnceLock::new();

/// Whether dropping a consumer that runs on `runtime` has to wait until it has closed. A blocking
/// program ends without a shutdown of the background runtime, which would commit or warn.
pub(super) fn must_wait_on_drop(runtime: &Handle) -> bool {
    let background = BACKGROUND.get().and_then(Option::as_ref);
    background.is_some_and(|ours| ours.id() == runtime.id()) && Handle::try_current().is_err()
}

fn start_background() -> std::io::Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    let run = move || runtime.block_on(std::future::pending::<()>());
    thread::Builder::new().name("kajaq".to_owned()).spawn(run)?;
    Ok(handle)
}

fn enter_background() -> Option<EnterGuard<'static>> {
    let runtime = BACKGROUND.get_or_init(|| {
        let report = |error: &_| tracing::error!("cannot start the client's thread: {error}");
        start_background().inspect_err(report).ok()
    });
    // A consumer can be dropped while its thread ends, when entering would panic.
    let is_ending = Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
    runtime.as_ref().filter(|_| !is_ending).map(Handle::enter)
}

/// Runs `future`. Outside tokio, it gets its timers and sockets from the background thread.
#[allow(dead_code, reason = "it is part of the internal API, which some features do not use")]
pub(crate) async fn in_any_runtime<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|context| {
        let _context = Handle::try_current().is_err().then(enter_background);
        future.as_mut().poll(context)
    })
    .await
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Unlike tokio's `block_on`, this does not panic on a thread of a runtime.
fn block_on<F: Future>(future: F, deadline: Option<Instant>) -> Option<F::Output> {
    let _context = enter_background();
    // Inside a task, a spent budget would be renewed only once this has returned.
    let mut future = pin!(unconstrained(future));
    // Most sends are done at once, and need no waker.
    let mut waker = None;
    loop {
        let mut context = Context::from_waker(waker.as_ref().unwrap_or(Waker::noop()));
        if let Poll::Ready(output) = future.as_mut().poll(&mut context) {
            return Some(output);
        }
        match deadline {
            _ if waker.is_none() => waker = Some(Arc::new(Unpark(thread::current())).into()),
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
            None => thread::park(),
        }
    }
}

//! The signals that ask a command to stop.

use std::io;

use tokio::sync::oneshot;

/// SIGINT and SIGTERM, from the moment that this is made.
#[cfg(unix)]
pub(crate) struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
pub(crate) struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.recv().await;
    }
}

impl Signals {
    /// What the first signal fires, and a future that ends at the second. Only polling that future
    /// notices either.
    pub(crate) fn first_and_second(mut self) -> (oneshot::Receiver<()>, impl Future<Output = ()>) {
        let (fire, first) = oneshot::channel();
        let second = async move {
            self.next().await;
            let _ = fire.send(());
            self.next().await;
        };
        (first, second)
    }
}

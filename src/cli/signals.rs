//! The signals that ask a command to stop.

use std::io;

use tokio::sync::oneshot;

/// SIGINT, SIGTERM and SIGHUP, from the moment that this is made.
#[cfg(unix)]
pub(crate) struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    hangup: Option<tokio::signal::unix::Signal>,
}

#[cfg(unix)]
impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let hangup = SignalKind::hangup();
        // A handler would undo `nohup`, so there is none unless SIGHUP is known not to be ignored.
        let is_handled = is_ignored(hangup.as_raw_value()) == Some(false);
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: is_handled.then(|| signal(hangup)).transpose()?,
        })
    }

    /// Waits for a signal, and logs it. Cancel-safe.
    pub(crate) async fn next(&mut self) {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = self.interrupt.recv() => tracing::info!("received SIGINT; stopping"),
            _ = self.terminate.recv() => tracing::info!("received SIGTERM; stopping"),
            Some(()) = hangup => tracing::warn!("received SIGHUP; stopping"),
        }
        // A closing terminal may send SIGHUP twice, which must not cut the shutdown short.
        self.hangup = None;
    }
}

/// SIGHUP, for a command that reloads on it.
#[cfg(unix)]
pub(crate) struct Hangups {
    signal: tokio::signal::unix::Signal,
    /// Whether losing the terminal is to stop the command.
    needs_terminal: bool,
}

#[cfg(unix)]
impl Hangups {
    /// From now on, `signals` leaves SIGHUP out.
    pub(crate) fn take_from(signals: &mut Signals) -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let needs_terminal = signals.hangup.take().is_some() && has_terminal();
        Ok(Self { signal: signal(SignalKind::hangup())?, needs_terminal })
    }

    /// Waits for one, and logs it. False if it only says that the terminal has closed. Cancel-safe.
    pub(crate) async fn next(&mut self) -> bool {
        self.signal.recv().await;
        let is_reload = !self.needs_terminal || has_terminal();
        tracing::info!("received SIGHUP; {}", if is_reload { "reloading" } else { "stopping" });
        is_reload
    }
}

/// A terminal that has closed no longer counts as one.
#[cfg(unix)]
fn has_terminal() -> bool {
    use io::IsTerminal;
    io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal()
}

#[cfg(windows)]
pub(crate) struct Hangups;

#[cfg(windows)]
impl Hangups {
    pub(crate) fn take_from(_: &mut Signals) -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) async fn next(&mut self) -> bool {
        std::future::pending().await
    }
}

/// Whether the process ignores a signal, where Linux's `/proc` can tell.
#[cfg(unix)]
fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    Some(u128::from_str_radix(mask.trim(), 16).ok()? >> (signal - 1) & 1 == 1)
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
        tracing::info!("received Ctrl-C; stopping");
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

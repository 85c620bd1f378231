//! Waiting on a condition.

use std::time::{Duration, Instant};

/// How long a wait may take. It is generous, because tests share few cores with several JVMs.
pub const DEADLINE: Duration = Duration::from_secs(120);

/// Polls until `probe` gives a value. Panics at [`DEADLINE`], naming `what`.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < DEADLINE, "waited {DEADLINE:?} in vain for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// Polls until `condition` holds. Panics at [`DEADLINE`], naming `what`.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Runs `start`, and turns a panic into its message.
pub(crate) fn catch<T>(start: fn() -> T) -> Result<T, String> {
    std::panic::catch_unwind(start).map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic.downcast_ref::<&str>().copied().unwrap_or_default().to_owned(),
    })
}

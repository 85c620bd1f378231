//! One long-lived process per language, since a JVM takes seconds to start.
//!
//! A call is a line `ID JSON` on the driver's standard input. The reply, in any order, is a line
//! `ID ok JSON` or `ID error JSON-STRING`. The driver exits when its input closes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::wait::catch;
use crate::{DEADLINE, Scratch, process, tools};

const LOG: &str = "driver.log";

static JAVA: OnceLock<Result<Driver, String>> = OnceLock::new();
static PYTHON: OnceLock<Result<Driver, String>> = OnceLock::new();

#[derive(Debug)]
pub(super) struct Driver {
    child: Mutex<Child>,
    next_id: AtomicU64,
    waiting: Arc<Mutex<HashMap<String, mpsc::Sender<String>>>>,
    directory: Scratch,
}

impl Driver {
    pub(super) fn java() -> &'static Self {
        let driver = JAVA.get_or_init(|| catch(|| Self::start(tools::java_driver())));
        driver.as_ref().unwrap_or_else(|cause| panic!("Java's client did not start: {cause}"))
    }

    pub(super) fn java_if_started() -> Option<&'static Self> {
        JAVA.get()?.as_ref().ok()
    }

    pub(super) fn python() -> &'static Self {
        let driver = PYTHON.get_or_init(|| catch(|| Self::start(tools::python_driver())));
        driver.as_ref().unwrap_or_else(|cause| panic!("confluent-kafka did not start: {cause}"))
    }

    fn start(mut command: Command) -> Self {
        let directory = Scratch::new("driver");
        // Not a `Process`: it outlives us for a moment, to delete its topics from an outside cluster.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = process::start(command.stderr(directory.create(LOG)));
        let replies = BufReader::new(child.stdout.take().expect("the output is piped"));
        let waiting = Arc::<Mutex<HashMap<String, mpsc::Sender<String>>>>::default();
        let callers = Arc::clone(&waiting);
        std::thread::spawn(move || {
            for line in replies.lines().map_while(Result::ok) {
                let (id, reply) = line.split_once(' ').unwrap_or_default();
                if let Some(caller) = callers.lock().unwrap().remove(id) {
                    let _ = caller.send(reply.to_owned());
                }
            }
            callers.lock().unwrap().clear();
        });
        Self { child: Mutex::new(child), next_id: AtomicU64::new(0), waiting, directory }
    }

    /// Makes a call, and panics if it fails.
    #[track_caller]
    pub(super) fn call<T: DeserializeOwned>(&self, name: &str, arguments: Value) -> T {
        match self.try_call(name, arguments) {
            Ok(result) => result,
            Err(error) => panic!("{name} failed: {error}\n{}", self.directory.tail(LOG)),
        }
    }

    pub(super) fn try_call<T: DeserializeOwned>(
        &self,
        name: &str,
        mut arguments: Value,
    ) -> Result<T, String> {
        arguments["call"] = name.into();
        let id = self.next_id.fetch_add(1, Ordering::Relaxed).to_string();
        let line = format!("{id} {arguments}\n");
        let (sender, receiver) = mpsc::channel();
        self.waiting.lock().unwrap().insert(id, sender);
        let sent = self.child.lock().unwrap().stdin.as_mut().unwrap().write_all(line.as_bytes());
        sent.map_err(|error| format!("the driver has ended: {error}"))?;
        let reply =
            receiver.recv_timeout(DEADLINE).map_err(|error| format!("no reply: {error}"))?;
        match reply.split_once(' ') {
            Some(("ok", json)) => serde_json::from_str(json).map_err(|error| error.to_string()),
            Some(("error", json)) => Err(serde_json::from_str(json).unwrap_or(json.to_owned())),
            _ => Err(format!("the driver said: {reply}")),
        }
    }
}

//! One Kafka process.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::security::{Listener, scram_arguments};
use crate::ports::Port;
use crate::{Process, Scratch, wait_for, wait_until};

const LOG: &str = "server.log";

/// How to run Kafka's classes.
#[derive(Debug)]
pub(super) struct Launch {
    pub class_path: String,
    pub flags: Vec<String>,
}

/// A broker that is also a controller. It keeps its data and its ports while it is down.
#[derive(Debug)]
pub struct Node {
    id: i32,
    launch: Launch,
    /// `None` under ZooKeeper.
    controller: Option<Port>,
    internal: Port,
    /// The name, protocol and port of each further listener.
    listeners: Vec<(String, String, Port)>,
    /// By listener, a port that is advertised in place of its own.
    advertised: BTreeMap<String, u16>,
    // Declared before the directory, so that the process is dead when its files are removed.
    state: Mutex<State>,
    directory: Scratch,
}

#[derive(Debug)]
struct State {
    process: Option<Process>,
    properties: BTreeMap<String, String>,
    client: Port,
}

impl Node {
    pub(super) fn new(
        id: i32,
        controller: Option<Port>,
        properties: BTreeMap<String, String>,
        launch: Launch,
        listeners: &[(String, String)],
        advertised: BTreeMap<String, u16>,
    ) -> Self {
        let listeners = listeners.iter().cloned();
        let listeners =
            listeners.map(|(name, protocol)| (name, protocol, Port::reserve())).collect();
        let state = Mutex::new(State { process: None, properties, client: Port::reserve() });
        let directory = Scratch::new("kafka");
        let internal = Port::reserve();
        Self { id, launch, controller, internal, listeners, advertised, state, directory }
    }

    /// The plaintext address for the client under test.
    pub fn address(&self) -> String {
        self.state().client.address().to_string()
    }

    /// A plaintext address that never changes.
    pub fn direct_address(&self) -> String {
        self.internal.address().to_string()
    }

    pub(super) fn listener_address(&self, name: &str) -> String {
        let found = self.listeners.iter().find(|(own, ..)| own == name);
        found
            .unwrap_or_else(|| panic!("the cluster has no listener {name}"))
            .2
            .address()
            .to_string()
            .replace("127.0.0.1", advertised_host(name))
    }

    /// Makes the node listen on, and advertise, another [`address`](Self::address) from its next start.
    pub fn change_address(&self) {
        self.state().client = Port::reserve();
    }

    /// What the node has logged since it last started.
    pub fn log(&self) -> String {
        self.directory.read(LOG)
    }

    /// Starts a node that is down, and waits until it serves.
    pub fn start(&self) {
        assert!(self.state().process.is_none(), "node {} is already running", self.id);
        let process = Process::spawn(self.java("kafka.Kafka").arg(self.write_properties()));
        self.state().process = Some(process);
        wait_until("a broker to start", || {
            if let Some(status) = self.with_process(|process| process.try_wait().ok().flatten()) {
                panic!("node {} ended, {status}:\n{}", self.id, self.complaints());
            }
            let log = self.log();
            log.contains("Kafka Server started")
                || log.contains(&format!("[KafkaServer id={}] started", self.id))
        });
    }

    /// Ends the node with SIGKILL.
    pub fn kill(&self) {
        self.state().process = None;
    }

    /// Shuts the node down in good order, which hands its partitions over first.
    pub fn stop(&self) {
        self.with_process(|process| process.signal("TERM"));
        wait_for("a broker to stop", || self.with_process(|process| process.try_wait().ok()?));
        self.kill();
    }

    /// Stops the node in good order if it runs, and starts it.
    pub fn restart(&self) {
        if self.state().process.is_some() {
            self.stop();
        }
        self.start();
    }

    /// Suspends the node with SIGSTOP: its connections stay open, and nothing is answered.
    pub fn freeze(&self) {
        self.with_process(|process| process.signal("STOP"));
    }

    /// Lets a frozen node go on.
    pub fn thaw(&self) {
        self.with_process(|process| process.signal("CONT"));
    }

    pub(super) fn format(&self, cluster_id: &str, has_scram_user: bool) {
        if self.controller.is_none() {
            return;
        }
        let mut command = self.java("kafka.tools.StorageTool");
        command.args(["format", "-t", cluster_id, "-c"]).arg(self.write_properties());
        if has_scram_user {
            command.args(scram_arguments());
        }
        let status = Process::spawn(&mut command).wait().expect("the child can be waited for");
        assert!(status.success(), "cannot format Kafka's storage:\n{}", self.directory.tail(LOG));
    }

    /// The log without its routine lines and stack frames, which would bury the cause of a failure.
    fn complaints(&self) -> String {
        let log = self.log();
        let lines = log.lines().filter(|line| !line.contains("] INFO ") && !line.starts_with('\t'));
        lines.filter(|line| !line.is_empty()).take(40).collect::<Vec<_>>().join("\n")
    }

    fn write_properties(&self) -> std::path::PathBuf {
        let state = self.state();
        let mut advertised =
            format!("CLIENT://{},INTERNAL://{}", state.client.address(), self.internal.address());
        let mut bound = advertised.clone();
        let mut protocols = "CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,CLIENT:PLAINTEXT".to_owned();
        for (name, protocol, port) in &self.listeners {
            bound += &format!(",{name}://{}", port.address());
            advertised += &match self.advertised.get(name) {
                Some(relay) => format!(",{name}://127.0.0.1:{relay}"),
                None => format!(",{name}://{}", self.listener_address(name)),
            };
            protocols += &format!(",{name}:{protocol}");
        }
        let (id_name, controller) = match &self.controller {
            Some(port) => ("node.id", format!(",CONTROLLER://{}", port.address())),
            None => ("broker.id", String::new()),
        };
        let mut text = format!(
            "{id_name}={}\nlog.dirs={}/data\ninter.broker.listener.name=INTERNAL\n\
             listeners={bound}{controller}\nadvertised.listeners={advertised}\n\
             listener.security.protocol.map={protocols}\n",
            self.id,
            self.directory.path().display(),
        );
        text.extend(state.properties.iter().map(|(name, value)| format!("{name}={value}\n")));
        self.directory.write("server.properties", text)
    }

    fn java(&self, class: &str) -> Command {
        let log = self.directory.create(LOG);
        let mut command = Command::new("java");
        command.args(&self.launch.flags);
        // Native codecs are unpacked there, and a killed JVM does not remove them.
        command.arg(format!("-Djava.io.tmpdir={}", self.directory.path().display()));
        command.args(["-cp", &self.launch.class_path, class]).stdin(Stdio::null());
        command.stdout(log.try_clone().expect("a file can be shared")).stderr(log);
        command
    }

    fn with_process<T>(&self, action: impl FnOnce(&mut Process) -> T) -> T {
        action(self.state().process.as_mut().unwrap_or_else(|| panic!("node {} is down", self.id)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A test's own listeners go by name, as a certificate's common name and Kerberos need.
fn advertised_host(listener: &str) -> &'static str {
    if Listener::ALL.iter().any(|own| own.name() == listener) { "127.0.0.1" } else { "localhost" }
}

//! Python's HTTP server.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::launch;
use crate::ports::Port;
use crate::{Certificates, Process, Scratch};

/// It answers each request with `{verb, target, body}`, under the status 422 if the target or the
/// body has `refuse` in it.
#[derive(Debug)]
pub struct WebServer {
    process: Option<Process>,
    delay: Duration,
    port: Port,
    directory: Scratch,
}

/// What a [`WebServer`] has answered.
#[derive(Clone, Debug, Deserialize)]
pub struct WebRequest {
    /// Such as `POST`.
    pub verb: String,
    /// The path and the query, as they were sent.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Empty if there was none.
    pub body: String,
    /// That of the response.
    pub status: u16,
    /// How many were being served when it came, itself included.
    pub active: usize,
    /// When it came, in seconds since 1970.
    pub time: f64,
}

impl WebServer {
    /// Starts a server that takes `delay` for each request.
    pub fn start(delay: Duration) -> Self {
        let (port, directory) = (Port::reserve(), Scratch::new("web"));
        let mut server = Self { process: None, delay, port, directory };
        server.recover();
        server.resume();
        server
    }

    /// Starts it again with TLS and the certificate `name`, such as `broker`. Clients then need one from
    /// the same CA. Returns its `https` URL.
    pub fn require_tls(&mut self, certificates: &Certificates, name: &str) -> String {
        self.kill();
        self.directory.write("server.pem", certificates.read(&format!("{name}.both")));
        self.directory.write("ca.pem", certificates.read("ca.pem"));
        self.resume();
        format!("https://{}", self.port.address())
    }

    /// Its URL, with no path.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    /// Kills it.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it again, on the same port.
    pub fn resume(&mut self) {
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("../../clients/web.py")]);
        command
            .args([self.port.address().port().to_string(), self.delay.as_secs_f64().to_string()]);
        command.arg(self.directory.path());
        self.process = Some(launch("the web server", &mut command, &self.directory, "listening"));
    }

    /// Answers with `status` wherever the target or the body has `word` in it.
    pub fn fail(&self, word: &str, status: u16, retry_after: Option<&str>) {
        self.set_fault(&json!({"word": word, "status": status, "retry_after": retry_after}));
    }

    /// Undoes [`fail`](Self::fail).
    pub fn recover(&self) {
        self.set_fault(&Value::Null);
    }

    fn set_fault(&self, fault: &Value) {
        let new = self.directory.write("fault.new", fault.to_string());
        std::fs::rename(new, self.directory.path().join("fault")).expect("it was just written");
    }

    /// All that it has answered, in that order.
    pub fn requests(&self) -> Vec<WebRequest> {
        let log = self.directory.read("requests");
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).expect("it logs JSON")).collect()
    }
}

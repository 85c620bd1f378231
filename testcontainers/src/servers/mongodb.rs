//! MongoDB, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{launch, python};
use crate::ports::Port;
use crate::tools::conda_forge;
use crate::{Process, Scratch, wait_for};

/// One `mongod`, which needs no login, and takes `configureFailPoint`.
#[derive(Debug)]
pub struct MongoDb {
    process: Option<Process>,
    program: PathBuf,
    port: Port,
    directory: Scratch,
    is_member: bool,
}

impl MongoDb {
    /// Starts an empty server.
    pub fn start() -> Self {
        Self::launch(false)
    }

    /// Starts the members of an empty replica set, and waits until it has a primary.
    pub fn replica_set(size: usize) -> Vec<Self> {
        let members: Vec<_> = (0..size).map(|_| Self::launch(true)).collect();
        let listed =
            members.iter().zip(0..).map(|(it, id)| json!({"_id": id, "host": it.address()}));
        let settings = json!({"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500});
        let config =
            json!({"_id": "set", "members": listed.collect::<Value>(), "settings": settings});
        members[0].command("admin", &json!({"replSetInitiate": config}).to_string());
        Self::primary(&members);
        members
    }

    /// Waits until one of the running `members` is the primary, and gives its position.
    pub fn primary(members: &[Self]) -> usize {
        let is_primary = |it: &Self| {
            it.process.is_some()
                && it.command("admin", r#"{"hello":1}"#)["isWritablePrimary"] == true
        };
        wait_for("a primary", || members.iter().position(is_primary))
    }

    fn launch(is_member: bool) -> Self {
        let program = conda_forge("mongodb-8", "mongodb=8", "MongoDB").join("bin/mongod");
        let (port, directory) = (Port::reserve(), Scratch::new("mongodb"));
        let mut server = Self { process: None, program, port, directory, is_member };
        server.resume();
        server
    }

    /// Its host and port.
    pub fn address(&self) -> String {
        self.port.address().to_string()
    }

    /// The connection string of this server alone.
    pub fn url(&self) -> String {
        format!("mongodb://{}/?directConnection=true", self.address())
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        self.end("KILL");
    }

    /// Shuts it down in good order.
    pub fn stop(&mut self) {
        self.end("TERM");
    }

    fn end(&mut self, signal: &str) {
        let mut process = self.process.take().expect("the server is running");
        process.signal(signal);
        process.wait().expect("the child can be waited for");
    }

    /// Starts it again, on the same port and data.
    pub fn resume(&mut self) {
        let mut command = Command::new(&self.program);
        command.arg("--dbpath").arg(self.directory.path());
        command.args(["--bind_ip", "127.0.0.1", "--port", &self.port.address().port().to_string()]);
        command.args(["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]);
        command.args(["--setParameter", "enableTestCommands=1"]);
        if self.is_member {
            command.args(["--replSet", "set"]);
        }
        self.process =
            Some(launch("MongoDB", &mut command, &self.directory, "Waiting for connections"));
    }

    /// Every document of a collection in order of `_id`, as PyMongo reads it, in relaxed
    /// Extended JSON: integers and doubles are plain, and a decimal is `{"$numberDecimal": "…"}`.
    pub fn documents(&self, database: &str, collection: &str) -> Vec<Value> {
        let arguments = json!({"url": self.url(), "database": database, "collection": collection});
        serde_json::from_value(python("documents", &arguments)).expect("the answer is a list")
    }

    /// Runs a command, given as the text of a JSON object, and gives the reply.
    pub fn command(&self, database: &str, command: &str) -> Value {
        python("command", &json!({"url": self.url(), "database": database, "command": command}))
    }
}

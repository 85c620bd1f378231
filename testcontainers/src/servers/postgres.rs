//! PostgreSQL with logical replication.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::{converse, launch};
use crate::ports::Port;
use crate::process::{after_exit, run};
use crate::tools::on_path;
use crate::{Process, Scratch, unique};

const NOBODY: u32 = 65534;

/// A server whose user and database are both `postgres`, with no password.
#[derive(Debug)]
pub struct Postgres {
    process: Process,
    port: Port,
    programs: PathBuf,
    _remover: Child,
    _logs: Scratch,
}

impl Postgres {
    /// Starts an empty server from the installed PostgreSQL.
    pub fn start() -> Self {
        let (programs, port, logs) = (programs(), Port::reserve(), Scratch::new("postgres"));
        // PostgreSQL refuses to run as root, and another user cannot reach into a `Scratch`.
        let data = std::env::temp_dir().join(unique("kajaq-postgres"));
        let remover = after_exit(r#"sleep 2; rm -rf "$1""#, &[data.as_os_str()]);
        fs::DirBuilder::new().mode(0o700).create(&data).expect("a directory can be created");
        let is_root = data.metadata().is_ok_and(|metadata| metadata.uid() == 0);
        if is_root {
            chown(&data, Some(NOBODY), Some(NOBODY)).expect("root can give a directory away");
        }
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.current_dir(&data).arg("-D").arg(&data);
            command
        };
        let flags = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        run(command("initdb").args(flags));
        let mut server = command("postgres");
        server.args(["-p", &port.address().port().to_string(), "-h", "127.0.0.1", "-k", ""]);
        server.args(["-c", "wal_level=logical", "-c", "fsync=off"]);
        let process = launch("PostgreSQL", &mut server, &logs, "ready to accept connections");
        Self { process, port, programs, _remover: remover, _logs: logs }
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port.address().port()
    }

    /// Runs a script, each statement in its own transaction, and gives the rows as lines.
    pub fn run(&self, sql: &str) -> String {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.args(["-h", "127.0.0.1", "-p", &self.port().to_string(), "-U", "postgres"]);
        psql.args(["-XAtq", "-v", "ON_ERROR_STOP=1"]).env("PGCLIENTENCODING", "UTF8");
        converse(&mut psql, sql)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // A kill would leave shared memory behind.
        if matches!(self.process.try_wait(), Ok(None)) {
            self.process.signal("QUIT");
            let _ = self.process.wait();
        }
    }
}

/// The directory of `initdb`: on the `PATH`, or where Debian puts it.
fn programs() -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian = debian.map(|version| version.path().join("bin/initdb"));
    let mut found = on_path("initdb").chain(debian).filter_map(|path| path.canonicalize().ok());
    found.next().as_deref().and_then(Path::parent).map(Path::to_owned).expect(
        "PostgreSQL is not installed: `apt-get install postgresql` or `brew install postgresql`",
    )
}

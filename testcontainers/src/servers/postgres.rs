//! PostgreSQL with logical replication.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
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
    process: Option<Process>,
    port: Port,
    programs: PathBuf,
    data: PathBuf,
    is_root: bool,
    logs: Scratch,
    _remover: Child,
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
        let mut server =
            Self { process: None, port, programs, data, is_root, logs, _remover: remover };
        let flags = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
        run(server.command("initdb").args(flags));
        server.write_file("postgresql.auto.conf", "wal_level = logical\nfsync = off\n");
        server.resume();
        server
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(&self.data).arg("-D").arg(&self.data);
        command
    }

    /// Ends it at once, so that it has to recover from its log. A kill would leave shared memory behind.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take()
            && matches!(process.try_wait(), Ok(None))
        {
            process.signal("QUIT");
            let _ = process.wait();
        }
    }

    /// Starts it again, on the same port and data.
    pub fn resume(&mut self) {
        let mut server = self.command("postgres");
        server.args(["-p", &self.port().to_string(), "-h", "127.0.0.1", "-k", ""]);
        let ready = "ready to accept connections";
        self.process = Some(launch("PostgreSQL", &mut server, &self.logs, ready));
    }

    /// Writes a file in its data directory. Its settings are in `postgresql.auto.conf`.
    pub fn write_file(&self, name: &str, contents: &str) {
        let path = self.data.join(name);
        fs::write(&path, contents).expect("the directory is ours");
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the file is ours");
        if self.is_root {
            chown(&path, Some(NOBODY), Some(NOBODY)).expect("root can give a file away");
        }
    }

    /// Its connection string.
    pub fn url(&self) -> String {
        format!("postgres://postgres@{}/postgres", self.port.address())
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
        self.crash();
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

//! Apicurio Registry, which speaks the API of Confluent's Schema Registry.

use std::process::Command;
use std::sync::LazyLock;

use super::launch;
use crate::ports::Port;
use crate::process::run;
use crate::tools::LIGHT_JVM;
use crate::{Process, Scratch, cache};

/// The last release whose whole server is on Maven Central.
const VERSION: &str = "2.3.1.Final";

/// A schema registry that keeps its schemas in memory.
#[derive(Debug)]
pub struct Registry {
    _process: Process,
    port: Port,
    _directory: Scratch,
}

impl Registry {
    /// One registry for the whole process, started on first use. Use unique subjects.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<Registry, String>> =
            LazyLock::new(|| crate::wait::catch(Registry::start));
        SHARED.as_ref().unwrap_or_else(|cause| panic!("the registry did not start: {cause}"))
    }

    fn start() -> Self {
        let home = cache::entry(&format!("apicurio-{VERSION}"), |directory| {
            run(Command::new("mvn")
                .args(["--batch-mode", "--quiet", "dependency:copy", "-DoutputDirectory=."])
                .arg(format!("-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"))
                .current_dir(directory));
            let archive = directory.join(format!("apicurio-registry-app-{VERSION}-all.tar.gz"));
            run(Command::new("tar").arg("xzf").arg(&archive).current_dir(directory));
            std::fs::remove_file(archive)
        });
        let (port, directory) = (Port::reserve(), Scratch::new("registry"));
        let mut command = Command::new("java");
        command.args(LIGHT_JVM).current_dir(directory.path());
        command.arg(format!("-Djava.io.tmpdir={}", directory.path().display()));
        command.arg("-Dquarkus.http.host=127.0.0.1");
        command.arg(format!("-Dquarkus.http.port={}", port.address().port()));
        command.arg("-jar").arg(home.join(format!("apicurio-registry-app-{VERSION}-runner.jar")));
        let process = launch("Apicurio", &mut command, &directory, "Listening on");
        Self { _process: process, port, _directory: directory }
    }

    /// The base of Confluent's API.
    pub fn url(&self) -> String {
        format!("http://{}/apis/ccompat/v6", self.port.address())
    }

    /// The base of Apicurio's own API.
    pub fn native_url(&self) -> String {
        format!("http://{}/apis/registry/v2", self.port.address())
    }
}

//! Debezium's connectors in a standalone Kafka Connect worker.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{LOG, MongoDb, Postgres, Registry, launch};
use crate::ports::Port;
use crate::process::run;
use crate::tools::{KAFKA_VERSION, LIGHT_JVM};
use crate::{Kafka, Process, Scratch, cache, wait_until};

const POSTGRES: Plugin =
    Plugin { name: "postgres", version: "3.7.1.Final", connect: KAFKA_VERSION };
const MONGODB: Plugin = Plugin { name: "mongodb", version: "3.6.1.Final", connect: "4.1.0" };
const CONVERTER: &str = "io.apicurio.registry.utils.converter.AvroConverter";

/// A release of a connector, and a version of Kafka Connect that it runs in.
#[derive(Clone, Copy, Debug)]
struct Plugin {
    name: &'static str,
    version: &'static str,
    connect: &'static str,
}

/// The properties of a connector. It writes JSON with schemas unless it is told otherwise.
#[derive(Clone, Debug)]
pub struct Connector(Plugin, String);

impl Connector {
    /// Streams every table to the topic `PREFIX.SCHEMA.TABLE`.
    pub fn postgres(postgres: &Postgres, prefix: &str) -> Self {
        Self::new(POSTGRES, "postgresql.PostgresConnector", prefix)
            .set("database.hostname", "127.0.0.1")
            .set("database.port", postgres.port())
            .set("database.user", "postgres")
            .set("database.dbname", "postgres")
            .set("plugin.name", "pgoutput")
            .set("slot.name", prefix.replace(['-', '.'], "_"))
    }

    /// Streams every collection of a replica set to the topic `PREFIX.DATABASE.COLLECTION`.
    pub fn mongodb(member: &MongoDb, prefix: &str) -> Self {
        let url = format!("mongodb://{}/?replicaSet=set", member.address());
        Self::new(MONGODB, "mongodb.MongoDbConnector", prefix).set("mongodb.connection.string", url)
    }

    fn new(plugin: Plugin, class: &str, prefix: &str) -> Self {
        Self(plugin, format!("name={prefix}\nconnector.class=io.debezium.connector.{class}\n"))
            .set("topic.prefix", prefix)
            .set("topic.creation.default.partitions", 1)
            .set("topic.creation.default.replication.factor", 1)
    }

    /// The last value of a property counts.
    pub fn set(self, name: &str, value: impl std::fmt::Display) -> Self {
        Self(self.0, format!("{}{name}={value}\n", self.1))
    }

    /// Writes keys and values as Avro, in Confluent's framing.
    pub fn avro(mut self, registry: &Registry) -> Self {
        for part in ["key", "value"] {
            self = self.set(&format!("{part}.converter"), CONVERTER);
            for (name, value) in [
                ("url", &*registry.native_url()),
                ("auto-register", "true"),
                ("as-confluent", "true"),
                ("use-id", "contentId"),
                ("headers.enabled", "false"),
            ] {
                self = self.set(&format!("{part}.converter.apicurio.registry.{name}"), value);
            }
        }
        self.set("schema.name.adjustment.mode", "avro")
    }
}

/// A worker that runs connectors.
#[derive(Debug)]
pub struct Debezium {
    _process: Process,
    _port: Port,
    directory: Scratch,
}

impl Debezium {
    /// As [`run`](Self::run), for Avro from PostgreSQL. New topics get `partitions` partitions.
    pub fn start(
        postgres: &Postgres,
        kafka: &Kafka,
        registry: &Registry,
        prefix: &str,
        partitions: i32,
    ) -> Self {
        let connector = Connector::postgres(postgres, prefix).avro(registry);
        Self::run(kafka, &[connector.set("topic.creation.default.partitions", partitions)])
    }

    /// Starts connectors of one kind, and waits until each has taken its snapshot and streams.
    pub fn run(kafka: &Kafka, connectors: &[Connector]) -> Self {
        let (home, port, directory) =
            (install(connectors[0].0), Port::reserve(), Scratch::new("debezium"));
        let (home, own) = (home.display(), directory.path().display());
        let json = "org.apache.kafka.connect.json.JsonConverter";
        let worker = format!(
            "bootstrap.servers={}\nlisteners=http://{}\noffset.storage.file.filename={own}/offsets\n\
             plugin.path={home}/plugins\nplugin.discovery=service_load\n\
             key.converter={json}\nvalue.converter={json}\n",
            kafka.bootstrap(),
            port.address(),
        );
        let mut command = Command::new("java");
        command.args(LIGHT_JVM).arg(format!("-Djava.io.tmpdir={own}"));
        command.arg("-cp").arg(format!("{home}/connect/*"));
        command.arg("org.apache.kafka.connect.cli.ConnectStandalone");
        command.arg(directory.write("worker.properties", worker));
        for (index, Connector(_, properties)) in connectors.iter().enumerate() {
            command.arg(directory.write(&format!("{index}.properties"), properties));
        }
        let ready = "Starting streaming";
        let process = launch("Debezium", &mut command, &directory, ready);
        wait_until("every connector to stream", || {
            directory.read(LOG).matches(ready).count() >= connectors.len()
        });
        Self { _process: process, _port: port, directory }
    }

    /// The last lines of its log.
    pub fn log(&self) -> String {
        self.directory.tail(LOG)
    }
}

/// A task that Connect has killed shows only in the log.
impl Drop for Debezium {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("Debezium's log ends with:\n{}", self.log());
        }
    }
}

fn install(Plugin { name, version, connect }: Plugin) -> PathBuf {
    cache::entry(&format!("debezium-{name}-{version}"), |directory| {
        let runtime = format!("org.apache.kafka:connect-runtime:{connect}");
        fetch(directory, "connect", &[&runtime, "org.slf4j:slf4j-simple:1.7.36"], "")?;
        let connector = format!("io.debezium:debezium-connector-{name}:{version}");
        fetch(directory, &format!("plugins/{name}"), &[&connector], "org.apache.kafka")?;
        let converter = "io.apicurio:apicurio-registry-utils-converter:2.6.13.Final";
        fetch(directory, "plugins/avro", &[converter], "org.apache.kafka")?;
        // The converter's jar does not announce it, and scanning every class instead is slow.
        let services = directory.join("META-INF/services");
        fs::create_dir_all(&services)?;
        fs::write(services.join("org.apache.kafka.connect.storage.Converter"), CONVERTER)?;
        run(Command::new("jar")
            .args(["cf", "plugins/avro/services.jar", "META-INF/services"])
            .current_dir(directory));
        Ok(())
    })
}

/// Copies `artifacts` and their dependencies, but for those of `excluded_group`, into `target`.
fn fetch(home: &Path, target: &str, artifacts: &[&str], excluded_group: &str) -> io::Result<()> {
    let mut pom = "<project><modelVersion>4.0.0</modelVersion><groupId>kajaq</groupId>\
                   <artifactId>jars</artifactId><version>0</version><dependencies>"
        .to_owned();
    for artifact in artifacts {
        let parts = ["groupId", "artifactId", "version"].into_iter().zip(artifact.split(':'));
        let parts: String = parts.map(|(tag, text)| format!("<{tag}>{text}</{tag}>")).collect();
        pom += &format!("<dependency>{parts}</dependency>");
    }
    fs::write(home.join("pom.xml"), pom + "</dependencies></project>")?;
    run(Command::new("mvn")
        .args(["--batch-mode", "--quiet", "dependency:copy-dependencies"])
        .arg(format!("-DoutputDirectory={target}"))
        .arg(format!("-DexcludeGroupIds={excluded_group}"))
        .current_dir(home));
    Ok(())
}

//! Debezium's PostgreSQL connector in a standalone Kafka Connect worker.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::{LOG, Postgres, Registry, launch};
use crate::ports::Port;
use crate::process::run;
use crate::tools::{KAFKA_VERSION, LIGHT_JVM};
use crate::{Kafka, Process, Scratch, cache};

const VERSION: &str = "3.7.1.Final";
const CONVERTER: &str = "io.apicurio.registry.utils.converter.AvroConverter";

/// Streams every table of a database to the topic `PREFIX.SCHEMA.TABLE`, as Avro.
#[derive(Debug)]
pub struct Debezium {
    _process: Process,
    _port: Port,
    directory: Scratch,
}

impl Debezium {
    /// Starts the connector, and waits until it has taken its snapshot and follows the log.
    /// Topics that do not exist get `partitions` partitions.
    pub fn start(
        postgres: &Postgres,
        kafka: &Kafka,
        registry: &Registry,
        prefix: &str,
        partitions: i32,
    ) -> Self {
        let (home, port, directory) = (install(), Port::reserve(), Scratch::new("debezium"));
        let (home, own) = (home.display(), directory.path().display());
        let mut worker = format!(
            "bootstrap.servers={}\nlisteners=http://{}\noffset.storage.file.filename={own}/offsets\n\
             plugin.path={home}/plugins\nplugin.discovery=service_load\n",
            kafka.bootstrap(),
            port.address(),
        );
        for part in ["key", "value"] {
            worker += &format!("{part}.converter={CONVERTER}\n");
            let url = format!("url={}", registry.native_url());
            let framing = ["as-confluent=true", "use-id=contentId", "headers.enabled=false"];
            for setting in [&url, "auto-register=true"].into_iter().chain(framing) {
                worker += &format!("{part}.converter.apicurio.registry.{setting}\n");
            }
        }
        let connector = format!(
            "name={prefix}\nconnector.class=io.debezium.connector.postgresql.PostgresConnector\n\
             database.hostname=127.0.0.1\ndatabase.port={}\ndatabase.user=postgres\n\
             database.dbname=postgres\nplugin.name=pgoutput\ntopic.prefix={prefix}\n\
             schema.name.adjustment.mode=avro\ntopic.creation.default.partitions={partitions}\n\
             topic.creation.default.replication.factor=1\n",
            postgres.port(),
        );
        let mut command = Command::new("java");
        command.args(LIGHT_JVM).arg(format!("-Djava.io.tmpdir={own}"));
        command.arg("-cp").arg(format!("{home}/connect/*"));
        command.arg("org.apache.kafka.connect.cli.ConnectStandalone");
        command.arg(directory.write("worker.properties", worker));
        command.arg(directory.write("connector.properties", connector));
        let process = launch("Debezium", &mut command, &directory, "Processing messages");
        Self { _process: process, _port: port, directory }
    }

    /// The last lines of its log.
    pub fn log(&self) -> String {
        self.directory.tail(LOG)
    }
}

fn install() -> PathBuf {
    cache::entry(&format!("debezium-{VERSION}"), |directory| {
        let runtime = format!("org.apache.kafka:connect-runtime:{KAFKA_VERSION}");
        fetch(directory, "connect", &[&runtime, "org.slf4j:slf4j-simple:1.7.36"], "")?;
        let connector = format!("io.debezium:debezium-connector-postgres:{VERSION}");
        fetch(directory, "plugins/postgres", &[&connector], "org.apache.kafka")?;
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

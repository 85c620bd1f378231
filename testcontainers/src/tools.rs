//! Finds or fetches the programs that tests run.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::cache;
use crate::process::run;

/// The default broker, and the Java client whatever the broker.
pub(crate) const KAFKA_VERSION: &str = "4.4.0";
const CONFLUENT_KAFKA_VERSION: &str = "2.16.2";

/// Flags for a JVM that starts quickly and stays small.
pub(crate) const LIGHT_JVM: [&str; 4] =
    ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

/// The class path of Apache Kafka's broker, clients and tools, from Maven Central.
pub(crate) fn kafka_class_path(version: &str) -> String {
    assert!(
        version.split('.').map(str::parse::<u8>).map(|part| part.is_ok()).eq([true; 3]),
        "`{version}` is not a Kafka version such as {KAFKA_VERSION} or 3.9.2"
    );
    let directory = cache::entry(&format!("kafka-{version}"), |directory| {
        fs::write(directory.join("pom.xml"), include_str!("../pom.xml"))?;
        run(Command::new("mvn")
            .args(["--batch-mode", "--quiet", "dependency:copy-dependencies"])
            .args(["-DoutputDirectory=libs", "-DexcludeArtifactIds=slf4j-reload4j,slf4j-log4j12"])
            .args(is_before(version, [2, 4]).then_some("-Pbefore-2.4"))
            .arg(format!("-Dkafka.version={version}"))
            .current_dir(directory));
        Ok(())
    });
    format!("{}/libs/*", directory.display())
}

/// Whether a Kafka version is older than a release such as `[3, 3]`.
pub(crate) fn is_before(version: &str, release: [u8; 2]) -> bool {
    version.split('.').flat_map(str::parse::<u8>).lt(release)
}

/// The command that runs `clients/Driver.java`.
pub(crate) fn java_driver() -> Command {
    let sources = [
        ("Driver.java", include_str!("../clients/Driver.java")),
        ("AdminCalls.java", include_str!("../clients/AdminCalls.java")),
        ("Listings.java", include_str!("../clients/Listings.java")),
        ("Member.java", include_str!("../clients/Member.java")),
        ("Records.java", include_str!("../clients/Records.java")),
        ("Settings.java", include_str!("../clients/Settings.java")),
    ];
    let libraries = kafka_class_path(KAFKA_VERSION);
    let mut hasher = DefaultHasher::new();
    (sources, KAFKA_VERSION).hash(&mut hasher);
    let classes = cache::entry(&format!("java-driver-{:016x}", hasher.finish()), |directory| {
        for (name, source) in sources {
            fs::write(directory.join(name), source)?;
        }
        run(Command::new("javac")
            .args(LIGHT_JVM.map(|flag| format!("-J{flag}")))
            .args(["-Xlint:all,-path", "-proc:none", "-cp", &libraries])
            .args(sources.map(|(name, _)| name))
            .current_dir(directory));
        Ok(())
    });
    let mut command = java_with(&format!("{}:{libraries}", classes.display()));
    command.arg("Driver");
    command
}

/// `java` with Kafka's jars. Add a class such as `org.apache.kafka.tools.TopicCommand`.
pub fn java() -> Command {
    java_with(&kafka_class_path(KAFKA_VERSION))
}

pub(crate) fn java_with(class_path: &str) -> Command {
    let mut command = Command::new("java");
    command.args(LIGHT_JVM).arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    command.args(["-cp", class_path]);
    command
}

/// The command that runs `clients/driver.py`.
pub(crate) fn python_driver() -> Command {
    let mut command = confluent_python();
    command.args(["-c", include_str!("../clients/driver.py")]);
    command
}

/// Python, with confluent-kafka.
pub(crate) fn confluent_python() -> Command {
    let name = format!("confluent-kafka-{CONFLUENT_KAFKA_VERSION}");
    let environment = cache::entry(&name, |directory| {
        run(Command::new("python3").args(["-m", "venv"]).arg(directory));
        run(Command::new(directory.join("bin/pip"))
            .args(["install", "--quiet", "--only-binary", ":all:"])
            .arg(format!("confluent-kafka=={CONFLUENT_KAFKA_VERSION}")));
        Ok(())
    });
    Command::new(environment.join("bin/python"))
}

/// The path of jq 1.8: from `KAJAQ_TEST_JQ`, the `PATH`, or else conda-forge by way of micromamba.
pub fn jq() -> &'static Path {
    static JQ: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(path) = env::var_os("KAJAQ_TEST_JQ").map(PathBuf::from) {
            assert!(is_jq_1_8(&path), "KAJAQ_TEST_JQ is {}, which is not jq 1.8", path.display());
            return path;
        }
        on_path("jq").find(|path| is_jq_1_8(path)).unwrap_or_else(fetch_jq)
    });
    &JQ
}

fn fetch_jq() -> PathBuf {
    let what = "jq 1.8 (unless it is on the PATH or named in KAJAQ_TEST_JQ)";
    conda_forge("jq-1.8", "jq=1.8", what).join("bin/jq")
}

/// An environment with `package`, kept in the cache as `name`. `what` names it for people.
pub(crate) fn conda_forge(name: &str, package: &str, what: &str) -> PathBuf {
    let directory = cache::entry(name, |directory| {
        let micromamba = on_path("micromamba").next().unwrap_or_else(|| {
            panic!("the tests fetch {what} with micromamba, which is not on the PATH")
        });
        run(Command::new(micromamba)
            .args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"])
            .arg(directory.join("environment"))
            .arg(package));
        Ok(())
    });
    directory.join("environment")
}

fn is_jq_1_8(path: &Path) -> bool {
    Command::new(path).arg("--version").output().is_ok_and(|out| out.stdout.starts_with(b"jq-1.8"))
}

pub(crate) fn on_path(program: &str) -> impl Iterator<Item = PathBuf> {
    let directories: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    directories.into_iter().map(move |directory| directory.join(program)).filter(|p| p.is_file())
}

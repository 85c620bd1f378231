//! The flags that say how to reach Kafka.

use std::path::{Path, PathBuf};

use kajaq::client::Config;

use super::Failure;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Connection")]
pub(crate) struct Connect {
    /// Bootstrap servers [default: $KAJAQ_BROKERS]
    #[arg(short, long, visible_alias = "bootstrap-server", value_name = "HOST:PORT[,…]")]
    brokers: Option<String>,

    /// A client property, by its librdkafka or Java name; may be repeated
    #[arg(short = 'X', value_name = "PROPERTY=VALUE")]
    properties: Vec<String>,

    /// A client properties file, in the format of the Java client or librdkafka
    #[arg(short = 'F', value_name = "FILE")]
    file: Option<PathBuf>,
}

impl Connect {
    /// Whether the flags themselves, rather than the environment, point at a cluster.
    pub(crate) fn names_cluster(&self) -> bool {
        let names = ["bootstrap.servers", "metadata.broker.list"];
        let is_address = |given: &String| names.iter().any(|name| given.trim().starts_with(name));
        self.brokers.is_some() || self.file.is_some() || self.properties.iter().any(is_address)
    }

    /// Lays the user's settings over `defaults`: `KAJAQ_BROKERS`, then `-F`, `-X` and `-b`.
    pub(crate) fn apply(&self, defaults: Config) -> Result<Config, Failure> {
        self.apply_with(defaults, |config, file| config.load(file).map_err(Failure::usage))
    }

    /// As [`apply`](Self::apply), with `load` to read the file of `-F`.
    pub(crate) fn apply_with(
        &self,
        defaults: Config,
        load: impl FnOnce(Config, &Path) -> Result<Config, Failure>,
    ) -> Result<Config, Failure> {
        let mut config = defaults;
        if let Some(brokers) = std::env::var("KAJAQ_BROKERS").ok().filter(|text| !text.is_empty()) {
            config = set(config, "KAJAQ_BROKERS", "bootstrap.servers", &brokers)?;
        }
        if let Some(file) = &self.file {
            config = load(config, file)?;
        }
        for property in &self.properties {
            let (name, value) = property
                .split_once('=')
                .ok_or_else(|| Failure::usage("-X takes PROPERTY=VALUE"))?;
            config = set(config, "-X", name.trim(), value)?;
        }
        match &self.brokers {
            Some(brokers) => set(config, "-b", "bootstrap.servers", brokers),
            None => Ok(config),
        }
    }
}

fn set(config: Config, origin: &str, name: &str, value: &str) -> Result<Config, Failure> {
    config.set(name, value).map_err(|error| Failure::usage(format_args!("{origin}: {error}")))
}

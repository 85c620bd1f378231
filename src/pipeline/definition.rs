//! A pipeline as it runs: checked, compiled, and with every default filled in.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::catalog::Catalog;
use super::input::kafka::KafkaInput;
use super::processor::Chain;
use crate::client::Config;

pub(crate) const DEFAULT_MEMORY: usize = 16_000_000;
pub(crate) const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(60);
pub(crate) const MAX_THREADS: usize = 1024;

pub(crate) struct Definition {
    pub(crate) inputs: Vec<Input>,
    pub(crate) output: Output,
    pub(crate) catalog: Catalog,
    /// `None` is one per CPU.
    pub(crate) threads: Option<usize>,
    /// The bytes of input that may be held, by all inputs together.
    pub(crate) memory: usize,
    pub(crate) delivery: Delivery,
    pub(crate) policy: Policy,
    pub(crate) http: Option<Http>,
    pub(crate) shutdown_timeout: Duration,
}

impl Definition {
    pub(crate) fn threads(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub(crate) fn commit_period(&self) -> Duration {
        let periods = self.inputs.iter().filter_map(|input| input.kafka()?.commit_period);
        periods.min().unwrap_or(match self.delivery {
            Delivery::AtLeastOnce => Duration::from_secs(1),
            // Readers see nothing until a commit, and nothing is written during one.
            Delivery::ExactlyOnce => Duration::from_millis(500),
        })
    }
}

#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) origin: Origin,
    pub(crate) chain: Arc<Chain>,
    pub(crate) split: Split,
}

impl Input {
    pub(crate) fn is_join(&self) -> bool {
        self.kafka().is_some_and(|kafka| kafka.join.is_some())
    }

    pub(crate) fn kafka(&self) -> Option<&KafkaInput> {
        match &self.origin {
            Origin::Kafka(kafka) => Some(kafka),
            Origin::Files(_) | Origin::Stdin => None,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Origin {
    Kafka(Box<KafkaInput>),
    Files(Vec<PathBuf>),
    Stdin,
}

/// The most that the user lets one piece of work hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Split {
    pub(crate) records: usize,
    pub(crate) bytes: usize,
}

impl Split {
    pub(crate) const NONE: Self = Self { records: usize::MAX, bytes: usize::MAX };

    pub(crate) fn and(self, other: Self) -> Self {
        Self { records: self.records.min(other.records), bytes: self.bytes.min(other.bytes) }
    }
}

pub(crate) enum Output {
    /// `topic` is for the records that no processor has routed.
    Kafka { client: Box<Config>, topic: Option<String> },
    /// With no path, standard output.
    Lines { path: Option<PathBuf>, envelope: bool },
    #[cfg(feature = "mongodb")]
    MongoDb(super::output::mongodb::Settings),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

/// What bad data does.
#[derive(Clone, Debug)]
pub(crate) enum Policy {
    Stop,
    Skip,
    DeadLetter {
        topic: String,
        /// The cluster to write to, where the output is not Kafka.
        client: Option<Box<Config>>,
    },
}

pub(crate) struct Http {
    pub(crate) address: SocketAddr,
    /// How long a partition with work to do may stand still before `/ready` fails.
    pub(crate) stall_timeout: Duration,
}

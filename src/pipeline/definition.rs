//! A pipeline as it runs: checked, compiled, and with every default filled in.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::codec::Encoders;
use super::delivery::Delivery;
use super::meter::Meters;
use super::processor::ChainConfig;
use super::sink::{KafkaSinkConfig, SinkConfig};
use super::source::SourceConfig;
use super::tables::TableConfig;
use super::topology::Topology;
use crate::client::Config;
use crate::table::Tables;

pub(crate) struct Definition {
    /// The user's, and then one for each repartition topic.
    pub(crate) inputs: Vec<ChainedInput>,
    /// Set if there are stateful processors.
    pub(crate) topology: Option<Arc<Topology>>,
    /// Where the internal topics are written, if there are any and the output has no transactions.
    pub(crate) state_sink: Option<KafkaSinkConfig>,
    pub(crate) sink: Arc<dyn SinkConfig>,
    /// Where dead letters go, if there are any and the output is not Kafka.
    pub(crate) dead_letter_sink: Option<Arc<dyn SinkConfig>>,
    pub(crate) encoders: Encoders,
    /// Each with the cluster that it is on.
    pub(crate) tables: Vec<(TableConfig, Config)>,
    pub(crate) meters: Meters,
    /// A hash of the files that it was read from.
    pub(crate) fingerprint: [u8; 32],
    pub(crate) threads: usize,
    /// The bytes of input that may be held, by all inputs together.
    pub(crate) memory: usize,
    pub(crate) delivery: Delivery,
    pub(crate) policy: Policy,
    pub(crate) http_address: Option<SocketAddr>,
    pub(crate) commit_period: Duration,
    /// How long a partition with work to do may stand still before `/ready` fails.
    pub(crate) stall_timeout: Duration,
    pub(crate) shutdown_timeout: Duration,
}

impl Definition {
    /// That of the producer that commits transactions, if there is one.
    pub(crate) fn transactional_client(&self) -> Option<&Config> {
        let output = self.sink.kafka().filter(|_| self.delivery == Delivery::ExactlyOnce);
        self.state_sink.as_ref().or(output).map(|sink| &sink.client)
    }

    /// Whether it reads only lines and does not write to Kafka, which leaves no cluster for dead letters.
    pub(crate) fn lacks_cluster(&self) -> bool {
        self.sink.kafka().is_none() && self.inputs.iter().all(|it| it.source.paths().is_some())
    }

    pub(crate) fn lookup_tables(&self) -> Tables {
        Tables(self.tables.iter().map(|(config, _)| config.table.clone()).collect())
    }
}

/// A source, and all that its records pass on the way to the sink or the first operator.
pub(crate) struct ChainedInput {
    pub(crate) source: Arc<dyn SourceConfig>,
    pub(crate) chain: ChainConfig,
}

/// What bad data does.
#[derive(Clone, Debug, Default)]
pub(crate) enum Policy {
    #[default]
    Stop,
    Skip,
    DeadLetter {
        topic: String,
    },
}

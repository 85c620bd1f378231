//! What a configuration says about the producer's partitioner.

use crate::client::Config;
use crate::client::config::Partitioner;

impl Config {
    /// Whether records with the same key go to the same partition.
    pub(crate) fn partitions_by_key(&self) -> bool {
        self.settings.partitioner != Partitioner::Random && !self.settings.ignore_keys
    }
}

//! The application's own partitioner.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::client::{Error, ErrorKind};

type Choose = dyn Fn(&str, Option<&[u8]>, i32) -> Option<i32> + Send + Sync;

/// Picks a partition from a record's topic and key, and the topic's partition count.
#[derive(Clone)]
pub(crate) struct CustomPartitioner(pub(super) Arc<Choose>);

impl CustomPartitioner {
    /// One of the `count` partitions, or `None` to leave the choice to the producer.
    pub(crate) fn choose(
        &self,
        topic: &str,
        key: Option<&[u8]>,
        count: i32,
    ) -> Result<Option<i32>, Error> {
        // It may run in the producer's task, for a record that has waited for metadata.
        let problem = match catch_unwind(AssertUnwindSafe(|| (self.0)(topic, key, count))) {
            Ok(Some(number)) if !(0..count).contains(&number) => {
                format!("chose partition {number}, and the topic has {count}")
            }
            Ok(chosen) => return Ok(chosen),
            Err(_) => "panicked".to_owned(),
        };
        let message = format_args!("topic {topic:?}: the partitioner {problem}");
        Err(Error::new(ErrorKind::InvalidRecord, message))
    }
}

impl fmt::Debug for CustomPartitioner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("CustomPartitioner")
    }
}

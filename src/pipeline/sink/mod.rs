//! Sinks: where results and dead letters go.

mod address;
mod http;
mod kafka;
mod line;
mod lines;
#[cfg(feature = "mongodb")]
mod mongodb;
mod postgres;
mod reply;
mod rolling;
mod stand_in;
mod switch;

use std::future::Ready;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::kafka::{InternalAck, KafkaSink, KafkaSinkConfig};
pub(crate) use self::lines::stdout;
pub(crate) use self::stand_in::StandIn;
use super::codec::{Encoders, Formats};
use super::config::{Field, Kind, Site, benthos};
use super::coordinator::Failure;
use super::delivery::Delivery;
use super::error::{BadData, BoxFuture, Error, ErrorKind};
use super::processor::{OutputRules, ProcessorConfig};
use super::records::Records;
use crate::client::{Commit, GroupMetadata, TopicPartition};

type ReadOutput = fn(&Field<'_>, Delivery) -> Option<Output>;

/// Every kind of output, by its name in a configuration.
const OUTPUTS: &[(&str, ReadOutput)] = &[
    ("kafka", kafka::read),
    ("kafka_franz", kafka::read),
    ("redpanda", kafka::read),
    ("file", lines::read_file),
    ("stdout", lines::read_stdout),
    ("http_client", http::read),
    ("postgres", postgres::read),
    ("switch", switch::read),
    #[cfg(feature = "mongodb")]
    ("mongodb", mongodb::read),
    #[cfg(not(feature = "mongodb"))]
    ("mongodb", |block, _| {
        let hint = "use a kajaq that was built from source with --features mongodb, which needs a C compiler";
        block.reject("this build of kajaq has no MongoDB output", hint)
    }),
];

/// A sink, with its formats.
pub(crate) struct Output {
    /// That of the topic or the path if there is one, or else of the block.
    pub(crate) site: Site,
    pub(crate) sink: Arc<dyn SinkConfig>,
    pub(crate) formats: Formats,
    pub(crate) encoders: Encoders,
}

impl Output {
    pub(crate) fn new(site: Site, sink: impl SinkConfig + 'static, formats: Formats) -> Self {
        Self { site, sink: Arc::new(sink), formats, encoders: Encoders::default() }
    }

    /// The outputs that records end up in: itself, unless it is a switch.
    pub(crate) fn destinations(&self) -> Vec<&Self> {
        match self.sink.cases() {
            [] => vec![self],
            cases => cases.iter().flat_map(Self::destinations).collect(),
        }
    }
}

/// A sink as it is configured. It is opened again after each rewind.
pub(crate) trait SinkConfig: Send + Sync {
    /// Connects, however long that takes, and checks that the destination exists. Cancel-safe.
    fn open<'a>(&'a self, options: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>>;

    /// Does what may take long for these results, so that no transaction is open meanwhile. The
    /// records that it rejects are not written. `None` means that there is nothing to do.
    fn prepare(&self, _results: &Records) -> Option<BoxFuture<'static, Result<Rejections, Error>>> {
        None
    }

    /// Its own, which follow all others.
    fn processors(&self) -> Vec<Arc<dyn ProcessorConfig>> {
        Vec::new()
    }

    fn rules(&self) -> OutputRules {
        OutputRules::default()
    }

    /// Whether a record may replace the one before it, so that a late write does harm.
    fn overwrites(&self) -> bool {
        false
    }

    /// Whether it delivers exactly once by itself, through [`Sink::write_at`]. To the rest of the
    /// pipeline, delivery is then at least once.
    fn stores_offsets(&self) -> bool {
        false
    }

    /// The outputs that it passes its records on to.
    fn cases(&self) -> &[Output] {
        &[]
    }

    /// Its cluster and topic, if it writes to Kafka. It then takes the dead letters too.
    fn kafka(&self) -> Option<&KafkaSinkConfig> {
        None
    }

    /// The file that it writes, if it writes one.
    fn path(&self) -> Option<&Path> {
        None
    }

    fn is_stdout(&self) -> bool {
        false
    }
}

#[derive(Clone, Default)]
pub(crate) struct OpenOptions {
    /// With one, opening ends any transaction of that id, and all writes are in transactions.
    pub(crate) transactional_id: Option<String>,
    pub(crate) dead_letter_topic: Option<String>,
    pub(crate) stops_at_bad_data: bool,
}

/// The input that a write holds all the results of.
pub(crate) struct Position {
    pub(crate) partition: Arc<InputPartition>,
    pub(crate) offsets: Range<i64>,
    /// The group's offset. Nothing before it is read again.
    pub(crate) committed: Option<i64>,
}

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct InputPartition {
    pub(crate) group: Arc<str>,
    pub(crate) name: TopicPartition,
    /// Brokers before 2.8 have none.
    pub(crate) topic_id: Option<String>,
}

/// An open sink.
pub(crate) trait Sink: Send + Sync {
    /// Accepts records, waiting for room. The acknowledgement may come
    /// much later, and many may be outstanding. If this is cancelled, some may still be delivered.
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>>;

    /// Takes the place of [`write`](Self::write) if the sink stores offsets. The positions of one
    /// assignment follow each other with no gap, so `records` may be empty.
    fn write_at(&self, records: Records, _: Position) -> BoxFuture<'_, Result<Accepted, Failure>> {
        self.write(records)
    }

    /// Asks for all that is accepted to be acknowledged soon: a commit or a rebalance is waiting.
    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Makes what is acknowledged as durable as the commit that is about to follow.
    fn sync(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    /// Finishes what it has written, as the run ends. A crash or a rewind leaves this out.
    fn close(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    /// Commits all that is written together with `offsets`. It returns only with a verdict.
    fn commit_transaction(
        &self,
        _offsets: Vec<(Vec<Commit>, GroupMetadata)>,
    ) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async {
            Err(Error::new(ErrorKind::Internal, "the output has no transactions").into())
        })
    }

    /// Aborts any open transaction, so that readers need not wait for it to time out.
    fn abort_transaction(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// The buffer of a write, for reuse, and its acknowledgement.
pub(crate) type Accepted = (Records, Box<dyn Ack>);

/// The outcome of a write: it ends once each record is acknowledged or rejected.
pub(crate) trait Ack: Future<Output = Result<Rejections, Failure>> + Send + Unpin {
    /// How many of the records, from the first on, are acknowledged so far.
    fn acknowledged(&self) -> usize {
        0
    }
}

impl Ack for Ready<Result<Rejections, Failure>> {}

/// For a sink that has its answer by the time that it accepts a write.
pub(crate) fn answered(rejections: Rejections) -> Box<dyn Ack> {
    Box::new(std::future::ready(Ok(rejections)))
}

/// The index of each record that is rejected for its own content, in order, and the reason.
pub(crate) type Rejections = Vec<(usize, BadData)>;

/// Reads the `output` block.
pub(crate) fn read(field: &Field<'_>, delivery: Delivery) -> Option<Output> {
    let kinds = field.reader.custom.before::<Output, _>(OUTPUTS.iter().copied());
    let mut label = None;
    let (kind, block) = field.map(|section| {
        label = section.label();
        benthos::refuse_unless_empty(section, "processors");
        section.component(&kinds)
    })?;
    stand_in::divert(field.reader, label, || match kind {
        Kind::Custom(read) => read(&block),
        Kind::BuiltIn(read) => read(&block, delivery),
    })
}

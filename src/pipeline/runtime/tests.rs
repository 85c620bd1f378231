//! Components that are not built in, to show what the traits allow.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use tokio::sync::{oneshot, watch};

use crate::pipeline::builder::{Builder, Findings};
use crate::pipeline::codec::Formats;
use crate::pipeline::config::{Reader, Site, yaml};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::definition::Policy;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::{BadData, BoxFuture, Error, ProcessError};
use crate::pipeline::operator::Step;
use crate::pipeline::processor::{Emitter, Message, Placement, Processor, ProcessorConfig, Split};
use crate::pipeline::records::Records;
use crate::pipeline::sink::{Accepted, Ack, OpenOptions, Output, Rejections, Sink, SinkConfig};
use crate::pipeline::{Pipeline, source};

/// Acknowledges nothing before a flush, and then the latest write first.
#[derive(Clone, Default)]
struct LateSink {
    values: watch::Sender<Vec<String>>,
    unacknowledged: Arc<Mutex<Vec<oneshot::Sender<()>>>>,
}

struct LateAck(oneshot::Receiver<()>);

impl Future for LateAck {
    type Output = Result<Rejections, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|_| Ok(Vec::new()))
    }
}

impl Ack for LateAck {}

impl SinkConfig for LateSink {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async { Ok(Arc::new(self.clone()) as _) })
    }
}

impl Sink for LateSink {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        let (sender, receiver) = oneshot::channel();
        self.unacknowledged.lock().unwrap().push(sender);
        let texts =
            records.iter().map(|it| String::from_utf8_lossy(it.value.unwrap()).into_owned());
        self.values.send_modify(|values| values.extend(texts));
        Box::pin(async { Ok((records, Box::new(LateAck(receiver)) as _)) })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async { self.unacknowledged.lock().unwrap().drain(..).rev().for_each(drop) })
    }
}

/// Makes each value that begins with `wait` wait until the sink has `after`.
#[derive(Clone)]
struct Gate {
    sink: LateSink,
    after: &'static str,
    fetched: Arc<Mutex<HashSet<Vec<u8>>>>,
}

impl ProcessorConfig for Gate {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(Self::clone(&self)))
    }
}

impl Processor for Gate {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let value = next.record.value.unwrap().to_vec();
        if !value.starts_with(b"wait") || self.fetched.lock().unwrap().contains(&value) {
            return next.emit(message);
        }
        let Self { sink, after, fetched } = self.clone();
        Err(ProcessError::pending(async move {
            sink.values
                .subscribe()
                .wait_for(|values| values.iter().any(|it| it == after))
                .await
                .unwrap();
            if value == b"wait in vain" {
                return Err(BadData::new("not found"));
            }
            fetched.lock().unwrap().insert(value);
            Ok(())
        }))
    }
}

/// A pipeline with one worker, and an input for each of `files`.
fn builder(directory: &tempfile::TempDir, files: &[&str], sink: &LateSink) -> Builder {
    let inputs = files.iter().enumerate().flat_map(|(index, text)| {
        let path = directory.path().join(index.to_string());
        std::fs::write(&path, text).unwrap();
        let block = serde_json::json!({"file": {"path": path}}).to_string();
        let (root, reader) = (yaml::parse(&block).unwrap(), Reader::new(&block, &|_| None));
        source::read(&reader.root(&root), Delivery::AtLeastOnce).unwrap()
    });
    let output = Output::new(Site::default(), sink.clone(), Formats::DEFAULT);
    Builder { threads: Some(1), ..Builder::new(inputs.collect(), output) }
}

fn pipeline(builder: Builder) -> Pipeline {
    let mut findings = Findings::default();
    let definition = builder.build(&mut findings);
    assert!(findings.errors.is_empty());
    Pipeline::new(definition, findings.notes)
}

#[tokio::test]
async fn a_sink_may_hold_many_writes_and_acknowledge_them_late() {
    let (directory, sink) = (tempfile::tempdir().unwrap(), LateSink::default());
    let numbers: Vec<_> = (0..50).map(|number| number.to_string()).collect();
    let mut builder = builder(&directory, &[&(numbers.join("\n") + "\n")], &sink);
    builder.processors.push(Step::Stateless(Arc::new(Split { records: 1, ..Split::NONE })));
    let (pipeline, mut values) = (pipeline(builder), sink.values.subscribe());
    let monitor = pipeline.monitor();
    let all_written = async {
        values.wait_for(|values| values.len() == 50).await.unwrap();
        assert_eq!(
            (sink.unacknowledged.lock().unwrap().len(), monitor.status().records_out),
            (50, 0)
        );
    };
    assert_eq!(pipeline.run_until(all_written).await.unwrap().records_out, 50);
    assert_eq!(*sink.values.borrow(), numbers);
}

#[tokio::test]
async fn a_processor_that_waits_keeps_its_order_and_blocks_no_worker() {
    let (directory, sink) = (tempfile::tempdir().unwrap(), LateSink::default());
    // Each input can only go on once the only worker has served the other.
    let files = ["a1\nwait a\nwait in vain\na2\n", "b1\nwait b\nb2\n"];
    let mut builder = builder(&directory, &files, &sink);
    for (input, after) in builder.inputs.iter_mut().zip(["b1", "a2"]) {
        input.processors.push(Step::Stateless(Arc::new(Gate {
            sink: sink.clone(),
            after,
            fetched: Arc::default(),
        })));
    }
    builder.policy.0 = Policy::Skip;
    let mut values = sink.values.subscribe();
    let all_written = async { values.wait_for(|values| values.len() == 6).await.map(drop) };
    let status = pipeline(builder).run_until(all_written).await.unwrap();
    assert_eq!((status.records_in, status.failed), (7, 1));
    assert_eq!(sink.values.borrow()[2..], ["wait a", "a2", "wait b", "b2"]);
}

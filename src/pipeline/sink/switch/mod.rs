//! The `switch` output: other outputs, each for the records that pass its check.

mod routing;

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{join_all, try_join_all};

use super::{Accepted, Ack, OpenOptions, Output, Rejections, Sink, SinkConfig, address};
use crate::pipeline::codec::Formats;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::processor::{Filter, ProcessorConfig};
use crate::pipeline::records::Records;

/// Each may have connections and buffers of its own.
const MAX_OUTPUTS: usize = 64;

struct SwitchConfig(Arc<Switch>);

/// Both are by case.
struct Switch {
    rules: Vec<Rule>,
    outputs: Vec<Output>,
}

struct Rule {
    /// `None` takes every record.
    check: Option<Filter>,
    continues: bool,
}

pub(super) fn read(block: &Field<'_>, _: Delivery) -> Option<Output> {
    block.map(|section| {
        let builder = Filter::read_builder(section);
        let field = section.required("cases", "[{check: FILTER, output: …}]")?;
        let (items, is_covered) = (field.items(), Cell::new(false));
        if !(1..=MAX_OUTPUTS).contains(&items.len()) {
            return field
                .reject(format!("must have 1 to {MAX_OUTPUTS} cases"), "add or remove some");
        }
        let read_case = |case: &mut Section<'_>| {
            let check = case.optional("check").map(|field| Filter::read(&field, &builder));
            let continues = case.flag("continue", false);
            if is_covered.get() {
                let hint = "give the earlier case a `check`, or `continue: true`";
                case.field.refuse("no record can reach this case", hint);
            }
            is_covered.set(check.is_none() && continues == Some(false));
            let output =
                super::read(&case.required("output", "{kafka: …}")?, Delivery::AtLeastOnce);
            Some((Rule { check: check.flatten(), continues: continues? }, output?))
        };
        // All are read before any error counts, so that one pass reports them all.
        let cases = Vec::from_iter(items.iter().map(|item| item.map(read_case)));
        let (rules, outputs) = cases.into_iter().collect::<Option<_>>()?;
        let config = SwitchConfig(Arc::new(Switch { rules, outputs }));
        let output = Output::new(block.site(), config, Formats::DEFAULT);
        match output.destinations().len() {
            ..=MAX_OUTPUTS => Some(output),
            _ => field.reject(format!("has more than {MAX_OUTPUTS} outputs"), "remove some"),
        }
    })
}

/// The records of each case that has some, with their places among all.
fn divide(
    records: &Records,
    cases: usize,
) -> impl Iterator<Item = (usize, Records, Vec<usize>)> + use<> {
    let mut shares = vec![(Records::default(), Vec::new()); cases];
    for (index, (case, record)) in records.iter().map(address::split).enumerate() {
        let (share, indexes) = &mut shares[case.parse::<usize>().expect("the router wrote it")];
        share.push(&record);
        indexes.push(index);
    }
    let shares = shares.into_iter().enumerate().filter(|(_, (share, _))| !share.is_empty());
    shares.map(|(case, (share, indexes))| (case, share, indexes))
}

fn merge(all: &mut Rejections, of_case: Rejections, indexes: &[usize]) {
    all.extend(of_case.into_iter().map(|(index, why)| (indexes[index], why)));
    all.sort_by_key(|(index, _)| *index);
}

impl SinkConfig for SwitchConfig {
    fn open<'a>(&'a self, options: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async {
            let options = OpenOptions { dead_letter_topic: None, ..options.clone() };
            let mut sinks = Vec::new();
            for Output { sink, encoders, .. } in &self.0.outputs {
                for encoder in encoders.iter().flatten() {
                    encoder.open().await?;
                }
                sinks.push(sink.open(&options).await?);
            }
            Ok(Arc::new(Cases(sinks)) as _)
        })
    }

    fn prepare(&self, results: &Records) -> Option<BoxFuture<'static, Result<Rejections, Error>>> {
        let outputs = &self.0.outputs;
        let shares = divide(results, outputs.len());
        let preparing = Vec::from_iter(shares.filter_map(|(case, share, indexes)| {
            Some((outputs[case].sink.prepare(&share)?, indexes))
        }));
        preparing.first()?;
        Some(Box::pin(async {
            let mut rejections = Rejections::new();
            for (preparing, indexes) in preparing {
                merge(&mut rejections, preparing.await?, &indexes);
            }
            Ok(rejections)
        }))
    }

    fn processors(&self) -> Vec<Arc<dyn ProcessorConfig>> {
        let split = |output| Arc::new(routing::ending(output, &Formats::DEFAULT).split()) as _;
        self.0.outputs.iter().map(split).chain([self.0.clone() as _]).collect()
    }

    fn cases(&self) -> &[Output] {
        &self.0.outputs
    }

    fn overwrites(&self) -> bool {
        self.0.outputs.iter().any(|output| output.sink.overwrites())
    }

    fn is_stdout(&self) -> bool {
        self.0.outputs.iter().any(|output| output.sink.is_stdout())
    }
}

struct Cases(Vec<Arc<dyn Sink>>);

impl Sink for Cases {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(async move {
            let writes = divide(&records, self.0.len()).map(async |(case, share, indexes)| {
                Ok::<_, Failure>((self.0[case].write(share).await?.1, indexes))
            });
            let waiting = try_join_all(Vec::from_iter(writes)).await?;
            Ok((records, Box::new(AllAcks { waiting, rejections: Vec::new() }) as _))
        })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        let flushes = join_all(self.0.iter().map(|sink| sink.flush()));
        Box::pin(async { drop(flushes.await) })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), Error>> {
        let syncs = try_join_all(self.0.iter().map(|sink| sink.sync()));
        Box::pin(async { syncs.await.map(drop) })
    }

    fn close(&self) -> BoxFuture<'_, Result<(), Error>> {
        let closes = join_all(self.0.iter().map(|sink| sink.close()));
        Box::pin(async { closes.await.into_iter().collect() })
    }
}

struct AllAcks {
    /// Each with the places of its records among all.
    waiting: Vec<(Box<dyn Ack>, Vec<usize>)>,
    rejections: Rejections,
}

impl Future for AllAcks {
    type Output = Result<Rejections, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        for at in (0..self.waiting.len()).rev() {
            if let Poll::Ready(rejections) = Pin::new(&mut self.waiting[at].0).poll(context)? {
                let (_, indexes) = self.waiting.swap_remove(at);
                merge(&mut self.rejections, rejections, &indexes);
            }
        }
        match self.waiting.is_empty() {
            true => Poll::Ready(Ok(std::mem::take(&mut self.rejections))),
            false => Poll::Pending,
        }
    }
}

impl Ack for AllAcks {
    fn acknowledged(&self) -> usize {
        // A case that is about to end may yet turn out to have failed.
        let fronts = self
            .waiting
            .iter()
            .map(|(ack, indexes)| indexes[ack.acknowledged().min(indexes.len() - 1)]);
        fronts.chain(self.rejections.first().map(|(index, _)| *index)).min().unwrap_or(0)
    }
}

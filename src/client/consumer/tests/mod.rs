//! The parts of the consumer that do no I/O, on crafted batches.

mod runs;
mod states;

use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use kajaq_protocol::batch::{self, BatchBuilder, Stamp, WireHeaders};
use kajaq_protocol::compression::{Codec, Compressor};
use kajaq_protocol::messages::fetch::PartitionData;

use super::budget::Budget;
use super::run::Fetched;
use crate::client::TopicPartition;

fn name() -> TopicPartition {
    TopicPartition::new("t", 0)
}

/// The value of the record at `offset`.
fn value(offset: i64, size: usize) -> Vec<u8> {
    format!("{offset:<size$}").into()
}

fn batch(offsets: Range<i64>, leader_epoch: i32, codec: Codec, size: usize) -> Vec<u8> {
    let mut builder = BatchBuilder::new(Vec::new());
    offsets
        .clone()
        .for_each(|offset| builder.append(0, None, Some(&value(offset, size)), WireHeaders::EMPTY));
    let mut bytes = Vec::new();
    batch::compress(&builder.finish(), codec, &mut Compressor::default(), &mut bytes).unwrap();
    batch::stamp(&mut bytes, Stamp::NONE);
    batch::place(&mut bytes, offsets.start, leader_epoch);
    bytes
}

fn data(bytes: Vec<u8>) -> PartitionData {
    PartitionData { high_watermark: 1000, records: Some(bytes.into()), ..Default::default() }
}

fn fetched(budget: &Budget, expansion_limit: usize) -> Arc<Fetched> {
    let admitted = std::pin::pin!(budget.admit(1)).poll(&mut Context::from_waker(Waker::noop()));
    let Poll::Ready(_permit) = admitted else { panic!("the budget is spent") };
    Arc::new(Fetched { _permit, read_committed: true, check_crcs: true, expansion_limit })
}

//! Works on each partition in a task of its own, and finishes that work before the partition moves
//! to another member. Start it twice to see a rebalance.
//!
//! ```sh
//! cargo run --example rebalance -- localhost:9092 orders
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use kajaq::client::{Batch, Config, Consumer, Error, OffsetReset, RebalanceHooks, TopicPartition};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

struct Worker {
    batches: mpsc::Sender<Batch>,
    task: JoinHandle<()>,
}

#[derive(Clone, Default)]
struct Workers(Arc<Mutex<HashMap<TopicPartition, Worker>>>);

async fn work(mut batches: mpsc::Receiver<Batch>) {
    while let Some(batch) = batches.recv().await {
        println!(
            "{}: {} records, up to offset {}",
            batch.partition(),
            batch.len(),
            batch.next_offset()
        );
        batch.mark_done();
    }
}

impl RebalanceHooks for Workers {
    async fn assigned(&self, _: &Consumer, partitions: &[TopicPartition]) {
        println!("assigned {partitions:?}");
        for partition in partitions {
            let (batches, receiver) = mpsc::channel(4);
            let task = tokio::spawn(work(receiver));
            self.0.lock().await.insert(partition.clone(), Worker { batches, task });
        }
    }

    /// What the workers mark as done is committed when this returns.
    async fn revoked(&self, _: &Consumer, partitions: &[TopicPartition]) {
        for partition in partitions {
            let Some(Worker { batches, task }) = self.0.lock().await.remove(partition) else {
                continue;
            };
            drop(batches);
            task.await.expect("the worker does not panic");
        }
        println!("handed over {partitions:?}");
    }

    async fn lost(&self, _: &Consumer, partitions: &[TopicPartition]) {
        let mut workers = self.0.lock().await;
        partitions
            .iter()
            .filter_map(|partition| workers.remove(partition))
            .for_each(|worker| worker.task.abort());
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let brokers = arguments.next().unwrap_or_else(|| "localhost:9092".to_owned());
    let topic = arguments.next().unwrap_or_else(|| "orders".to_owned());

    let workers = Workers::default();
    let config = Config::new(&brokers).group_id("workers").offset_reset(OffsetReset::Earliest);
    let consumer = Consumer::connect_with(&config, workers.clone()).await?;
    consumer.subscribe([topic])?;
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        let batch = tokio::select! {
            batch = consumer.recv() => batch?,
            _ = &mut interrupted => return consumer.close().await,
        };
        let worker =
            workers.0.lock().await.get(batch.partition()).map(|worker| worker.batches.clone());
        // A batch whose partition has just gone is not marked, so the next owner reads it.
        if let Some(batches) = worker {
            let _ = batches.send(batch).await;
        }
    }
}

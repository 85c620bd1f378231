//! The benchmark's jobs, as fast as rust-rdkafka allows.

mod clients;
mod latency;

use std::time::Instant;

use peer_common::{COMMIT_INTERVAL, Outcome, PATIENCE, Tally, Task, events, finish, social};
use rdkafka::Message;
use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedHeaders;
use rdkafka::producer::{BaseRecord, Producer};

use crate::clients::{commit, consumer, producer, receive, send};

fn main() -> Outcome {
    let task = Task::from_arguments()?;
    match &*task.job {
        "pipeline" => pipeline(&task, social::reshape),
        "events" => pipeline(&task, events::reshape),
        "produce" => produce(&task),
        "consume" => consume(&task),
        "latency" => latency::run(&task),
        job => Err(format!("no job {job:?}").into()),
    }
}

fn pipeline(task: &Task, reshape: impl Fn(&[u8], &mut Vec<u8>) -> Outcome) -> Outcome {
    let (consumer, producer) = (consumer(task)?, producer(task, "5")?);
    consumer.subscribe(&[&task.input])?;
    let (mut output, mut last_commit) = (Vec::new(), Instant::now());
    for count in 1..=task.records {
        let message = receive(&consumer)?;
        reshape(message.payload().unwrap_or_default(), &mut output)?;
        let mut record = BaseRecord::to(&task.output).payload(&output[..]);
        record.key = message.key();
        record.timestamp = message.timestamp().to_millis();
        record.headers = message.headers().map(BorrowedHeaders::detach);
        send(&producer, record)?;
        if count == task.records || (count % 4096 == 0 && last_commit.elapsed() > COMMIT_INTERVAL) {
            producer.flush(PATIENCE)?;
            commit(&consumer)?;
            last_commit = Instant::now();
        }
    }
    finish()
}

fn produce(task: &Task) -> Outcome {
    let producer = producer(task, "5")?;
    for value in task.values()?.into_iter().cycle().take(task.records) {
        send(&producer, BaseRecord::to(&task.output).payload(value))?;
    }
    producer.flush(PATIENCE)?;
    finish()
}

fn consume(task: &Task) -> Outcome {
    let (consumer, mut tally) = (consumer(task)?, Tally::default());
    consumer.subscribe(&[&task.input])?;
    while tally.records < task.records {
        tally.add(receive(&consumer)?.payload());
    }
    commit(&consumer)?;
    tally.print();
    finish()
}

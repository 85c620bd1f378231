//! Measures a pipeline that does not exit, from its start until its group has caught up.

use std::process::Command;

use kajaq_testcontainers::{Kafka, wait_until};

use crate::job::Task;
use crate::measure::Usage;
use crate::resident::Resident;

/// Gives the process too, which runs on until it is dropped.
pub fn catch_up(command: &mut Command, kafka: &Kafka, task: &Task) -> (Resident, Usage) {
    let mut service = Resident::start(command);
    let usage = service.measure(|service| {
        wait_until("the pipeline to catch up", || {
            let committed = kafka.admin().committed(&task.group, &task.input);
            // Of a process that has ended, `measure` shows the log.
            committed.into_iter().flatten().sum::<i64>() == task.records as i64
                || service.read("status").contains("(zombie)")
        });
        String::new()
    });
    (service, usage)
}

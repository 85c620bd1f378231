use std::time::{Duration, Instant};

use super::simulation::process::{Batch, Command, Event, error, name};
use super::simulation::settings;
use super::{Coordinator, EndOffsets, Failure, Settings, SourceEvent, SourceInfo, Step};
use crate::client::internal::AssignmentId;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::ErrorKind;
use crate::pipeline::records::OffsetRange;

/// A coordinator with one partition, whose workers and writes answer at once.
struct Rig {
    coordinator: Coordinator<Batch, Batch>,
    now: Instant,
    id: AssignmentId,
    /// The commands that the test has to answer.
    commands: Vec<Command>,
}

impl Rig {
    fn new(settings: Settings) -> Self {
        let now = Instant::now();
        let coordinator = Coordinator::new(now, settings);
        let mut rig = Self { coordinator, now, id: AssignmentId(0), commands: Vec::new() };
        rig.source(SourceEvent::Assigned(vec![name(0)]));
        rig.start();
        rig
    }

    fn start(&mut self) {
        self.id.0 += 1;
        self.source(SourceEvent::Started {
            id: self.id,
            partition: name(0),
            offset: 0,
            committed: Some(0),
            metadata: String::new(),
        });
    }

    fn fetch(&mut self, offsets: std::ops::Range<i64>) {
        let range = OffsetRange { id: self.id, offsets };
        self.handle(Event::Fetched(Batch { partition: 0, range, failure: None, given: None }));
    }

    fn source(&mut self, event: SourceEvent) {
        self.handle(Event::Source(0, event));
    }

    fn handle(&mut self, event: Event) {
        self.coordinator.handle(self.now, event);
        while let Some(command) = self.coordinator.poll(self.now) {
            match command {
                Command::Process { unit, .. } => {
                    self.handle(Event::Processed { results: Some(unit), rest: Vec::new() });
                }
                Command::Write(results) => {
                    self.handle(Event::Accepted);
                    self.handle(Event::Acknowledged { finished: results.range, failure: None });
                }
                Command::Flush | Command::StopSources => {}
                command => self.commands.push(command),
            }
        }
    }

    /// Lets time pass, and gives the lag and the reason for not being ready.
    fn wait(&mut self, seconds: u64) -> (i64, String) {
        self.coordinator.report(self.now);
        for _ in 0..seconds {
            self.now += Duration::from_secs(1);
            self.handle(Event::Tick);
            self.coordinator.report(self.now);
        }
        let report = self.coordinator.report(self.now);
        (report.lags.iter().map(|(.., lag)| lag).sum(), report.trouble.unwrap_or_default())
    }
}

#[test]
fn a_commit_that_never_ends_shows_as_lag_and_fails_readiness() {
    let mut rig = Rig::new(settings(Delivery::AtLeastOnce));
    rig.fetch(0..10);
    assert_eq!(rig.wait(59), (10, String::new()));
    assert_eq!(rig.wait(3), (10, "in[0] is delivered, but cannot commit past offset 0".to_owned()));
    rig.handle(Event::OffsetsCommitted { source: 0, outcome: Ok(()) });
    assert_eq!(rig.wait(100), (0, String::new()));
}

#[test]
fn rewinds_do_not_hide_that_nothing_is_committed() {
    let mut rig = Rig::new(settings(Delivery::ExactlyOnce));
    for _ in 0..70 {
        rig.fetch(0..10);
        rig.wait(1);
        rig.handle(Event::TransactionEnded(Err(Failure::Abortable(error(ErrorKind::Kafka)))));
        rig.handle(Event::SinkReopened(Ok(())));
        rig.start();
    }
    let trouble = "in[0] is stalled at offset 0; the last attempt to commit ended with: the transaction is aborted: simulated";
    assert_eq!(rig.wait(0), (10, trouble.to_owned()));
}

#[test]
fn records_behind_an_open_transaction_are_lag() {
    let mut rig = Rig::new(settings(Delivery::AtLeastOnce));
    rig.source(SourceEvent::EndOffsets(vec![(
        name(0),
        EndOffsets { readable: 0, high_watermark: 5 },
    )]));
    assert_eq!(rig.wait(62), (5, "in[0] waits at offset 0 behind an open transaction".to_owned()));
}

#[test]
fn a_partition_that_cannot_start_fails_readiness() {
    let mut rig = Rig::new(settings(Delivery::AtLeastOnce));
    rig.source(SourceEvent::Assigned(vec![name(1)]));
    assert!(rig.wait(62).1.starts_with("in[1] cannot start"));
}

#[test]
fn a_stop_that_times_out_leaves_a_commit_that_was_sent_alone() {
    let mut rig = Rig::new(settings(Delivery::ExactlyOnce));
    rig.fetch(0..10);
    rig.wait(1);
    rig.source(SourceEvent::Lost(vec![name(0)]));
    rig.handle(Event::Stop);
    rig.wait(21);
    assert!(matches!(
        rig.commands[..],
        [Command::CommitTransaction(_), Command::Exit { outcome: Err(_), abort: false }]
    ));
}

#[test]
fn a_partition_that_comes_back_during_a_commit_starts_again_after_the_verdict() {
    let mut rig = Rig::new(settings(Delivery::ExactlyOnce));
    rig.fetch(0..10);
    rig.wait(1);
    rig.source(SourceEvent::Lost(vec![name(0)]));
    rig.start();
    rig.fetch(0..10);
    assert!(matches!(rig.commands[..], [Command::CommitTransaction(_)]));
    rig.handle(Event::TransactionEnded(Ok(())));
    assert!(matches!(rig.commands[..], [Command::CommitTransaction(_), Command::Rewind { .. }]));
}

#[test]
fn a_stop_waits_for_all_that_a_stream_has_read() {
    let sources = vec![SourceInfo::default()];
    let mut rig = Rig::new(Settings { sources, ..settings(Delivery::AtLeastOnce) });
    rig.handle(Event::Stop);
    rig.wait(1);
    rig.fetch(0..10);
    assert!(rig.commands.is_empty());
    rig.source(SourceEvent::Ended);
    assert!(matches!(rig.commands[..], [Command::Exit { outcome: Ok(()), .. }]));
    assert_eq!(rig.coordinator.schedule.partition(rig.id).unwrap().progress.finished(), 10);
}

#[test]
fn a_stream_can_be_idle_but_a_file_that_has_not_ended_cannot() {
    for is_bounded in [false, true] {
        let sources = vec![SourceInfo { is_bounded, ..SourceInfo::default() }];
        let stateful = Settings { sources, is_stateful: true, ..settings(Delivery::AtLeastOnce) };
        let mut rig = Rig::new(stateful);
        rig.handle(Event::Restored(rig.id));
        rig.wait(1);
        let Some(Command::Step { step: Step::Advance { caught_up, .. }, .. }) = rig.commands.last()
        else {
            panic!("no time has passed in the task");
        };
        assert_eq!(caught_up.is_none(), is_bounded);
    }
}

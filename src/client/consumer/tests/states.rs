use std::time::Instant;

use kajaq_protocol::{ErrorCode, Uuid};

use super::*;
use crate::client::cluster::BrokerId;
use crate::client::consumer::Position;
use crate::client::consumer::event::Event;
use crate::client::consumer::partition::{Finding, Hold, Leader, Partition, Question};
use crate::client::consumer::policy::Policies;
use crate::client::consumer::raw::take_event;
use crate::client::consumer::session::Answer;
use crate::client::consumer::table::Table;
use crate::client::{Commit, Config, OffsetReset};

/// One partition of a raw consumer, with the broker's part played by the test.
struct Bench(Table);

impl Bench {
    fn new(reset: OffsetReset) -> Self {
        let settings = Config::new("broker").offset_reset(reset).resolve().unwrap();
        let mut bench = Self(Table::new(settings, Policies::RAW, Instant::now()));
        bench.0.add(&name(), Hold::Owned, Position::Committed);
        bench.partition().topic_id = Uuid([1; 16]);
        bench.elect(0);
        bench
    }

    fn partition(&mut self) -> &mut Partition {
        self.0.partitions.get_mut(&name()).unwrap()
    }

    fn elect(&mut self, epoch: i32) {
        self.partition().leader = Some(Leader { broker: BrokerId(0), epoch });
    }

    #[track_caller]
    fn tell(&mut self, question: Question, finding: Finding) {
        assert!(self.partition().want().is_none());
        let inquiry = self.partition().poll_inquiry().unwrap();
        assert_eq!((inquiry.question, self.partition().poll_inquiry()), (question, None));
        self.0.change(&name(), |partition, context| {
            partition.handle_finding(&inquiry, Ok(finding), context)
        });
    }

    #[track_caller]
    fn tell_committed(&mut self, offset: Option<i64>) {
        let commit = offset.map(|offset| Commit::new(name(), offset));
        self.tell(Question::Offset(Position::Committed), Finding::Committed(commit));
    }

    fn serve(&mut self, data: PartitionData) {
        let (broker, want) = self.partition().want().unwrap();
        let answer = Answer::new(&name(), want, &data, &fetched(&Budget::new(1), 1 << 20));
        self.0
            .change(&name(), |partition, context| partition.handle_answer(broker, answer, context));
    }

    fn serve_records(&mut self, offsets: Range<i64>, leader_epoch: i32) {
        self.serve(data(batch(offsets, leader_epoch, Codec::None, 1)));
    }

    fn events(&mut self) -> Vec<String> {
        let describe = |event: Result<Event, crate::client::Error>| match event {
            Ok(Event::Started { offset, .. }) => format!("start {offset}"),
            Ok(other) => format!("{other:?}"),
            Err(error) => format!("{:?}", error.kind()),
        };
        std::iter::from_fn(|| take_event(&mut self.0)).map(describe).collect()
    }

    fn rewind(&mut self) {
        self.0.change_all(|partition, context| partition.restart(Position::Committed, context));
    }
}

fn out_of_range() -> PartitionData {
    PartitionData { error_code: ErrorCode::OFFSET_OUT_OF_RANGE, ..Default::default() }
}

#[test]
fn a_raw_consumer_never_skips_to_the_oldest_record() {
    let mut bench = Bench::new(OffsetReset::Earliest);
    bench.tell_committed(Some(5));
    bench.serve(out_of_range());
    assert_eq!(bench.events(), ["start 5", "OffsetOutOfRange"]);
}

#[test]
fn a_beginning_that_retention_overtakes_is_looked_up_again() {
    let mut bench = Bench::new(OffsetReset::Earliest);
    bench.tell_committed(None);
    bench.tell(Question::Offset(Position::Beginning), Finding::Offset(5));
    bench.serve(out_of_range());
    assert_eq!((bench.events(), bench.partition().cursor.is_none()), (vec![], true));
}

#[test]
fn a_rewind_with_nothing_committed_returns_to_the_first_start() {
    let mut bench = Bench::new(OffsetReset::Latest);
    bench.tell_committed(None);
    bench.tell(Question::Offset(Position::End), Finding::Offset(40));
    bench.serve_records(40..50, 0);
    assert_eq!(bench.events(), ["start 40", "Run(Run(t[0] 40..50))"]);
    let assignment = bench.partition().assignment;
    bench.serve_records(50..60, 0);
    bench.rewind();
    assert!(!bench.0.is_current(&name(), assignment));
    bench.tell_committed(None);
    assert_eq!(bench.events(), ["start 40"]);
}

#[test]
fn an_answer_to_a_question_from_before_a_seek_is_ignored() {
    let mut bench = Bench::new(OffsetReset::Latest);
    let inquiry = bench.partition().poll_inquiry().unwrap();
    bench.rewind();
    let stale = Ok(Finding::Committed(Some(Commit::new(name(), 1))));
    bench
        .0
        .change(&name(), |partition, context| partition.handle_finding(&inquiry, stale, context));
    bench.tell_committed(Some(9));
    assert_eq!(bench.events(), ["start 9"]);
}

#[test]
fn a_new_leader_is_asked_whether_it_has_what_was_read() {
    // Offsets 0..20 are handed out and 20..30 are queued when the leader changes.
    for (end, committed, expected) in
        [(30, 0, "Run(Run(t[0] 20..30))"), (25, 0, ""), (15, 10, "start 10"), (15, 20, "start 15")]
    {
        let mut bench = Bench::new(OffsetReset::Earliest);
        bench.tell_committed(Some(0));
        bench.serve_records(0..20, 0);
        bench.events();
        bench.serve_records(20..30, 0);
        bench.elect(1);
        bench.tell(Question::EpochEnd(0), Finding::EpochEnd(end));
        if end < 20 {
            bench.tell_committed(Some(committed));
        } else if end < 30 {
            bench.tell(Question::EpochEnd(0), Finding::EpochEnd(end));
        }
        assert_eq!(bench.events().concat(), expected);
        assert!(bench.partition().want().unwrap().1.offset <= end);
    }
}

#[test]
fn a_commit_carries_the_leader_epoch_of_the_record_before_it() {
    let mut bench = Bench::new(OffsetReset::Earliest);
    bench.tell_committed(Some(0));
    bench.serve(data([batch(0..5, 2, Codec::None, 1), batch(5..9, 4, Codec::None, 1)].concat()));
    let cursor = bench.partition().cursor.as_ref().unwrap();
    assert_eq!([0, 1, 5, 6, 9].map(|offset| cursor.leader_epoch_before(offset)), [-1, 2, 2, 4, 4]);
}

use std::time::Instant;

use kajaq_protocol::{ErrorCode, Uuid};

use super::*;
use crate::client::cluster::BrokerId;
use crate::client::consumer::Position;
use crate::client::consumer::event::Event;
use crate::client::consumer::partition::{
    AssignmentState, Leader, LookupKind, LookupResult, Partition,
};
use crate::client::consumer::policy::Policies;
use crate::client::consumer::raw::take_event;
use crate::client::consumer::session::PartitionResponse;
use crate::client::consumer::table::Table;
use crate::client::{Commit, Config, OffsetReset};

/// One partition of a raw consumer, with the broker's part played by the test.
struct Fixture(Table);

impl Fixture {
    fn new(reset: OffsetReset) -> Self {
        let settings = Config::new("broker").offset_reset(reset).resolve().unwrap();
        let mut fixture = Self(Table::new(settings, Policies::RAW, Instant::now()));
        fixture.0.add(&name(), AssignmentState::Owned, Position::Committed);
        fixture.partition().topic_id = Uuid([1; 16]);
        fixture.elect(0);
        fixture
    }

    fn partition(&mut self) -> &mut Partition {
        self.0.partitions.get_mut(&name()).unwrap()
    }

    fn elect(&mut self, epoch: i32) {
        self.partition().leader = Some(Leader { broker: BrokerId(0), epoch });
    }

    #[track_caller]
    fn complete_lookup(&mut self, kind: LookupKind, result: LookupResult) {
        assert!(self.partition().fetch_position().is_none());
        let lookup = self.partition().poll_lookup().unwrap();
        assert_eq!((lookup.kind, self.partition().poll_lookup()), (kind, None));
        self.0.change(&name(), |partition, context| {
            partition.handle_lookup(&lookup, Ok(result), context)
        });
    }

    #[track_caller]
    fn complete_offset_fetch(&mut self, offset: Option<i64>) {
        let commit = offset.map(|offset| Commit::new(name(), offset));
        self.complete_lookup(
            LookupKind::Offset(Position::Committed),
            LookupResult::Committed(commit),
        );
    }

    fn serve(&mut self, data: PartitionData) {
        let (broker, position) = self.partition().fetch_position().unwrap();
        let response =
            PartitionResponse::new(&name(), position, &data, &fetched(&Budget::new(1), 1 << 20));
        self.0.change(&name(), |partition, context| {
            partition.handle_fetch(broker, response, context)
        });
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
    let mut fixture = Fixture::new(OffsetReset::Earliest);
    fixture.complete_offset_fetch(Some(5));
    fixture.serve(out_of_range());
    assert_eq!(fixture.events(), ["start 5", "OffsetOutOfRange"]);
}

#[test]
fn a_beginning_that_retention_overtakes_is_looked_up_again() {
    let mut fixture = Fixture::new(OffsetReset::Earliest);
    fixture.complete_offset_fetch(None);
    fixture.complete_lookup(LookupKind::Offset(Position::Beginning), LookupResult::Offset(5));
    fixture.serve(out_of_range());
    assert_eq!((fixture.events(), fixture.partition().cursor.is_none()), (vec![], true));
}

#[test]
fn a_rewind_with_nothing_committed_returns_to_the_first_start() {
    let mut fixture = Fixture::new(OffsetReset::Latest);
    fixture.complete_offset_fetch(None);
    fixture.complete_lookup(LookupKind::Offset(Position::End), LookupResult::Offset(40));
    fixture.serve_records(40..50, 0);
    assert_eq!(fixture.events(), ["start 40", "Run(Run(t[0] 40..50))"]);
    let assignment = fixture.partition().assignment;
    fixture.serve_records(50..60, 0);
    fixture.rewind();
    assert!(!fixture.0.is_current(&name(), assignment));
    fixture.complete_offset_fetch(None);
    assert_eq!(fixture.events(), ["start 40"]);
}

#[test]
fn an_offset_lookup_from_before_a_seek_is_ignored() {
    let mut fixture = Fixture::new(OffsetReset::Latest);
    let lookup = fixture.partition().poll_lookup().unwrap();
    fixture.rewind();
    let stale = Ok(LookupResult::Committed(Some(Commit::new(name(), 1))));
    fixture
        .0
        .change(&name(), |partition, context| partition.handle_lookup(&lookup, stale, context));
    fixture.complete_offset_fetch(Some(9));
    assert_eq!(fixture.events(), ["start 9"]);
}

#[test]
fn a_new_leader_is_asked_whether_it_has_what_was_read() {
    // Offsets 0..20 are handed out and 20..30 are queued when the leader changes.
    for (end, committed, expected) in
        [(30, 0, "Run(Run(t[0] 20..30))"), (25, 0, ""), (15, 10, "start 10"), (15, 20, "start 15")]
    {
        let mut fixture = Fixture::new(OffsetReset::Earliest);
        fixture.complete_offset_fetch(Some(0));
        fixture.serve_records(0..20, 0);
        fixture.events();
        fixture.serve_records(20..30, 0);
        fixture.elect(1);
        fixture.complete_lookup(LookupKind::EpochEnd(0), LookupResult::EpochEnd(end));
        if end < 20 {
            fixture.complete_offset_fetch(Some(committed));
        } else if end < 30 {
            fixture.complete_lookup(LookupKind::EpochEnd(0), LookupResult::EpochEnd(end));
        }
        assert_eq!(fixture.events().concat(), expected);
        assert!(fixture.partition().fetch_position().unwrap().1.offset <= end);
    }
}

#[test]
fn a_commit_carries_the_leader_epoch_of_the_record_before_it() {
    let mut fixture = Fixture::new(OffsetReset::Earliest);
    fixture.complete_offset_fetch(Some(0));
    fixture.serve(data([batch(0..5, 2, Codec::None, 1), batch(5..9, 4, Codec::None, 1)].concat()));
    let cursor = fixture.partition().cursor.as_ref().unwrap();
    assert_eq!([0, 1, 5, 6, 9].map(|offset| cursor.leader_epoch_before(offset)), [-1, 2, 2, 4, 4]);
}

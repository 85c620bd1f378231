use super::clock::{Clock, Time};
use super::sources::Sources;
use crate::client::TopicPartition;

const LEASE: i64 = 1000;

fn idle(since: i64) -> Time {
    Time { at: i64::MAX, idle: Some(since) }
}

fn two() -> ([TopicPartition; 2], Sources) {
    ([0, 1].map(|partition| TopicPartition::new("in", partition)), Sources::default())
}

#[test]
fn a_source_holds_time_back_until_it_is_heard_or_idle() {
    let (all, mut sources) = two();
    sources.hear(all[0].clone(), Time::active(70), 10);
    assert_eq!(sources.time(&all, None, LEASE), Time::START);
    sources.hear(all[1].clone(), Time::active(40), 10);
    assert_eq!(sources.time(&all, None, LEASE), Time::active(40));
    sources.hear(all[1].clone(), idle(20), 20);
    assert_eq!(sources.time(&all, None, LEASE), Time::active(70));
    sources.hear(all[0].clone(), idle(30), 30);
    assert_eq!(sources.time(&all, None, LEASE), idle(20));
}

#[test]
fn the_word_of_a_source_whose_process_has_died_runs_out() {
    let (all, mut sources) = two();
    sources.hear(all[1].clone(), idle(20), 20);
    sources.hear(all[0].clone(), Time::active(70), 20 + LEASE);
    assert_eq!(sources.time(&all, None, LEASE), Time::active(70));
    sources.hear(all[0].clone(), Time::active(90), 21 + LEASE);
    assert_eq!(sources.time(&all, None, LEASE), Time::START);
}

#[test]
fn the_first_source_to_wake_waits_for_news_of_the_others() {
    let (all, mut sources) = two();
    all.iter().for_each(|source| sources.hear(source.clone(), idle(20), 20));
    sources.hear(all[0].clone(), Time::active(70), 30);
    assert_eq!(sources.time(&all, None, LEASE), Time::START);
    sources.hear(all[1].clone(), idle(40), 40);
    assert_eq!(sources.time(&all, None, LEASE), Time::active(70));
}

#[test]
fn time_follows_the_clock_only_as_far_as_every_source_was_known_to_be_idle() {
    let (all, mut sources) = two();
    sources.hear(all[0].clone(), idle(20), 20);
    sources.hear(all[1].clone(), idle(400), 400);
    let by_clock = |sources: &Sources| sources.time(&all, Some(500), LEASE).by_clock(Some(500));
    assert_eq!(by_clock(&sources), Some(20));
    sources.hear(all[0].clone(), idle(450), 450);
    assert_eq!(by_clock(&sources), Some(400));
    sources.hear(all[0].clone(), Time::active(70), 460);
    assert_eq!(by_clock(&sources), None);
}

#[test]
fn a_partition_is_only_idle_once_it_is_known_to_have_had_nothing_for_long_enough() {
    let mut clock = Clock::new(&[], 1, 0);
    assert_eq!((clock.observe(0, 9, 100), clock.observe(0, 5, 100)), (9, 9));
    let times = [None, Some(129), Some(130)].map(|caught_up| clock.time(caught_up, 30));
    assert_eq!(times, [Time::active(9), Time::active(9), idle(130)]);
}

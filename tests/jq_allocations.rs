//! That filters allocate nothing once they are warm. The counting allocator needs its own binary.

use kajaq::jq::{Filter, Output};
use kajaq_testcontainers::social;

/// Allocations while `filter` runs on 1,000 records that it has not seen, after it has run on others.
fn allocations(filter: &str) -> u64 {
    let filter = Filter::compile(filter).unwrap();
    let posts: Vec<_> = social::Posts::new(1).take(6000).collect();
    let (warm_up, measured) = posts.split_at(5000);
    let mut output = Output::new();
    let mut run = |posts: &[String]| {
        for post in posts {
            output.clear();
            filter.run(post.as_bytes(), &mut output).unwrap();
            assert_eq!(output.len(), 1);
        }
    };
    run(warm_up);
    allocation_counter::measure(|| run(measured)).count_total
}

#[test]
fn the_social_filter_allocates_nothing() {
    assert_eq!(allocations(social::FILTER), 0);
}

#[test]
fn updates_strings_and_sorting_allocate_nothing_per_record() {
    for filter in [
        ".meta.seen = true | del(.content.text) | .content.created_at += 1",
        ".content | with_entries(.key |= ascii_upcase)",
        "\"\\(.content.created_at | todate): \\(.language | sort_by(.confidence) | map(.code) | join(\",\"))\"",
    ] {
        // Recycled buffers trade places, so now and then one still has to grow.
        assert!(allocations(filter) < 10, "{filter}: {}", allocations(filter));
    }
}

#[test]
fn the_counter_sees_the_interpreter_allocate() {
    assert!(allocations("def again: if . then . else again end; again") > 1000);
}

#[test]
fn a_huge_array_takes_little_more_memory_than_its_text() {
    let json = format!(r#"[{}"{}"]"#, "0,".repeat(1 << 20), "x".repeat(15 << 20));
    let filter = Filter::compile("length, .[7], add(limit(1000000; .[]))").unwrap();
    let mut output = Output::new();
    let peak = allocation_counter::measure(|| filter.run(json.as_bytes(), &mut output).unwrap());
    assert_eq!(output.as_bytes(), b"104857700");
    assert!(peak.bytes_max < json.len() as u64 * 5 / 4, "{}", peak.bytes_max);
}

#[test]
fn the_elements_of_a_huge_array_share_their_chunks() {
    let json = format!(r#"{{"pad":"{}","ids":[{}0]}}"#, "x".repeat(16 << 20), "0,".repeat(50_000));
    let filter = Filter::compile(".ids | [.[range(length)]] | length").unwrap();
    let peak =
        allocation_counter::measure(|| filter.run(json.as_bytes(), &mut Output::new()).unwrap());
    assert!(peak.bytes_max < json.len() as u64 * 5 / 4, "{}", peak.bytes_max);
}

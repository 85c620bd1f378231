//! The test rig's own promises.

use kajaq_testcontainers::{Kafka, Record, jq, social, unique, wait_until};

#[test]
fn the_independent_clients_agree_on_awkward_records() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("awkward", 1);
    let awkward = [
        Record::new(Vec::from_iter(0..=255)).key("").timestamp(5),
        Record::tombstone().key([0xff, 0]).timestamp(6),
        Record::new("").header("é", "a,b=c").null_header("é").header("", "").timestamp(7),
    ];
    kafka.java().produce(&topic, &awkward);
    assert_eq!(kafka.librdkafka().produce(&topic, &awkward), [(0, 3), (0, 4), (0, 5)]);
    let place = |(offset, record): (i64, &Record)| Record {
        topic: topic.clone(),
        offset,
        ..record.clone().partition(0)
    };
    let expected: Vec<_> = (0..6).zip(awkward.iter().cycle()).map(place).collect();
    assert_eq!(kafka.java().consume(&topic), expected);
    assert_eq!(kafka.librdkafka().consume(&topic), expected);
    assert_eq!(kafka.kcat().consume(&topic), expected);
}

#[test]
fn kcat_writes_keys_headers_and_tombstones() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("kcat", 1);
    let written = [
        Record::new("two\nlines"),
        Record::new("v").key("k").header("a", "1").null_header("a"),
        Record::tombstone().key("k"),
    ];
    kafka.kcat().produce(&topic, &written);
    let content = |r: &Record| (r.key.clone(), r.value.clone(), r.headers.clone());
    let read: Vec<_> = kafka.java().consume(&topic).iter().map(content).collect();
    assert_eq!(read, written.each_ref().map(content));
}

#[test]
fn members_share_a_topic_and_see_only_committed_records() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("members", 2), unique("group"));
    let clients = [kafka.java(), kafka.librdkafka()];
    let mut members = clients.each_ref().map(|client| client.join(&group, &[&topic]));
    wait_until("a partition each", || members.iter().all(|m| m.assignment().len() == 1));
    assert_eq!(kafka.admin().group(&group).unwrap().members.len(), 2);
    assert!(kafka.admin().group(&unique("absent")).is_none());

    for (partition, client) in (0..).zip(&clients) {
        let transactor = client.transactor(&unique("transactor"));
        transactor.send(&topic, &[Record::new("aborted").partition(partition)]);
        transactor.abort();
        transactor.send(&topic, &[Record::new("committed").partition(partition)]);
        transactor.commit();
    }
    for member in &members {
        wait_until("a record", || !member.records().is_empty());
        assert_eq!(member.records()[0].text(), "committed");
    }
    members.iter_mut().for_each(|member| member.leave());
    assert!(kafka.admin().committed(&group, &topic).iter().all(|&offset| offset >= Some(3)));
    wait_until("the markers", || kafka.admin().end_offsets(&topic) == [4, 4]);
}

#[test]
fn the_social_workload_has_its_stated_shape() {
    let posts: Vec<_> = social::Posts::new(1).take(10_000).collect();
    let (mut escaped, mut non_ascii) = (0, 0);
    for post in &posts {
        let document: serde_json::Value = serde_json::from_str(post).unwrap();
        let text = document["content"]["text"].as_str().unwrap();
        assert!((40..=280).contains(&text.chars().count()), "{post}");
        escaped += usize::from(post.contains('\\'));
        non_ascii += usize::from(!post.is_ascii());
    }
    assert!((1800..2200).contains(&escaped), "{escaped}");
    assert!((2300..2700).contains(&non_ascii), "{non_ascii}");
    let mean = posts.iter().map(String::len).sum::<usize>() / posts.len();
    assert!((450..=475).contains(&mean), "{mean}");
}

#[test]
fn jq_runs_the_social_filter() {
    let post = social::Posts::new(1).next().unwrap();
    let filter = format!("{post} | {} | keys_unsorted", social::FILTER);
    let output = std::process::Command::new(jq()).args(["-nc", &filter]).output().unwrap();
    assert_eq!(output.stdout, b"[\"content\",\"entities\",\"language\"]\n");
}

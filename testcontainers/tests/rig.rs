//! The test rig's own promises.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use kajaq_testcontainers::{
    Action, Client, Fault, Kafka, Listener, PASSWORD, Process, Record, Scratch, USER, api, jq,
    social, unique, wait_until,
};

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
    let output = Command::new(jq()).args(["-nc", &filter]).output().unwrap();
    assert_eq!(output.stdout, b"[\"content\",\"entities\",\"language\"]\n");
}

#[test]
fn a_lost_response_makes_a_plain_producer_write_twice() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("proxy", 1));
    let plain = Client::java(&proxy.bootstrap()).set("enable.idempotence", false);
    let _request = proxy.inject(Fault::request(api::PRODUCE), Action::Cut);
    let _response = proxy.inject(Fault::response(api::PRODUCE), Action::Cut);
    plain.produce(&topic, &[Record::new("again")]);
    assert_eq!(proxy.count(api::PRODUCE), 3);
    assert_eq!(kafka.admin().end_offsets(&topic), [2]);
}

#[test]
fn a_held_request_arrives_after_its_client_has_gone() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("proxy", 1));
    let plain = Client::java(&proxy.bootstrap()).set("enable.idempotence", false);
    let held = proxy.inject(Fault::request(api::PRODUCE), Action::Hold);
    std::thread::scope(|scope| {
        scope.spawn(|| plain.produce(&topic, &[Record::new("late")]));
        held.await_hit();
        proxy.move_brokers();
    });
    assert_eq!(kafka.admin().end_offsets(&topic), [1]);
    drop(held);
    wait_until("the held request", || kafka.admin().end_offsets(&topic) == [2]);
}

#[test]
fn a_killed_owner_leaves_no_broker_and_no_data() {
    let temporary = Scratch::new("owner");
    let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq-testcontainers"));
    let mut owner = Process::spawn(command.env("TMPDIR", temporary.path()).stdout(Stdio::piped()));
    let address = BufReader::new(owner.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let files = || std::fs::read_dir(temporary.path()).unwrap().count();
    assert!(TcpStream::connect(&address).is_ok() && files() == 1);
    owner.signal("KILL");
    wait_until("the broker to go", || TcpStream::connect(&address).is_err() && files() == 0);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_secure_cluster_of_three_survives_the_loss_of_any_node() {
    let kafka = Kafka::builder().brokers(3).racks().secure().authorizer().start();
    let topic = kafka.topic("three", 1);
    let client = Client::librdkafka(&kafka.bootstrap_for(Listener::SaslTls))
        .set("security.protocol", "SASL_SSL")
        .set("ssl.ca.location", kafka.certificates().path("ca.pem"))
        .set("sasl.mechanism", "SCRAM-SHA-512")
        .set("sasl.username", USER)
        .set("sasl.password", PASSWORD);
    kafka.admin().deny("nobody", "READ", "TOPIC", &topic);
    kafka.admin().reassign(&topic, 0, &[2, 1, 0]);
    kafka.node(2).kill();
    client.produce(&topic, &[Record::new("after a kill")]);
    kafka.node(2).change_address();
    kafka.node(2).start();
    kafka.admin().await_in_sync(&topic);
    kafka.node(1).restart();
    assert_eq!(kafka.java().consume(&topic).len(), 1);
    // A frozen node must die with the rest.
    kafka.node(0).freeze();
}

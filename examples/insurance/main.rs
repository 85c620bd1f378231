//! From PostgreSQL, through Debezium, Kafka and three pipelines, to one document per policy.
//!
//! `cargo run --example insurance` starts every server on loopback, changes the database at random,
//! kills half of the pipelines' processes, and fails unless the documents end up equal to the same
//! query in SQL. They are served from a table, or with `--features mongodb` from MongoDB.

mod changes;
mod store;

use std::process::Command;
use std::time::{Duration, Instant};

use kajaq::pipeline::Pipeline;
use kajaq_testcontainers::{
    DEADLINE, Debezium, Kafka, Postgres, Process, Registry, Scratch, wait_until,
};
use serde_json::Value;

use self::store::{Store, json_rows};

const PIPELINES: [&str; 3] = ["claims", "policies", "serve"];
const PARTITIONS: i32 = 4;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // With the path of a configuration, this program is `kajaq run`.
    if let Some(path) = std::env::args().nth(1) {
        tokio::runtime::Runtime::new()?.block_on(Pipeline::from_file(path)?.run())?;
        return Ok(());
    }
    println!("Starting Kafka, the registry, the databases and Debezium");
    let (kafka, registry) = (Kafka::builder().start(), Registry::shared());
    let (postgres, admin, files) = (Postgres::start(), kafka.admin(), Scratch::new("insurance"));
    let store = Store::start(&postgres);
    let serve = store.write_pipeline(&files);
    let mut random = fastrand::Rng::with_seed(1);
    let mut change = |count| drop(postgres.run(&changes::script(&mut random, count)));
    postgres.run(include_str!("schema.sql"));
    change(1000);
    for topic in ["claims-by-policy", "policies-by-id"] {
        admin.create_topic(topic, PARTITIONS, None, &[("cleanup.policy", "compact")]);
    }
    let _debezium = Debezium::start(&postgres, &kafka, registry, "insurance", PARTITIONS);
    // A lookup does not emit again, so the tables must be whole before the first claim.
    for (table, rows) in [("brands", 3), ("repairers", 30)] {
        let topic = format!("insurance.public.{table}");
        wait_until("the snapshot", || {
            admin.topics().contains(&topic) && admin.end_offsets(&topic).iter().sum::<i64>() == rows
        });
    }

    println!("Starting two processes for each of {PIPELINES:?}");
    let start = |name| {
        let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
        command.arg(match name {
            "serve" => serve.clone(),
            _ => format!("{}/examples/insurance/{name}.yaml", env!("CARGO_MANIFEST_DIR")).into(),
        });
        command.env("KAJAQ_BROKERS", kafka.bootstrap()).env("REGISTRY_URL", registry.url());
        Process::spawn(command.envs([store.variable()]))
    };
    let (mut victims, mut survivors) = (PIPELINES.map(start), PIPELINES.map(start));
    for name in PIPELINES {
        wait_until("both processes to have partitions", || {
            let members = admin
                .group(&format!("insurance-{name}"))
                .map(|group| group.members)
                .unwrap_or_default();
            members.iter().filter(|member| !member.assignment.is_empty()).count() == 2
        });
    }
    change(2000);
    await_agreement(&postgres, &store, &mut survivors);

    println!("Killing one process of each pipeline with SIGKILL, while changes flow");
    let served = || admin.end_offsets("claims-by-policy");
    let before = served();
    std::thread::scope(|scope| {
        scope.spawn(|| change(6000));
        wait_until("changes to flow", || served() != before);
        victims.iter_mut().for_each(|victim| victim.signal("KILL"));
    });
    let documents = await_agreement(&postgres, &store, &mut survivors);
    let sample = documents.iter().find(|policy| {
        policy["claim"]["brand"].is_string() && policy["claim"]["repairer"].is_object()
    });
    println!("For example: {:#}", sample.ok_or("no policy has a whole claim")?);
    Ok(())
}

fn await_agreement(
    postgres: &Postgres,
    store: &Store<'_>,
    pipelines: &mut [Process],
) -> Vec<Value> {
    let (name, expected) = (store.name(), json_rows(postgres, include_str!("expected.sql")));
    let start = Instant::now();
    loop {
        let stored = store.documents();
        if stored == expected {
            let claims = stored.iter().filter(|policy| !policy["claim"].is_null()).count();
            println!(
                "{name} equals the SQL query: {} policies, {claims} with a claim",
                stored.len()
            );
            return stored;
        }
        let difference = stored.iter().zip(&expected).find(|(one, other)| one != other);
        let counts = (stored.len(), expected.len());
        assert!(
            start.elapsed() < DEADLINE,
            "{name} and SQL have {counts:?} rows, and differ: {difference:#?}"
        );
        assert!(
            pipelines.iter_mut().all(|each| matches!(each.try_wait(), Ok(None))),
            "a pipeline has ended"
        );
        std::thread::sleep(Duration::from_secs(1));
    }
}

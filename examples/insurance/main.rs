//! From PostgreSQL, through Debezium, Kafka and two pipelines, to one document per customer.
//!
//! `cargo run --example insurance` starts every server on loopback, changes the database at random,
//! scales the pipelines out and in and kills some of their processes. It fails unless the documents
//! equal the same query in SQL after each step. They are served from a table, or with `--features mongodb` from MongoDB.

mod changes;
mod store;

use std::process::Command;
use std::time::{Duration, Instant};

use kajaq::pipeline::Pipeline;
use kajaq_testcontainers::{
    DEADLINE, Debezium, Kafka, Postgres, Process, Registry, Scratch, wait_until,
};
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use self::store::{Store, json_rows};

const PIPELINES: [&str; 2] = ["policies", "serve"];
const PARTITIONS: i32 = 3;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // With the path of a configuration, this program is `kajaq run`.
    if let Some(path) = std::env::args().nth(1) {
        tokio::runtime::Runtime::new()?.block_on(async {
            let mut terminate = signal(SignalKind::terminate())?;
            Pipeline::from_file(path)?.run_until(terminate.recv()).await?;
            Ok::<_, Box<dyn std::error::Error>>(())
        })?;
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
    admin.create_topic("policies-with-claims", PARTITIONS, None, &[("cleanup.policy", "compact")]);
    let _debezium = Debezium::start(&postgres, &kafka, registry, "insurance", PARTITIONS);
    // A lookup does not emit again, so the tables must be whole before the first claim.
    for (table, rows) in [("brands", 3), ("repairers", 30)] {
        let topic = format!("insurance.public.{table}");
        wait_until("the snapshot", || {
            admin.topics().contains(&topic) && admin.end_offsets(&topic).iter().sum::<i64>() == rows
        });
    }

    let start = |name| {
        let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
        command.arg(match name {
            "serve" => serve.clone(),
            _ => format!("{}/examples/insurance/{name}.yaml", env!("CARGO_MANIFEST_DIR")).into(),
        });
        command.env("KAJAQ_BROKERS", kafka.bootstrap()).env("REGISTRY_URL", registry.url());
        Process::spawn(command.envs([store.variable()]))
    };
    let scale = |running: &mut Vec<Process>, count: usize, signal| {
        let mut surplus = running.split_off(running.len().min(count * PIPELINES.len()));
        surplus.iter_mut().for_each(|process| process.signal(signal));
        while running.len() < count * PIPELINES.len() {
            running.extend(PIPELINES.map(start));
        }
        for name in PIPELINES {
            wait_until("the processes to share the partitions", || {
                let group = admin.group(&format!("insurance-{name}"));
                let members = group.map(|group| group.members).unwrap_or_default();
                members.len() == count && members.iter().all(|it| !it.assignment.is_empty())
            });
        }
    };
    let (mut running, mut documents) = (Vec::new(), Vec::new());
    for (step, count, signal) in [
        ("Starting two processes for each pipeline", 2, "TERM"),
        ("Scaling out to six", 6, "TERM"),
        ("Scaling in to two", 2, "TERM"),
        ("Killing one of the two with SIGKILL", 1, "KILL"),
    ] {
        println!("{step}, while changes flow");
        std::thread::scope(|scope| {
            let before = admin.end_offsets("policies-with-claims");
            scope.spawn(|| {
                for _ in 0..20 {
                    change(100);
                    std::thread::sleep(Duration::from_millis(200));
                }
            });
            wait_until("changes to flow", || {
                running.is_empty() || admin.end_offsets("policies-with-claims") != before
            });
            scale(&mut running, count, signal);
        });
        documents = await_agreement(&postgres, &store, &mut running);
    }
    let sample = documents.iter().find(|customer| {
        let claim = &customer["policies"][0]["claims"][0];
        claim["brand"].is_string()
            && claim["repairer"].is_object()
            && customer.to_string().len() < 600
    });
    println!("For example: {:#}", sample.ok_or("no customer has a whole claim")?);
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
            let all = |of: Vec<&Value>, name: &str| -> Vec<Value> {
                of.into_iter().filter_map(|it| it[name].as_array()).flatten().cloned().collect()
            };
            let policies = all(stored.iter().collect(), "policies");
            let claims = all(policies.iter().collect(), "claims");
            let counts = [stored.len(), policies.len(), claims.len()];
            println!("{name} equals the SQL query: {counts:?} customers, policies and claims");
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

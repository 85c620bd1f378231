//! Compares the `postgres` output and the `http` processor with peers, on real servers.
//!
//! ```text
//! cargo bench --bench outputs -- append    appends, against psql's COPY of the same rows
//! cargo bench --bench outputs -- upsert    upserts, against a prepared statement for each row
//! cargo bench --bench outputs -- http      a 20 ms service with 256 in flight, against a bare client
//! ```
//!
//! With no argument it runs all three. kajaq is timed as a whole process, which reads from Kafka,
//! while the peers have their data at hand. `KAJAQ_BENCH_RECORDS` sets the number of records.

use std::convert::Infallible;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Empty};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use kajaq_testcontainers::{Kafka, Postgres, Record, Scratch, unique};
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

const ROUNDS: usize = 3;
const IN_FLIGHT: usize = 256;
const SERVICE_TIME: Duration = Duration::from_millis(20);
/// The row-by-row peer commits this many at a time, so that it does not wait for the disk.
const ROWS_PER_COMMIT: usize = 1000;

const COLUMNS: &str =
    "customer text, total float8, quantity integer, placed timestamptz, note text";
const CHECKSUM: &str = "SELECT count(*), sum(hashtext(orders::text)) FROM orders";

type Contender<'a> = (&'a str, &'a dyn Fn() -> Duration);
type Comparison = fn(&Kafka, usize);

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let records = std::env::var("KAJAQ_BENCH_RECORDS").ok().map(|it| it.parse().expect("a number"));
    let all: [(&str, Comparison, usize); 3] =
        [("append", append, 3_000_000), ("upsert", upsert, 500_000), ("http", http, 150_000)];
    let own = std::env::var_os("KAJAQ_TEST_BROKERS").is_none();
    let own = own.then(|| Kafka::builder().full_speed().start());
    for (name, compare, default) in all {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("{name}: {} records, median of {ROUNDS} runs", records.unwrap_or(default));
            compare(own.as_ref().unwrap_or_else(|| Kafka::shared()), records.unwrap_or(default));
        }
    }
}

/// The first contender is the peer. The first round only warms the servers up.
fn race(records: usize, contenders: &[Contender<'_>]) {
    let mut rates = vec![Vec::new(); contenders.len()];
    for round in 0..=ROUNDS {
        for turn in (0..contenders.len()).map(|turn| (turn + round) % contenders.len()) {
            let rate = records as f64 / contenders[turn].1().as_secs_f64();
            rates[turn].extend((round > 0).then_some(rate));
        }
    }
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    for ((name, _), own) in contenders.iter().zip(&rates) {
        let (median, ratio) = (own[ROUNDS / 2], own[ROUNDS / 2] / rates[0][ROUNDS / 2]);
        let (least, most) = (own[0], own[ROUNDS - 1]);
        println!("  {name:22} {median:9.0} records/s ({least:.0} to {most:.0}), ratio {ratio:.2}");
    }
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

/// Runs `config` over all of `topic`.
fn kajaq(kafka: &Kafka, topic: &str, mut config: Value) {
    let input =
        json!({"addresses": kafka.bootstrap(), "topics": topic, "consumer_group": unique("g")});
    config["input"] = json!({"kafka": input});
    let (files, mut command) = (Scratch::new("bench"), Command::new(env!("CARGO_BIN_EXE_kajaq")));
    command.arg("run").arg(files.write("pipeline.yaml", config.to_string()));
    assert!(command.args(["--until-end", "--log-level", "warn"]).status().unwrap().success());
}

#[derive(serde::Serialize)]
struct Order {
    id: i64,
    customer: String,
    total: f64,
    quantity: i32,
    placed: String,
    note: String,
}

/// Each id comes `repeats` times, far apart.
fn orders(records: usize, repeats: usize) -> impl Iterator<Item = Order> + Clone {
    (0..records).map(move |n| Order {
        id: (n % records.div_ceil(repeats)) as i64,
        customer: format!("customer-{}", n * 7919 % 100_000),
        total: (n * 31 % 100_000) as f64 / 100.0,
        quantity: (n % 9 + 1) as i32,
        placed: format!("2026-01-{:02}T{:02}:{:02}:00Z", n % 28 + 1, n % 24, n % 60),
        note: format!("Leave parcel {n} with the neighbour if nobody is at home"),
    })
}

fn topic_of(kafka: &Kafka, partitions: i32, orders: impl Iterator<Item = Order>) -> String {
    let topic = kafka.topic("orders", partitions);
    let record = |it: Order| Record::new(json!(it).to_string()).key(it.id.to_string());
    kafka.kcat().produce(&topic, orders.map(record));
    topic
}

/// With PostgreSQL's own defaults, so every commit is synced.
fn durable_postgres() -> Postgres {
    let mut postgres = Postgres::start();
    postgres.crash();
    postgres.write_file("postgresql.auto.conf", "");
    postgres.resume();
    postgres
}

/// Times `load` on an empty table, and checks that every load leaves the same rows.
fn loader<'a>(postgres: &'a Postgres, id: &'a str) -> impl Fn(&dyn Fn()) -> Duration + 'a {
    let expected = std::cell::OnceCell::new();
    move |load| {
        postgres.run(&format!(
            "DROP TABLE IF EXISTS orders; CREATE TABLE orders (id {id}, {COLUMNS}); CHECKPOINT"
        ));
        let (time, checksum) = (timed(load), postgres.run(CHECKSUM));
        assert_eq!(checksum, *expected.get_or_init(|| checksum.clone()));
        time
    }
}

fn append(kafka: &Kafka, records: usize) {
    let (postgres, files) = (durable_postgres(), Scratch::new("rows"));
    let topic = topic_of(kafka, 4, orders(records, 1));
    let line = |Order { id, customer, total, quantity, placed, note }| {
        format!("{id}\t{customer}\t{total}\t{quantity}\t{placed}\t{note}\n")
    };
    let path = files.write("orders", String::from_iter(orders(records, 1).map(line)));
    let load = loader(&postgres, "bigint");
    let copy = || load(&|| drop(postgres.run(&format!("\\copy orders FROM '{}'", path.display()))));
    let run = |delivery: &str| {
        let output = json!({"postgres": {"url": postgres.url(), "table": "orders"}});
        load(&|| kajaq(kafka, &topic, json!({"delivery": delivery, "output": output})))
    };
    let (plain, once) = (|| run("at_least_once"), || run("exactly_once"));
    race(records, &[("COPY", &copy), ("kajaq", &plain), ("kajaq, exactly once", &once)]);
}

fn upsert(kafka: &Kafka, records: usize) {
    let (postgres, runtime) = (durable_postgres(), current_thread());
    let (topic, rows) =
        (topic_of(kafka, 4, orders(records, 2)), Vec::from_iter(orders(records, 2)));
    let load = loader(&postgres, "bigint PRIMARY KEY");
    let by_row = || load(&|| runtime.block_on(upsert_each(&postgres.url(), &rows)));
    let output =
        json!({"postgres": {"url": postgres.url(), "table": "orders", "primary_key": "id"}});
    let run = || load(&|| kajaq(kafka, &topic, json!({"output": output})));
    race(records, &[("row by row", &by_row), ("kajaq", &run)]);
}

fn current_thread() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

async fn upsert_each(url: &str, orders: &[Order]) {
    let (mut client, connection) =
        tokio_postgres::connect(url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let sql = "INSERT INTO orders VALUES ($1, $2, $3, $4, $5::text::timestamptz, $6)
               ON CONFLICT (id) DO UPDATE SET customer = excluded.customer, total = excluded.total,
                   quantity = excluded.quantity, placed = excluded.placed, note = excluded.note";
    let statement = client.prepare(sql).await.unwrap();
    for orders in orders.chunks(ROWS_PER_COMMIT) {
        let transaction = client.transaction().await.unwrap();
        for Order { id, customer, total, quantity, placed, note } in orders {
            let row: [&(dyn tokio_postgres::types::ToSql + Sync); 6] =
                [id, customer, total, quantity, placed, note];
            transaction.execute(&statement, &row).await.unwrap();
        }
        transaction.commit().await.unwrap();
    }
}

fn http(kafka: &Kafka, records: usize) {
    let (server, client) = (Runtime::new().unwrap(), current_thread());
    let (address, served) = server.block_on(start_service());
    let topic = topic_of(kafka, 1, orders(records, 1));
    let counted = |work: &dyn Fn()| {
        let time = timed(work);
        assert_eq!(served.swap(0, Ordering::Relaxed), records);
        time
    };
    let bare = || counted(&|| client.block_on(get_all(&address, records)));
    let run = || {
        let to = kafka.topic("out", 1);
        let http = json!({
            "url": format!("http://{address}"),
            "path": "[.id]",
            "max_in_flight": IN_FLIGHT,
            "result": ".tier = $response.tier",
        });
        let output = json!({"kafka": {"addresses": kafka.bootstrap(), "topic": to}});
        let config = json!({"pipeline": {"processors": [{"http": http}]}, "output": output});
        let time = counted(&|| kajaq(kafka, &topic, config.clone()));
        assert_eq!(kafka.admin().end_offsets(&to), [records as i64]);
        time
    };
    race(records, &[("hyper alone", &bare), ("kajaq, one partition", &run)]);
}

/// Gives its address, and the count of its responses.
async fn start_service() -> (String, Arc<AtomicUsize>) {
    let (socket, served) = (TcpSocket::new_v4().unwrap(), Arc::new(AtomicUsize::new(0)));
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (listener, count) = (socket.listen(1024).unwrap(), served.clone());
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let count = count.clone();
            let answer = hyper::service::service_fn(move |_| {
                count.fetch_add(1, Ordering::Relaxed);
                async {
                    tokio::time::sleep(SERVICE_TIME).await;
                    Ok::<_, Infallible>(Response::new(r#"{"tier":"gold"}"#.to_owned()))
                }
            });
            let builder = hyper::server::conn::http1::Builder::new();
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), answer));
        }
    });
    (address, served)
}

async fn get_all(address: &str, records: usize) {
    let mut connections = JoinSet::new();
    for first in 0..IN_FLIGHT {
        let stream = TokioIo::new(TcpStream::connect(address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        connections.spawn(async move {
            for id in (first..records).step_by(IN_FLIGHT) {
                let request = Request::get(format!("/{id}")).body(Empty::<&[u8]>::new()).unwrap();
                sender.ready().await.unwrap();
                sender.send_request(request).await.unwrap().collect().await.unwrap();
            }
        });
    }
    connections.join_all().await;
}

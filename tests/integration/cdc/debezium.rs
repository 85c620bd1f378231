//! `unwrap_cdc` behind the real Debezium, judged by what the database holds.

use std::sync::{Mutex, MutexGuard, PoisonError};

use kajaq_testcontainers::{
    Connector, Debezium, Kafka, MongoDb, Postgres, Registry, unique, wait_until,
};
use serde_json::{Value, json};

use super::{latest, summary};
use crate::pipeline::harness::Job;

/// The large values are stored out of line, so that an update leaves them out of the log.
const TABLES: &str = "
    CREATE EXTENSION hstore;
    CREATE TABLE large (id int PRIMARY KEY, n int, a text, b bytea, c jsonb, d text[], e int[],
        f bigint[], g uuid[], h date[], i hstore, j bytea[]);
    CREATE TABLE typed (id numeric(4, 1) PRIMARY KEY, amount numeric(10, 2), free numeric, day date,
        at timestamp, millis timestamp(3), zoned timestamptz, clock time, short time(3),
        amounts numeric(5, 2)[], data bytea, span interval);
    CREATE TABLE padded (id serial PRIMARY KEY, region text NOT NULL DEFAULT 'eu',
        fee numeric(5, 2) NOT NULL DEFAULT 1.5, day date NOT NULL DEFAULT '2024-02-29',
        rate real NOT NULL DEFAULT 0.1, since date DEFAULT '2020-01-01', tip numeric(5, 2) DEFAULT 2,
        note text DEFAULT 'none', flag bool DEFAULT true, count bigint DEFAULT 7);
    CREATE TABLE whole (LIKE padded INCLUDING ALL);
    ALTER TABLE whole REPLICA IDENTITY FULL;";

const CHANGES: &str = "
    INSERT INTO large SELECT 1, 1, string_agg(x, ''), string_agg(x, '')::bytea, jsonb_agg(x),
        array_agg(x), array_agg(hashtext(x)), array_agg(hashtextextended(x, 0)), array_agg(x::uuid),
        array_agg('2000-01-01'::date + hashtext(x) % 100000), hstore(array_agg(x), array_agg(x)),
        array_agg(x::bytea)
        FROM (SELECT md5(i::text) AS x FROM generate_series(1, 1000) AS i) AS items;
    UPDATE large SET n = 2;
    INSERT INTO typed VALUES (1.5, -5, 12345678901234567890.125, '2024-02-29',
        '2024-02-29 12:00:00.000001', '1969-12-31 23:59:59.5', '2024-02-29 12:00:00+01', '23:59:58.000007',
        '01:02:03.4', '{1.5,-2}', '\\x01', '1 day');
    INSERT INTO typed (id) VALUES (2);
    DELETE FROM typed WHERE id = 2;
    INSERT INTO padded (region, note) VALUES ('eu', 'stays'), ('us', 'goes');
    INSERT INTO whole SELECT * FROM padded;
    DELETE FROM padded WHERE region = 'us';
    DELETE FROM whole WHERE region = 'us';";

/// One connector's topics.
struct Source {
    prefix: String,
    format: &'static str,
}

impl Source {
    fn new(format: &'static str) -> Self {
        Self { prefix: unique("source"), format }
    }

    /// The keys that read a topic, once it has `count` records.
    fn topic(&self, name: &str, count: i64) -> Value {
        let (topic, admin) = (format!("{}.{name}", self.prefix), Kafka::shared().admin());
        wait_until(&topic, || {
            admin.topics().contains(&topic) && admin.end_offsets(&topic) == [count]
        });
        json!({"topic": topic, "key_format": self.format, "value_format": self.format})
    }

    fn job(&self, name: &str, count: i64, settings: Value, processor: Value) -> Job<'static> {
        (Job::new(1).set("schema_registry/url", Registry::shared().url()))
            .set("input/kafka/topics", self.topic(name, count)["topic"].take())
            .set("input/kafka/key_format", self.format)
            .set("input/kafka/value_format", self.format)
            .set("pipeline/processors", json!([{"unwrap_cdc": settings}, {"jq": processor}]))
    }
}

/// Apicurio's in-memory database can time out on a lock when two converters register schemas at
/// once, and Connect then kills the task. So the tests take turns to use the registry.
fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn results(job: &Job<'_>) -> Vec<String> {
    job.run(0);
    summary(&job.results())
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_postgres_never_gives_a_wrong_row_silently() {
    let postgres = Postgres::start();
    postgres.run(TABLES);
    let [json, bare, avro] = ["json", "json", "avro"].map(Source::new);
    let connector = |source: &Source| {
        Connector::postgres(&postgres, &source.prefix)
            .set("publication.name", source.prefix.replace('-', "_"))
    };
    let connectors = [
        connector(&json),
        (connector(&bare).set("value.converter", "org.apache.kafka.connect.json.JsonConverter"))
            .set("value.converter.schemas.enable", false),
        connector(&avro).avro(Registry::shared()),
    ];
    let _turn = take_turn();
    let _debezium = Debezium::run(Kafka::shared(), &connectors);
    postgres.run(CHANGES);
    let typed = || json!({"logical_types": true});

    for (source, settings) in [(&json, typed()), (&bare, json!({})), (&avro, typed())] {
        let job = source.job("public.large", 2, settings.clone(), json!({}));
        job.run(1).assert_logged("run ALTER TABLE public.large REPLICA IDENTITY FULL");
        let inserted: Value = job.values()[0].parse().unwrap();
        let numbers = source.job("public.large", 2, settings.clone(), json!({"query": ".n"}));
        numbers.run(0);
        assert_eq!(numbers.values(), ["1", "2"]);

        let lookup = (Job::new(1).set("schema_registry/url", Registry::shared().url()))
            .set("tables/t", source.topic("public.large", 2))
            .set("tables/t/unwrap_cdc", settings)
            .query(r#"lookup("t"; {id: 1})"#);
        lookup.feed_values(&["0"]);
        lookup.run(0);
        let updated: Value = lookup.values()[0].parse().unwrap();
        assert_eq!(updated["a"], postgres.run("SELECT a FROM large").trim());
        for (column, value) in inserted.as_object().unwrap().iter().filter(|it| it.0 != "n") {
            assert!(updated[column] == *value, "{column}: {:.200}", updated[column].to_string());
        }

        let by_region = || json!({"query": ".note", "key": "$input.region"});
        let padded = source.job("public.padded", 4, json!({}), by_region());
        padded.run(1).assert_logged("run ALTER TABLE public.padded REPLICA IDENTITY FULL");
        assert_eq!(summary(&padded.results()), [r#"eu="stays""#, r#"us="goes""#]);
        let trust = json!({"trust_before": source.prefix == bare.prefix});
        let whole = results(&source.job("public.whole", 4, trust, by_region()));
        assert_eq!(whole, [r#"eu="stays""#, r#"us="goes""#, "us deleted"]);
    }

    let [from_json, from_avro] =
        [&json, &avro].map(|source| results(&source.job("public.typed", 4, typed(), json!({}))));
    assert_eq!(from_json, from_avro);
    let start = r#"{"id":1.5}={"id":1.5,"amount":-5.00,"free":12345678901234567890.125,"day":"2024-02-29","#;
    assert!(from_json[0].starts_with(start), "{from_json:?}");
    let untyped = json.job("public.typed", 4, json!({}), json!({}));
    untyped.run(0).assert_logged("is a decimal in base64");
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_documents_of_mongodb_become_rows() {
    let server = &MongoDb::replica_set(1)[0];
    let run = |command: &str| assert_eq!(server.command("shop", command)["ok"], 1.0);
    run(r#"{"create":"orders","changeStreamPreAndPostImages":{"enabled":true}}"#);
    run(
        r#"{"insert":"orders","documents":[{"_id":1,"region":"eu","total":{"$numberLong":"-5"}}]}"#,
    );
    let [json, avro] = ["json", "avro"].map(Source::new);
    let with_before = Connector::mongodb(server, &avro.prefix)
        .avro(Registry::shared())
        .set("capture.mode", "change_streams_update_full_with_pre_image");
    let _turn = take_turn();
    let _debezium =
        Debezium::run(Kafka::shared(), &[Connector::mongodb(server, &json.prefix), with_before]);
    run(
        r#"{"insert":"orders","documents":[{"_id":2,"region":"us","total":{"$numberDecimal":"12.30"},
        "at":{"$date":"2024-02-29T12:00:00Z"},"by":{"$oid":"0123456789abcdef01234567"}}]}"#,
    );
    run(r#"{"update":"orders","updates":[{"q":{"_id":2},"u":{"$set":{"region":"ap"}}}]}"#);
    run(r#"{"delete":"orders","deletes":[{"q":{"_id":1},"limit":1}]}"#);

    let copy = json.job("shop.orders", 5, json!({}), json!({"key": "$key.id"}));
    copy.run(0).assert_logged("a document has a number in Extended JSON");
    let mut stored = server.documents("shop", "orders");
    stored[0]["at"] = json!({"$date": 1_709_208_000_000_i64});
    assert_eq!(Vec::from_iter(latest(&copy.results()).into_values()), stored);

    let by_region = || json!({"query": "[.total, .at, .by]", "key": "$input.region"});
    let typed = json!({"logical_types": true});
    let order = r#"[12.30,"2024-02-29T12:00:00.000Z","0123456789abcdef01234567"]"#;
    assert_eq!(
        results(&avro.job("shop.orders", 5, typed.clone(), by_region())),
        [
            "eu=[-5,null,null]",
            &format!("us={order}"),
            "us deleted",
            &format!("ap={order}"),
            "eu deleted"
        ]
    );
    let without_before = json.job("shop.orders", 5, typed, by_region());
    without_before.run(1).assert_logged("changeStreamPreAndPostImages");
}

//! Debezium's events for a table of claims, and what each must become.

use kajaq::client::{Config, Producer, Record};
use kajaq_testcontainers::{Kafka, Registry, python};
use serde_json::{Value, json};

pub const SCHEMA: &str = include_str!("../claim.avsc");
pub const PARTITIONS: i32 = 4;
/// The events repeat after this many, under new keys.
const DISTINCT: usize = 20_000;
const BRANDS: [(&str, &str); 3] =
    [("KOA", "Koala Cover"), ("EMU", "Emu Mutual"), ("WOM", "Wombat")];
const WORDS: [&str; 8] = ["hail", "damage", "to", "the", "bonnet", "at", "a", "roundabout"];

pub struct Workload {
    pub input: String,
    pub brands: String,
    pub records: usize,
    expected: Vec<Value>,
}

impl Workload {
    pub async fn write(kafka: &Kafka, records: usize) -> Self {
        let input = kafka.topic("claims", PARTITIONS);
        let brands = kafka.topic_with("brands", 1, &[("cleanup.policy", "compact")]);
        let row = |(prefix, name)| {
            kajaq_testcontainers::Record::new(json!({"name": name}).to_string()).key(prefix)
        };
        kafka.java().produce(&brands, &BRANDS.map(row));

        let url = Registry::shared().url();
        let id = python(
            "register",
            &json!({"url": url, "subject": input, "schema": SCHEMA, "references": []}),
        );
        let mut random = fastrand::Rng::with_seed(1);
        let (data, expected): (Vec<_>, _) = (0..DISTINCT).map(|id| event(id, &mut random)).unzip();
        let bodies = python("fastavro_encode", &json!({"schema": SCHEMA, "data": data}));
        let frame = |body: &Value| -> Vec<u8> {
            let hex = format!("00{:08x}{}", id.as_u64().unwrap(), body.as_str().unwrap());
            (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect()
        };
        let values: Vec<_> = bodies.as_array().unwrap().iter().map(frame).collect();
        eprintln!("events of {} bytes", values.iter().map(Vec::len).sum::<usize>() / DISTINCT);

        let producer = Producer::connect(&Config::new(&kafka.bootstrap())).await.unwrap();
        for (index, value) in values.iter().cycle().take(records).enumerate() {
            drop(
                producer
                    .send(Record::new(&input).key(&index.to_string()).value(value))
                    .await
                    .unwrap(),
            );
        }
        producer.close().await.unwrap();
        Self { input, brands, records, expected }
    }

    /// Panics unless kcat finds every record's result in `topic`, once.
    pub fn check(&self, kafka: &Kafka, topic: &str) {
        let (mut seen, mut spellings) = (vec![false; self.records], vec![None; DISTINCT]);
        kafka.kcat().for_each(topic, |record| {
            let index: usize = record.key_text().parse().unwrap();
            assert!(!std::mem::replace(&mut seen[index], true), "record {index} came twice");
            if spellings[index % DISTINCT] != record.value {
                assert_eq!(
                    serde_json::from_str::<Value>(record.text()).unwrap(),
                    self.expected[index % DISTINCT]
                );
                spellings[index % DISTINCT] = record.value;
            }
        });
        assert!(seen.iter().all(|seen| *seen), "records are missing");
    }
}

/// An insert, or as often an update with the whole row before it, as a Python literal.
fn event(id: usize, random: &mut fastrand::Rng) -> (String, Value) {
    let prefix = random.choice(["koa", "Emu", "WOM", "xyz"]).unwrap();
    let (number, policy) = (format!("{prefix}-{:08}", random.u32(..100_000_000)), random.u32(..));
    let amount = format!("{}.{:02}", random.u16(1..), random.u8(..100));
    let (day, state) = (random.u8(1..=31), random.choice(["NSW", "VIC", "QLD"]).unwrap());
    let [latitude, longitude] =
        [-380_000, 1_410_000].map(|least| f64::from(least + random.i32(0..120_000)) / 1e4);
    let description: Vec<_> =
        (0..random.usize(3..15)).map(|_| random.choice(WORDS).unwrap()).collect();
    let row = |status: &str| {
        format!(
            "dict(id={id}, number={number:?}, policy_id={policy}, status={status:?}, amount=Decimal({amount:?}), \
             lodged_on={}, description={:?}, state={state:?}, latitude={latitude:?}, longitude={longitude:?})",
            20_453 + u32::from(day),
            description.join(" "),
        )
    };
    let (operation, before, status) =
        if random.bool() { ("c", "None".to_owned(), "open") } else { ("u", row("open"), "paid") };
    let (millis, place) = (1_798_184_902_147 + id, 22_179_792 + 200 * id);
    let times = format!("ts_ms={millis}, ts_us={millis}123, ts_ns={millis}123456");
    let event = format!(
        "dict(before={before}, after={}, op={operation:?}, {times}, source=dict(version='3.7.1.Final', \
         connector='postgresql', name='insurance', db='postgres', sequence='[\"{place}\",\"{place}\"]', \
         schema='public', table='claims', txId={id}, lsn={place}, {times}))",
        row(status),
    );
    let brand =
        BRANDS.iter().find(|(own, _)| own.eq_ignore_ascii_case(prefix)).map(|(_, name)| name);
    let result = json!({
        "number": number, "policy": policy, "status": status, "amount": amount.parse::<f64>().unwrap(),
        "lodged": format!("2026-01-{day:02}"), "brand": brand,
        "place": {"state": state, "latitude": latitude, "longitude": longitude},
    });
    (event, result)
}

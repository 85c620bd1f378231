//! A processor and a sink that use only the public API.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use kajaq::pipeline::custom::{Components, Emitter, Failure, Processor, Record, Sink};
use kajaq::pipeline::{Error, Pipeline, Status};
use serde_json::{Value, json};

use super::{Job, committed, dead_letters, job};

/// Gives a number `times` times, as strings. The first time that it sees 2, it has an outage.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Repeat {
    times: u64,
    #[serde(skip)]
    twos: AtomicUsize,
}

impl Processor for Repeat {
    fn process(&self, record: Record<'_>, results: &mut Emitter<'_>) -> Result<(), Failure> {
        let n: u64 = serde_json::from_slice(record.value().unwrap()).map_err(Failure::bad_data)?;
        for copy in 0..self.times {
            let value = json!(format!("{n}.{copy}")).to_string();
            results.emit(record.with_key(Some(b"k")).with_value(Some(value.as_bytes())));
        }
        match n == 2 && self.twos.fetch_add(1, Ordering::Relaxed) == 0 {
            true => Err(Failure::outage("not yet")),
            false => Ok(()),
        }
    }
}

/// Every other call meets an outage. It refuses `k3.1`, and panics at `k9.0`.
#[derive(Clone, Default)]
struct Memory {
    values: Arc<Mutex<Vec<String>>>,
    calls: Arc<AtomicUsize>,
}

impl Sink for Memory {
    async fn write(&self, records: &[Record<'_>]) -> Result<(), Failure> {
        let read = |record: &Record<'_>| serde_json::from_slice::<String>(record.value().unwrap());
        let values = Vec::from_iter(records.iter().map(|record| read(record).unwrap()));
        if self.calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(2) {
            return Err(Failure::outage("it is down"));
        }
        assert!(!values.contains(&"k9.0".to_owned()), "this panic is meant");
        if values.contains(&"k3.1".to_owned()) {
            return Err(Failure::bad_data("not that one"));
        }
        self.values.lock().unwrap().extend(values);
        Ok(())
    }

    async fn close(&self) -> Result<(), Failure> {
        self.values.lock().unwrap().push("closed".to_owned());
        Ok(())
    }
}

fn components(memory: &Memory) -> Components {
    let (memory, create) = (memory.clone(), |repeat: Repeat| match repeat.times {
        0 => Err(Failure::fatal("`times` cannot be zero")),
        _ => Ok(repeat),
    });
    // The second name is that of a built-in output.
    Components::new().processor("repeat", create).sink("stdout", move |_: Value| Ok(memory.clone()))
}

fn run(job: &Job<'_>, memory: &Memory) -> Result<Status, Error> {
    let pipeline =
        Pipeline::from_yaml_with_components(&job.config.to_string(), &components(memory));
    tokio::runtime::Runtime::new().unwrap().block_on(pipeline.unwrap().until_end(true).run())
}

#[test]
fn outages_are_waited_out_bad_data_meets_the_policy_and_a_panic_commits_nothing() {
    let processors = json!([{"repeat": {"times": 2}}, {"jq": {"query": "$key + ."}}]);
    let job = job(1).set("pipeline/processors", processors).set("output", json!({"stdout": {}}));
    let (dead, memory) = (job.to.clone(), Memory::default());
    let job = job.dead_letters(&dead);
    job.feed_values(&["0", "true", "2", "3"]);
    assert_eq!(run(&job, &memory).unwrap().records_out, 5);
    assert_eq!(*memory.values.lock().unwrap(), ["k0.0", "k0.1", "k2.0", "k2.1", "k3.0", "closed"]);
    let letters = dead_letters(&job, &dead);
    let [(1, malformed), (3, refused)] = &letters[..] else { panic!("{letters:?}") };
    assert!(malformed.ends_with("(in pipeline.processors[0].repeat)"), "{malformed}");
    assert_eq!(refused, "stdout refused it: not that one");

    job.feed_values(&["9"]);
    assert_eq!(run(&job, &memory).unwrap_err().to_string(), "stdout: it panicked");
    assert_eq!(committed(&job), 4);
}

#[test]
fn a_mistake_in_a_block_is_shown_at_its_place() {
    for (block, problem) in [
        ("{}", "missing field `times`"),
        ("{times: 1, often: true}", "unknown field `often`"),
        ("{times: 0}", "`times` cannot be zero"),
    ] {
        let yaml = format!(
            "input: {{stdin: {{}}}}\noutput: {{stdout: {{}}}}\npipeline:\n  processors:\n    - repeat: {block}"
        );
        let error = Pipeline::from_yaml_with_components(&yaml, &components(&Memory::default()));
        let error = error.unwrap_err().to_string();
        assert!(
            error.contains(&format!("line 5, column 7: pipeline.processors[0].repeat: {problem}")),
            "{error}"
        );
    }
}

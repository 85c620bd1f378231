//! `kajaq schema`, judged by boon.

use std::collections::HashMap;
use std::sync::LazyLock;

use boon::{Compiler, SchemaIndex, Schemas};
use granit_parser::{Event, Parser, ScalarStyle};
use kajaq_testcontainers::Scratch;
use serde_json::{Map, Value, json};

use super::configurations::documented;
use super::harness::{Kajaq, command, project_file};

static SCHEMA: LazyLock<(Schemas, SchemaIndex)> = LazyLock::new(|| {
    let printed = Kajaq::spawn(command().arg("schema")).ends(0).output();
    let (mut schemas, mut compiler) = (Schemas::new(), Compiler::new());
    compiler.add_resource("urn:kajaq", serde_json::from_str(&printed).unwrap()).unwrap();
    let index = compiler.compile("urn:kajaq", &mut schemas).unwrap();
    (schemas, index)
});

fn validate(config: &Value) -> Result<(), String> {
    SCHEMA.0.validate(config, SCHEMA.1).map_err(|error| format!("{error:#}"))
}

/// YAML as an editor sees it: bare scalars have types, and aliases and merges are followed.
pub fn to_json(yaml: &str) -> Value {
    let (mut open, mut anchors) = (vec![(0, Vec::new())], HashMap::<_, Value>::new());
    for event in Parser::new_from_str(yaml) {
        let (anchor, value) = match event.unwrap().0 {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_bare = matches!(style, ScalarStyle::Plain { .. });
                let typed =
                    serde_json::from_str(if matches!(&*value, "" | "~") { "null" } else { &value });
                (anchor_id, typed.ok().filter(|_| is_bare).unwrap_or_else(|| json!(&*value)))
            }
            Event::Alias { anchor_id, .. } => (0, anchors[&anchor_id].clone()),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push((anchor_id, Vec::new()));
                continue;
            }
            Event::SequenceEnd { .. } => open.pop().map(|(id, items)| (id, items.into())).unwrap(),
            Event::MappingEnd { .. } => open.pop().map(|(id, items)| (id, map(&items))).unwrap(),
            _ => continue,
        };
        anchors.insert(anchor, value.clone());
        open.last_mut().unwrap().1.push(value);
    }
    open.remove(0).1.remove(0)
}

fn map(items: &[Value]) -> Value {
    let mut map = Map::new();
    for [key, value] in items.as_chunks().0 {
        match key.as_str().unwrap() {
            "<<" => map.extend(value.as_object().unwrap().clone()),
            key => _ = map.insert(key.to_owned(), value.clone()),
        }
    }
    map.into()
}

fn documented_configurations() -> Vec<(String, Value)> {
    let files = Scratch::new("schema");
    let others = ["policies", "serve"];
    let others = others.map(|name| project_file(&format!("examples/insurance/{name}.yaml")).into());
    let all = documented(&files).into_iter().chain(others);
    all.map(|path| (path.display().to_string(), to_json(&std::fs::read_to_string(path).unwrap())))
        .collect()
}

/// The JSON pointer of each map in `value`.
fn maps(value: &Value, pointer: &str) -> Vec<String> {
    let inner = |key: &str, value| maps(value, &format!("{pointer}/{}", key.replace('/', "~1")));
    match value {
        Value::Object(map) => {
            map.iter().flat_map(|(key, value)| inner(key, value)).chain([pointer.into()]).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| inner(&at.to_string(), item)).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_documented_configuration_is_valid() {
    let all = documented_configurations();
    assert!(all.len() > 10);
    for (name, config) in all {
        validate(&config).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn a_wrong_key_is_invalid_wherever_kajaq_refuses_it() {
    let (files, mut cases) = (Scratch::new("wrong"), Vec::new());
    for (name, config) in documented_configurations() {
        for pointer in maps(&config, "") {
            let mut wrong = config.clone();
            wrong.pointer_mut(&pointer).unwrap()["wrong_key"] = "a".into();
            files.write(&format!("{}.yaml", cases.len()), wrong.to_string());
            cases.push((format!("{name}#{pointer}"), validate(&wrong).is_ok()));
        }
    }
    let log = Kajaq::spawn(command().arg("lint").arg(files.path())).ends(2).log();
    let mut refused = 0;
    for line in log.lines().filter(|line| line.contains("unknown key `wrong_key`")) {
        let file = line.split_once(".yaml:").unwrap().0.rsplit('/').next().unwrap();
        let (place, is_valid) = &cases[file.parse::<usize>().unwrap()];
        assert!(!is_valid, "the schema allows any key at {place}");
        refused += 1;
    }
    assert!(refused > 100, "{refused}");
}

#[test]
fn values_have_their_types_and_may_be_variables() {
    let with = |pointer: &str, value: Value| {
        let mut config = json!({
            "input": {"kafka": {"addresses": "a", "topics": ["t"], "consumer_group": "g", "table": true}},
            "pipeline": {"threads": 1, "processors": [{"aggregate": {
                "name": "a", "window": {"size": "1m", "every": "1s"}, "fields": {"n": "count"},
            }}]},
            "output": {"stdout": {}},
            "delivery": "at_least_once",
        });
        *config.pointer_mut(pointer).unwrap() = value;
        validate(&config)
    };
    for (pointer, right, wrong) in [
        ("/delivery", json!("Exactly-Once"), json!("twice")),
        ("/pipeline/threads", json!("4"), json!(5000)),
        ("/pipeline/threads", json!("${THREADS:4}"), json!("many")),
        ("/input/kafka/table", json!("yes"), json!(3)),
        ("/input/kafka/topics", json!("t"), json!({"a": 1})),
        ("/output", json!({"type": "stdout"}), json!({"kafka": {"adresses": "a"}})),
        ("/input", json!({"file": {"paths": ["a"]}}), json!({"kafka": {"addresses": "a"}})),
        ("/pipeline/processors/0/aggregate/window/every", json!("1m 30s"), json!(5)),
        ("/pipeline/processors/0/aggregate/fields/n", json!({"sum": ".a"}), json!({"add": "."})),
    ] {
        assert_eq!(with(pointer, right), Ok(()), "{pointer}");
        assert!(with(pointer, wrong).is_err(), "{pointer}");
    }
}

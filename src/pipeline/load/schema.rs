//! The JSON Schema of a configuration.
//!
//! Nothing is declared for it. Each key that a component asks for is given to that component in
//! turn, and what it then asks of the value is the key's type.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::probe::{Route, samples};
use crate::pipeline::config::Access;

/// Below this, any value is allowed. It ends a recursion that does not pass through a kind.
const MAX_DEPTH: usize = 16;

/// A JSON Schema (draft 7) of the configuration, for editors.
///
/// It has the keys and the types of their values. Only reading a file finds all that can be wrong.
pub fn schema() -> String {
    let definitions = json!({
        "variable": {"type": "string", "pattern": r"\$\{"},
        "text": {"type": ["string", "number", "boolean", "null"]},
        "boolean": or_text(json!({"type": "boolean"}), &any_case(&["true", "false", "yes", "no", "on", "off"])),
        "size": or_text(json!({"type": "integer", "minimum": 0}), r"^\s*[0-9._]+\s*[a-zA-Z]*\s*$"),
        "duration": or_text(json!({"const": ""}), r"^\s*([0-9._]+\s*[a-zA-Zµ]+\s*)+$"),
    });
    let mut explorer = Explorer { definitions, blocks: BTreeMap::new() };
    let mut schema = explorer.map(&Route::default());
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A kajaq pipeline".into();
    schema["type"] = "object".into();
    schema["definitions"] = explorer.definitions;
    format!("{schema:#}")
}

struct Explorer {
    definitions: Value,
    /// The name of each kind's definition, by the kinds that it is one of.
    blocks: BTreeMap<(Vec<&'static str>, &'static str), String>,
}

impl Explorer {
    /// The schema of the value at `route`, which has had these `accesses`.
    fn value(&mut self, route: &Route, accesses: &[Access]) -> Value {
        if accesses.is_empty() || accesses.contains(&Access::Anything) || route.depth() > MAX_DEPTH
        {
            return json!({});
        }
        if accesses.contains(&Access::List) {
            let route = route.item();
            let item = self.value(&route, &inspect(&route));
            let item = if item["properties"].is_object() { self.share(&route, item) } else { item };
            return json!({"anyOf": [{"type": ["array", "null"], "items": item}, item]});
        }
        match (scalar(accesses), accesses.contains(&Access::Map).then(|| self.map(route))) {
            (Some(scalar), Some(map)) => json!({"anyOf": [scalar, map]}),
            (scalar, map) => scalar.or(map).unwrap_or_else(|| json!({})),
        }
    }

    fn map(&mut self, route: &Route) -> Value {
        let (alone, nothing) = (route.probe(json!({})), Map::new());
        let mut schema = json!({"type": ["object", "null"], "additionalProperties": false});
        if alone.contains(&Access::AnyKey) {
            let route = route.key("name", &nothing);
            schema["additionalProperties"] = self.value(&route, &inspect(&route));
            return schema;
        }
        if alone.contains(&Access::Extensions) {
            schema["patternProperties"] = json!({"^x-": {}});
        }
        let kinds = alone.iter().find_map(|it| match it {
            Access::Kinds(kinds) => Some(kinds.clone()),
            _ => None,
        });
        let Keys { all, required } =
            Keys::find(route, &alone, kinds.as_deref().unwrap_or_default());
        schema["properties"] = json!({});
        for Key { name, route: inner, accesses } in all {
            schema["properties"][name] = match &kinds {
                Some(kinds) if name == "type" => choice(kinds),
                Some(kinds) if kinds.contains(&name) => self.block(route, kinds, name),
                _ => self.value(&inner, &accesses),
            };
        }
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    /// Refers to the definition of one kind's block. Blocks may hold each other.
    fn block(&mut self, route: &Route, kinds: &[&'static str], kind: &'static str) -> Value {
        let id = (kinds.to_vec(), kind);
        if let Some(name) = self.blocks.get(&id) {
            return reference(name);
        }
        let name = self.reserve(&format!("{}.{kind}", route.last_key()));
        self.blocks.insert(id, name.clone());
        let route = route.key(kind, &Map::new());
        self.definitions[&name] = self.value(&route, &inspect(&route));
        reference(&name)
    }

    /// Refers to a definition of `schema`.
    fn share(&mut self, route: &Route, schema: Value) -> Value {
        let mut all = self.definitions.as_object().into_iter().flatten();
        if let Some((name, _)) = all.find(|(_, each)| **each == schema) {
            return reference(name);
        }
        let name = self.reserve(route.last_key());
        self.definitions[&name] = schema;
        reference(&name)
    }

    fn reserve(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.definitions.get(&name).is_some() {
            name.push('_');
        }
        self.definitions[&name] = Value::Null;
        name
    }
}

struct Key {
    name: &'static str,
    /// One on which its value is read, if any is known.
    route: Route,
    accesses: Vec<Access>,
}

/// The keys of one map.
struct Keys {
    all: Vec<Key>,
    /// Those that no other key can stand in for.
    required: Vec<&'static str>,
}

impl Keys {
    /// `alone` is what is asked of the map when it is empty.
    fn find(route: &Route, alone: &[Access], kinds: &[&'static str]) -> Self {
        let missing = |accesses: &[Access]| -> Vec<&'static str> {
            let keys = accesses.iter().filter_map(|it| match it {
                Access::Missing(key) => Some(*key),
                _ => None,
            });
            keys.collect()
        };
        let mut keys = Self { all: Vec::new(), required: missing(alone) };
        keys.add(route, alone, &Map::new(), kinds);
        // A key may only be asked for, or only be read, once another is there.
        let mut next = 0;
        while let Some(key) = keys.all.get(next) {
            let name = key.name;
            next += 1;
            for sample in samples(&key.accesses).into_iter().filter(|_| !kinds.contains(&name)) {
                let others = Map::from_iter([(name.to_owned(), sample)]);
                let accesses = route.probe(others.clone().into());
                let still_missing = missing(&accesses);
                keys.required.retain(|key| *key == name || still_missing.contains(key));
                keys.add(route, &accesses, &others, kinds);
            }
        }
        keys
    }

    /// Adds the keys among `accesses`, and tries those that have not been read yet beside `others`.
    fn add(
        &mut self,
        route: &Route,
        accesses: &[Access],
        others: &Map<String, Value>,
        kinds: &[&'static str],
    ) {
        for access in accesses {
            let Access::Key(name) = *access else { continue };
            let known = self.all.iter().position(|key| key.name == name);
            if known.is_some_and(|at| !self.all[at].accesses.is_empty() || kinds.contains(&name)) {
                continue;
            }
            let route = route.key(name, others);
            let accesses = if kinds.contains(&name) { Vec::new() } else { inspect(&route) };
            match (known, Key { name, route, accesses }) {
                (Some(at), key) => self.all[at] = key,
                (None, key) => self.all.push(key),
            }
        }
    }
}

/// What is asked of a scalar and of a map at `route`.
fn inspect(route: &Route) -> Vec<Access> {
    [route.probe("".into()), route.probe(json!({}))].concat()
}

fn scalar(accesses: &[Access]) -> Option<Value> {
    let typed = accesses.iter().find_map(|access| match access {
        Access::Boolean => Some(reference("boolean")),
        Access::Size => Some(reference("size")),
        Access::Duration => Some(reference("duration")),
        Access::Integer(range) => {
            let number =
                json!({"type": "integer", "minimum": range.start(), "maximum": range.end()});
            Some(or_text(number, r"^\s*[+-]?[0-9_]+\s*$"))
        }
        Access::Choice(names) => Some(choice(&Vec::from_iter(names.iter().map(String::as_str)))),
        _ => None,
    });
    typed.or_else(|| accesses.contains(&Access::Text).then(|| reference("text")))
}

fn choice(names: &[&str]) -> Value {
    or_text(json!({"enum": names}), &any_case(names))
}

/// `usual`, or text that matches `pattern` or has a variable, or null.
fn or_text(usual: Value, pattern: &str) -> Value {
    let text = json!({"type": ["string", "null"], "pattern": pattern});
    json!({"anyOf": [usual, text, reference("variable")]})
}

/// A pattern for `words` in any case, with `-` for `_`. JSON Schema's patterns take no flags.
fn any_case(words: &[&str]) -> String {
    let class = |letter: char| match letter {
        '_' | '-' => "[_-]".to_owned(),
        _ => format!("[{}{}]", letter.to_ascii_lowercase(), letter.to_ascii_uppercase()),
    };
    let words = words.iter().map(|word| word.chars().map(class).collect::<String>());
    format!("^({})$", Vec::from_iter(words).join("|"))
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/definitions/{name}")})
}

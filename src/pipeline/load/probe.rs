//! Finding out what the components read, by giving them small configurations.

use std::cell::RefCell;

use serde_json::{Map, Value};

use crate::pipeline::config::{Access, Reader, yaml};

/// The way from the top of a configuration to one value.
#[derive(Clone, Default)]
pub(super) struct Route(Vec<Turn>);

#[derive(Clone)]
enum Turn {
    /// With the other keys of its map.
    Key(String, Map<String, Value>),
    Item,
}

impl Route {
    pub(super) fn key(&self, key: &str, others: &Map<String, Value>) -> Self {
        Self([&self.0[..], &[Turn::Key(key.to_owned(), others.clone())]].concat())
    }

    pub(super) fn item(&self) -> Self {
        Self([&self.0[..], &[Turn::Item]].concat())
    }

    pub(super) fn depth(&self) -> usize {
        self.0.len()
    }

    pub(super) fn last_key(&self) -> &str {
        let mut keys = self.0.iter().rev();
        keys.find_map(|turn| if let Turn::Key(key, _) = turn { Some(&**key) } else { None })
            .unwrap_or_default()
    }

    /// Reads a configuration that has `value` here, and gives what is asked of that value.
    pub(super) fn probe(&self, value: Value) -> Vec<Access> {
        let text = self.0.iter().rfold(value, |inner, turn| match turn {
            Turn::Key(key, others) => {
                others.clone().into_iter().chain([(key.clone(), inner)]).collect()
            }
            Turn::Item => Value::Array(vec![inner]),
        });
        let text = text.to_string();
        let Ok(root) = yaml::parse(&text) else { return Vec::new() };
        let reader = Reader { trace: Some(RefCell::default()), ..Reader::new(&text, &|_| None) };
        reader.root(&root).map(super::document);
        let (trace, path) = (reader.trace.iter().flat_map(RefCell::take), self.path());
        trace.filter(|(at, _)| *at == path).map(|(_, access)| access).collect()
    }

    fn path(&self) -> String {
        self.0.iter().fold(String::new(), |path, turn| match turn {
            Turn::Key(key, _) if path.is_empty() => key.clone(),
            Turn::Key(key, _) => format!("{path}.{key}"),
            Turn::Item => path + "[0]",
        })
    }
}

/// Values that a reader with these accesses would take. Text is left empty, so that it names no file.
pub(super) fn samples(accesses: &[Access]) -> Vec<Value> {
    let typed = accesses.iter().find_map(|access| match access {
        Access::Boolean => Some(vec![true.into()]),
        Access::Integer(range) => Some(vec![(*range.start()).max(1).into()]),
        Access::Size => Some(vec!["1MB".into()]),
        Access::Duration => Some(vec!["1s".into()]),
        Access::Choice(names) => Some(names.iter().map(|name| name.as_str().into()).collect()),
        Access::Map => Some(vec![Map::new().into()]),
        _ => None,
    });
    typed.unwrap_or_else(|| vec!["".into()])
}

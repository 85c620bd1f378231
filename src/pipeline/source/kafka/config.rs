//! The keys of the `kafka` input.

use std::sync::Arc;

use regex_lite::Regex;

use super::{KafkaConfig, Topics};
use crate::client::internal::{TOPIC_NAME_RULE, is_topic_name};
use crate::pipeline::codec::Formats;
use crate::pipeline::config::{Client, Field, Role, benthos};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::operator::Step;
use crate::pipeline::processor::{SMALL_UNITS, Split};
use crate::pipeline::source::Input;

pub(crate) fn read(block: &Field<'_>, delivery: Delivery) -> Option<Vec<Input>> {
    block.map(|section| {
        let mut client = Client::begin(section, Role::Input, delivery);
        let is_pattern = section.flag("regexp_topics", false);
        let topics = match section.unlisted("regexp_topics_include") {
            Some(patterns) if !patterns.items().is_empty() => {
                benthos::refuse_unless_empty(section, "topics");
                topics(&patterns, true)
            }
            _ => section.required("topics", "[NAME]").and_then(|it| topics(&it, is_pattern?)),
        };
        benthos::input(&mut client, section);
        let is_table = section.flag("table", false);
        let group = client.group(section);
        if let Some(field) = section.optional("start_from_oldest")
            && let Some(oldest) = field.boolean()
            // As in Benthos, a newer key wins over the default of this one.
            && !(oldest && client.is_set("auto.offset.reset"))
        {
            client.set(&field, "auto.offset.reset", if oldest { "earliest" } else { "latest" });
        }
        let commit_period = section.optional("commit_period").and_then(|field| field.duration());
        let split = section.optional("max_batch_count").and_then(|field| {
            let records = field.integer(1..=i32::MAX.into())? as usize;
            field.note(SMALL_UNITS);
            Some(Split { records, ..Split::NONE })
        });
        let (client, formats) = (client.finish(section), Formats::read(section, true));
        let source = KafkaConfig { client: group.and(client)?, topics: topics?, commit_period };
        let mut input = Input::new(block.site(), source, formats?);
        input.processors.extend(split.map(|split| Step::Stateless(Arc::new(split))));
        input.is_table = is_table?;
        Some(vec![input])
    })
}

fn topics(field: &Field<'_>, is_pattern: bool) -> Option<Topics> {
    let read = |item: &Field<'_>| if is_pattern { pattern(item) } else { names(item) };
    let items: Vec<_> = field.items().iter().map(read).collect();
    let mut items = items.into_iter().collect::<Option<Vec<_>>>()?.concat();
    items.sort();
    items.dedup();
    if items.is_empty() {
        return field.reject("is empty", "name a topic");
    }
    if !is_pattern {
        return Some(Topics::Names(items));
    }
    match Regex::new(&format!("^(?:(?:{}))$", items.join(")|(?:"))) {
        Ok(regex) => Some(Topics::Pattern { regex, written: items.join(" or ") }),
        Err(error) => field.reject(error.to_string(), "simplify the patterns"),
    }
}

fn pattern(field: &Field<'_>) -> Option<Vec<String>> {
    let pattern = field.name()?;
    match Regex::new(&pattern) {
        Ok(_) => {
            check_anchors(field, &pattern);
            Some(vec![pattern])
        }
        Err(error) => field.reject(
            format!("not a regular expression: {error}"),
            r"a pattern matches a whole name, as in 'orders\..*'",
        ),
    }
}

/// Warns of a pattern that seems to be meant for the start or the end of a name.
fn check_anchors(field: &Field<'_>, pattern: &str) {
    let is_prefix = pattern.ends_with(['.', '-', '_'])
        || pattern.starts_with('^') && !pattern.ends_with(['$', '*', '+', '}', ')']);
    let is_suffix =
        pattern.starts_with(['-', '_']) && pattern.ends_with('$') || pattern.starts_with(r"\.");
    let hint = match (is_prefix, is_suffix) {
        (false, false) => return,
        (true, false) => format!("write '{pattern}.*' for a prefix, or '{pattern}$' for the name"),
        (false, true) => format!("write '.*{pattern}' for a suffix"),
        (true, true) => format!("write '.*{pattern}.*' for a part of the name"),
    };
    field.warn(format!("'{pattern}' must match a topic's whole name, not a part of it"), hint);
}

/// As in Benthos, one item may hold several names with commas between them.
fn names(field: &Field<'_>) -> Option<Vec<String>> {
    let names: Vec<String> = field.name()?.split(',').map(|name| name.trim().to_owned()).collect();
    let Some(wrong) = names.iter().find(|name| !is_topic_name(name.as_bytes())) else {
        return Some(names);
    };
    let hint = if wrong.contains(['*', '^', '[', '+', '|', '\\']) {
        "add `regexp_topics: true` if it is a pattern"
    } else if wrong.contains(':') {
        "name only the topic: the group assigns its partitions"
    } else {
        TOPIC_NAME_RULE
    };
    field.reject(format!("{wrong:?} cannot name a topic"), hint)
}

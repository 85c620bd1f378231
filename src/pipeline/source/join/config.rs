//! The keys of the `join` input.

use std::sync::Arc;

use super::absence::TablesConfig;
use super::{Join, JoinConfig};
use crate::pipeline::codec::{Format, Formats};
use crate::pipeline::config::{self, Client, Field, Role, Section};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::operator::Step;
use crate::pipeline::operator::join::{Keys, SideConfig};
use crate::pipeline::source::{Input, KafkaConfig, Topics};
use crate::table::JoinKind;

const STRATEGY: &str = "partition.assignment.strategy";

pub(crate) fn read(block: &Field<'_>, delivery: Delivery) -> Option<Vec<Input>> {
    block.map(|section| keys(section, delivery)).map(|input| vec![input])
}

fn keys(section: &mut Section<'_>, delivery: Delivery) -> Option<Input> {
    let mut client = Client::begin(section, Role::Input, delivery);
    let group = client.group(section);
    let commit_period = section.optional("commit_period").and_then(|field| field.duration());
    // Before the formats, since `properties` may name their schema registry.
    let client = group.and(client.finish(section));
    let kinds = [("inner", JoinKind::Inner), ("left", JoinKind::Left)];
    let kind = section.optional("type").map_or(Some(JoinKind::Inner), |field| field.choice(&kinds));
    let key_format = Format::read(section, "key_format", Format::STRING, true);
    let [left, right] = ["left", "right"].map(|key| {
        let read = |side: &mut Section<'_>| {
            SideConfig::read(side, key_format.as_ref().unwrap_or(&Format::STRING))
        };
        section.required(key, "{topic: NAME}")?.map(read)
    });
    let (keys, memory_limit) = (Keys::read(section), config::memory_limit(section));
    let (sides, keys, kind, key_format) = ([left?, right?], keys?, kind?, key_format?);
    let mut topics: Vec<_> = sides.iter().map(|side| side.topic.clone()).collect();
    topics.dedup();
    let kafka =
        KafkaConfig { client: client?, topics: Topics::Names(topics.clone()), commit_period };
    // A test or a dry run has no group, so it joins by key on the state store too.
    let is_trial = section.field.reader.stand_in.is_some();
    if keys.are_absent() && sides.iter().all(SideConfig::is_plain) && !is_trial {
        let join = Join {
            kind,
            topics: sides.each_ref().map(|side| side.topic.clone()),
            key_format,
            value_formats: sides.map(|side| side.formats.value),
            memory_limit: memory_limit?,
        };
        return by_key(&section.field, kafka, Arc::new(join));
    }
    if let Some(field) = section.optional("memory_limit").filter(|_| !is_trial) {
        return field.reject("is only for a join by key", "set state.memory instead");
    }
    // Each side reads its records in formats of its own.
    let (site, formats) =
        (section.field.site(), Formats { key: Format::JSON, value: Format::JSON });
    let mut input = match keys.are_for_streams() {
        true => Input::new(site.clone(), kafka, formats),
        false => Input::new(site.clone(), TablesConfig { kafka, topics }, formats),
    };
    input.sides = sides.iter().map(|side| (side.topic.clone(), side.formats.clone())).collect();
    input.processors = keys.into_steps(site, kind, sides);
    Some(input)
}

/// The join that keeps its rows in memory, and needs no internal topics.
fn by_key(block: &Field<'_>, mut kafka: KafkaConfig, join: Arc<Join>) -> Option<Input> {
    if join.topics[0] == join.topics[1] {
        let hint = "name two different topics, or give a side `by`";
        return block.reject("joins a topic with itself", hint);
    }
    kafka.client = kafka.client.with_default(STRATEGY, "range");
    if !kafka.client.guarantees().is_copartitioned {
        return block.reject(
            "needs range assignment, which gives both sides of a partition to one process",
            "remove group.protocol and partition.assignment.strategy",
        );
    }
    let formats = Formats { key: join.key_format.clone(), value: Format::JSON };
    let mut input = Input::new(block.site(), JoinConfig { kafka, join: join.clone() }, formats);
    input.processors.push(Step::Stateless(join));
    input.is_table = true;
    Some(input)
}

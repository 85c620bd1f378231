//! The `join` input.

use super::catalog;
use super::client::{self, Client};
use super::guarantee::Role;
use super::processors;
use super::reader::Section;
use crate::pipeline::definition::{Delivery, Origin};
use crate::pipeline::format::{Format, Formats};
use crate::pipeline::input::join::Join;
use crate::pipeline::input::kafka::{KafkaInput, Topics};
use crate::table::JoinKind;

pub(super) fn read(section: &mut Section<'_>, delivery: Delivery) -> Option<(Origin, Formats)> {
    let mut client = Client::begin(section, Role::Input, delivery);
    let group = client.group(section);
    let commit_period = section.optional("commit_period").and_then(|field| field.duration());
    let kinds = [("inner", JoinKind::Inner), ("left", JoinKind::Left)];
    let kind = section.optional("type").map_or(Some(JoinKind::Inner), |field| field.choice(&kinds));
    let [left, right] =
        ["left", "right"].map(|key| section.required(key, "{topic: NAME}")?.map(side));
    let key_format = processors::format(section, "key_format", Formats::DEFAULT.key, true);
    let memory_limit = catalog::memory_limit(section);
    let client = client.finish(section)?.with_default("partition.assignment.strategy", "range");
    group?;

    let ((left, left_format), (right, right_format)) = (left?, right?);
    if left == right {
        return section.field.reject("joins a topic with itself", "name two different topics");
    }
    if !client.guarantees().is_copartitioned {
        return section.field.reject(
            "needs range assignment, which gives both sides of a partition to one process",
            "remove group.protocol and partition.assignment.strategy",
        );
    }
    let join = Join {
        kind: kind?,
        topics: [left, right],
        key_format: key_format?,
        value_formats: [left_format, right_format],
        memory_limit: memory_limit?,
    };
    let formats = Formats { key: join.key_format, value: Format::Json };
    let topics = Topics::Names(join.topics.to_vec());
    Some((
        Origin::Kafka(Box::new(KafkaInput { client, topics, commit_period, join: Some(join) })),
        formats,
    ))
}

fn side(section: &mut Section<'_>) -> Option<(String, Format)> {
    let topic = section.required("topic", "NAME").and_then(|field| client::topic(&field));
    topic.zip(processors::format(section, "value_format", Formats::DEFAULT.value, true))
}

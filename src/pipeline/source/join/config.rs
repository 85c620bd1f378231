//! The keys of the `join` input.

use std::sync::Arc;

use super::{Join, JoinConfig};
use crate::pipeline::codec::{Format, Formats};
use crate::pipeline::config::{self, Client, Field, Role, Section};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::operator::Step;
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
    let [left, right] =
        ["left", "right"].map(|key| section.required(key, "{topic: NAME}")?.map(side));
    let key_format = Format::read(section, "key_format", Format::STRING, true);
    let memory_limit = config::memory_limit(section);
    let client = client?.with_default(STRATEGY, "range");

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
    let join = Arc::new(Join {
        kind: kind?,
        topics: [left, right],
        key_format: key_format?,
        value_formats: [left_format, right_format],
        memory_limit: memory_limit?,
    });
    let formats = Formats { key: join.key_format.clone(), value: Format::JSON };
    let kafka = KafkaConfig { client, topics: Topics::Names(join.topics.to_vec()), commit_period };
    let mut input =
        Input::new(section.field.site(), JoinConfig { kafka, join: join.clone() }, formats);
    input.processors.push(Step::Stateless(join));
    input.is_table = true;
    Some(input)
}

fn side(section: &mut Section<'_>) -> Option<(String, Format)> {
    let topic = section.required("topic", "NAME").and_then(|field| config::topic(&field));
    topic.zip(Format::read(section, "value_format", Format::JSON, true))
}

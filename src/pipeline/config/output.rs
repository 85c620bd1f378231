//! The `output` and `errors` blocks.

use std::path::PathBuf;

use super::client::{self, Client};
use super::guarantee::{self, Role};
use super::reader::{Field, Section};
use super::{catalog, mongodb, processors};
use crate::pipeline::catalog::OutputSchema;
use crate::pipeline::definition::{Delivery, Input, Output, Policy};
use crate::pipeline::format::Formats;

pub(super) struct Draft<'a> {
    /// The topic or the path if there is one, or else the block.
    pub(super) field: Field<'a>,
    pub(super) output: Output,
    pub(super) formats: Formats,
    pub(super) schemas: Vec<OutputSchema>,
}

pub(super) fn read<'a>(field: &Field<'a>, delivery: Delivery) -> Option<Draft<'a>> {
    let (kind, block) =
        field.map(|section| section.kind(&["kafka", "file", "stdout", "mongodb"]))?;
    if kind == "mongodb" {
        return mongodb::read(&block);
    }
    block.map(|section| {
        let output = match kind {
            "kafka" => kafka(section, delivery),
            _ => lines(section, kind == "file"),
        };
        let formats = processors::formats(section, kind == "kafka");
        let schemas = match &output {
            Some((Output::Kafka { topic, .. }, _)) => {
                catalog::output_schemas(section, formats, topic.as_deref())
            }
            // Its keys are not unknown just because another one is wrong.
            None if kind == "kafka" => catalog::output_schemas(section, None, None),
            _ => Vec::new(),
        };
        let (output, field) = output?;
        Some(Draft { field: field.unwrap_or(block.clone()), output, formats: formats?, schemas })
    })
}

fn kafka<'a>(section: &mut Section<'a>, delivery: Delivery) -> Option<(Output, Option<Field<'a>>)> {
    let mut client = Client::begin(section, Role::Output, delivery);
    client.copy(section, "compression", "compression.codec");
    if let Some(field) = section.optional("max_msg_bytes")
        && let Some(bytes) = field.size()
    {
        client.set(&field, "message.max.bytes", &bytes.to_string());
    }
    if let Some(field) = section.optional("ack_replicas")
        && let Some(all) = field.boolean()
    {
        client.set(&field, "request.required.acks", if all { "all" } else { "1" });
    }
    let field = section.optional("topic");
    let topic = field.as_ref().map_or(Some(None), |field| client::topic(field).map(Some));
    let client = Box::new(client.finish(section)?);
    Some((Output::Kafka { client, topic: topic? }, field))
}

fn lines<'a>(section: &mut Section<'a>, is_file: bool) -> Option<(Output, Option<Field<'a>>)> {
    let envelope = section.optional("envelope").map_or(Some(false), |field| field.boolean());
    let field = if is_file { Some(section.required("path", "results.jsonl")?) } else { None };
    let path = match &field {
        Some(field) => Some(PathBuf::from(field.name()?)),
        None => None,
    };
    Some((Output::Lines { path, envelope: envelope? }, field))
}

/// The `errors` block: the policy, and the place of its topic.
pub(super) fn errors<'a>(field: &Field<'a>) -> Option<(Policy, Field<'a>)> {
    field.map(|section| {
        let choices =
            [("stop", Some(&Policy::Stop)), ("skip", Some(&Policy::Skip)), ("dead_letter", None)];
        let plain =
            section.optional("policy").map_or(Some(choices[0].1), |field| field.choice(&choices));
        match (section.optional("topic"), plain?) {
            (None, Some(policy)) => Some((policy.clone(), field.clone())),
            (Some(topic), Some(_)) => topic.reject(
                "only dead letters have a topic",
                "set `policy: dead_letter`, or remove it",
            ),
            (_, None) => {
                let field = section.required("topic", "NAME")?;
                Some((Policy::DeadLetter { topic: client::topic(&field)?, client: None }, field))
            }
        }
    })
}

/// Finds the cluster for dead letters: the output's, or else the first Kafka input's.
pub(super) fn place_dead_letters(
    policy: &mut Policy,
    field: &Field<'_>,
    inputs: &[Input],
    output: &Output,
) {
    let Policy::DeadLetter { topic, client: own } = policy else { return };
    let client = match (output, inputs.iter().find_map(Input::kafka)) {
        (Output::Kafka { topic: Some(output), .. }, _) if output == topic => {
            let (problem, hint) = guarantee::DEAD_LETTERS_IN_OUTPUT;
            return field.refuse(problem, hint);
        }
        (Output::Kafka { client, .. }, _) => client,
        (_, Some(input)) => own.insert(Box::new(guarantee::dead_letter_client(input))),
        (_, None) => {
            return field.refuse("dead letters need a Kafka input or output", "use `policy: skip`");
        }
    };
    if let Some((problem, hint)) = guarantee::feedback(inputs, client, topic) {
        field.refuse(problem, hint);
    }
}

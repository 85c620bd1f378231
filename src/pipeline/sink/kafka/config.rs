//! The keys of the `kafka` output.

use super::KafkaSinkConfig;
use crate::pipeline::codec::{self, Formats};
use crate::pipeline::config::{self, Client, Field, Role, benthos};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::sink::Output;

pub(crate) fn read(block: &Field<'_>, delivery: Delivery) -> Option<Output> {
    block.map(|section| {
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
        benthos::output(&mut client, section);
        let field = section.optional("topic");
        let topic = field.as_ref().map_or(Some(None), |field| config::topic(field).map(Some));
        let sink = client
            .finish(section)
            .zip(topic)
            .map(|(client, topic)| KafkaSinkConfig::new(client, topic));
        let formats = Formats::read(section, true).filter(|_| sink.is_some());
        let topic = sink.as_ref().and_then(|sink| sink.topic.as_deref());
        let encoders = codec::read_encoders(section, formats.as_ref(), topic);
        let site = field.as_ref().unwrap_or(block).site();
        Some(Output { encoders, ..Output::new(site, sink?, formats?) })
    })
}

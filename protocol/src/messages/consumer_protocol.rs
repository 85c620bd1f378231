//! What consumers in a classic group tell each other, inside JoinGroup and SyncGroup.

use bytes::Bytes;

use crate::wire::{Field, structs};
use crate::{DecodeError, EncodeError, Message, Reader, Writer};

/// The highest version of both messages that this crate knows.
pub const HIGHEST_VERSION: i16 = 3;

structs! {
    /// What a member wants, and what it has.
    struct ConsumerProtocolSubscription {
        topics: Vec<String>,
        user_data: Option<Bytes>,
        owned_partitions: Vec<TopicPartition> [1..],
        generation_id: i32 [2..] = -1,
        rack_id: Option<String> [3..],
    }

    /// What the leader gives to a member.
    struct ConsumerProtocolAssignment {
        assigned_partitions: Vec<TopicPartition>,
        user_data: Option<Bytes>,
    }

    /// Some partitions of one topic.
    struct TopicPartition {
        topic: String,
        partitions: Vec<i32>,
    }
}

impl ConsumerProtocolSubscription {
    /// Encodes the subscription after its version.
    pub fn to_bytes(&self, version: i16) -> Result<Bytes, EncodeError> {
        encode(self, version)
    }

    /// Decodes a subscription of any version, ignoring the fields that newer ones add.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, DecodeError> {
        decode(bytes)
    }
}

impl ConsumerProtocolAssignment {
    /// Encodes the assignment after its version.
    pub fn to_bytes(&self, version: i16) -> Result<Bytes, EncodeError> {
        encode(self, version)
    }

    /// Decodes an assignment of any version, ignoring the fields that newer ones add. No bytes at
    /// all, which a member gets when the leader leaves it out, are an empty assignment.
    pub fn from_bytes(bytes: Bytes) -> Result<Self, DecodeError> {
        if bytes.is_empty() { Ok(Self::default()) } else { decode(bytes) }
    }
}

fn encode(message: &impl Message, version: i16) -> Result<Bytes, EncodeError> {
    if !(0..=HIGHEST_VERSION).contains(&version) {
        return Err(EncodeError::UnsupportedVersion { api: "ConsumerProtocol", version });
    }
    let mut writer = Writer::new(false);
    version.write(&mut writer, version);
    message.encode(&mut writer, version);
    Ok(writer.finish()?.concat().into())
}

fn decode<M: Message>(bytes: Bytes) -> Result<M, DecodeError> {
    let mut reader = Reader::new(bytes, false);
    match i16::read(&mut reader, 0)? {
        version @ ..0 => Err(DecodeError::UnsupportedVersion { api: "ConsumerProtocol", version }),
        version => M::decode(&mut reader, version),
    }
}

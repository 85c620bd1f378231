//! The Kafka wire protocol: bytes in, bytes out.

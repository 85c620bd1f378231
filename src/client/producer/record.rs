//! A record on its way out.

use crate::client::Headers;

/// A record to send. It borrows its parts, which are copied once, into their batch.
///
/// With no value it is a tombstone.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Record<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: Option<i32>,
    pub(crate) timestamp: Option<i64>,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    pub(crate) headers: Headers<'a>,
}

impl<'a> Record<'a> {
    /// A record for `topic`, with a null key and a null value.
    #[inline]
    pub fn new(topic: &'a str) -> Self {
        let headers = Headers::default();
        Self { topic, partition: None, timestamp: None, key: None, value: None, headers }
    }

    /// Sets the key, which picks the partition. For an `Option`, there is
    /// [`optional_key`](Self::optional_key).
    // A generic parameter that also took an `Option` would move a caller's `&mut` reference,
    // where this one borrows from it.
    #[inline]
    pub fn key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.optional_key(Some(key.as_ref()))
    }

    /// Sets the value. For an `Option`, there is [`optional_value`](Self::optional_value).
    #[inline]
    pub fn value(self, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.optional_value(Some(value.as_ref()))
    }

    /// Sets a key that may be null, as that of a consumed record is.
    #[inline]
    pub fn optional_key(self, key: Option<&'a [u8]>) -> Self {
        Self { key, ..self }
    }

    /// Sets a value that may be null, as that of a consumed record is.
    #[inline]
    pub fn optional_value(self, value: Option<&'a [u8]>) -> Self {
        Self { value, ..self }
    }

    /// Sets a key and a value that may each be null, as those of a consumed record are.
    #[inline]
    pub fn key_and_value(self, key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self { key, value, ..self }
    }

    /// Sets the headers.
    #[inline]
    pub fn headers(self, headers: impl Into<Headers<'a>>) -> Self {
        Self { headers: headers.into(), ..self }
    }

    /// Sets the partition, whatever the key.
    #[inline]
    pub fn partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the time, in milliseconds since 1970. It defaults to that of sending.
    #[inline]
    pub fn timestamp(self, millis: i64) -> Self {
        Self { timestamp: Some(millis), ..self }
    }
}

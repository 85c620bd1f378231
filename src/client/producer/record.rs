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

    /// Sets the key, which picks the partition.
    #[inline]
    pub fn key(self, key: impl IntoPayload<'a>) -> Self {
        Self { key: key.into_payload(), ..self }
    }

    /// Sets the value.
    #[inline]
    pub fn value(self, value: impl IntoPayload<'a>) -> Self {
        Self { value: value.into_payload(), ..self }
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

/// A key or value for a [`Record`]: a reference to text or bytes, or an `Option` of one, in which
/// `None` is null.
#[diagnostic::on_unimplemented(note = "a `Record` borrows its key and value: pass `&value`")]
pub trait IntoPayload<'a> {
    /// The bytes, or `None` for null.
    fn into_payload(self) -> Option<&'a [u8]>;
}

impl<'a, T: AsRef<[u8]> + ?Sized> IntoPayload<'a> for &'a T {
    #[inline]
    fn into_payload(self) -> Option<&'a [u8]> {
        Some(self.as_ref())
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> IntoPayload<'a> for &'a mut T {
    #[inline]
    fn into_payload(self) -> Option<&'a [u8]> {
        Some(T::as_ref(self))
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> IntoPayload<'a> for Option<&'a T> {
    #[inline]
    fn into_payload(self) -> Option<&'a [u8]> {
        self.map(T::as_ref)
    }
}

//! Record headers.

use std::fmt;

use kajaq_protocol::batch::{WireHeaders, WireHeadersIter};

/// One header. A null value differs from an empty one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    key: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// A header with a value.
    pub fn new(
        key: &'a (impl AsRef<[u8]> + ?Sized),
        value: &'a (impl AsRef<[u8]> + ?Sized),
    ) -> Self {
        Self { key: key.as_ref(), value: Some(value.as_ref()) }
    }

    /// A header whose value is null.
    pub fn null(key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: key.as_ref(), value: None }
    }

    /// The name. Kafka means it to be UTF-8, but not every writer keeps to that.
    pub fn key(&self) -> &'a [u8] {
        self.key
    }

    /// The value, or `None` for null.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }
}

/// A record's headers, borrowed, in order and with duplicates.
///
/// Make them from a slice of [`Header`]s, or take them from a consumed record: those are produced
/// again with a single copy.
#[derive(Clone, Copy)]
pub struct Headers<'a>(Source<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    Wire(WireHeaders<'a>),
    Listed(&'a [Header<'a>]),
}

impl<'a> Headers<'a> {
    /// The headers in order.
    pub fn iter(&self) -> impl Iterator<Item = Header<'a>> + use<'a> {
        self.into_iter()
    }

    /// The last header of this name.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Header<'a>> {
        self.iter().filter(|header| header.key == key.as_ref()).last()
    }

    #[inline]
    pub(crate) fn from_wire(wire: WireHeaders<'a>) -> Self {
        Self(Source::Wire(wire))
    }

    /// The wire form, written to `scratch` unless it exists already.
    #[inline]
    pub(crate) fn to_wire<'s>(self, scratch: &'s mut Vec<u8>) -> WireHeaders<'s>
    where
        'a: 's,
    {
        match self.0 {
            Source::Wire(wire) => wire,
            Source::Listed(listed) => {
                scratch.clear();
                WireHeaders::encode(listed.iter().map(|header| (header.key, header.value)), scratch)
            }
        }
    }
}

impl Default for Headers<'_> {
    #[inline]
    fn default() -> Self {
        Self::from_wire(WireHeaders::EMPTY)
    }
}

impl<'a> From<&'a [Header<'a>]> for Headers<'a> {
    fn from(listed: &'a [Header<'a>]) -> Self {
        Self(Source::Listed(listed))
    }
}

impl<'a, const N: usize> From<&'a [Header<'a>; N]> for Headers<'a> {
    fn from(listed: &'a [Header<'a>; N]) -> Self {
        Self(Source::Listed(listed))
    }
}

impl<'a> From<&'a Vec<Header<'a>>> for Headers<'a> {
    fn from(listed: &'a Vec<Header<'a>>) -> Self {
        Self(Source::Listed(listed))
    }
}

impl<'a> IntoIterator for Headers<'a> {
    type Item = Header<'a>;
    type IntoIter = HeadersIter<'a>;

    #[inline]
    fn into_iter(self) -> HeadersIter<'a> {
        let (wire, listed) = match self.0 {
            Source::Wire(wire) => (wire, &[][..]),
            Source::Listed(listed) => (WireHeaders::EMPTY, listed),
        };
        HeadersIter { wire: wire.iter(), listed: listed.iter() }
    }
}

impl<'a> IntoIterator for &Headers<'a> {
    type Item = Header<'a>;
    type IntoIter = HeadersIter<'a>;

    #[inline]
    fn into_iter(self) -> HeadersIter<'a> {
        (*self).into_iter()
    }
}

/// The [`Headers`] of a record, in order.
#[derive(Clone, Debug)]
pub struct HeadersIter<'a> {
    wire: WireHeadersIter<'a>,
    listed: std::slice::Iter<'a, Header<'a>>,
}

impl<'a> Iterator for HeadersIter<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        let wire = self.wire.next().map(|(key, value)| Header { key, value });
        wire.or_else(|| self.listed.next().copied())
    }
}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

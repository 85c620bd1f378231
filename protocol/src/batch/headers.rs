use crate::wire::varint;

/// A record's headers as they are on the wire, so that passing them on is one copy.
///
/// Order, duplicates and null values are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WireHeaders<'a> {
    count: usize,
    bytes: &'a [u8],
}

impl<'a> WireHeaders<'a> {
    /// No headers.
    pub const EMPTY: Self = Self { count: 0, bytes: &[] };

    /// Encodes keys and values, replacing the contents of `buffer`.
    #[inline]
    pub fn encode<'h>(
        headers: impl IntoIterator<Item = (&'h [u8], Option<&'h [u8]>)>,
        buffer: &'a mut Vec<u8>,
    ) -> Self {
        buffer.clear();
        let mut count = 0;
        for (key, value) in headers {
            varint::put_bytes(buffer, Some(key));
            varint::put_bytes(buffer, value);
            count += 1;
        }
        Self { count, bytes: buffer }
    }

    /// Puts [`count`](Self::count) and [`as_bytes`](Self::as_bytes) together again. Nothing is
    /// checked: iteration stops early where the bytes are not headers.
    #[inline]
    pub const fn from_parts(count: usize, bytes: &'a [u8]) -> Self {
        Self { count, bytes }
    }

    /// How many headers there are.
    #[inline]
    pub const fn count(&self) -> usize {
        self.count
    }

    /// The encoded headers, without their count.
    #[inline]
    pub const fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The keys and values, in order.
    #[inline]
    pub const fn iter(&self) -> WireHeadersIter<'a> {
        WireHeadersIter(*self)
    }

    /// Whether the bytes are exactly `count` headers.
    #[inline]
    pub(super) fn is_well_formed(&self) -> bool {
        let mut headers = self.iter();
        while headers.next().is_some() {}
        headers.0.count == 0 && headers.0.bytes.is_empty()
    }
}

impl<'a> IntoIterator for WireHeaders<'a> {
    type Item = (&'a [u8], Option<&'a [u8]>);
    type IntoIter = WireHeadersIter<'a>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The keys and values of [`WireHeaders`].
#[derive(Clone, Debug)]
pub struct WireHeadersIter<'a>(WireHeaders<'a>);

impl<'a> Iterator for WireHeadersIter<'a> {
    type Item = (&'a [u8], Option<&'a [u8]>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let count = self.0.count.checked_sub(1)?;
        let mut bytes = self.0.bytes;
        let key = varint::take_bytes(&mut bytes)??;
        let value = varint::take_bytes(&mut bytes)?;
        self.0 = WireHeaders { count, bytes };
        Some((key, value))
    }
}

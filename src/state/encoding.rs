//! The numbers and strings that every stored format of state is made of.

/// Stored bytes do not have the form that their version says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

pub(crate) trait Put {
    /// Seven bits a byte, the lowest first.
    fn put_unsigned(&mut self, value: u64);

    /// Zigzag, and then as unsigned.
    #[inline]
    fn put_signed(&mut self, value: i64) {
        self.put_unsigned((value << 1 ^ value >> 63) as u64);
    }

    /// The length, and then the bytes.
    fn put_bytes(&mut self, bytes: &[u8]);

    /// Eight bytes that sort as the number does.
    fn put_ordered(&mut self, value: i64);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_unsigned(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn put_ordered(&mut self, value: i64) {
        self.extend_from_slice(&(value ^ i64::MIN).to_be_bytes());
    }
}

/// Reads what [`Put`] has written. It holds the bytes that are left.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> Result<u8, Malformed> {
        self.0.split_off_first().copied().ok_or(Malformed)
    }

    #[inline]
    pub(crate) fn unsigned(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    #[inline]
    pub(crate) fn signed(&mut self) -> Result<i64, Malformed> {
        self.unsigned().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> Result<&'a [u8], Malformed> {
        let length = usize::try_from(self.unsigned()?).map_err(|_| Malformed)?;
        self.0.split_off(..length).ok_or(Malformed)
    }

    pub(crate) fn text(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.bytes()?).map_err(|_| Malformed)
    }

    #[inline]
    pub(crate) fn ordered(&mut self) -> Result<i64, Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Malformed)?;
        self.0 = rest;
        Ok(i64::from_be_bytes(*bytes) ^ i64::MIN)
    }
}

//! Stepping over the fields of a flat record, with no look at their types.

use crate::schema::{skip_varint, split_varint};

/// How to step over one field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stride {
    /// If the field is a union with null, the byte that picks null. The other branch has the other of 0 and 2.
    pub(super) null: Option<u8>,
    pub(super) width: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Width {
    Varint,
    /// A length, and that many bytes.
    Counted,
    Double,
}

/// What follows the record at the start of `bytes`. `None` leaves an error to the decoder.
#[inline]
pub(super) fn skip<'a>(strides: &[Stride], mut bytes: &'a [u8]) -> Option<&'a [u8]> {
    for Stride { null, width } in strides {
        if let Some(null) = null {
            match bytes.split_off_first()? ^ null {
                0 => continue,
                2 => {}
                _ => return None,
            }
        }
        if *width == Width::Counted {
            // Zigzag makes the negative numbers odd.
            let length = split_varint(&mut bytes).ok().filter(|length| length % 2 == 0)?;
            bytes = bytes.get(usize::try_from(length / 2).ok()?..)?;
        } else if *width == Width::Varint {
            skip_varint(&mut bytes).ok()?;
        } else {
            bytes = bytes.get(8..)?;
        }
    }
    Some(bytes)
}

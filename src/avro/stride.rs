//! Stepping over the fields of a flat record, with no look at their types.

use super::schema::{Type, TypeId};
use crate::schema::{skip_varint, split_varint};

/// How to step over one field.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stride {
    /// If the field is a union with null, the byte that picks null. The other branch has the other of 0 and 2.
    null: Option<u8>,
    width: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Width {
    Varint,
    /// A length, and that many bytes.
    Counted,
    Double,
}

/// The strides of each type that is a record of such fields, by its id.
pub(super) fn of_records(types: &[Type]) -> Vec<Option<Box<[Stride]>>> {
    let of = |own: &Type| match own {
        Type::Record(fields) => fields.iter().map(|field| stride(types, field.type_id)).collect(),
        _ => None,
    };
    types.iter().map(of).collect()
}

fn stride(types: &[Type], id: TypeId) -> Option<Stride> {
    let (null, own) = match &types[id] {
        Type::Nullable(branches) => match branches[..] {
            [first, other] if matches!(types[first], Type::Null) => (Some(0), &types[other]),
            [other, second] if matches!(types[second], Type::Null) => (Some(2), &types[other]),
            _ => return None,
        },
        plain => (None, plain),
    };
    let width = match own {
        Type::Int | Type::Long | Type::Temporal { .. } | Type::Enum(_) => Width::Varint,
        Type::String | Type::Uuid | Type::Binary(None, _) => Width::Counted,
        Type::Double => Width::Double,
        _ => return None,
    };
    Some(Stride { null, width })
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

//! The wire format: tags, varints and lengths.

use super::check_depth;
use crate::schema::{SchemaMismatch, split_varint, write_varint};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WireType {
    Varint = 0,
    Fixed64 = 1,
    Delimited = 2,
    StartGroup = 3,
    EndGroup = 4,
    Fixed32 = 5,
}

impl WireType {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Varint => "a varint",
            Self::Fixed64 => "eight bytes",
            Self::Delimited => "bytes with a length",
            Self::StartGroup | Self::EndGroup => "a group",
            Self::Fixed32 => "four bytes",
        }
    }

    /// Whether a repeated field may hold such values back to back, under one tag.
    pub(super) fn is_packable(self) -> bool {
        matches!(self, Self::Varint | Self::Fixed64 | Self::Fixed32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub(super) number: u32,
    pub(super) wire_type: WireType,
}

impl Tag {
    pub(super) fn write(self, bytes: &mut Vec<u8>) {
        write_varint(u64::from(self.number) << 3 | self.wire_type as u64, bytes);
    }

    /// Appends a field with this tag, whose contents `write` appends.
    pub(super) fn enclose<E>(
        self,
        bytes: &mut Vec<u8>,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.write(bytes);
        match self.wire_type {
            WireType::StartGroup => {
                write(bytes)?;
                Self { wire_type: WireType::EndGroup, ..self }.write(bytes);
            }
            WireType::Delimited => {
                // Most lengths take one byte. A longer one moves the contents.
                let start = bytes.len();
                bytes.push(0);
                write(bytes)?;
                let end = bytes.len();
                write_varint((end - start - 1) as u64, bytes);
                let last = bytes.pop().unwrap_or_default();
                let extra = bytes.len() - end;
                bytes[start] = last;
                bytes[start..].rotate_right(extra);
            }
            _ => write(bytes)?,
        }
        Ok(())
    }
}

/// What follows a tag. Its default is that of every type.
#[derive(Clone, Copy, Default)]
pub(super) struct Payload<'a> {
    /// The bits of a number, or the length of `bytes`.
    pub(super) bits: u64,
    pub(super) bytes: &'a [u8],
}

/// The bytes of a message that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    /// `None` at the end.
    #[inline(always)]
    pub(super) fn tag(&mut self) -> Result<Option<Tag>, SchemaMismatch> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let bits = self.varint()?;
        let wire_type = match bits & 7 {
            0 => WireType::Varint,
            1 => WireType::Fixed64,
            2 => WireType::Delimited,
            3 => WireType::StartGroup,
            4 => WireType::EndGroup,
            5 => WireType::Fixed32,
            _ => return Err(not_a_tag(bits)),
        };
        match u32::try_from(bits) {
            Ok(bits @ 8..) => Ok(Some(Tag { number: bits >> 3, wire_type })),
            _ => Err(not_a_tag(bits)),
        }
    }

    /// Reads the next tag only if it has this field number.
    #[inline(always)]
    pub(super) fn tag_of(&mut self, number: u32) -> Result<Option<Tag>, SchemaMismatch> {
        let mut ahead = *self;
        Ok(ahead.tag()?.filter(|tag| tag.number == number).inspect(|_| *self = ahead))
    }

    #[inline(always)]
    pub(super) fn payload(&mut self, tag: Tag) -> Result<Payload<'a>, SchemaMismatch> {
        let bits = match tag.wire_type {
            WireType::Varint => self.varint()?,
            WireType::Delimited => {
                let bits = self.varint()?;
                let bytes = usize::try_from(bits).ok().and_then(|size| self.0.split_off(..size));
                return Ok(Payload { bits, bytes: bytes.ok_or_else(SchemaMismatch::truncated)? });
            }
            WireType::Fixed64 => u64::from_le_bytes(self.array()?),
            WireType::Fixed32 => u32::from_le_bytes(self.array()?).into(),
            WireType::StartGroup | WireType::EndGroup => return self.group(tag, 1),
        };
        Ok(Payload { bits, bytes: &[] })
    }

    /// The last payloads of the fields 1 and 2, which have these wire types.
    #[inline]
    pub(super) fn pair(mut self, types: [WireType; 2]) -> Result<[Payload<'a>; 2], SchemaMismatch> {
        let mut pair = [Payload::default(); 2];
        while let Some(tag) = self.tag()? {
            let (index, payload) = (tag.number as usize - 1, self.payload(tag)?);
            if let Some(wanted) = types.get(index) {
                check_type(*wanted, tag)?;
                pair[index] = payload;
            }
        }
        Ok(pair)
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Result<u64, SchemaMismatch> {
        split_varint(&mut self.0)
    }

    #[cold]
    fn group(&mut self, start: Tag, depth: usize) -> Result<Payload<'a>, SchemaMismatch> {
        check_depth(depth)?;
        let stray = || SchemaMismatch::new("a group ends that has not begun");
        if start.wire_type == WireType::EndGroup {
            return Err(stray());
        }
        let all = self.0;
        loop {
            let bytes = &all[..all.len() - self.0.len()];
            let tag = self.tag()?.ok_or_else(SchemaMismatch::truncated)?;
            match tag.wire_type {
                WireType::EndGroup if tag.number == start.number => {
                    return Ok(Payload { bits: bytes.len() as u64, bytes });
                }
                WireType::StartGroup => self.group(tag, depth + 1)?,
                _ => self.payload(tag)?,
            };
        }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], SchemaMismatch> {
        let (array, rest) = self.0.split_first_chunk().ok_or_else(SchemaMismatch::truncated)?;
        self.0 = rest;
        Ok(*array)
    }
}

/// Google's parsers take a field of another wire type for an unknown one. That would turn a record
/// of the wrong message into `{}`.
#[inline(always)]
pub(super) fn check_type(wanted: WireType, tag: Tag) -> Result<(), SchemaMismatch> {
    if tag.wire_type == wanted { Ok(()) } else { Err(wrong_type(wanted, tag.wire_type)) }
}

#[cold]
fn wrong_type(wanted: WireType, found: WireType) -> SchemaMismatch {
    SchemaMismatch::new(format_args!("expected {}, found {}", wanted.describe(), found.describe()))
}

#[cold]
fn not_a_tag(bits: u64) -> SchemaMismatch {
    SchemaMismatch::new(format_args!("{bits} is not the tag of a field"))
}

//! How each Rust type in a message's table goes on the wire.

use bytes::Bytes;

use super::{DecodeError, Message, Reader, Uuid, Writer};
use crate::ErrorCode;

/// A type that a message's table may give to a field.
pub(crate) trait Field: Sized {
    fn write(&self, writer: &mut Writer, version: i16);

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError>;

    /// Writes the field in a version that does not allow null.
    fn write_not_null(&self, writer: &mut Writer, version: i16) {
        self.write(writer, version);
    }
}

macro_rules! fixed_size {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Field for $type {
            fn write(&self, writer: &mut Writer, _: i16) {
                writer.put(&$to(*self));
            }

            fn read(reader: &mut Reader, _: i16) -> Result<Self, DecodeError> {
                reader.fixed().map($from)
            }
        }
    )*};
}

fixed_size! {
    i8: i8::to_be_bytes, i8::from_be_bytes;
    i16: i16::to_be_bytes, i16::from_be_bytes;
    i32: i32::to_be_bytes, i32::from_be_bytes;
    i64: i64::to_be_bytes, i64::from_be_bytes;
    f64: f64::to_be_bytes, f64::from_be_bytes;
    bool: |flag| [u8::from(flag)], |[byte]: [u8; 1]| byte != 0;
    Uuid: |Uuid(bytes)| bytes, Uuid;
    ErrorCode: |ErrorCode(code)| code.to_be_bytes(), |bytes| ErrorCode(i16::from_be_bytes(bytes));
}

/// A type that has a null on the wire.
pub(crate) trait Nullable: Field + Default {
    fn write_nullable(value: Option<&Self>, writer: &mut Writer, version: i16);

    fn read_nullable(reader: &mut Reader, version: i16) -> Result<Option<Self>, DecodeError>;
}

impl<T: Nullable> Field for Option<T> {
    fn write(&self, writer: &mut Writer, version: i16) {
        T::write_nullable(self.as_ref(), writer, version);
    }

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
        T::read_nullable(reader, version)
    }

    fn write_not_null(&self, writer: &mut Writer, version: i16) {
        self.as_ref().unwrap_or(&T::default()).write(writer, version);
    }
}

/// The plain form of a type with a length. A null where the schema allows none is read as empty,
/// since other implementations send those.
macro_rules! never_null {
    () => {
        fn write(&self, writer: &mut Writer, version: i16) {
            Self::write_nullable(Some(self), writer, version);
        }

        fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
            Self::read_nullable(reader, version).map(Option::unwrap_or_default)
        }
    };
}

impl Field for String {
    never_null!();
}

impl Nullable for String {
    fn write_nullable(value: Option<&Self>, writer: &mut Writer, _: i16) {
        writer.put_string(value.map(String::as_str));
    }

    fn read_nullable(reader: &mut Reader, _: i16) -> Result<Option<Self>, DecodeError> {
        let Some(length) = reader.short_length()? else { return Ok(None) };
        reader.admit::<u8>(length)?;
        let text = str::from_utf8(reader.slice(length)?).map(str::to_owned);
        text.map(Some).map_err(|_| reader.invalid("not UTF-8"))
    }
}

impl Field for Bytes {
    never_null!();
}

impl Nullable for Bytes {
    fn write_nullable(value: Option<&Self>, writer: &mut Writer, _: i16) {
        writer.put_length(value.map(Bytes::len));
        if let Some(bytes) = value {
            writer.put_shared(bytes);
        }
    }

    fn read_nullable(reader: &mut Reader, _: i16) -> Result<Option<Self>, DecodeError> {
        reader.length()?.map(|length| reader.shared(length)).transpose()
    }
}

impl<T: Field> Field for Vec<T> {
    never_null!();
}

impl<T: Field> Nullable for Vec<T> {
    fn write_nullable(value: Option<&Self>, writer: &mut Writer, version: i16) {
        writer.put_length(value.map(Vec::len));
        for item in value.map_or(&[][..], Vec::as_slice) {
            item.write(writer, version);
        }
    }

    fn read_nullable(reader: &mut Reader, version: i16) -> Result<Option<Self>, DecodeError> {
        let Some(count) = reader.length()? else { return Ok(None) };
        reader.admit::<T>(count)?;
        let mut items = Vec::with_capacity(count);
        for _ in 0..count {
            items.push(T::read(reader, version)?);
        }
        Ok(Some(items))
    }
}

impl<T: Message> Field for T {
    fn write(&self, writer: &mut Writer, version: i16) {
        self.encode(writer, version);
    }

    fn read(reader: &mut Reader, version: i16) -> Result<Self, DecodeError> {
        Self::decode(reader, version)
    }
}

impl<T: Message> Nullable for T {
    fn write_nullable(value: Option<&Self>, writer: &mut Writer, version: i16) {
        writer.put(&[if value.is_some() { 1 } else { 0xff }]);
        if let Some(message) = value {
            message.encode(writer, version);
        }
    }

    fn read_nullable(reader: &mut Reader, version: i16) -> Result<Option<Self>, DecodeError> {
        (i8::read(reader, version)? >= 0).then(|| Self::decode(reader, version)).transpose()
    }
}

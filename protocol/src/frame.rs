//! Frames: a four-byte length, a header and a message.
//!
//! Encoders give the whole frame as chunks for a vectored write. Decoders take what follows the
//! length, and ignore bytes after the message, as Kafka does.

use bytes::Bytes;

use crate::messages::api_versions::ApiVersionsRequest;
use crate::wire::Field;
use crate::{DecodeError, EncodeError, ErrorCode, Message, Reader, Request, Writer};

/// Reads a frame's length prefix, refusing one over `max` or from a peer that is not Kafka.
pub fn check_length(prefix: [u8; 4], max: usize) -> Result<usize, DecodeError> {
    match &prefix {
        b"HTTP" | b"GET " | b"POST" | b"HEAD" | b"PUT " | b"PRI " => {
            return Err(DecodeError::LooksLikeHttp);
        }
        // An alert or handshake record. As a length, it would be over 350 MB.
        [0x15 | 0x16, 3, 0..=4, _] => return Err(DecodeError::LooksLikeTls),
        _ => {}
    }
    let length = i32::from_be_bytes(prefix);
    let allowed = usize::try_from(length).ok().filter(|length| *length <= max);
    allowed.ok_or(DecodeError::FrameLength { length, max })
}

/// Encodes a request. Large byte fields are shared with it, not copied.
pub fn encode_request<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &str,
) -> Result<Vec<Bytes>, EncodeError> {
    let mut writer = start_frame::<R>(version)?;
    R::KEY.write(&mut writer, version);
    version.write(&mut writer, version);
    correlation_id.write(&mut writer, version);
    // The client id is never compact, so that a broker can read it in any version.
    writer.put_string(Some(client_id));
    if version >= R::FIRST_FLEXIBLE {
        writer.set_flexible(true);
        writer.put_unsigned(0);
    }
    request.encode(&mut writer, version);
    writer.finish_frame()
}

/// Encodes the response to a request of type `R`.
pub fn encode_response<R: Request>(
    response: &R::Response,
    version: i16,
    correlation_id: i32,
) -> Result<Vec<Bytes>, EncodeError> {
    let mut writer = start_frame::<R>(version)?;
    correlation_id.write(&mut writer, version);
    writer.set_flexible(version >= R::FIRST_FLEXIBLE);
    if response_header_has_tags::<R>(version) {
        writer.put_unsigned(0);
    }
    response.encode(&mut writer, version);
    writer.finish_frame()
}

fn start_frame<R: Request>(version: i16) -> Result<Writer, EncodeError> {
    if !R::VERSIONS.contains(&version) {
        return Err(EncodeError::UnsupportedVersion { api: R::NAME, version });
    }
    let mut writer = Writer::new(false);
    writer.put(&[0; 4]);
    Ok(writer)
}

/// ApiVersions keeps the old header, because its sender does not yet know what the broker speaks.
fn response_header_has_tags<R: Request>(version: i16) -> bool {
    version >= R::FIRST_FLEXIBLE && R::KEY != ApiVersionsRequest::KEY
}

/// The correlation id of a response.
pub fn correlation_id(body: &[u8]) -> Result<i32, DecodeError> {
    let bytes = body.first_chunk().ok_or(DecodeError::Truncated { field: "the header" })?;
    Ok(i32::from_be_bytes(*bytes))
}

/// Decodes the response to a request of type `R` that was sent in `version`.
///
/// A broker that does not know that version of ApiVersions refuses it in version 0, which is
/// recognised and decoded as such.
pub fn decode_response<R: Request>(body: Bytes, version: i16) -> Result<R::Response, DecodeError> {
    let refused = R::KEY == ApiVersionsRequest::KEY
        && body.get(4..6) == Some(&ErrorCode::UNSUPPORTED_VERSION.0.to_be_bytes());
    let version = if refused { 0 } else { version };
    let mut reader = start_reading::<R>(body, version)?;
    reader.fixed::<4>()?;
    if response_header_has_tags::<R>(version) {
        reader.skip_tagged_fields()?;
    }
    Message::decode(&mut reader, version)
}

/// The part of a request's header that is the same in every API and version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RequestHeader {
    /// The API, as in [`Request::KEY`].
    pub key: i16,
    /// The version of the request, and of the response that it expects.
    pub version: i16,
    /// To be repeated in the response.
    pub correlation_id: i32,
    /// What the client calls itself; empty if it does not say.
    pub client_id: String,
}

/// Splits a request into its header and the rest, which is for [`decode_request`].
pub fn decode_request_header(body: Bytes) -> Result<(RequestHeader, Bytes), DecodeError> {
    let reader = &mut Reader::new(body, false);
    let header = RequestHeader {
        key: Field::read(reader, 0)?,
        version: Field::read(reader, 0)?,
        correlation_id: Field::read(reader, 0)?,
        client_id: Field::read(reader, 0)?,
    };
    Ok((header, reader.shared(reader.remaining())?))
}

/// Decodes what [`decode_request_header`] left.
pub fn decode_request<R: Request>(rest: Bytes, version: i16) -> Result<R, DecodeError> {
    let mut reader = start_reading::<R>(rest, version)?;
    if reader.is_flexible() {
        reader.skip_tagged_fields()?;
    }
    R::decode(&mut reader, version)
}

fn start_reading<R: Request>(bytes: Bytes, version: i16) -> Result<Reader, DecodeError> {
    if !R::VERSIONS.contains(&version) {
        return Err(DecodeError::UnsupportedVersion { api: R::NAME, version });
    }
    Ok(Reader::new(bytes, version >= R::FIRST_FLEXIBLE))
}

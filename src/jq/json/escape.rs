//! The escapes of JSON strings, in both directions.

use wide::i8x16;

use super::Sink;

/// A bit for each byte that jq would escape.
#[inline(always)]
pub(super) fn special_bytes(chunk: [u8; 16]) -> u32 {
    let chunk = i8x16::from_array(chunk.map(u8::cast_signed));
    // Flipping one bit puts the quote next to the control characters, and the top one makes
    // a signed comparison serve.
    let flipped = chunk ^ i8x16::splat(i8::MIN | 2);
    let special = flipped.simd_lt(i8x16::splat(i8::MIN | 0x21))
        | chunk.simd_eq(i8x16::splat(b'\\' as i8))
        | chunk.simd_eq(i8x16::splat(0x7f));
    special.to_bitmask()
}

/// The first place from `at` whose byte jq would escape, or the end of `bytes`.
#[inline(always)]
pub(super) fn plain_run(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes[at..].first_chunk::<16>() {
        let found = special_bytes(*chunk);
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    let is_plain = |byte: &&u8| !matches!(byte, b'"' | b'\\' | 0x7f | ..=0x1f);
    at + bytes[at..].iter().take_while(is_plain).count()
}

pub(crate) fn write_quoted(text: &str, sink: &mut impl Sink) {
    sink.put("\"");
    write_escaped(text, sink);
    sink.put("\"");
}

pub(crate) fn write_escaped(text: &str, sink: &mut impl Sink) {
    const HEX: &str = "0123456789abcdef";
    let mut start = 0;
    loop {
        let end = plain_run(text.as_bytes(), start);
        sink.put(&text[start..end]);
        let Some(&byte) = text.as_bytes().get(end) else { return };
        match byte {
            b'"' => sink.put("\\\""),
            b'\\' => sink.put("\\\\"),
            b'\n' => sink.put("\\n"),
            b'\t' => sink.put("\\t"),
            b'\r' => sink.put("\\r"),
            0x08 => sink.put("\\b"),
            0x0c => sink.put("\\f"),
            _ => {
                sink.put("\\u00");
                sink.put(&HEX[usize::from(byte / 16)..][..1]);
                sink.put(&HEX[usize::from(byte % 16)..][..1]);
            }
        }
        if !sink.has_room() {
            return;
        }
        start = end + 1;
    }
}

/// Appends the text of a string whose escapes the scanner has checked.
pub(crate) fn unescape(escaped: &str, text: &mut String) {
    for_each_piece(escaped, |piece| text.push_str(piece));
}

/// Gives the text of a checked string in pieces.
#[inline]
pub(super) fn for_each_piece(mut escaped: &str, mut take: impl FnMut(&str)) {
    // One after an escape that stands for its second byte, which then starts the next piece.
    let mut from = 0;
    while let Some(run) = memchr::memchr(b'\\', &escaped.as_bytes()[from..]) {
        take(&escaped[..from + run]);
        (escaped, from) = (&escaped[from + run..], 0);
        let (character, length) = match escaped.as_bytes()[1] {
            b'u' => read_unicode_escape(escaped).unwrap_or((char::REPLACEMENT_CHARACTER, 2)),
            b'n' => ('\n', 2),
            b't' => ('\t', 2),
            b'r' => ('\r', 2),
            b'b' => ('\x08', 2),
            b'f' => ('\x0c', 2),
            _ => {
                (escaped, from) = (&escaped[1..], 1);
                continue;
            }
        };
        take(character.encode_utf8(&mut [0; 4]));
        escaped = &escaped[length..];
    }
    take(escaped);
}

/// The character of the `\u` escape, or pair of them, that starts `text`, and its length.
/// Half a pair, which JavaScript leaves when it cuts a string, becomes U+FFFD.
pub(crate) fn read_unicode_escape(text: &str) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.as_bytes().get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit * 16 + char::from(digit).to_digit(16)?))
    };
    let first = unit(0)?;
    let (code, length) = match (first, (0xd800..0xdc00).contains(&first).then(|| unit(6))) {
        (high, Some(Some(low @ 0xdc00..0xe000))) => {
            (0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00), 12)
        }
        _ => (first, 6),
    };
    Some((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), length))
}

/// Appends the first `length` of `bytes` as a JSON string, if they are ASCII that needs no escapes, and
/// `bytes` go on for a while. That takes no call.
#[cfg(feature = "avro")]
#[inline(always)]
pub(crate) fn write_plain_ascii(bytes: &[u8], length: usize, json: &mut Vec<u8>) -> bool {
    let unusual = |half: [u8; 16]| special_bytes(half) | wide::u8x16::from(half).to_bitmask();
    let (start, mut rest) = (json.len(), length);
    json.push(b'"');
    for chunk in bytes.as_chunks::<32>().0 {
        let halves = chunk.as_chunks().0;
        let plain = (unusual(halves[0]) | unusual(halves[1]) << 16).trailing_zeros() as usize;
        json.extend_from_slice(chunk);
        if plain >= rest {
            json.truncate(start + 1 + length);
            json.push(b'"');
            return true;
        } else if plain < chunk.len() {
            break;
        }
        rest -= chunk.len();
    }
    json.truncate(start);
    false
}

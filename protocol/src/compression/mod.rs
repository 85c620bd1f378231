//! The codecs of record batches.
//!
//! [`Compressor`] and [`Decompressor`] hold the tables that codecs reuse from batch to batch: keep
//! one per thread. Each codec's state is made on first use.

mod gzip;
mod lz4;
mod snappy;
#[cfg(feature = "zstd")]
mod zstd;

use std::fmt;

pub(crate) use self::lz4::repair_header as repair_lz4_header;

/// How a batch's records are compressed. The discriminant is the number on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Codec {
    /// Not compressed.
    #[default]
    None = 0,
    /// gzip, by default at level 6.
    Gzip = 1,
    /// Snappy: written raw, and read either raw or in Java's xerial blocks.
    Snappy = 2,
    /// LZ4 frames, written with independent blocks of 64 KiB.
    Lz4 = 3,
    /// Zstandard, by default at level 3. Needs the `zstd` feature.
    Zstd = 4,
}

impl Codec {
    /// Every codec, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    /// The name that `compression.codec` takes.
    pub const fn name(self) -> &'static str {
        ["none", "gzip", "snappy", "lz4", "zstd"][self as usize]
    }

    /// Whether this build has the codec.
    pub const fn is_available(self) -> bool {
        cfg!(feature = "zstd") || !matches!(self, Self::Zstd)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Why bytes could not be compressed or decompressed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompressionError {
    /// This build lacks the codec.
    Unavailable(Codec),
    /// The bytes decompress to more than the limit.
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// The codec refused the bytes.
    Invalid {
        /// The codec.
        codec: Codec,
        /// What it found.
        reason: String,
    },
}

impl CompressionError {
    #[cold]
    fn invalid(codec: Codec, reason: impl fmt::Display) -> Self {
        Self::Invalid { codec, reason: reason.to_string() }
    }
}

impl fmt::Display for CompressionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(codec) => write!(f, "this build lacks the `{codec}` feature"),
            Self::TooLarge { limit } => {
                write!(f, "the records decompress to more than the limit of {limit} bytes")
            }
            Self::Invalid { codec, reason } => write!(f, "invalid {codec} data: {reason}"),
        }
    }
}

impl std::error::Error for CompressionError {}

/// Reusable state for compressing.
#[derive(Default)]
pub struct Compressor {
    level: Option<i32>,
    gzip: Option<Box<gzip::Encoder>>,
    snappy: Option<Box<snappy::Encoder>>,
    lz4: Option<Box<lz4::Encoder>>,
    #[cfg(feature = "zstd")]
    zstd: Option<Box<zstd::Encoder>>,
}

impl Compressor {
    /// Sets the level of gzip and zstd, or with `None`, their defaults. A level that a codec lacks
    /// counts as its nearest.
    pub fn set_level(&mut self, level: Option<i32>) {
        if level != self.level {
            *self = Self { level, ..Self::default() };
        }
    }

    /// Appends the compressed form of `input` to `out`.
    pub fn compress(
        &mut self,
        codec: Codec,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), CompressionError> {
        match codec {
            Codec::None => out.extend_from_slice(input),
            Codec::Gzip => self
                .gzip
                .get_or_insert_with(|| Box::new(gzip::Encoder::new(self.level)))
                .compress(input, out)?,
            Codec::Snappy => self.snappy.get_or_insert_default().compress(input, out)?,
            Codec::Lz4 => self.lz4.get_or_insert_default().compress(input, out)?,
            #[cfg(feature = "zstd")]
            Codec::Zstd => self
                .zstd
                .get_or_insert_with(|| Box::new(zstd::Encoder::new(self.level)))
                .compress(input, out),
            #[cfg(not(feature = "zstd"))]
            Codec::Zstd => return Err(CompressionError::Unavailable(codec)),
        }
        Ok(())
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compressor").finish_non_exhaustive()
    }
}

/// Reusable state for decompressing.
#[derive(Default)]
pub struct Decompressor {
    #[cfg(feature = "zstd")]
    zstd: Option<Box<zstd::Decoder>>,
}

impl Decompressor {
    /// The most memory that one call takes, whatever its input: twice `limit`, since a growing
    /// buffer may be moved, plus 4 MiB for the codec's own state.
    pub const fn allocation_cap(limit: usize) -> usize {
        limit.saturating_mul(2).saturating_add(4 << 20)
    }

    /// Replaces the contents of `out` with the decompressed form of `input`, or empties it on
    /// failure. `out` never grows beyond `limit` bytes.
    ///
    /// Pass the same `out` again without clearing it: bytes that it already has need no zeroing.
    pub fn decompress(
        &mut self,
        codec: Codec,
        input: &[u8],
        out: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), CompressionError> {
        let mut output = Output { buffer: out, filled: 0, limit };
        let result = match codec {
            Codec::None => output.append(input),
            Codec::Gzip => gzip::decompress(input, &mut output),
            Codec::Snappy => snappy::decompress(input, &mut output),
            Codec::Lz4 => lz4::decompress(input, &mut output),
            #[cfg(feature = "zstd")]
            Codec::Zstd => self.zstd.get_or_insert_default().decompress(input, &mut output),
            #[cfg(not(feature = "zstd"))]
            Codec::Zstd => Err(CompressionError::Unavailable(codec)),
        };
        let length = if result.is_ok() { output.filled } else { 0 };
        out.truncate(length);
        result
    }
}

impl fmt::Debug for Decompressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decompressor").finish_non_exhaustive()
    }
}

/// A decoder's destination, and the one place that enforces the limit.
struct Output<'a> {
    /// `filled` bytes of output, then room whose contents mean nothing.
    buffer: &'a mut Vec<u8>,
    filled: usize,
    limit: usize,
}

impl Output<'_> {
    /// The output so far and the room after it: at least `wanted` bytes, if the limit allows.
    fn split(&mut self, wanted: usize) -> (&[u8], &mut [u8]) {
        let end = self.filled.saturating_add(wanted).min(self.limit);
        if end > self.buffer.capacity() {
            let capacity = end.max(self.buffer.capacity().saturating_mul(2)).min(self.limit);
            self.buffer.reserve_exact(capacity - self.buffer.len());
        }
        let end = end.max(self.buffer.len()).min(self.limit);
        self.buffer.resize(end, 0);
        let (done, room) = self.buffer.split_at_mut(self.filled);
        (done, room)
    }

    /// Counts exactly `length` more bytes as output, and gives them to be filled.
    fn claim(&mut self, length: usize) -> Result<&mut [u8], CompressionError> {
        if length > self.limit - self.filled {
            return Err(self.too_large());
        }
        self.split(length);
        self.filled += length;
        Ok(&mut self.buffer[self.filled - length..self.filled])
    }

    fn append(&mut self, bytes: &[u8]) -> Result<(), CompressionError> {
        self.claim(bytes.len()).map(|room| room.copy_from_slice(bytes))
    }

    /// Runs a decoder that cannot know its output's size, with more room each time that it gives
    /// `None`. It is handed the output so far and the room, and says how much it wrote.
    fn fill(
        &mut self,
        mut guess: usize,
        mut decode: impl FnMut(&[u8], &mut [u8]) -> Result<Option<usize>, CompressionError>,
    ) -> Result<(), CompressionError> {
        loop {
            let (done, room) = self.split(guess);
            let tried = room.len();
            if let Some(length) = decode(done, room)? {
                self.filled += length;
                return Ok(());
            }
            if tried == self.limit - self.filled {
                return Err(self.too_large());
            }
            guess = tried.max(64).saturating_mul(4);
        }
    }

    fn too_large(&self) -> CompressionError {
        CompressionError::TooLarge { limit: self.limit }
    }
}

/// Gives `length` bytes of an encoder's reused buffer.
fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        buffer.resize(length, 0);
    }
    &mut buffer[..length]
}

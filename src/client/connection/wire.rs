//! Frames in and out of a byte stream. Every method is cancel-safe: progress lives in the struct.

use std::collections::VecDeque;
use std::io::{self, IoSlice};

use bytes::{Buf, BufMut, Bytes};
use kajaq_protocol::frame;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::io::{ReadHalf, WriteHalf};

use crate::client::pool::Pool;
use crate::client::security::{Stream, stream_error};
use crate::client::{Error, ErrorKind};

/// The most slices in one vectored write.
const MAX_SLICES: usize = 64;

pub(super) fn split(stream: Box<dyn Stream>, pool: Pool, limit: usize) -> (Reader, Writer) {
    let (read, write) = tokio::io::split(stream);
    // Reads larger than this buffer bypass it, so only a fetch's first bytes are copied.
    let stream = BufReader::with_capacity(4096, read);
    let reader = Reader { stream, pool, limit, prefix: [0; 4], prefix_len: 0, body: None };
    (reader, Writer { stream: write, chunks: VecDeque::new(), unflushed: false })
}

pub(super) struct Reader {
    stream: BufReader<ReadHalf<Box<dyn Stream>>>,
    pool: Pool,
    pub(super) limit: usize,
    prefix: [u8; 4],
    prefix_len: usize,
    /// The frame so far, and its full length.
    body: Option<(Vec<u8>, usize)>,
}

impl Reader {
    /// The next frame, without its length.
    pub(super) async fn next(&mut self) -> Result<Bytes, Error> {
        while self.prefix_len < 4 {
            self.prefix_len +=
                progress(self.stream.read(&mut self.prefix[self.prefix_len..]).await)?;
        }
        let (buffer, length) = match &mut self.body {
            Some(body) => body,
            empty => {
                let length = frame::check_length(self.prefix, self.limit)
                    .map_err(|cause| Error::new(ErrorKind::Protocol, cause))?;
                empty.insert((self.pool.take(length), length))
            }
        };
        while buffer.len() < *length {
            let missing = *length - buffer.len();
            progress(self.stream.read_buf(&mut (&mut *buffer).limit(missing)).await)?;
        }
        let frame = self.pool.share(std::mem::take(buffer));
        (self.prefix_len, self.body) = (0, None);
        Ok(frame)
    }
}

pub(super) struct Writer {
    stream: WriteHalf<Box<dyn Stream>>,
    chunks: VecDeque<Bytes>,
    unflushed: bool,
}

impl Writer {
    pub(super) fn push(&mut self, chunks: Vec<Bytes>) {
        self.chunks.extend(chunks.into_iter().filter(|chunk| !chunk.is_empty()));
        self.unflushed = true;
    }

    pub(super) fn is_busy(&self) -> bool {
        self.unflushed
    }

    /// Writes all that was pushed.
    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        while !self.chunks.is_empty() {
            let mut slices = [IoSlice::new(&[]); MAX_SLICES];
            let count = self.chunks.len().min(MAX_SLICES);
            for (slice, chunk) in slices.iter_mut().zip(&self.chunks) {
                *slice = IoSlice::new(chunk);
            }
            let mut written = progress(self.stream.write_vectored(&slices[..count]).await)?;
            while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.len() <= written) {
                written -= chunk.len();
            }
            if let Some(chunk) = self.chunks.front_mut() {
                chunk.advance(written);
            }
        }
        self.stream.flush().await.map_err(stream_error)?;
        self.unflushed = false;
        Ok(())
    }
}

fn progress(result: io::Result<usize>) -> Result<usize, Error> {
    match result {
        Ok(0) => Err(stream_error(io::ErrorKind::UnexpectedEof.into())),
        result => result.map_err(stream_error),
    }
}

//! Reuse of large buffers.
//!
//! Allocators hand large blocks back to the system, so without reuse every fetch and every batch
//! pays a page fault per 4 KB.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;

use super::sync::lock;

/// Smaller buffers are cheap to allocate.
const SMALLEST_POOLED: usize = 32 * 1024;

/// Idle buffers, up to a total size. Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) struct Pool(Arc<Mutex<Idle>>);

#[derive(Debug)]
struct Idle {
    buffers: VecDeque<Vec<u8>>,
    bytes: usize,
    limit: usize,
}

impl Pool {
    pub(crate) fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Idle { buffers: VecDeque::new(), bytes: 0, limit })))
    }

    pub(crate) fn keep_at_most(&self, bytes: usize) {
        let mut idle = lock(&self.0);
        idle.limit = idle.limit.min(bytes);
    }

    /// An empty buffer with room for `size` bytes. It is at most twice that large, so that a
    /// budget counted in lengths still bounds memory.
    pub(crate) fn take(&self, size: usize) -> Vec<u8> {
        if size < SMALLEST_POOLED {
            return Vec::with_capacity(size);
        }
        let mut idle = lock(&self.0);
        let fits = |buffer: &Vec<u8>| (size..=size.saturating_mul(2)).contains(&buffer.capacity());
        let newest = idle.buffers.iter().rposition(fits);
        if let Some(buffer) = newest.and_then(|index| idle.buffers.remove(index)) {
            idle.bytes -= buffer.capacity();
            return buffer;
        }
        drop(idle);
        // The headroom lets the buffer serve again when the next one is slightly larger.
        Vec::with_capacity(size + size / 4)
    }

    pub(crate) fn give(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() < SMALLEST_POOLED {
            return;
        }
        buffer.clear();
        let mut idle = lock(&self.0);
        idle.bytes += buffer.capacity();
        idle.buffers.push_back(buffer);
        while idle.bytes > idle.limit {
            let Some(oldest) = idle.buffers.pop_front() else { break };
            idle.bytes -= oldest.capacity();
        }
    }

    /// Shares `buffer`. It comes back here when its last slice is dropped.
    pub(crate) fn share(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < SMALLEST_POOLED {
            return buffer.into();
        }
        Bytes::from_owner(PooledBuffer { buffer, pool: Arc::downgrade(&self.0) })
    }
}

struct PooledBuffer {
    buffer: Vec<u8>,
    pool: Weak<Mutex<Idle>>,
}

impl AsRef<[u8]> for PooledBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for PooledBuffer {
    fn drop(&mut self) {
        if let Some(idle) = self.pool.upgrade() {
            Pool(idle).give(std::mem::take(&mut self.buffer));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_returns_when_its_last_slice_is_dropped() {
        let pool = Pool::new(1 << 20);
        let mut buffer = pool.take(100_000);
        buffer.extend_from_slice(b"abc");
        let address = buffer.as_ptr();
        let slice = pool.share(buffer).slice(1..);
        assert_eq!(lock(&pool.0).buffers.len(), 0);
        drop(slice);
        let again = pool.take(100_000);
        assert_eq!((again.as_ptr(), again.len()), (address, 0));
    }

    #[test]
    fn idle_buffers_stay_under_the_limit() {
        let pool = Pool::new(250_000);
        (0..10).for_each(|_| pool.give(Vec::with_capacity(100_000)));
        assert_eq!(lock(&pool.0).bytes, 200_000);
    }
}

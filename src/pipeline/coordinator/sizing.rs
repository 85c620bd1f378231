//! How many bytes a transaction may hold, so that it commits before it times out.
//!
//! There is no limit until a transaction is slow, as under a quota. The limit then follows the
//! rate that was seen, down to a single record, and doubles while transactions are quick.

use std::time::{Duration, Instant};

pub(super) struct TransactionSize {
    timeout: Duration,
    limit: usize,
    /// Those of the open transaction.
    bytes: usize,
    first_write: Option<Instant>,
}

impl TransactionSize {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, limit: usize::MAX, bytes: 0, first_write: None }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn add(&mut self, now: Instant, bytes: usize) {
        self.bytes += bytes;
        self.first_write.get_or_insert(now);
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes >= self.limit
    }

    pub(super) fn committed(&mut self, now: Instant) {
        let was_full = self.is_full();
        let Some((bytes, age)) = self.end(now) else { return };
        if age > self.timeout * 3 / 4 {
            self.limit = scale(bytes, self.timeout / 4, age);
        } else if was_full && age < self.timeout / 4 {
            self.limit = bytes.saturating_mul(2);
        }
    }

    /// If the transaction had timed out, says so in words.
    pub(super) fn aborted(&mut self, now: Instant) -> Option<String> {
        let (bytes, age) = self.end(now).filter(|(_, age)| *age >= self.timeout)?;
        // Not all of these bytes were delivered in that time, hence the wider margin.
        self.limit = scale(bytes, self.timeout / 8, age);
        Some(format!(
            "it was open for {age:.1?}, longer than transaction.timeout.ms ({}), so the next ones \
             are limited to {} bytes",
            self.timeout.as_millis(),
            self.limit
        ))
    }

    fn end(&mut self, now: Instant) -> Option<(usize, Duration)> {
        let age = now.saturating_duration_since(self.first_write.take()?);
        Some((std::mem::take(&mut self.bytes), age))
    }
}

/// The bytes that take `wanted`, if `bytes` took `taken`.
fn scale(bytes: usize, wanted: Duration, taken: Duration) -> usize {
    ((bytes as f64 * wanted.div_duration_f64(taken)) as usize).max(1)
}

//! Which partition a key belongs to, as other clients have it.

use crate::client::Config;
use crate::client::config::Partitioner;

impl Config {
    /// The partition among `count` that the `partitioner` property gives `key`, or `None` if it
    /// takes any. A [custom partitioner](Self::partitioner) plays no part.
    pub fn partition_of(&self, key: &[u8], count: usize) -> Option<i32> {
        let chosen = by_key(self.settings.partitioner, Some(key), count);
        chosen.filter(|_| !self.settings.ignore_keys)?.try_into().ok()
    }
}

/// The partition of `key` among `count`, or `None` where any will do.
#[inline]
pub(super) fn by_key(partitioner: Partitioner, key: Option<&[u8]>, count: usize) -> Option<usize> {
    use Partitioner::*;
    let key = match partitioner {
        Murmur2Always | Crc32Always | Fnv1aAlways => key.unwrap_or_default(),
        _ => key?,
    };
    let hash = match partitioner {
        Murmur2 | Murmur2Always => murmur2(key) & 0x7fff_ffff,
        Crc32 if key.is_empty() => return None,
        Crc32 | Crc32Always => crc32(key),
        Fnv1a | Fnv1aAlways => fnv1a(key).cast_signed().unsigned_abs(),
        Random => return None,
    };
    hash.checked_rem(count as u32).map(|partition| partition as usize)
}

#[inline]
pub(crate) fn murmur2(key: &[u8]) -> u32 {
    const FACTOR: u32 = 0x5bd1_e995;
    let (message, tail) = key.as_chunks();
    let mut hash = 0x9747_b28c ^ key.len() as u32;
    for word in message {
        let mixed = u32::from_le_bytes(*word).wrapping_mul(FACTOR);
        hash = hash.wrapping_mul(FACTOR) ^ (mixed ^ (mixed >> 24)).wrapping_mul(FACTOR);
    }
    if !tail.is_empty() {
        let last = tail.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte));
        hash = (hash ^ last).wrapping_mul(FACTOR);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(FACTOR);
    hash ^ (hash >> 15)
}

/// The CRC of zlib, not Castagnoli's.
fn crc32(key: &[u8]) -> u32 {
    static TABLE: std::sync::LazyLock<[u32; 256]> = std::sync::LazyLock::new(|| {
        let step = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
        std::array::from_fn(|byte| (0..8).fold(byte as u32, step))
    });
    let table = &*TABLE;
    !key.iter().fold(!0, |crc: u32, byte| (crc >> 8) ^ table[usize::from(crc as u8 ^ byte)])
}

fn fnv1a(key: &[u8]) -> u32 {
    key.iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
}

//! Guessing each key from the keys before it, since records mostly have the shape of earlier ones.
//!
//! Finding where a string ends takes some 20 cycles, which everything after it waits for. A guess
//! gives the length at once, and the processor checks it while it goes on.

use std::cell::RefCell;

use wide::u8x16;

thread_local! {
    /// By context.
    pub(super) static GUESSES: RefCell<Guesses> = const { RefCell::new([Guess::NONE; 256]) };
}

pub(super) type Guesses = [Guess; 256];

/// A key without escapes that has followed some context.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct Guess {
    /// Starts with the key, its quotes and its colon, unless those do not fit.
    text: [u8; 16],
    /// That of the key alone.
    pub(super) length: u32,
    /// The context of whatever comes next.
    pub(super) context: u32,
    /// The same for equal keys.
    pub(super) bit: u64,
}

impl Guess {
    const NONE: Self = Self { text: [0; 16], length: 16, context: 0, bit: 0 };

    /// For the key of `length` bytes whose opening quote starts `bytes`, which are padded.
    #[inline(always)]
    pub(super) fn learn(bytes: &[u8], length: usize, context: u32) -> Self {
        let hash = length * 5 + usize::from(bytes[1]) + usize::from(bytes[length]) * 9;
        let text = bytes.first_chunk().copied().filter(|_| bytes[length + 2] == b':');
        Self {
            // No UTF-8 has this byte.
            text: text.unwrap_or([0xff; 16]),
            length: length as u32,
            context: (context * 29 + hash as u32 % 256 * 7 + 1) % 256,
            bit: 1 << (hash % 64),
        }
    }

    /// Whether `bytes` start with this key and its colon.
    #[inline(always)]
    pub(super) fn fits(&self, bytes: &[u8]) -> bool {
        bytes.first_chunk().is_some_and(|head| {
            let same = u8x16::from_array(*head).simd_eq(u8x16::from_array(self.text));
            same.to_bitmask().trailing_ones() >= self.length + 3
        })
    }
}

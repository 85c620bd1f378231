//! Comparing 32 bytes at a time, with AVX2 where the CPU has it.
//!
//! The static binary has to run on any x86-64, so the choice is made at run time. That takes the
//! one `unsafe` call here. It saves 15% of the scan of records with long strings, and up to 5% of others.

use wide::u8x16;

use super::follow::{Scan, Vectors};
use crate::jq::json::escape::special_bytes;

impl Scan<'_> {
    /// The length of the tape, if known steps lead through the text.
    #[inline]
    pub(super) fn follow(self) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") {
            #[expect(unsafe_code, reason = "see the module's description")]
            // SAFETY: the CPU has both features, which is all that the function requires.
            return unsafe { self.follow_with_avx2() };
        }
        self.follow_portably()
    }

    #[inline(never)]
    pub(super) fn follow_portably(self) -> Option<usize> {
        let half = |bytes: &[u8; 32], index: usize| bytes.as_chunks::<16>().0[index];
        let same = |one: &[u8; 32], other: &[u8; 32]| {
            let same =
                |index| u8x16::from(half(one, index)).simd_eq(u8x16::from(half(other, index)));
            same(0).to_bitmask() | same(1).to_bitmask() << 16
        };
        let special =
            |bytes: &[u8; 32]| special_bytes(half(bytes, 0)) | special_bytes(half(bytes, 1)) << 16;
        self.follow_with(Vectors { same, special })
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1")]
    fn follow_with_avx2(self) -> Option<usize> {
        use std::arch::x86_64::*;
        let load = |bytes: &[u8; 32]| wide::bytemuck::cast::<_, __m256i>(*bytes);
        let bits = |vector| _mm256_movemask_epi8(vector).cast_unsigned();
        let same =
            |one: &[u8; 32], other: &[u8; 32]| bits(_mm256_cmpeq_epi8(load(one), load(other)));
        let special = |bytes: &[u8; 32]| {
            let is =
                |byte: u8| _mm256_cmpeq_epi8(load(bytes), _mm256_set1_epi8(byte.cast_signed()));
            let flipped = _mm256_xor_si256(load(bytes), _mm256_set1_epi8(i8::MIN | 2));
            let is_low = _mm256_cmpgt_epi8(_mm256_set1_epi8(i8::MIN | 0x21), flipped);
            bits(_mm256_or_si256(is_low, _mm256_or_si256(is(b'\\'), is(0x7f))))
        };
        self.follow_with(Vectors { same, special })
    }
}

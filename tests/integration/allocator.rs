//! The static binary's allocator, whose blocks move between two others.

#![expect(unsafe_code, reason = "that is an allocator's interface")]

#[path = "../../src/allocator.rs"]
mod by_size;

use std::alloc::{GlobalAlloc, Layout};

use self::by_size::ALLOCATOR;

#[test]
fn a_block_keeps_its_bytes_and_alignment_as_it_grows_and_shrinks() {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes = [1, 100, 5000, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, 1 << 20];
    for align in [1, 16, 64, 4096] {
        let layout = |size| Layout::from_size_align(size, align).unwrap();
        let mut expected = vec![0; random.choice(sizes).unwrap()];
        // SAFETY: no size is zero, and the block always has the length of `expected`.
        unsafe {
            let mut block = ALLOCATOR.alloc_zeroed(layout(expected.len()));
            for _ in 0..100 {
                let size = random.choice(sizes).unwrap();
                block = ALLOCATOR.realloc(block, layout(expected.len()), size);
                assert!(!block.is_null() && block.addr().is_multiple_of(align));
                expected.truncate(size);
                assert!(std::slice::from_raw_parts(block, expected.len()) == expected);
                expected.resize(size, 0);
                random.fill(&mut expected);
                block.copy_from_nonoverlapping(expected.as_ptr(), size);
            }
            ALLOCATOR.dealloc(block, layout(expected.len()));
        }
    }
}

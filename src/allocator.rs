//! The static binary's allocator: dlmalloc for small blocks, and musl's for large ones.
//!
//! musl maps and unmaps memory for a few blocks of some kilobytes at a time, so each unit of work
//! pays for system calls and page faults. dlmalloc keeps what is freed. That does not suit large
//! blocks, which musl gives back to the system and grows without a copy. `docs/performance.md` has the
//! CPU time that this saves.

#![expect(unsafe_code, reason = "an allocator cannot be written without it")]

use std::alloc::{GlobalAlloc, Layout, System};

use dlmalloc::GlobalDlmalloc;

/// The size from which musl gives a block its own mapping anyway.
const LARGE: usize = 128 << 10;

#[cfg_attr(not(test), global_allocator)]
pub(crate) static ALLOCATOR: BySize = BySize;

pub(crate) struct BySize;

// SAFETY: a caller gives the size of each block that it frees or grows, so the block goes back to the
// allocator that it came from. Each call passes on its caller's guarantees.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { owner(layout.size()).alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { owner(layout.size()).alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { owner(layout.size()).dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (layout.size() < LARGE) == (size < LARGE) {
            return unsafe { owner(size).realloc(block, layout, size) };
        }
        // SAFETY: the caller guarantees that `size` is valid with this alignment. The two blocks are
        // distinct, and each has at least the bytes that are copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[inline(always)]
fn owner(size: usize) -> &'static dyn GlobalAlloc {
    if size < LARGE { &GlobalDlmalloc } else { &System }
}

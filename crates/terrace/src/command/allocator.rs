//! The heap, with a message and status 1 in the place of an abort when memory runs out.

use super::heap::Heap;
use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::OnceLock;

/// The file that the command works on.
pub static INPUT: OnceLock<String> = OnceLock::new();

pub struct Allocator;

#[inline(always)]
fn checked(block: *mut u8) -> *mut u8 {
    #[cold]
    fn give_up() -> ! {
        _ = writeln!(
            std::io::stderr(),
            "{}: error: there is not enough memory",
            INPUT.get().map_or("terrace", String::as_str)
        );
        std::process::exit(1)
    }
    if block.is_null() { give_up() } else { block }
}

// SAFETY: each method only passes its call on.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, here and below.
        checked(unsafe { Heap.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { Heap.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        checked(unsafe { Heap.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { Heap.dealloc(block, layout) }
    }
}

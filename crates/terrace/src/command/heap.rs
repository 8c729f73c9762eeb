//! The command's memory: blocks of a few sizes, packed densely into huge pages.
//!
//! A compile lasts milliseconds, and spends a quarter of that on page faults if its pages are small. General allocators
//! spread their sizes over so many addresses that huge pages triple their memory. Here Rust tells each block's size, so a
//! block needs no header, and all sizes can lie side by side. A freed block goes to the thread that frees it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const ALIGNMENT: usize = 16;
/// Each larger block is a mapping of its own, which the kernel can grow without a copy and take back.
const LARGEST: usize = 1 << 20;
const CLASSES: usize = class_of(LARGEST) + 1;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// How much address space is asked for at once, and how much of that a thread takes at once.
const REGION: usize = 32 << 20;
const SLICE: usize = 32 << 10;

pub struct Heap;

/// Memory that no block has had yet.
#[derive(Clone, Copy)]
struct Fresh {
    start: usize,
    end: usize,
}

struct Local {
    /// For each class, a list through the first words of its free blocks.
    free: [Cell<*mut u8>; CLASSES],
    fresh: Cell<Fresh>,
}

static SHARED: Mutex<Fresh> = Mutex::new(Fresh { start: 0, end: 0 });

thread_local! {
    static LOCAL: Local = const { Local { free: [const { Cell::new(null_mut()) }; _], fresh: Cell::new(Fresh { start: 0, end: 0 }) } };
}

/// Sizes go up by 16 bytes to 128, and then by four steps to each doubling.
#[inline(always)]
const fn class_of(size: usize) -> usize {
    let last = size - 1;
    let shift = (last | 64).ilog2() as usize - 2;
    (last >> shift) + 4 * (shift - 4)
}

#[inline]
const fn size_of_class(class: usize) -> usize {
    if class < 8 { 16 * (class + 1) } else { (class % 4 + 5) << (class / 4 + 3) }
}

#[inline(always)]
fn is_small(size: usize, layout: Layout) -> bool {
    size <= LARGEST && layout.align() <= ALIGNMENT
}

fn is_mapped(size: usize, layout: Layout) -> bool {
    size > LARGEST && layout.align() <= PAGE
}

/// Recent kernels start such a mapping at a huge page. On older ones, its two ends keep small pages.
fn whole_pages(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

fn or_null(mapping: *mut libc::c_void) -> *mut u8 {
    if mapping == libc::MAP_FAILED { null_mut() } else { mapping.cast() }
}

/// Zeros, which cost nothing until they are touched.
fn map(size: usize) -> *mut u8 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel chooses addresses that nothing has.
    or_null(unsafe { libc::mmap(null_mut(), whole_pages(size), access, kind, -1, 0) })
}

fn map_huge_pages(size: usize) -> *mut u8 {
    let memory = map(size);
    if !memory.is_null() {
        // SAFETY: the range is the new mapping, and the advice changes nothing in it.
        unsafe { libc::madvise(memory.cast(), whole_pages(size), libc::MADV_HUGEPAGE) };
    }
    memory
}

impl Fresh {
    fn take(&mut self, size: usize) -> Option<usize> {
        (self.end - self.start >= size).then(|| {
            self.start += size;
            self.start - size
        })
    }
}

fn take_shared(size: usize) -> Option<usize> {
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    shared.take(size).or_else(|| {
        let start = Some(map_huge_pages(REGION + HUGE_PAGE).expose_provenance()).filter(|&start| start != 0)?;
        let start = start.next_multiple_of(HUGE_PAGE);
        *shared = Fresh { start, end: start + REGION };
        shared.take(size)
    })
}

#[inline(never)]
fn new_block(class: usize) -> *mut u8 {
    let (size, mut fresh) = (size_of_class(class), LOCAL.with(|local| local.fresh.get()));
    let address = fresh.take(size).or_else(|| {
        if size > SLICE / 8 {
            return take_shared(size);
        }
        fresh = take_shared(SLICE).map(|start| Fresh { start, end: start + SLICE })?;
        fresh.take(size)
    });
    LOCAL.with(|local| local.fresh.set(fresh));
    std::ptr::with_exposed_provenance_mut(address.unwrap_or(0))
}

// SAFETY: a block is in one list or in use, never both. Each is as large as its class, and regions and all classes are
// multiples of `ALIGNMENT`. The caller gives the layout that a block was made with, so it returns to where it came from.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_small(layout.size(), layout) {
            return if is_mapped(layout.size(), layout) {
                map_huge_pages(layout.size())
            } else {
                // SAFETY: the caller's promises are those that the system asks for.
                unsafe { System.alloc(layout) }
            };
        }
        let class = class_of(layout.size());
        let block = LOCAL.with(|local| local.free[class].get());
        if block.is_null() {
            return new_block(class);
        }
        // SAFETY: a free block starts with the next one's address.
        LOCAL.with(|local| local.free[class].set(unsafe { block.cast::<*mut u8>().read() }));
        block
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`, whose block has that many bytes.
        unsafe {
            if !is_small(layout.size(), layout) {
                // A large table of zeros is often sparse, so it keeps small pages.
                return if is_mapped(layout.size(), layout) { map(layout.size()) } else { System.alloc_zeroed(layout) };
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if !is_small(layout.size(), layout) {
            // SAFETY: the layout says where the block came from.
            return unsafe {
                match is_mapped(layout.size(), layout) {
                    true => _ = libc::munmap(block.cast(), whole_pages(layout.size())),
                    false => System.dealloc(block, layout),
                }
            };
        }
        let next = LOCAL.with(|local| local.free[class_of(layout.size())].replace(block));
        // SAFETY: the block is no longer the caller's, and has room and alignment for a pointer.
        unsafe { block.cast::<*mut u8>().write(next) };
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new size makes a layout, and both blocks hold the bytes that are copied.
        unsafe {
            match (is_small(layout.size(), layout), is_small(size, layout)) {
                _ if is_mapped(layout.size(), layout) && is_mapped(size, layout) => {
                    let (old, new) = (whole_pages(layout.size()), whole_pages(size));
                    or_null(libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE))
                }
                (true, true) if class_of(size) == class_of(layout.size()) => block,
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_least_class_that_holds_it() {
        for size in 1..=LARGEST {
            let (class, room) = (class_of(size), size_of_class(class_of(size)));
            assert!(size <= room && room % ALIGNMENT == 0 && (class == 0 || size_of_class(class - 1) < size), "{size}");
        }
    }

    /// The test binary has this allocator too.
    #[test]
    fn blocks_keep_their_bytes_across_threads() {
        let churn = |mut blocks: Vec<Vec<u8>>, seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..3000 {
                let (number, limit) = (random.usize(..blocks.len()), 1 << random.u32(..23));
                assert!(blocks[number].iter().step_by(97).all(|&byte| byte == number as u8));
                blocks[number].resize(random.usize(..limit), number as u8);
                blocks[number].shrink_to_fit();
            }
            blocks
        };
        (0..3).fold(vec![Vec::new(); 100], |blocks, seed| {
            std::thread::spawn(move || churn(blocks, seed)).join().unwrap()
        });
    }
}

//! Gives each thread its own copy of a program's thread-local variables.

use std::alloc::{Layout, alloc, handle_alloc_error};
use std::cell::Cell;

/// The initial values of all thread-local variables of one program.
pub struct Template {
    pub start: usize,
    pub size: usize,
    pub align: usize,
}

/// What the general-dynamic model passes to `__tls_get_addr`.
#[repr(C)]
pub struct Variable {
    /// `None` for a library's variable, whose name `offset` then points to.
    template: Option<&'static Template>,
    offset: usize,
}

/// One thread's copy of one template. It outlives the thread's destructors, which may still use it.
struct Copy {
    template: &'static Template,
    start: usize,
    next: Option<&'static Copy>,
}

pub extern "C" fn address(&Variable { template, offset }: &Variable) -> usize {
    let Some(template) = template else {
        // SAFETY: the name ends with a zero, and is never freed. For a thread-local, `dlsym` gives this thread's copy.
        return unsafe { libc::dlsym(libc::RTLD_DEFAULT, offset as *const _) } as usize;
    };
    thread_local!(static COPIES: Cell<Option<&'static Copy>> = const { Cell::new(None) });
    let found =
        std::iter::successors(COPIES.get(), |copy| copy.next).find(|copy| std::ptr::eq(copy.template, template));
    let copy = found.unwrap_or_else(|| {
        let layout =
            Layout::from_size_align(template.size.max(1), template.align).expect("the layout of a loaded section");
        // SAFETY: the size is not zero, and the template is that many bytes of the loaded program.
        let start = unsafe {
            let start = alloc(layout);
            if start.is_null() {
                handle_alloc_error(layout);
            }
            start.copy_from_nonoverlapping(template.start as *const u8, template.size);
            start as usize
        };
        let copy: &Copy = Box::leak(Box::new(Copy { template, start, next: COPIES.get() }));
        COPIES.set(Some(copy));
        copy
    });
    copy.start + offset
}

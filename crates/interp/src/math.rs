//! The system's math library, whose results are those of compiled code.
//!
//! It is loaded when it is first needed. Linked in, it would slow the start of every command.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::mem::transmute;
use terrace_support::HashMap;

thread_local! {
    static FOUND: RefCell<HashMap<&'static CStr, *mut c_void>> = RefCell::default();
}

fn function(name: &'static CStr) -> Option<*mut c_void> {
    // SAFETY: the names end with zeros, and the library is never closed. A null handle stands for the whole process.
    let look_up = || unsafe { libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY), name.as_ptr()) };
    Some(FOUND.with_borrow_mut(|found| *found.entry(name).or_insert_with(look_up))).filter(|address| !address.is_null())
}

/// `name` is that of a function from a `double` to a `double`.
pub fn unary(name: &'static CStr, x: f64) -> Option<f64> {
    // SAFETY: the function has this type, and takes any number.
    Some(unsafe { transmute::<*mut c_void, extern "C" fn(f64) -> f64>(function(name)?) }(x))
}

/// `name` is that of a function from two `double`s to a `double`.
pub fn binary(name: &'static CStr, x: f64, y: f64) -> Option<f64> {
    // SAFETY: the function has this type, and takes any numbers.
    Some(unsafe { transmute::<*mut c_void, extern "C" fn(f64, f64) -> f64>(function(name)?) }(x, y))
}

//! The system's math library, whose results are those of compiled code.
//!
//! It is loaded when it is first needed. Linked in, it would slow the start of every command.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::sync::LazyLock;

fn function(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the names end with zeros, and the library is never closed.
    static LIBRARY: LazyLock<usize> =
        LazyLock::new(|| unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY) } as usize);
    // SAFETY: as above. A null handle stands for the whole process.
    Some(unsafe { libc::dlsym(*LIBRARY as *mut c_void, name.as_ptr()) }).filter(|address| !address.is_null())
}

/// `name` is that of a function from a `double` to a `double`.
pub fn unary(name: &CStr, x: f64) -> Option<f64> {
    // SAFETY: the function has this type, and takes any number.
    Some(unsafe { transmute::<*mut c_void, extern "C" fn(f64) -> f64>(function(name)?) }(x))
}

/// `name` is that of a function from two `double`s to a `double`.
pub fn binary(name: &CStr, x: f64, y: f64) -> Option<f64> {
    // SAFETY: the function has this type, and takes any numbers.
    Some(unsafe { transmute::<*mut c_void, extern "C" fn(f64, f64) -> f64>(function(name)?) }(x, y))
}

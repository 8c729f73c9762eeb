//! Finds what a program uses but does not define.

use rustc_apfloat::{Float, FloatConvert, ieee};
use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use terrace_support::{Diagnostic, Result};

#[derive(Default)]
pub struct Resolver<'a> {
    pub symbols: &'a [(&'a str, *const ())],
    given: Vec<*mut c_void>,
    /// How many of [`SYSTEM_LIBRARIES`] have been needed so far.
    loaded: usize,
}

const SYSTEM_LIBRARIES: [&CStr; 3] = [c"libm.so.6", c"libstdc++.so.6", c"libatomic.so.1"];

impl Resolver<'_> {
    /// # Safety
    ///
    /// Loading a library runs its constructors.
    pub unsafe fn new(libraries: &[PathBuf]) -> Result<Self> {
        let open = |path: &PathBuf| {
            // A bare name would be looked for only among the system's libraries.
            let name =
                CString::new(path.canonicalize().as_ref().unwrap_or(path).as_os_str().as_bytes()).unwrap_or_default();
            // SAFETY: the name ends with a zero, and `dlerror` has a message after a failure.
            unsafe {
                let handle = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
                if handle.is_null() {
                    Err(Diagnostic::invalid(format!(
                        "cannot load a library: {}",
                        CStr::from_ptr(libc::dlerror()).to_string_lossy()
                    )))
                } else {
                    Ok(handle)
                }
            }
        };
        Ok(Self { given: libraries.iter().map(open).collect::<Result<_>>()?, ..Self::default() })
    }

    pub fn find(&mut self, name: &str) -> Option<usize> {
        if let Some(symbol) = self.symbols.iter().find(|symbol| symbol.0 == name) {
            return Some(symbol.1 as usize);
        }
        let text = CString::new(name).ok()?;
        let look_in = |handle: *mut c_void| {
            // SAFETY: the name ends with a zero, and the handle is `dlopen`'s or the default.
            let address = unsafe { libc::dlsym(handle, text.as_ptr()) };
            (!address.is_null()).then_some(address as usize)
        };
        let own = || {
            linked_statically(name)
                .or_else(|| self.given.iter().copied().find_map(look_in))
                .or_else(|| crate::runner::find(name))
        };
        let mut found = own().or_else(|| look_in(libc::RTLD_DEFAULT));
        while found.is_none() {
            // SAFETY: these libraries are the system's own.
            unsafe { libc::dlopen(SYSTEM_LIBRARIES.get(self.loaded)?.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
            self.loaded += 1;
            found = look_in(libc::RTLD_DEFAULT);
        }
        found
    }
}

/// What a linker would add to the program itself.
fn linked_statically(name: &str) -> Option<usize> {
    static HANDLE: usize = 0;
    Some(match name {
        "__tls_get_addr" => crate::thread_local::address as *const (),
        "__dso_handle" => std::ptr::from_ref(&HANDLE).cast(),
        "atexit" => libc::atexit as *const (),
        "pthread_atfork" => libc::pthread_atfork as *const (),
        "__truncdfbf2" => to_bfloat as *const (),
        _ => return None,
    } as usize)
}

/// The result is in the low bits of a vector register, as a `float`'s is.
extern "C" fn to_bfloat(value: f64) -> f32 {
    let narrow: ieee::BFloat = ieee::Double::from_bits(value.to_bits().into()).convert(&mut false).value;
    f32::from_bits(narrow.to_bits() as u32)
}

//! Loads an x86-64 object file into this process and runs its `main`.
//!
//! It knows nothing of IR. A name that the object does not define is looked up in the given libraries, then among the
//! built-in functions that MLIR programs call, and then in the C and C++ libraries.

pub mod cuda;
mod image;
mod runner;
mod symbols;
mod thread_local;

pub use symbols::Resolver;

use std::ffi::{CString, c_char, c_int};
use std::path::PathBuf;
use terrace_support::{Diagnostic, Result};

/// Rust ignores `SIGPIPE`, but a C program expects to end by it.
pub fn end_by_broken_pipe() {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}

/// Writes out what the C library has buffered.
pub fn flush_streams() {
    // SAFETY: null stands for all streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// A loaded object. It stays in memory until the process ends, as its destructors and threads may need it.
pub struct Program(image::Image);

impl Program {
    /// # Safety
    ///
    /// Loading a library runs its constructors.
    pub unsafe fn load(object: &[u8], libraries: &[PathBuf]) -> Result<Self> {
        // SAFETY: the caller vouches for the libraries.
        unsafe { Self::load_with_both(object, &[], libraries) }
    }

    /// Like [`load`](Self::load), with the addresses of some names that come before the libraries' own.
    ///
    /// # Safety
    ///
    /// Loading a library runs its constructors.
    pub unsafe fn load_with_both(object: &[u8], symbols: &[(&str, *const ())], libraries: &[PathBuf]) -> Result<Self> {
        // SAFETY: the caller vouches for the libraries.
        let mut resolver = unsafe { symbols::Resolver::new(libraries) }?;
        resolver.symbols = symbols;
        image::load(object, &mut resolver).map(Self)
    }

    /// Like [`load`](Self::load), but with the addresses of some names instead of libraries. No code runs.
    pub fn load_with(object: &[u8], symbols: &[(&str, *const ())]) -> Result<Self> {
        let mut resolver = symbols::Resolver::default();
        resolver.symbols = symbols;
        image::load(object, &mut resolver).map(Self)
    }

    /// The address of a function or variable that the object exports.
    pub fn address_of(&self, name: &str) -> Option<usize> {
        self.0.exports.get(name).copied()
    }

    /// Runs the constructors and `main`, and returns its result. The destructors run when the process exits.
    ///
    /// # Safety
    ///
    /// The program's code runs in this process and can do anything. Its `main` must take what C's does, or less.
    pub unsafe fn run_main(&self, args: Vec<CString>) -> Result<c_int> {
        let main =
            self.address_of("main").ok_or_else(|| Diagnostic::invalid("there is no public function `main` to run"))?;
        // SAFETY: the caller vouches for the program.
        unsafe {
            end_by_broken_pipe();
            Ok(self.initialize(args)(main))
        }
    }

    /// Resolves the ifuncs, runs the constructors, and has the destructors run at exit. Returns a way to call a
    /// function with the arguments of C's `main`.
    ///
    /// # Safety
    ///
    /// The program's code runs in this process and can do anything, here and in what this returns.
    pub unsafe fn initialize(&self, args: Vec<CString>) -> impl Fn(usize) -> c_int {
        type Entry = unsafe extern "C" fn(c_int, *const *mut c_char, *const *mut c_char) -> c_int;
        unsafe extern "C" {
            static environ: *const *mut c_char;
        }
        let count = args.len() as c_int;
        let args = args.into_iter().map(CString::into_raw).chain([std::ptr::null_mut()]).collect::<Vec<_>>().leak();
        // SAFETY: these are addresses of the program's functions, which the caller vouches for, and of words in its data.
        unsafe {
            for &(resolver, target) in &self.0.ifuncs {
                *(target as *mut usize) = std::mem::transmute::<usize, extern "C" fn() -> usize>(resolver)();
            }
            self.0
                .destructors
                .iter()
                .for_each(|&function| _ = libc::atexit(std::mem::transmute::<usize, extern "C" fn()>(function)));
            let call =
                move |function: usize| std::mem::transmute::<usize, Entry>(function)(count, args.as_ptr(), environ);
            self.0.constructors.iter().for_each(|&function| _ = call(function));
            call
        }
    }
}

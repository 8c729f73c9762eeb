//! Launches kernels through the CUDA driver, which is loaded only when a program asks for a GPU.
//!
//! The program's larger buffers are *managed* memory, which the driver moves to whichever side uses it, so they stay on
//! the device from one kernel to the next. Any other memory is copied there and back for each launch.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use terrace_support::{Diagnostic, Result};

type Handle = *mut c_void;
const NOT_FOUND: c_int = 500;
const ATTACH_GLOBAL: c_uint = 1;
const THREADS_PER_BLOCK: u64 = 256;
const MAX_BLOCKS: u64 = 1 << 20;
/// The driver takes long over an allocation, and moves whole pages.
const LEAST_MANAGED: usize = 4096;
/// A copy keeps its address modulo this, and so its alignment.
const KEPT_ALIGNMENT: usize = 256;

struct Driver {
    library: usize,
    context: usize,
    /// The sizes of managed blocks, by address.
    managed: Mutex<BTreeMap<usize, usize>>,
    module: OnceLock<usize>,
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

/// Calls a function of the driver, and gives its status.
macro_rules! cuda {
    ($driver:expr, $name:literal $(, $argument:expr => $ty:ty)*) => {{
        // SAFETY: the name ends with a zero.
        let address = unsafe { libc::dlsym($driver.library as Handle, $name.as_ptr()) };
        // SAFETY: the types are those of CUDA's driver API, and each pointer is to what that function reads or fills.
        if address.is_null() { NOT_FOUND } else { unsafe { std::mem::transmute::<Handle, extern "C" fn($($ty),*) -> c_int>(address)($($argument),*) } }
    }};
}

impl Driver {
    fn check(&self, status: c_int, task: &str) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text: *const c_char = std::ptr::null();
        cuda!(self, c"cuGetErrorString", status => c_int, &raw mut text => *mut *const c_char);
        // SAFETY: the driver leaves null or a string of its own.
        let text = if text.is_null() { c"unknown error" } else { unsafe { CStr::from_ptr(text) } }.to_string_lossy();
        Err(Diagnostic::invalid(format!("{task}: {text} (CUDA error {status})")))
    }

    /// The running program has no way to take an error.
    fn insist(&self, status: c_int, task: &str) {
        if let Err(error) = self.check(status, task) {
            crate::flush_streams();
            eprintln!("error: {}", error.message());
            std::process::exit(1);
        }
    }

    /// Any of the program's threads may call.
    fn current() -> &'static Self {
        let driver = DRIVER.get().expect("only `open` gives out the functions that come here");
        driver.insist(cuda!(driver, c"cuCtxSetCurrent", driver.context as Handle => Handle), "cannot use the GPU");
        driver
    }

    fn blocks(&self) -> MutexGuard<'_, BTreeMap<usize, usize>> {
        self.managed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn allocate(&self, size: usize) -> usize {
        let mut address = 0;
        let status =
            cuda!(self, c"cuMemAllocManaged", &raw mut address => *mut usize, size => usize, ATTACH_GLOBAL => c_uint);
        self.insist(status, "cannot allocate memory for the GPU");
        self.blocks().insert(address, size);
        address
    }

    /// Returns whether the block was managed.
    fn free(&self, address: usize) -> bool {
        let was_managed = self.blocks().remove(&address).is_some();
        was_managed
            .then(|| self.insist(cuda!(self, c"cuMemFree_v2", address => usize), "cannot free the GPU's memory"))
            .is_some()
    }

    fn kernel(&self, code: *const c_char, name: *const c_char) -> Option<Handle> {
        let module = *self.module.get_or_init(|| {
            let mut module = 0;
            self.insist(
                cuda!(self, c"cuModuleLoadData", &raw mut module => *mut usize, code => *const c_char),
                "cannot load the kernels",
            );
            module
        });
        let mut kernel = null_mut();
        let status =
            cuda!(self, c"cuModuleGetFunction", &raw mut kernel => *mut Handle, module => usize, name => *const c_char);
        (status != NOT_FOUND).then(|| self.insist(status, "cannot find a kernel")).map(|()| kernel)
    }
}

/// Starts the first GPU. Returns what the program is to call for `malloc`, `free` and `launcher`.
pub fn open(launcher: &str) -> Result<[(&str, *const ()); 3]> {
    // SAFETY: the library is the system's own.
    let library = unsafe { libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW) } as usize;
    if library == 0 {
        return Err(Diagnostic::invalid("there is no GPU to run on: NVIDIA's driver, libcuda.so.1, is not installed"));
    }
    let (mut driver, mut device) =
        (Driver { library, context: 0, managed: Mutex::default(), module: OnceLock::new() }, 0);
    driver.check(cuda!(driver, c"cuInit", 0 => c_uint), "there is no GPU to run on")?;
    driver
        .check(cuda!(driver, c"cuDeviceGet", &raw mut device => *mut c_int, 0 => c_int), "there is no GPU to run on")?;
    let status = cuda!(driver, c"cuDevicePrimaryCtxRetain", &raw mut driver.context => *mut usize, device => c_int);
    driver.check(status, "cannot use the GPU")?;
    DRIVER.get_or_init(|| driver);
    Ok([("malloc", allocate as *const ()), ("free", free as *const ()), (launcher, launch as *const ())])
}

extern "C" fn allocate(size: usize) -> usize {
    // SAFETY: any size may be asked for.
    if size < LEAST_MANAGED { unsafe { libc::malloc(size) as usize } } else { Driver::current().allocate(size) }
}

unsafe extern "C" fn free(block: Handle) {
    if !Driver::current().free(block as usize) {
        // SAFETY: the program vouches for the block, and it is not the driver's.
        unsafe { libc::free(block) }
    }
}

/// The bytes that one of a kernel's arguments may reach, counted from where it points.
#[repr(C)]
struct Extent {
    argument: usize,
    start: isize,
    end: isize,
}

/// Runs a kernel to its end, with a thread for each of `rounds`. Returns 0 if there is no such kernel.
unsafe extern "C" fn launch(
    code: *const c_char,
    name: *const c_char,
    rounds: u64,
    arguments: *mut usize,
    argument_count: usize,
    extents: *const Extent,
    extent_count: usize,
) -> c_int {
    let driver = Driver::current();
    let Some(kernel) = driver.kernel(code, name).filter(|_| rounds > 0) else { return 0 };
    // SAFETY: the compiler makes both arrays, with a word for each argument.
    let (arguments, extents) = unsafe {
        (std::slice::from_raw_parts_mut(arguments, argument_count), std::slice::from_raw_parts(extents, extent_count))
    };
    let bytes_of = |extent: &Extent| {
        [extent.start, extent.end].map(|offset| arguments[extent.argument].wrapping_add_signed(offset))
    };
    let is_on_host = |[start, end]: [usize; 2]| {
        start < end && driver.blocks().range(..=start).next_back().is_none_or(|(address, size)| start >= address + size)
    };
    let mut on_host: Vec<_> =
        extents.iter().map(|extent| (bytes_of(extent), extent.argument)).filter(|each| is_on_host(each.0)).collect();
    on_host.sort_unstable();
    // Views that overlap share one copy.
    let mut runs: Vec<([usize; 2], Vec<usize>)> = Vec::new();
    for ([start, end], argument) in on_host {
        match runs.last_mut().filter(|run| start < run.0[1]) {
            Some(run) => (run.0[1], _) = (run.0[1].max(end), run.1.push(argument)),
            None => runs.push(([start, end], vec![argument])),
        }
    }
    let copy = |([start, end], users): ([usize; 2], Vec<usize>)| {
        let block = driver.allocate(end - start + KEPT_ALIGNMENT);
        let copy = block + start % KEPT_ALIGNMENT;
        users.into_iter().for_each(|user| arguments[user] = arguments[user].wrapping_add(copy.wrapping_sub(start)));
        // SAFETY: the program vouches for its views, and the block has room for them.
        unsafe { (copy as *mut u8).copy_from_nonoverlapping(start as *const u8, end - start) };
        (block, copy as *const u8, start as *mut u8, end - start)
    };
    let copies: Vec<_> = runs.into_iter().map(copy).collect();

    let mut places: Vec<*mut usize> = arguments.iter_mut().map(std::ptr::from_mut).collect();
    let (blocks, threads) = (rounds.div_ceil(THREADS_PER_BLOCK).min(MAX_BLOCKS) as c_uint, THREADS_PER_BLOCK as c_uint);
    let status = cuda!(driver, c"cuLaunchKernel", kernel => Handle, blocks => c_uint, 1 => c_uint, 1 => c_uint, threads => c_uint,
        1 => c_uint, 1 => c_uint, 0 => c_uint, null_mut() => Handle, places.as_mut_ptr() => *mut *mut usize, null_mut() => Handle);
    driver.insist(status, "cannot launch a kernel");
    driver.insist(cuda!(driver, c"cuCtxSynchronize"), "a kernel has failed");
    for (block, copy, home, size) in copies {
        // SAFETY: as above. What the kernel has not changed is not written, since it may be a constant.
        unsafe {
            if std::slice::from_raw_parts(copy, size) != std::slice::from_raw_parts(home, size) {
                home.copy_from_nonoverlapping(copy, size);
            }
        }
        driver.free(block);
    }
    1
}

//! The functions of MLIR's runner libraries. They write through C's `stdout`, so they stay in order with `printf`.

use rustc_apfloat::{Float, FloatConvert, ieee};
use std::ffi::{CStr, CString, c_char};
use std::time::SystemTime;

/// The start of a ranked memref's descriptor. The sizes and then the strides follow it.
#[repr(C)]
struct Descriptor<T> {
    allocated: *mut T,
    aligned: *mut T,
    offset: isize,
}

#[repr(C)]
struct Unranked<T> {
    rank: usize,
    descriptor: *const Descriptor<T>,
}

impl<T> Unranked<T> {
    /// The first element, the sizes and the strides.
    unsafe fn parts(&self) -> (*mut T, &[isize], &[isize]) {
        // SAFETY: the caller passes a descriptor of this rank.
        unsafe {
            let (sizes, strides) =
                std::slice::from_raw_parts(self.descriptor.add(1).cast(), 2 * self.rank).split_at(self.rank);
            ((*self.descriptor).aligned.wrapping_offset((*self.descriptor).offset), sizes, strides)
        }
    }
}

macro_rules! printf {
    ($($argument:expr),*) => {
        // SAFETY: each format is a literal that fits its arguments.
        _ = unsafe { libc::printf($($argument),*) }
    };
}

fn put(text: &str) {
    printf!(c"%.*s".as_ptr(), text.len() as i32, text.as_ptr());
}

trait Element: Copy {
    fn print(self);
}

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Half(u16);

#[derive(Clone, Copy)]
#[repr(transparent)]
struct BFloat(u16);

macro_rules! elements {
    ($($ty:ty: $value:ident => $print:expr;)*) => {$(
        impl Element for $ty {
            fn print(self) {
                let $value = self;
                $print;
            }
        }
    )*};
}

elements! {
    f64: value => printf!(c"%g".as_ptr(), value);
    f32: value => f64::from(value).print();
    Half: value => f64::from_bits(FloatConvert::<ieee::Double>::convert(ieee::Half::from_bits(value.0.into()), &mut false).value.to_bits() as u64).print();
    BFloat: value => f32::from_bits(u32::from(value.0) << 16).print();
    i8: value => printf!(c"%c".as_ptr(), i32::from(value));
    i16: value => put(&value.to_string());
    i32: value => put(&value.to_string());
    i64: value => put(&value.to_string());
    u64: value => put(&value.to_string());
    [f64; 2]: value => printf!(c"(%g,%g)".as_ptr(), value[0], value[1]);
    [f32; 2]: value => value.map(f64::from).print();
}

extern "C" fn print<T: Element>(value: T) {
    value.print();
}

unsafe fn print_elements<T: Element>(first: *const T, sizes: &[isize], strides: &[isize], depth: usize) {
    // SAFETY: the caller passes a valid memref, and each index is below its size.
    unsafe {
        let Some((&size, inner)) = sizes.split_first() else { return first.read_unaligned().print() };
        put("[");
        for index in 0..size {
            if index > 0 {
                put(&format!(", {}{:depth$}", if inner.is_empty() { "" } else { "\n" }, ""));
            }
            print_elements(first.offset(index * strides[0]), inner, &strides[1..], depth + 1);
        }
        put("]");
    }
}

unsafe fn print_memref<T: Element>(title: &str, memref: &Unranked<T>, has_data: bool) {
    // SAFETY: the program passes a valid memref.
    unsafe {
        let ((first, sizes, strides), Descriptor { aligned, offset, .. }) = (memref.parts(), &*memref.descriptor);
        put(&format!(
            "{title} base@ = {aligned:p} rank = {} offset = {offset} sizes = {sizes:?} strides = {strides:?}",
            sizes.len()
        ));
        if has_data {
            put(" data = \n");
            if sizes.is_empty() {
                print_elements(first, &[1], &[0], 1)
            } else {
                print_elements(first, sizes, strides, 1)
            }
            put("\n");
        }
    }
}

unsafe extern "C" fn print_by_address<T: Element, const HAS_DATA: bool>(memref: &Unranked<T>) {
    // SAFETY: the program passes a valid memref.
    unsafe { print_memref("Unranked Memref", memref, HAS_DATA) }
}

unsafe extern "C" fn print_unranked<T: Element>(rank: usize, descriptor: *const Descriptor<T>) {
    // SAFETY: the program passes a valid memref.
    unsafe { print_by_address::<T, true>(&Unranked { rank, descriptor }) }
}

unsafe extern "C" fn print_ranked<T: Element, const RANK: usize>(descriptor: *const Descriptor<T>) {
    // SAFETY: the program passes a valid memref.
    unsafe { print_memref("Memref", &Unranked { rank: RANK, descriptor }, true) }
}

unsafe extern "C" fn print_string(text: *const c_char) {
    printf!(c"%s".as_ptr(), text);
}

unsafe extern "C" fn copy_memref(size: isize, source: &Unranked<u8>, target: &Unranked<u8>) {
    // SAFETY: the program passes valid memrefs of one shape.
    unsafe {
        let [(from, sizes, from_strides), (to, _, to_strides)] =
            [source, target].map(|memref| (&*memref.descriptor, memref.parts().1, memref.parts().2));
        for mut rest in 0..sizes.iter().product() {
            let (mut from_offset, mut to_offset) = (from.offset, to.offset);
            for dim in (0..sizes.len()).rev() {
                from_offset += rest % sizes[dim] * from_strides[dim];
                to_offset += rest % sizes[dim] * to_strides[dim];
                rest /= sizes[dim];
            }
            to.aligned.offset(to_offset * size).copy_from(from.aligned.offset(from_offset * size), size as usize);
        }
    }
}

extern "C" fn clock() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

extern "C" fn nanoseconds() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64
}

extern "C" fn print_flops(flops: f64) {
    eprintln!("{:.6} GFLOPS", flops / 1e9);
}

extern "C" fn tensor_filename(number: u64) -> *const c_char {
    let name = CString::new(format!("TENSOR{number}")).unwrap_or_default();
    // SAFETY: the name ends with a zero.
    let value = unsafe { libc::getenv(name.as_ptr()) };
    if value.is_null() {
        eprintln!("error: the environment variable {} is not set", CStr::to_string_lossy(&name));
        std::process::exit(1);
    }
    value
}

extern "C" fn new_generator(seed: u64) -> Box<fastrand::Rng> {
    Box::new(fastrand::Rng::with_seed(seed))
}

extern "C" fn random_up_to(generator: &mut fastrand::Rng, largest: u64) -> u64 {
    generator.u64(..=largest)
}

extern "C" fn drop_generator(_: Box<fastrand::Rng>) {}

/// Fills a memref of rank 1 with its own indices, in random order.
unsafe extern "C" fn shuffle(descriptor: *const Descriptor<usize>, generator: &mut fastrand::Rng) {
    // SAFETY: the program passes a valid memref, whose size and stride follow its offset.
    unsafe {
        let [size, stride] = *descriptor.add(1).cast::<[isize; 2]>();
        let mut indices: Vec<usize> = (0..size as usize).collect();
        generator.shuffle(&mut indices);
        for (place, index) in (0..size).zip(indices) {
            *(*descriptor).aligned.offset((*descriptor).offset + place * stride) = index;
        }
    }
}

/// The member of the `printMemref` family for one element type, by what stands between that word and the type.
fn memref_printer<T: Element>(variant: &str, by_address: bool) -> Option<*const ()> {
    Some(match (variant, by_address) {
        ("", false) => print_unranked::<T> as *const (),
        ("", true) => print_by_address::<T, true> as *const (),
        ("Shape", true) => print_by_address::<T, false> as *const (),
        ("0d", true) => print_ranked::<T, 0> as *const (),
        ("1d", true) => print_ranked::<T, 1> as *const (),
        ("2d", true) => print_ranked::<T, 2> as *const (),
        ("3d", true) => print_ranked::<T, 3> as *const (),
        ("4d", true) => print_ranked::<T, 4> as *const (),
        _ => return None,
    })
}

pub fn find(name: &str) -> Option<usize> {
    macro_rules! printing {
        ($text:literal) => {{
            extern "C" fn print_text() {
                put($text);
            }
            print_text as *const ()
        }};
    }
    type Printer = fn(&str, bool) -> Option<*const ()>;
    const PRINTERS: [(&str, Printer); 11] = [
        ("BF16", memref_printer::<BFloat>),
        ("F16", memref_printer::<Half>),
        ("F32", memref_printer::<f32>),
        ("F64", memref_printer::<f64>),
        ("I8", memref_printer::<i8>),
        ("I16", memref_printer::<i16>),
        ("I32", memref_printer::<i32>),
        ("I64", memref_printer::<i64>),
        ("Ind", memref_printer::<u64>),
        ("C32", memref_printer::<[f32; 2]>),
        ("C64", memref_printer::<[f64; 2]>),
    ];
    let bare = name.strip_prefix("_mlir_ciface_").unwrap_or(name);
    Some(match bare {
        "printF32" => print::<f32> as *const (),
        "printF64" => print::<f64> as *const (),
        "printF16" => print::<Half> as *const (),
        "printBF16" => print::<BFloat> as *const (),
        "printI64" => print::<i64> as *const (),
        "printU64" => print::<u64> as *const (),
        "printString" => print_string as *const (),
        "printOpen" => printing!("( "),
        "printClose" => printing!(" )"),
        "printComma" => printing!(", "),
        "printNewline" => printing!("\n"),
        "printFlops" => print_flops as *const (),
        "rtclock" => clock as *const (),
        "nanoTime" => nanoseconds as *const (),
        "getTensorFilename" => tensor_filename as *const (),
        "rtsrand" => new_generator as *const (),
        "rtrand" => random_up_to as *const (),
        "rtdrand" => drop_generator as *const (),
        "shuffle" if bare != name => shuffle as *const (),
        "memrefCopy" => copy_memref as *const (),
        _ => PRINTERS.iter().find_map(|(suffix, printer)| {
            printer(bare.strip_prefix("printMemref")?.strip_suffix(suffix)?, bare != name)
        })?,
    } as usize)
}

//! Compiling a module into this process.

use super::{Module, Signature, Type, misuse};
use crate::opt::{self, Level};
use crate::{PassTimer, Result, ir, jit};
use std::collections::HashMap;

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that C passes as IR passes its [`TYPE`](Self::TYPE).
pub trait CType: sealed::Sealed {
    const TYPE: Type;
}

macro_rules! c_types {
    ($($ir:ident: $($rust:ty),*;)*) => {$($(
        impl sealed::Sealed for $rust {}
        impl CType for $rust {
            const TYPE: Type = Type::$ir;
        }
    )*)*};
}

c_types!(VOID: (); I8: i8, u8; I16: i16, u16; I32: i32, u32; I64: i64, u64, isize, usize; F32: f32; F64: f64;);

impl<T> sealed::Sealed for *const T {}
impl<T> CType for *const T {
    const TYPE: Type = Type::PTR;
}

impl<T> sealed::Sealed for *mut T {}
impl<T> CType for *mut T {
    const TYPE: Type = Type::PTR;
}

/// An `unsafe extern "C" fn` with up to eight parameters, all of whose types are [`CType`]s.
pub trait CFunction: sealed::Sealed + Copy {
    fn signature() -> Signature;
}

macro_rules! c_functions {
    ($($first:ident $($rest:ident)*)?) => {
        impl<R: CType $(, $first: CType $(, $rest: CType)*)?> sealed::Sealed for unsafe extern "C" fn($($first $(, $rest)*)?) -> R {}
        impl<R: CType $(, $first: CType $(, $rest: CType)*)?> CFunction for unsafe extern "C" fn($($first $(, $rest)*)?) -> R {
            fn signature() -> Signature {
                Signature::new(R::TYPE, &[$($first::TYPE $(, $rest::TYPE)*)?])
            }
        }
        $(c_functions!($($rest)*);)?
    };
}

c_functions!(A B C D E F G H);

/// A module's code in this process. It stays there until the process ends, so its functions never dangle.
pub struct Jit {
    program: jit::Program,
    /// Those of the functions that follow the C convention.
    signatures: HashMap<String, Signature>,
}

impl Module {
    /// Optimizes and compiles the module for this process, and runs none of its code.
    ///
    /// A name that it only declares is looked up in the process, and in the C, math and C++ libraries.
    ///
    /// ```
    /// use terrace::{Level, Module};
    ///
    /// let jit = Module::parse("define i64 @square(i64 %x) {\n  %y = mul i64 %x, %x\n  ret i64 %y\n}")?.jit(Level::O2)?;
    /// let square = jit.function::<unsafe extern "C" fn(i64) -> i64>("square")?;
    /// // SAFETY: the function only multiplies.
    /// assert_eq!(unsafe { square(12) }, 144);
    /// assert!(jit.function::<unsafe extern "C" fn(f64) -> f64>("square").is_err());
    /// # Ok::<(), terrace::Diagnostic>(())
    /// ```
    pub fn jit(self, level: Level) -> Result<Jit> {
        self.jit_with(level, &[])
    }

    /// Like [`jit`](Self::jit), but names are first looked up in `symbols`: your own `extern "C"` functions and data,
    /// or [addresses](Jit::address) in earlier modules.
    pub fn jit_with(mut self, level: Level, symbols: &[(&str, *const ())]) -> Result<Jit> {
        if !cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            return Err(crate::Diagnostic::unsupported("running code on a machine other than x86-64 Linux"));
        }
        let signature = |id: ir::GlobalId| {
            let global = self.ir.global(id);
            let is_by_value = |set: &ir::AttrSetId| self.ir.attr_set(*set).has(ir::Attr::ByVal);
            let is_plain = global.as_function().is_none_or(|info| info.call_conv == ir::CallConv::C)
                && !self.ir.attr_list(global.attrs).params.iter().any(is_by_value);
            let ty = (is_plain && global.value_type.is_function()).then(|| self.ir.function_type(global.value_type))?;
            let params = ty.params.iter().map(|&param| self.wrap_type(param)).collect();
            let name = String::from_utf8_lossy(self.ir.global_name(id)).into_owned();
            Some((name, Signature { result: self.wrap_type(ty.result), params, variadic: ty.variadic }))
        };
        let signatures = self.ir.globals().into_iter().filter_map(signature).collect();
        let object = crate::compile_for_jit(
            &mut self.ir,
            &opt::Options::new(opt::Pipeline::Level(level), &PassTimer::default()),
            level,
        )?;
        Ok(Jit { program: jit::Program::load_with(&object, symbols)?, signatures })
    }
}

impl Jit {
    /// The function with this name, if it has the type `F`. Calling it is unsafe, since its code can do anything.
    pub fn function<F: CFunction>(&self, name: &str) -> Result<F> {
        let address = self.address(name)?;
        let shown = |signature: &Signature| {
            let params: Vec<_> =
                signature.params.iter().map(Type::to_string).chain(signature.variadic.then(|| "...".into())).collect();
            format!("{} ({})", signature.result, params.join(", "))
        };
        match self.signatures.get(name) {
            // SAFETY: `F` is a pointer to a function, and the address is that of one with its signature.
            Some(actual) if *actual == F::signature() => Ok(unsafe { std::mem::transmute_copy(&address) }),
            Some(actual) => {
                misuse(format!("`{name}` has the type `{}`, not `{}`", shown(actual), shown(&F::signature())))
            }
            None => misuse(format!("`{name}` is no function that Rust can call")),
        }
    }

    /// The address of a function or variable that is not internal.
    pub fn address(&self, name: &str) -> Result<*const ()> {
        let address = self.program.address_of(name).filter(|&address| address != 0);
        address
            .map_or_else(|| misuse(format!("the module does not export `{name}`")), |address| Ok(address as *const ()))
    }

    /// Resolves the module's ifuncs and runs its constructors, if it has any. Its destructors run when the process exits.
    ///
    /// # Safety
    ///
    /// That code can do anything.
    pub unsafe fn initialize(&self) {
        // SAFETY: the caller vouches for the code.
        _ = unsafe { self.program.initialize(Vec::new()) };
    }
}

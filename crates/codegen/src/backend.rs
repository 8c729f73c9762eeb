//! What a target is to the driver. It assumes no object format, registers or frames.

use crate::module::SectionOptions;
use std::sync::{Mutex, PoisonError};
use terrace_ir::{DataLayout, Function, GlobalId, Module, Op, Type};
use terrace_support::{Diagnostic, HashMap, PassTimer, Result};
use terrace_target::{Processor, Target};

pub use terrace_mc::Format;

/// One target. It is a `static`, so that having it costs nothing at start-up.
pub struct Backend {
    /// What `--target` calls it.
    pub name: &'static str,
    /// The triple that the name stands for.
    pub triple: &'static str,
    /// The data layout of a module that leaves it unstated.
    pub data_layout: &'static str,
    /// Whether it makes the code for a triple.
    pub serves: fn(triple: &[u8]) -> bool,
    /// What the optimizer may ask of it.
    pub costs: &'static dyn Target,
    /// The processor that a name such as `native` stands for, or an error that lists the known ones.
    pub cpu_named: fn(&str) -> Result<&str>,
    /// Whether `-mattr` may name this feature.
    pub has_feature: fn(&str) -> bool,
    /// Whether it writes [`Format::Assembly`].
    pub has_assembly: bool,
    /// The vectors and caches of the named processor, or of the least that the target supports.
    pub processor: fn(Option<&str>) -> Result<Processor>,
    /// What to call a [`Low::Target`](crate::Low::Target) operation.
    pub operation_name: fn(Op) -> String,
    /// Starts on a module that [`Backend::start`] has checked.
    pub compiler: for<'a> fn(&mut Module, Options<'a>) -> Result<Box<dyn Compiler + 'a>>,
}

pub type AfterStage<'a> = &'a (dyn Fn(&Module, &Function, &str) -> Result<()> + Sync);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub format: Format,
    pub sections: SectionOptions,
    /// Without this, every function is compiled as if it were `optnone`.
    pub optimize: bool,
    /// Runs the code generator's checks of its own work, which are slow.
    pub check: bool,
    pub timer: &'a PassTimer,
    /// Sees each function after `prepare` and after `legalize`.
    pub after_stage: Option<AfterStage<'a>>,
}

impl Options<'_> {
    pub fn observe(&self, module: &Module, function: &Function, stage: &str) -> Result<()> {
        self.after_stage.map_or(Ok(()), |observe| observe(module, function, stage))
    }
}

/// Compiles one module: each function on any thread and in any order, then the file.
pub trait Compiler: Sync {
    /// The driver adds the function's name to an error.
    fn compile_function(&self, module: &Module, function: Function) -> Result<()>;

    /// The bytes of the object file or assembly text.
    fn finish(self: Box<Self>, module: &Module) -> Result<Vec<u8>>;
}

/// The code of each function, as threads finish them.
pub struct Bodies<T>(Mutex<HashMap<GlobalId, T>>);

impl<T> Default for Bodies<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Bodies<T> {
    pub fn add(&self, function: GlobalId, body: T) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(function, body);
    }

    pub fn into_map(self) -> HashMap<GlobalId, T> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backend {
    /// A module without a data layout gets this target's.
    pub fn start<'a>(&self, module: &mut Module, options: Options<'a>) -> Result<Box<dyn Compiler + 'a>> {
        if options.format == Format::Assembly && !self.has_assembly {
            let name = self.name;
            return Err(Diagnostic::unsupported(format!(
                "assembly text for {name} (`llvm-objdump -d` shows an object)"
            )));
        }
        let own = DataLayout::parse(self.data_layout).expect("the target's own layout");
        let shape = |module: &Module| (module.layout.big_endian, module.scalar_bits(Type::PTR));
        let given = shape(module);
        let stated = std::mem::replace(&mut module.layout, own);
        if module.str(module.layout_text).is_empty() {
            module.layout_text = module.intern(self.data_layout.as_bytes());
        } else {
            let fits = shape(module) == given;
            module.layout = stated;
            if !fits {
                return Err(Diagnostic::invalid(format!("the module's data layout is not that of {}", self.name)));
            }
        }
        (self.compiler)(module, options)
    }
}

/// Whether `triple` is for one of `architectures`, on a system with ELF objects and 64-bit pointers.
pub fn is_elf_triple(triple: &[u8], architectures: &[&str]) -> bool {
    let is_foreign = |part: &[u8]| {
        ["apple", "windows", "darwin", "macos", "ios", "uefi"].iter().any(|name| part.starts_with(name.as_bytes()))
            || part.ends_with(b"x32")
            || part.ends_with(b"ilp32")
    };
    let mut parts = triple.split(|&byte| byte == b'-');
    parts.next().is_some_and(|first| architectures.iter().any(|name| name.as_bytes() == first))
        && !parts.any(is_foreign)
}

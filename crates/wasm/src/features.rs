//! The proposals that code may use.

use terrace_ir::{AttrPlace, AttrSet, Module};
use terrace_support::{Diagnostic, HashSet, Result};

macro_rules! features {
    ($($name:ident $text:literal $bit:literal),* $(,)?) => {
        bitflags::bitflags! {
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub struct Features: u32 { $(const $name = 1 << $bit;)* }
        }
        const NAMES: &[(Features, &str)] = &[$((Features::$name, $text),)*];
    };
}

features! {
    ATOMICS "atomics" 0, BULK_MEMORY "bulk-memory" 1, COPY_AND_FILL "bulk-memory-opt" 2,
    OVERLONG_TABLES "call-indirect-overlong" 3, EXCEPTIONS "exception-handling" 4, EXTENDED_CONST "extended-const" 5,
    MULTIVALUE "multivalue" 6, MUTABLE_GLOBALS "mutable-globals" 7, SATURATING "nontrapping-fptoint" 8,
    REFERENCES "reference-types" 9, RELAXED_SIMD "relaxed-simd" 10, SIGN_EXTENSION "sign-ext" 11, SIMD "simd128" 12,
    TAIL_CALL "tail-call" 13,
}

/// Those that LLVM knows too, and that Terrace makes no use of.
const UNUSED: [&str; 4] = ["fp16", "gc", "multimemory", "wide-arithmetic"];

pub fn exists(name: &str) -> bool {
    NAMES.iter().any(|row| row.1 == name) || UNUSED.contains(&name)
}

impl Features {
    pub fn of_cpu(name: &[u8]) -> Result<Self> {
        let common = Self::COPY_AND_FILL
            | Self::OVERLONG_TABLES
            | Self::MULTIVALUE
            | Self::MUTABLE_GLOBALS
            | Self::SATURATING
            | Self::SIGN_EXTENSION;
        match name {
            b"mvp" => Ok(Self::empty()),
            b"lime1" => Ok(common | Self::EXTENDED_CONST),
            b"generic" | b"" => Ok(common | Self::BULK_MEMORY | Self::REFERENCES),
            b"bleeding-edge" => Ok(Self::all()),
            _ => Err(Diagnostic::invalid(format!(
                "`{}` is not a WebAssembly processor: expected `generic`, `lime1` or `mvp`",
                name.escape_ascii()
            ))),
        }
    }

    pub fn of_function(module: &Module, attrs: &AttrSet) -> Result<Self> {
        let mut features = Self::of_cpu(attrs.text(module, "target-cpu").unwrap_or_default())?;
        for change in attrs.features(module) {
            let Some((&sign, name)) = change.split_first() else { continue };
            let Some(&(feature, _)) = NAMES.iter().find(|row| row.1.as_bytes() == name) else { continue };
            features.set(feature, sign == b'+');
        }
        for (feature, implied) in [(Self::BULK_MEMORY, Self::COPY_AND_FILL), (Self::RELAXED_SIMD, Self::SIMD)] {
            features |= if features.contains(feature) { implied } else { Self::empty() };
        }
        Ok(features)
    }

    /// An engine takes or refuses a module whole, so what one function may use, all may.
    pub fn of_module(module: &Module) -> Result<Self> {
        let lists: HashSet<_> = module.defined_functions().into_iter().map(|id| module.global(id).attrs).collect();
        let mut features = Self::empty();
        for list in lists {
            let attrs = module.attrs(list, AttrPlace::Function);
            terrace_codegen::refusals::check_function(module, attrs)?;
            features |= Self::of_function(module, attrs)?;
        }
        match features.contains(Self::ATOMICS) {
            true => Err(Diagnostic::unsupported("WebAssembly threads (the feature `atomics`)")),
            false => Ok(features),
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        NAMES.iter().filter(move |row| self.contains(row.0)).map(|row| row.1)
    }
}

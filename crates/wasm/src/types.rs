//! WebAssembly's types, and the signature that a function of the IR has.

use crate::lower::Lowering;
use terrace_codegen::legalize::leaf_types;
use terrace_ir::{AttrPlace, GlobalId, GlobalKind, Module, Type};
use terrace_support::{Diagnostic, Interner, Result, SmallVec, id};
use wasm_encoder::ValType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    I32,
    I64,
    F32,
    F64,
    V128,
}

impl Kind {
    pub const ALL: [Kind; 5] = [Kind::I32, Kind::I64, Kind::F32, Kind::F64, Kind::V128];

    /// What holds a value of a legal type. A 16-bit float is held as its bits.
    #[inline]
    pub fn of(ty: Type) -> Result<Kind> {
        Ok(match ty {
            Type::I32 | Type::PTR | Type::I1 | Type::I8 | Type::I16 | Type::HALF | Type::BFLOAT => Kind::I32,
            Type::I64 => Kind::I64,
            Type::F32 => Kind::F32,
            Type::F64 => Kind::F64,
            _ if ty.is_vector() => Kind::V128,
            _ => return Err(Diagnostic::unsupported(format!("the type `{ty}` in WebAssembly"))),
        })
    }
}

impl From<Kind> for ValType {
    fn from(kind: Kind) -> Self {
        [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128][kind as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: SmallVec<[Kind; 16]>,
    pub result: Option<Kind>,
}

id!(
    /// Its number depends on thread timing, so the object has numbers of its own.
    pub SignatureId, "signature"
);
pub type Signatures = Interner<SignatureId, Signature>;

impl Signature {
    /// A result of several values goes through a pointer in front, and variable arguments through one at the end.
    pub fn of(module: &Module, lowering: &Lowering, function_type: Type) -> Result<Self> {
        let leaves = |ty: Type| -> Result<SmallVec<[Kind; 16]>> {
            match ty {
                Type::VOID => Ok(SmallVec::new()),
                Type::I32 | Type::PTR | Type::I64 | Type::F64 => Ok([Kind::of(ty)?].into_iter().collect()),
                _ => leaf_types(module, lowering, ty)?.into_iter().map(Kind::of).collect(),
            }
        };
        let (function, mut signature) = (module.function_type(function_type), Self::default());
        match *leaves(function.result)? {
            [] => {}
            [only] => signature.result = Some(only),
            _ => signature.params.push(Kind::I32),
        }
        for &param in &function.params {
            signature.params.extend(leaves(param)?);
        }
        signature.params.extend(function.variadic.then_some(Kind::I32));
        Ok(signature)
    }
}

/// The function or variable behind any aliases, and the offset into it.
pub fn behind_aliases(module: &Module, mut global: GlobalId) -> (GlobalId, i64) {
    let mut total = 0i64;
    while let GlobalKind::Alias(aliasee) = module.global(global).kind
        && let (base, offset) = module.split_offset(aliasee)
        && let Some(next) = base.as_global()
    {
        (global, total) = (next, total.wrapping_add(offset));
    }
    (global, total)
}

pub fn is_function(module: &Module, global: GlobalId) -> bool {
    module.global(behind_aliases(module, global).0).as_function().is_some()
}

/// Whether this is C's `int f();`, whose signature only its calls tell.
pub fn lacks_prototype(module: &Module, function: GlobalId) -> bool {
    let global = module.global(function);
    global.is_declaration()
        && module.function_type(global.value_type).variadic
        && module.attrs(global.attrs, AttrPlace::Function).text(module, "no-prototype").is_some()
}

//! Where AAPCS64 puts arguments and results.
//!
//! A front end passes a homogeneous aggregate, or a small struct, as an array. Its elements go in consecutive registers,
//! or else all on the stack as they lie in memory, after which no later argument takes a register of their kind.

use crate::registers::{v, x};
use terrace_codegen::native::{ArgPlace, Arguments, Convention, either_has, is_general, original_type, size_of};
use terrace_ir::{Attr, AttrSet, CallConv, Module, Type};
use terrace_machine::{Reg, RegSet};
use terrace_support::{Diagnostic, Result, SmallVec};

/// How many registers of each kind hold arguments, and results.
pub const ARGUMENT_REGISTERS: u32 = 8;
pub const RESULT_POINTER: Reg = x(8);
const STATIC_CHAIN: Reg = x(15);

/// The registers that a function of this convention keeps, beyond those that all keep. Callers do not count on them.
pub fn also_preserved(call_conv: CallConv) -> RegSet {
    if call_conv == CallConv::PRESERVE_MOST { RegSet(0xFE00) } else { RegSet::EMPTY }
}

pub struct Aapcs;

/// For a type whose leaves stay together: how many they are, and the bytes of each in memory.
fn group(module: &Module, ty: Type) -> Option<(u32, u32)> {
    match ty {
        Type::I128 => Some((2, 8)),
        _ if ty.is_array() => {
            let (count, size) = group(module, module.array_type(ty).element)?;
            Some((count.checked_mul(module.element_count(ty).try_into().ok()?)?, size))
        }
        _ if ty.is_aggregate() || module.alloc_size(ty) > 16 || ty.is_int() && ty.width() > 64 => None,
        _ if ty.is_vector() => Some((1, module.alloc_size(ty) as u32))
            .filter(|_| ty.lanes() > 1 || ty.width() == 64)
            .filter(|_| matches!(module.scalar_bits(ty), 8 | 16 | 32 | 64)),
        _ => Some((1, module.alloc_size(ty) as u32)),
    }
}

impl Convention for Aapcs {
    #[inline]
    fn start(arguments: &mut Arguments) -> Result<()> {
        match arguments.call_conv {
            CallConv::C | CallConv::FAST | CallConv::COLD | CallConv::PRESERVE_MOST => Ok(()),
            other => Err(Diagnostic::unsupported(format!("the calling convention `{other}`"))),
        }
    }

    #[inline]
    fn place(arguments: &mut Arguments, module: &Module, ty: Type, attrs: [&AttrSet; 2]) -> Result<ArgPlace> {
        if let Some(place) = arguments.reserve_object(module, attrs) {
            return place;
        } else if either_has(attrs, Attr::StructRet) {
            return Ok(ArgPlace::Reg(RESULT_POINTER));
        } else if either_has(attrs, Attr::Nest) {
            return Ok(ArgPlace::Reg(STATIC_CHAIN));
        }
        let whole = original_type(attrs);
        let (count, size) = whole.and_then(|whole| group(module, whole)).unwrap_or((1, size_of(module, ty).into()));
        let (taken, register): (_, fn(u32) -> Reg) =
            if is_general(ty) { (&mut arguments.general_count, x) } else { (&mut arguments.vector_count, v) };
        if whole == Some(Type::I128) {
            *taken = taken.next_multiple_of(2);
        }
        if count <= ARGUMENT_REGISTERS - *taken {
            *taken += 1;
            return Ok(ArgPlace::Reg(register(*taken - 1)));
        }
        *taken = ARGUMENT_REGISTERS;
        let stated = attrs[0].int(Attr::AlignStack).or(attrs[1].int(Attr::AlignStack));
        let natural = whole.map_or(size.into(), |whole| module.abi_align(whole).bytes());
        arguments.reserve_parts(count, size, stated.unwrap_or(natural).min(16) as u32)
    }

    #[inline]
    fn result_registers(parts: &[Type]) -> Option<SmallVec<[Reg; 4]>> {
        let [mut general, mut vectors] = [0..ARGUMENT_REGISTERS, 0..ARGUMENT_REGISTERS];
        parts.iter().map(|&ty| if is_general(ty) { general.next().map(x) } else { vectors.next().map(v) }).collect()
    }
}

//! Where the System V ABI puts arguments and results, once a front end has reduced them to scalars and vectors.

use crate::registers::*;
use terrace_codegen::native::{ArgPlace, Arguments, Convention, either_has, original_type};
use terrace_ir::{Attr, AttrSet, CallConv, Module, Type};
use terrace_machine::{Reg, RegSet};
use terrace_support::{Diagnostic, Result, SmallVec};

pub const GENERAL_ARGS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const WIN64_ARGS: [Reg; 4] = [RCX, RDX, R8, R9];
pub const VECTOR_ARGS: u32 = 8;

/// The registers that a function of this convention keeps, beyond those that all keep. Callers do not count on them.
pub fn also_preserved(call_conv: CallConv) -> RegSet {
    let scratch = GENERAL - CALLEE_SAVED;
    match call_conv {
        CallConv::WIN64 => {
            RegSet::of(&[RSI, RDI]) | (6..16).fold(RegSet::EMPTY, |all, number| all | xmm(number).into())
        }
        CallConv::PRESERVE_MOST => scratch - R11.into(),
        CallConv::PRESERVE_ALL => (scratch - R11.into()) | VECTOR,
        CallConv::COLD => (scratch - RAX.into()) | VECTOR,
        _ => RegSet::EMPTY,
    }
}

pub struct SystemV;

impl Convention for SystemV {
    #[inline]
    fn start(arguments: &mut Arguments) -> Result<()> {
        match arguments.call_conv {
            CallConv::C
            | CallConv::FAST
            | CallConv::X86_64_SYSV
            | CallConv::COLD
            | CallConv::PRESERVE_MOST
            | CallConv::PRESERVE_ALL => {}
            CallConv::WIN64 => arguments.stack_size = 8 * WIN64_ARGS.len() as u32,
            other => return Err(Diagnostic::unsupported(format!("the calling convention `{other}`"))),
        }
        Ok(())
    }

    #[inline]
    fn place(arguments: &mut Arguments, module: &Module, ty: Type, attrs: [&AttrSet; 2]) -> Result<ArgPlace> {
        let size = u32::from(size_of(module, ty)).next_power_of_two().max(8);
        // An `i128` is wholly in registers or wholly on the stack.
        let is_pair = ty == Type::I64 && original_type(attrs) == Some(Type::I128);
        // Each argument has one position, whatever its kind: four in registers, with room on the stack for those too.
        Ok(if arguments.call_conv == CallConv::WIN64 {
            if size > 8 || is_pair || either_has(attrs, Attr::ByVal) {
                return Err(Diagnostic::unsupported(
                    "a `win64cc` argument of more than 8 bytes that is not passed by a pointer",
                ));
            }
            match WIN64_ARGS.get(arguments.places.len()) {
                Some(&reg) => ArgPlace::Reg(if is_general(ty) { reg } else { xmm(arguments.places.len() as u32) }),
                None => ArgPlace::Stack(arguments.reserve(8, 8)?),
            }
        } else if let Some(place) = arguments.reserve_object(module, attrs) {
            place?
        } else if either_has(attrs, Attr::Nest) {
            ArgPlace::Reg(R10)
        } else if is_general(ty) && arguments.general_count + u32::from(is_pair) < GENERAL_ARGS.len() as u32 {
            arguments.general_count += 1;
            ArgPlace::Reg(GENERAL_ARGS[arguments.general_count as usize - 1])
        } else if !is_general(ty)
            && ty != Type::X86_FP80
            && arguments.vector_count < VECTOR_ARGS
            // As with LLVM, a variadic function takes no vector wider than `xmm` in a register, not even a named one.
            && (!arguments.is_variadic || size <= 16)
        {
            arguments.vector_count += 1;
            ArgPlace::Reg(xmm(arguments.vector_count - 1))
        } else {
            arguments.reserve_parts(1 + u32::from(is_pair), size, if is_pair { 16 } else { size })?
        })
    }

    /// Past the ABI's two of each kind come those that LLVM adds, which its objects rely on for the results of Rust
    /// functions.
    #[inline]
    fn result_registers(parts: &[Type]) -> Option<SmallVec<[Reg; 4]>> {
        let (mut general, mut vectors, mut x87) = ([RAX, RDX, RCX].into_iter(), 0..4, 0..2);
        let place = |&ty: &Type| match ty {
            _ if is_general(ty) => general.next(),
            Type::X86_FP80 => x87.next().map(st),
            _ => vectors.next().filter(|&number| number < 2 || ty.is_vector()).map(xmm),
        };
        let (mut regs, mut place) = (SmallVec::new(), place);
        parts.iter().try_for_each(|ty| place(ty).map(|reg| regs.push(reg)))?;
        Some(regs)
    }
}

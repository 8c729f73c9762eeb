//! Where the System V ABI puts arguments and results, once a front end has reduced them to scalars and vectors.

use crate::registers::*;
use terrace_ir::{Attr, AttrSet, CallConv, Module, Type};
use terrace_machine::{Reg, RegSet};
use terrace_support::{Diagnostic, Result, SmallVec};

pub const GENERAL_ARGS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const WIN64_ARGS: [Reg; 4] = [RCX, RDX, R8, R9];
pub const VECTOR_ARGS: u32 = 8;

/// Offsets count from the stack pointer at the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgPlace {
    Reg(Reg),
    Stack(u32),
    /// The argument points to an object, of which this many bytes are copied to the stack.
    Copied {
        offset: u32,
        size: u32,
    },
}

/// Places one call's arguments, in order.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    pub places: SmallVec<[ArgPlace; 8]>,
    pub general_count: u32,
    pub vector_count: u32,
    pub stack_size: u32,
    pub stack_align: u32,
    /// The next argument is the upper half of one that went to the stack.
    follows_to_stack: bool,
    /// As with LLVM, a variadic function takes no vector wider than `xmm` in a register, not even a named one.
    is_variadic: bool,
    /// Each argument has one position, whatever its kind: four in registers, with room on the stack for those too.
    pub is_win64: bool,
}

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

impl Arguments {
    pub fn new(call_conv: CallConv, signature: &terrace_ir::FunctionType) -> Result<Self> {
        match call_conv {
            CallConv::C
            | CallConv::FAST
            | CallConv::X86_64_SYSV
            | CallConv::COLD
            | CallConv::PRESERVE_MOST
            | CallConv::PRESERVE_ALL => Ok(Self { is_variadic: signature.variadic, ..Self::default() }),
            CallConv::WIN64 => Ok(Self { is_win64: true, stack_size: 8 * WIN64_ARGS.len() as u32, ..Self::default() }),
            CallConv(number) => Err(Diagnostic::unsupported(format!("the calling convention `cc {number}`"))),
        }
    }

    /// `attrs` are those on the call and on the callee.
    pub fn add(&mut self, module: &Module, ty: Type, attrs: [&AttrSet; 2]) -> Result<()> {
        let has = |attr| attrs[0].has(attr) || attrs[1].has(attr);
        let foreign = [Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::SwiftSelf, Attr::SwiftAsync];
        if let Some(attr) = foreign.into_iter().find(|&attr| has(attr)) {
            return Err(Diagnostic::unsupported(format!("a `{}` argument", attr.keyword())));
        }
        let size = u32::from(size_of(module, ty)).next_power_of_two().max(8);
        let is_pair = ty == Type::I64 && has(Attr::AlignStack);
        let place = if self.is_win64 {
            if size > 8 || is_pair || has(Attr::ByVal) {
                return Err(Diagnostic::unsupported(
                    "a `win64cc` argument of more than 8 bytes that is not passed by a pointer",
                ));
            }
            match WIN64_ARGS.get(self.places.len()) {
                Some(&reg) => ArgPlace::Reg(if is_general(ty) { reg } else { xmm(self.places.len() as u32) }),
                None => ArgPlace::Stack(self.reserve(8, 8)?),
            }
        } else if let Some(object) = attrs[0].ty(Attr::ByVal).or(attrs[1].ty(Attr::ByVal)) {
            let align = attrs[0].align().or(attrs[1].align()).unwrap_or_else(|| module.abi_align(object));
            let size = u32::try_from(module.alloc_size(object)).unwrap_or(u32::MAX);
            ArgPlace::Copied { offset: self.reserve(size, align.bytes().min(1 << 30) as u32)?, size }
        } else if has(Attr::Nest) {
            ArgPlace::Reg(R10)
        } else if is_general(ty)
            && !self.follows_to_stack
            && self.general_count + u32::from(is_pair) < GENERAL_ARGS.len() as u32
        {
            self.general_count += 1;
            ArgPlace::Reg(GENERAL_ARGS[self.general_count as usize - 1])
        } else if !is_general(ty)
            && ty != Type::X86_FP80
            && self.vector_count < VECTOR_ARGS
            && (!self.is_variadic || size <= 16)
        {
            self.vector_count += 1;
            ArgPlace::Reg(xmm(self.vector_count - 1))
        } else {
            self.follows_to_stack = is_pair;
            ArgPlace::Stack(self.reserve(size, if is_pair { 16 } else { size })?)
        };
        self.places.push(place);
        Ok(())
    }

    fn reserve(&mut self, size: u32, align: u32) -> Result<u32> {
        let offset = self.stack_size.next_multiple_of(align.max(8));
        let end = offset.checked_add(size).filter(|&end| end < 1 << 30);
        self.stack_size =
            end.ok_or_else(|| Diagnostic::unsupported("more than 1 GiB of arguments"))?.next_multiple_of(8);
        self.stack_align = self.stack_align.max(align);
        Ok(offset)
    }
}

/// The register of each part of a result; `None` if they do not all fit. Past the ABI's two of each kind come those
/// that LLVM adds, which its objects rely on for the results of Rust functions.
#[inline]
pub fn result_registers(parts: &[Type]) -> Option<SmallVec<[Reg; 4]>> {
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

//! Vector instructions as operations in the IR, so that lowering can choose them without handling registers.

use terrace_codegen::Low;
use terrace_ir::{Builder, Op, Operands, Type, Value};
use terrace_x86_asm::Mnemonic;

bitflags::bitflags! {
    /// How an instruction takes its operands. With none of these, it writes a new register and reads the rest.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Form: u16 {
        /// The SSE form overwrites its first operand; the AVX form does not.
        const DESTRUCTIVE = 1;
        const COMMUTATIVE = 1 << 1 | Self::DESTRUCTIVE.bits();
        /// Every form overwrites its first operand.
        const TIED = 1 << 2;
        /// The last operand is an 8-bit immediate.
        const IMMEDIATE = 1 << 3;
        /// It means something else with a memory operand.
        const NO_FOLD = 1 << 4;
        /// It works on whole registers, though its operands may be scalars.
        const WHOLE = 1 << 5;
        /// It reads only part of a vector operand, as much as it would read from memory.
        const PARTIAL = 1 << 6;
        /// The last operand, but for an immediate, is a write mask.
        const MASKED = 1 << 7;
        /// The lanes that its mask leaves out become zero.
        const ZEROING = 1 << 8;
        /// A masked access of memory, with the operands of [`Low::MaskedAccess`].
        const ACCESS = 1 << 9;
        /// The `231` form of a fused multiply-add, for which another may stand.
        const FUSED = 1 << 10 | Self::TIED.bits();
    }
}

/// An instruction by its SSE mnemonic, or by its AVX one if it has no other.
#[derive(Clone, Copy, Debug)]
pub struct Sse(pub Mnemonic, pub Form);

impl Sse {
    pub fn of(op: Op) -> Sse {
        Sse(Mnemonic(op.extra as u16), Form::from_bits_retain((op.extra >> 16) as u16))
    }

    pub fn op(self, ty: Type) -> Op {
        Low::Target.op(ty, u32::from(self.0.0) | u32::from(self.1.bits()) << 16)
    }

    pub fn build(self, b: &mut Builder, ty: Type, operands: &[Value]) -> Value {
        b.emit(self.op(ty), operands).into()
    }

    pub fn build_with(self, b: &mut Builder, ty: Type, operands: &[Value], immediate: u32) -> Value {
        let operands: Operands = operands.iter().copied().chain([b.module.int(Type::I32, immediate.into())]).collect();
        Sse(self.0, self.1 | Form::IMMEDIATE).build(b, ty, &operands)
    }
}

pub const fn unary(mnemonic: Mnemonic) -> Sse {
    Sse(mnemonic, Form::empty())
}

pub const fn binary(mnemonic: Mnemonic) -> Sse {
    Sse(mnemonic, Form::DESTRUCTIVE)
}

pub const fn commutative(mnemonic: Mnemonic) -> Sse {
    Sse(mnemonic, Form::COMMUTATIVE)
}

/// The same register as a value of another type: its low part, or itself with unspecified bits above.
pub fn retype(b: &mut Builder, value: Value, ty: Type) -> Value {
    match b.type_of(value) {
        own if own == ty => value,
        _ if b.module.is_undef_or_poison(value) => b.module.poison(ty),
        own if own.scalar().is_ptr()
            || ty.scalar().is_ptr()
            || b.module.size_in_bits(own) != b.module.size_in_bits(ty) =>
        {
            b.emit(Op::new(terrace_ir::Opcode::BitCast, ty), &[value]).into()
        }
        _ => b.bitcast(value, ty),
    }
}

/// Picks by the type of a scalar or of a vector's lanes: `[single, double, packed single, packed double]`.
pub fn by_format(ty: Type, mnemonics: [Mnemonic; 4]) -> Mnemonic {
    mnemonics[2 * usize::from(ty.is_vector()) + usize::from(ty.scalar() == Type::F64)]
}

/// The instruction for a basic float operation.
pub fn arithmetic(opcode: terrace_ir::Opcode, ty: Type) -> Option<Sse> {
    use Mnemonic as M;
    use terrace_ir::Opcode::*;
    Some(match opcode {
        FAdd => commutative(by_format(ty, [M::ADDSS, M::ADDSD, M::ADDPS, M::ADDPD])),
        FMul => commutative(by_format(ty, [M::MULSS, M::MULSD, M::MULPS, M::MULPD])),
        FSub => binary(by_format(ty, [M::SUBSS, M::SUBSD, M::SUBPS, M::SUBPD])),
        FDiv => binary(by_format(ty, [M::DIVSS, M::DIVSD, M::DIVPS, M::DIVPD])),
        _ => return None,
    })
}

/// `value` before any [`retype`] within the vector registers.
pub fn untyped(b: &Builder, mut value: Value) -> Value {
    while let Some(cast) = b.function.defined_by(value, terrace_ir::Opcode::BitCast)
        && let source = b.function.operand(cast, 0)
        && !crate::registers::is_general(b.type_of(source))
    {
        value = source;
    }
    value
}

/// The instruction that has made the whole of `value`, and its operands.
pub fn made_by(b: &Builder, value: Value) -> Option<(Mnemonic, Operands)> {
    let inst = Low::Target.defining(b.function, untyped(b, value))?;
    let (op, size) = (b.function.op(inst), |ty| b.module.size_in_bits(ty));
    (size(op.ty) == size(b.type_of(value))).then(|| (Sse::of(op).0, b.function.operands(inst).collect()))
}

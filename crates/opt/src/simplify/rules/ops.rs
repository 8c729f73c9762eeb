//! The names that rules use for operations, flags, predicates and constants.

#![allow(non_upper_case_globals)]

use super::Rewriter;
pub use super::constants::{Const, ConstFloat};
use terrace_ir::*;

/// An opcode, or an intrinsic above the opcodes.
pub type Key = u16;

const INTRINSICS: Key = 128;
pub const constant: Key = Opcode::Placeholder as Key;

#[inline]
pub fn key_of(op: Op) -> Key {
    if op.opcode == Opcode::Intrinsic { INTRINSICS + Key::from(op.aux) } else { op.opcode as Key }
}

macro_rules! names {
    ($($name:ident $opcode:ident),*; $($intrinsic_name:ident $intrinsic:ident),*) => {
        $(pub const $name: Key = Opcode::$opcode as Key;)*
        $(pub const $intrinsic_name: Key = INTRINSICS + Intrinsic::$intrinsic as Key;)*
    };
}

names! {
    add Add, sub Sub, mul Mul, udiv UDiv, sdiv SDiv, urem URem, srem SRem, shl Shl, lshr LShr, ashr AShr, and And, or Or,
    xor Xor, fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, fneg FNeg, trunc Trunc, zext ZExt, sext SExt, sitofp SIToFP,
    fptrunc FPTrunc, fpext FPExt, ptrtoint PtrToInt, inttoptr IntToPtr, bitcast BitCast, icmp ICmp, fcmp FCmp,
    ptradd PtrAdd, select Select, freeze Freeze;
    smin SMin, smax SMax, umin UMin, umax UMax, abs Abs, fshl Fshl, fshr Fshr, bswap Bswap, ctpop Ctpop, fabs FAbs, sqrt Sqrt
}

pub const nsw: Flags = Flags::NSW;
pub const nuw: Flags = Flags::NUW;
pub const exact: Flags = Flags::EXACT;
pub const disjoint: Flags = Flags::DISJOINT;
pub const nneg: Flags = Flags::NNEG;
pub const inbounds: Flags = Flags::INBOUNDS.union(Flags::NUSW);
pub const nsz: Flags = Flags::NO_SIGNED_ZEROS;

pub use IntPredicate::{Eq as eq, Ne as ne, Sge as sge, Sgt as sgt, Sle as sle, Slt as slt};
pub use IntPredicate::{Uge as uge, Ugt as ugt, Ule as ule, Ult as ult};

/// What `icmp[p]` binds.
pub type Predicate = IntPredicate;

/// All that a rule says of an operation besides its operands.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub flags: Flags,
    pub aux: Option<u8>,
    pub ty: Option<Type>,
}

pub trait Extra: Copy {
    fn add_to(self, extras: &mut Extras);
}

impl Extra for Flags {
    fn add_to(self, extras: &mut Extras) {
        extras.flags |= self;
    }
}

impl Extra for IntPredicate {
    fn add_to(self, extras: &mut Extras) {
        extras.aux = Some(self as u8);
    }
}

impl Extra for FloatPredicate {
    fn add_to(self, extras: &mut Extras) {
        extras.aux = Some(self as u8);
    }
}

impl Extra for Type {
    fn add_to(self, extras: &mut Extras) {
        extras.ty = Some(self);
    }
}

impl Extras {
    #[inline]
    pub fn with(mut self, extra: impl Extra) -> Self {
        extra.add_to(&mut self);
        self
    }

    /// The operation on operands of these types. A cast gives `root` unless it has a type of its own.
    pub fn op(self, key: Key, types: &[Type], root: Type) -> Op {
        if let Some(intrinsic) = key.checked_sub(INTRINSICS) {
            return Op::new_intrinsic(Intrinsic::ALL[intrinsic as usize], types[0]);
        }
        let opcode = Opcode::ALL[key as usize];
        let ty = match opcode {
            Opcode::ICmp | Opcode::FCmp => types[0].with_scalar(Type::I1),
            Opcode::Select => types[1],
            _ if opcode.is_cast() || opcode == Opcode::PtrAdd => root,
            _ => types[0],
        };
        Op::new(opcode, self.ty.unwrap_or(ty))
            .with_aux(self.aux.unwrap_or(0))
            .with_flags(self.flags & opcode.allowed_flags())
    }
}

/// What may stand on the right side of a rule.
pub trait Operand {
    fn into_value(self, cx: &Rewriter<'_>) -> Value;
}

impl Operand for Value {
    fn into_value(self, _: &Rewriter<'_>) -> Value {
        self
    }
}

impl Operand for bool {
    fn into_value(self, _: &Rewriter<'_>) -> Value {
        Value::bool(self)
    }
}

impl Operand for Const {
    fn into_value(self, cx: &Rewriter<'_>) -> Value {
        cx.module.int(self.ty, self.value as i64)
    }
}

impl Operand for ConstFloat {
    fn into_value(self, cx: &Rewriter<'_>) -> Value {
        cx.module.float(self.ty, self.bits())
    }
}

/// A rule's left side, for the test that checks every rule.
#[cfg(test)]
pub enum Pattern {
    Any,
    Integer(i64),
    Extractor(&'static str),
    Named(&'static str, &'static Pattern),
    Operation(Key, fn() -> Extras, &'static [Pattern]),
}

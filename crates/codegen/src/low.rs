//! The code generator's own operations, which [`Opcode::Low`] carries in its aux byte.

use terrace_ir::{Builder, Function, Inst, Op, Opcode, Type, Value};

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// A word is an `i64`. A mask is an integer vector whose lanes are each all ones or all zeros.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Low { $($(#[$doc])* $name,)* }

        const ALL: &[Low] = &[$(Low::$name,)*];
    };
}

operations! {
    /// `[part...]`: stands for a value of an illegal type until its users are legal too. It never gets code.
    Pack,
    /// `[integer]`: widens it with unspecified upper bits.
    AnyExtend,
    /// `[left low, left high, right low, right high] -> {low, high}`
    AddWide,
    SubWide,
    /// `[left low, left high, right low, right high] -> i1`; extra: `ult`, `uge`, `slt` or `sge`.
    CompareWide,
    /// `[word, word] -> {low, high}`; extra: 1 if signed.
    MulWide,
    /// `[pointer, expected low, expected high, new low, new high] -> {low, high, i1}`
    CompareExchangeWide,
    /// `[left, right] -> mask`; extra: the integer or float predicate.
    Compare,
    /// `[mask, then, else]`
    Blend,
    /// `[mask] -> i64` with a bit for each lane.
    SignBits,
    /// `[i64] -> mask` with a lane for each of its lowest bits.
    SpreadBits,
    /// `[vector]`: a cast of the lowest lanes, as many as both types have; extra: the cast's opcode.
    Convert,
    /// `[low, high]`: truncates the lanes of two vectors to half their width, and joins them. It has a `trunc`'s flags.
    Narrow,
    /// `[left, right]`: the upper half of each product of 16-bit or 32-bit lanes; extra: 1 if signed.
    MulHigh,
    /// `[pointer or pointers, mask, values]`: what the masked intrinsic in extra does, on one register.
    MaskedAccess,
    /// An instruction that only the target knows, named by extra.
    Target,
}

impl Low {
    #[inline]
    pub fn of(op: Op) -> Option<Low> {
        (op.opcode == Opcode::Low).then(|| ALL[op.aux as usize])
    }

    #[inline]
    pub fn op(self, ty: Type, extra: u32) -> Op {
        Op::new(Opcode::Low, ty).with_aux(self as u8).with_extra(extra)
    }

    /// The instruction that defines `value`, if it is this operation.
    #[inline]
    pub fn defining(self, function: &Function, value: Value) -> Option<Inst> {
        value.as_inst().filter(|&inst| Low::of(function.op(inst)) == Some(self))
    }

    pub fn build(self, b: &mut Builder, ty: Type, extra: u32, operands: &[Value]) -> Value {
        b.emit(self.op(ty, extra), operands).into()
    }

    /// Builds an operation that gives two words.
    pub fn build_pair(self, b: &mut Builder, extra: u32, operands: &[Value]) -> [Value; 2] {
        let pair = self.build(b, b.module.make_tuple(&[Type::I64; 2]), extra, operands);
        [0, 1].map(|index| b.extract_value(pair, index))
    }
}

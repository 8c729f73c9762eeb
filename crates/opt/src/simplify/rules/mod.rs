//! The rewrite rules, by topic, and the questions that they may ask.

mod arithmetic;
mod bitwise;
mod casts;
mod compares;
mod conditions;
mod constants;
mod floats;
mod narrowing;
mod ops;
mod selects;
mod shifts;
#[cfg(test)]
mod tests;

use super::Rewriter;
use ops::{Const, Extra, Extras, Key, Operand};
use terrace_analysis::{KnownBits, Range};
use terrace_ir::*;

/// The value that replaces `root`, if a rule applies.
#[inline]
pub fn rewrite(cx: &mut Rewriter<'_>, root: Inst) -> Option<Value> {
    use Opcode::*;
    let value = root.into();
    match cx.function.opcode(root) {
        Add => arithmetic::rewrite(cx, value).or_else(|| bitwise::rewrite(cx, value)),
        Sub => arithmetic::rewrite(cx, value).or_else(|| casts::rewrite(cx, value)),
        Mul | UDiv | SDiv | URem | SRem => arithmetic::rewrite(cx, value),
        And | Or | Xor => bitwise::rewrite(cx, value),
        Shl | LShr | AShr => shifts::rewrite(cx, value),
        Trunc | ZExt | SExt | BitCast | PtrToInt | IntToPtr | PtrAdd | Freeze => casts::rewrite(cx, value),
        ICmp => compares::rewrite(cx, value),
        Select => selects::rewrite(cx, value),
        Intrinsic => arithmetic::rewrite(cx, value)
            .or_else(|| bitwise::rewrite(cx, value))
            .or_else(|| floats::rewrite(cx, value)),
        FAdd | FSub | FMul | FDiv | FNeg | FCmp | FPExt | FPTrunc | SIToFP => floats::rewrite(cx, value),
        _ => None,
    }
}

/// What the generated matchers call.
impl Rewriter<'_> {
    #[inline]
    fn op(&self, value: Value) -> Key {
        value.as_inst().map_or(ops::constant, |inst| ops::key_of(self.function.op(inst)))
    }

    /// The matcher asks only about instructions.
    #[inline]
    fn inst(value: Value) -> Inst {
        Inst(value.to_bits())
    }

    #[inline]
    fn operand(&self, value: Value, index: usize) -> Value {
        self.function.operand(Self::inst(value), index)
    }

    #[inline]
    fn has(&self, value: Value, extra: impl Extra) -> bool {
        let (op, wanted) = (self.function.op(Self::inst(value)), Extras::default().with(extra));
        op.flags.contains(wanted.flags) && wanted.aux.is_none_or(|aux| aux == op.aux)
    }

    #[inline]
    fn predicate(&self, compare: Value, mirrored: bool) -> IntPredicate {
        let predicate = self.function.op(Self::inst(compare)).int_predicate();
        if mirrored { predicate.swapped() } else { predicate }
    }

    /// In one bit, 1 and -1 are the same number.
    #[inline]
    fn is_integer(&self, value: Value, number: i64) -> bool {
        let found = value.as_small_int().or_else(|| self.module.as_i64(self.module.splat_lane(value)));
        found == Some(number) || number == 1 && found == Some(-1) && self.bits(value) == 1
    }

    #[inline]
    fn has_one_use(&self, value: Value) -> bool {
        self.function.has_one_use(value)
    }

    #[inline]
    fn value(&self, operand: impl Operand) -> Value {
        operand.into_value(self)
    }

    fn integer(&self, like: Value, number: i64) -> Value {
        self.module.int(self.ty(like), number)
    }

    fn build(&mut self, key: Key, extras: Extras, operands: &[Value]) -> Value {
        let types: terrace_support::SmallVec<[Type; 3]> = operands.iter().map(|&operand| self.ty(operand)).collect();
        let op = extras.op(key, &types, self.function.ty(self.root));
        if op.opcode.is_cast() && op.ty == types[0] { operands[0] } else { self.builder().build(op, operands) }
    }

    #[inline]
    fn fired(&mut self, rule: &'static str) {
        debug_assert!(self.fuel > 1, "rewrites undo each other; the last rule was {rule}");
        #[cfg(test)]
        tests::FIRED.with_borrow_mut(|fired| fired.push(rule));
    }
}

/// What guards ask.
impl Rewriter<'_> {
    #[inline]
    pub(super) fn ty(&self, value: Value) -> Type {
        self.function.type_of(self.module, value)
    }

    #[inline]
    fn bits(&self, value: Value) -> u32 {
        self.module.scalar_bits(self.ty(value))
    }

    fn flags(&self, value: Value) -> Flags {
        value.as_inst().map_or(Flags::empty(), |inst| self.function.flags(inst))
    }

    fn same_type(&self, first: Value, second: Value) -> bool {
        self.ty(first) == self.ty(second)
    }

    /// Whether both are scalars, or both vectors.
    fn same_shape(&self, first: Value, second: Value) -> bool {
        self.ty(first).is_vector() == self.ty(second).is_vector()
    }

    fn is_scalar(&self, value: Value) -> bool {
        !self.ty(value).is_vector()
    }

    fn is_integer_typed(&self, value: Value) -> bool {
        self.ty(value).scalar().is_int()
    }

    /// Whether this is a scalar of a width that every machine computes in.
    fn is_native(&self, value: Value) -> bool {
        self.is_scalar(value) && self.bits(value).is_power_of_two() && (2..=64).contains(&self.bits(value))
    }

    fn is_constant(&self, value: Value) -> bool {
        value.is_constant()
    }

    fn is_null(&self, value: Value) -> bool {
        self.module.is_zero(value)
    }

    fn zero(&self, like: Value) -> Value {
        self.module.zero(self.ty(like))
    }

    fn known(&self, value: Value) -> KnownBits {
        self.facts(value).bits
    }

    fn range(&self, value: Value) -> Range {
        self.facts(value).range
    }

    fn sign_bits(&self, value: Value) -> u32 {
        self.range(value).sign_bits()
    }

    fn is_non_negative(&self, value: Value) -> bool {
        self.range(value).is_non_negative()
    }

    fn proves(&mut self, predicate: IntPredicate, left: Value, right: Value) -> bool {
        self.decide(predicate, left, right) == Some(true)
    }

    fn resize(&mut self, value: Value, ty: Type, signed: bool) -> Value {
        self.builder().resize(if signed { Opcode::SExt } else { Opcode::ZExt }, value, ty)
    }

    /// The constant of the type of `wide` that has all the bits of `narrow` set.
    fn mask_of(&self, wide: Value, narrow: Value) -> Option<Const> {
        (self.bits(wide) <= 64).then(|| Const::new(self.ty(wide), low_mask(self.bits(narrow))))
    }

    /// Whether `value` is surely neither `undef` nor poison.
    fn is_defined(&self, value: Value) -> bool {
        self.is_defined_within(value, 2)
    }

    fn is_defined_within(&self, value: Value, depth: u32) -> bool {
        let (module, function) = (self.module, &*self.function);
        let Some(inst) = value.as_inst() else { return fold::is_defined(module, value) };
        match function.opcode(inst) {
            Opcode::Freeze | Opcode::Alloca => true,
            Opcode::Arg => function.attrs(module, AttrPlace::Param(inst.0 as usize)).has(Attr::NoUndef),
            Opcode::Call | Opcode::Invoke => function.call_has_attr(module, inst, AttrPlace::Result, Attr::NoUndef),
            Opcode::ICmp | Opcode::And | Opcode::Or | Opcode::Xor | Opcode::ZExt | Opcode::SExt => {
                depth > 0
                    && function.flags(inst).is_empty()
                    && function.operands(inst).all(|operand| self.is_defined_within(operand, depth - 1))
            }
            _ => false,
        }
    }

    /// The arm of a select that can stand for both, because the other is `undef`.
    fn other_than_undefined(&self, first: Value, second: Value) -> Option<Value> {
        let stands_for = |kept: Value, other: Value| self.module.is_undef_or_poison(other) && self.is_defined(kept);
        [(first, second), (second, first)]
            .into_iter()
            .find(|&(kept, other)| stands_for(kept, other))
            .map(|(kept, _)| kept)
    }

    /// The `n` for which two shift counts are `n` and `-n`, each reduced to the width.
    fn rotation_count(&self, forward: Value, backward: Value) -> Option<Value> {
        let unextended = |count: Value| {
            self.function.defined_by(count, Opcode::ZExt).map_or(count, |inst| self.function.operand(inst, 0))
        };
        let unmasked = |count: Value| {
            let [inner, mask] = self.function.operand_array(self.function.defined_by(unextended(count), Opcode::And)?);
            (self.module.as_u64(mask)? == u64::from(self.bits(forward) - 1)).then_some(inner)
        };
        let [base, negated] = self.function.operand_array(self.function.defined_by(unmasked(backward)?, Opcode::Sub)?);
        let is_same = negated == unextended(forward) || Some(negated) == unmasked(forward);
        (is_same && self.module.as_u64(base)? % u64::from(self.bits(forward)) == 0).then_some(forward)
    }

    /// The operands of `wide`, a `double` operation, as values of the type of `narrow`, if that is `float` and holds them.
    fn as_floats(&self, narrow: Value, wide: Value, first: Value, second: Value) -> Option<(Value, Value)> {
        let ty = self.ty(narrow);
        let narrowed = |value: Value| match self.function.defined_by(value, Opcode::FPExt) {
            Some(extension) => Some(self.function.operand(extension, 0)).filter(|&source| self.ty(source) == ty),
            None => {
                let constant = ops::ConstFloat::extract(self, value)
                    .filter(|constant| f64::from(constant.value as f32) == constant.value)?;
                Some(self.value(ops::ConstFloat { ty, ..constant }))
            }
        };
        (ty.scalar() == Type::F32 && self.ty(wide).scalar() == Type::F64)
            .then(|| narrowed(first).zip(narrowed(second)))?
    }

    fn float_predicate(&self, compare: Value) -> FloatPredicate {
        self.function.op(Self::inst(compare)).float_predicate()
    }
}

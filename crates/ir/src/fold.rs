//! Folding: the value of an instruction that needs no instruction.
//!
//! A result may be more defined than the instruction: `undef` is read as zero, and undefined behavior gives poison.

mod aggregate;
mod float;
mod integer;
mod memory;
mod pointer;

pub use memory::{load, read_bytes};

use crate::{Class, IntPredicate, Intrinsic, IntrinsicKind, Module, Op, Opcode, Operands, Type, Value};
use std::sync::atomic::Ordering;
use terrace_support::{SmallVec, WideInt};

/// What an operation on scalars comes to. Floats are given by their bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Value(WideInt),
    /// The result and flag of a `with.overflow` intrinsic.
    Checked(WideInt, bool),
    Poison,
    /// Immediate undefined behavior, such as a division by zero.
    Undefined,
    /// Not an operation that can be evaluated exactly here.
    Unknown,
}

/// Evaluates one lane of `op`, whose operands are not poison. `source` is the scalar type of the first operand.
pub fn evaluate(op: Op, source: Type, operands: &[WideInt]) -> Outcome {
    let op = op.with_type(op.ty.scalar());
    match op.opcode {
        Opcode::BitCast | Opcode::Freeze => Outcome::Value(operands[0].clone()),
        _ if source.is_float() || op.ty.is_float() => float::evaluate(op, source, operands),
        _ => integer::evaluate(op, operands),
    }
}

impl Module {
    /// The bits of a scalar integer or float.
    pub fn as_wide(&self, value: Value) -> Option<WideInt> {
        let width = value.is_constant().then(|| self.type_of(value).width())?;
        match value.as_small_int() {
            Some(small) => Some(WideInt::from_i64(width, small)),
            None if self.type_of(value).is_float() => Some(WideInt::from_u128(width, self.as_bits(value)?)),
            None => Some(WideInt::from_words(width, &self.int_words(value)?)),
        }
    }

    /// An integer or float, or a splat of one, from its bits.
    pub fn wide(&self, ty: Type, bits: &WideInt) -> Value {
        match ty.width() {
            _ if ty.scalar().is_float() => self.float(ty, bits.low_u128()),
            ..=64 => self.int(ty, bits.low_u64() as i64),
            _ => self.int_from_words(ty, bits.words(), false),
        }
    }
}

/// The constant or operand that `op` on `operands` comes to, if that is plain from the constants among them.
#[inline]
pub fn instruction(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    if operands.iter().any(|operand| operand.is_constant()) { with_constants(module, op, operands) } else { None }
}

fn with_constants(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    // The commonest cases by far, in which only zero can decide anything.
    if let (Opcode::PtrAdd | Opcode::ICmp, &[left, right]) = (op.opcode, operands)
        && !left.is_constant()
        && right.as_small_int().is_some_and(|number| number != 0)
    {
        return None;
    }
    let all_constant = operands.iter().all(|operand| operand.is_constant());
    let has_poison = || operands.iter().any(|&operand| module.is_poison(operand));
    match op.opcode {
        Opcode::Select => select(module, op, operands),
        Opcode::Freeze if module.is_undef_or_poison(operands[0]) => Some(module.zero(op.ty)),
        Opcode::Freeze => is_defined(module, operands[0]).then_some(operands[0]),
        Opcode::ExtractElement | Opcode::InsertElement | Opcode::ShuffleVector => {
            aggregate::lanes(module, op, operands)
        }
        Opcode::ExtractValue | Opcode::InsertValue => aggregate::fields(module, op, operands),
        Opcode::Gep | Opcode::PtrAdd if has_poison() => Some(module.poison(op.ty)),
        Opcode::Gep | Opcode::PtrAdd => pointer::offset(module, op, operands),
        _ if !is_arithmetic(op) => None,
        _ if has_poison() => Some(module.poison(op.ty)),
        Opcode::Trunc | Opcode::BitCast if module.is_undef_or_poison(operands[0]) => Some(module.undef(op.ty)),
        Opcode::BitCast => aggregate::reinterpret(module, operands[0], op.ty),
        _ if all_constant => arithmetic(module, op, operands).or_else(|| identity(module, op, operands)),
        _ => identity(module, op, operands),
    }
}

/// Whether the result depends on the operands' values alone, and is poison if one of them is.
fn is_arithmetic(op: Op) -> bool {
    match op.intrinsic() {
        Some(Intrinsic::IsConstant | Intrinsic::ObjectSize) => false,
        Some(intrinsic) => intrinsic.kind() == IntrinsicKind::Pure,
        None => {
            op.opcode == Opcode::FNeg
                || matches!(op.opcode.class(), Class::IntBinary | Class::FloatBinary | Class::Cast | Class::Compare)
        }
    }
}

/// Whether no part of a constant is `undef` or poison.
pub fn is_defined(module: &Module, constant: Value) -> bool {
    let is_plain = |part| !module.is_undef_or_poison(part) && module.as_expr(part).is_none();
    let is_leaf = |part| is_plain(part) && module.constant_operands(part).next().is_none();
    is_plain(constant) && module.constant_operands(constant).all(is_leaf)
}

fn select(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    let &[condition, then, otherwise] = operands else { return None };
    if module.is_all_ones(condition) || module.is_poison(otherwise) || then == otherwise {
        return Some(then);
    }
    if module.is_zero(condition) || module.is_undef_or_poison(condition) || module.is_poison(then) {
        return Some(otherwise);
    }
    let is_lanewise = op.ty.is_vector() && operands.iter().all(|operand| operand.is_constant());
    is_lanewise.then(|| lane_by_lane(module, op, operands))?
}

fn lane_by_lane(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    let lane = |index: u32| {
        let pick = |&operand| {
            if module.type_of(operand).is_vector() { module.element(operand, index.into()) } else { Some(operand) }
        };
        with_constants(module, op.with_type(op.ty.scalar()), &operands.iter().map(pick).collect::<Option<Operands>>()?)
    };
    if op.ty.is_scalable() {
        return None;
    }
    Some(module.aggregate(op.ty, &(0..op.ty.lanes()).map(lane).collect::<Option<Vec<_>>>()?))
}

fn arithmetic(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    let source = module.type_of(operands[0]);
    if op.ty.is_vector() {
        return lane_by_lane(module, op, operands);
    }
    if source.is_vector() {
        return aggregate::reduce(module, op, operands[0]);
    }
    if source.is_ptr() || op.ty.is_ptr() {
        return pointer::convert_or_compare(module, op, operands);
    }
    let bits = |&operand| {
        module.as_wide(if module.is_undef_or_poison(operand) { module.zero(module.type_of(operand)) } else { operand })
    };
    let numbers = operands.iter().map(bits).collect::<Option<SmallVec<[_; 3]>>>()?;
    // Only the processor knows what becomes of a denormal number in a mode that may flush it.
    let may_be_flushed = |ty: Type, bits: &WideInt| {
        ty.is_float() && module.may_flush_denormals.load(Ordering::Relaxed) && float::is_denormal(ty, bits)
    };
    if numbers.iter().zip(operands).any(|(bits, &operand)| may_be_flushed(module.type_of(operand), bits)) {
        return None;
    }
    match evaluate(op, source, &numbers) {
        Outcome::Value(bits) if may_be_flushed(op.ty, &bits) => None,
        Outcome::Value(bits) => Some(module.wide(op.ty, &bits)),
        Outcome::Checked(bits, flag) => Some(module.aggregate(op.ty, &[module.wide(source, &bits), Value::bool(flag)])),
        Outcome::Poison | Outcome::Undefined => Some(module.poison(op.ty)),
        Outcome::Unknown => None,
    }
}

/// The operations that one constant operand decides.
fn identity(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    use Opcode::*;
    let &[mut left, mut right] = operands else { return None };
    if op.opcode.is_commutative() && !right.is_constant() {
        (left, right) = (right, left);
    }
    let number =
        |value| if module.is_undef_or_poison(value) { Some(0) } else { module.as_i64(module.splat_lane(value)) };
    Some(match (op.opcode, number(right)) {
        (Add | Sub | Or | Xor | Shl | LShr | AShr, Some(0)) | (Mul | UDiv | SDiv, Some(1)) | (And, Some(-1)) => left,
        (And | Mul, Some(0)) | (URem | SRem, Some(1)) => module.zero(op.ty),
        (Or, Some(-1)) => right,
        (UDiv | SDiv | URem | SRem, Some(0)) => module.poison(op.ty),
        (Shl | LShr | AShr, Some(count)) if count as u64 >= op.ty.width().into() => module.poison(op.ty),
        (Shl | LShr | AShr, _) if number(left) == Some(0) => module.zero(op.ty),
        (ICmp, Some(0)) if op.int_predicate() == IntPredicate::Ult => module.zero(op.ty),
        (ICmp, Some(0)) if op.int_predicate() == IntPredicate::Uge => module.int(op.ty, -1),
        _ => return None,
    })
}

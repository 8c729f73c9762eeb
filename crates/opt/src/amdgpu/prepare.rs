//! Rewrites what AMD's GPUs do slowly or not at all: products that fit 24 bits, divisions, and narrow uniform loads.

use super::*;
use terrace_analysis::{known_bits, sign_bits, split_pointer};

const WORD: Align = Align::of(4);

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some((_, uniformity)) = survey(unit) else { return false };
    let (module, function, mut changed) = (unit.module, &mut *unit.function, false);
    // The last first, so that what is known of operands is not hidden by their own rewriting.
    for inst in function.all_insts().collect::<Vec<_>>().into_iter().rev() {
        let (op, b) = (function.op(inst), &mut Builder::before(module, function, inst));
        let new = match op.opcode {
            // The scalar unit multiplies 32 bits at full speed.
            Opcode::Mul if op.ty.is_int() && uniformity.is_divergent(inst) => multiply(b, inst),
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem if op.ty.is_int() => divide(b, inst),
            Opcode::Load if !uniformity.is_divergent(inst) => widen(b, inst),
            _ => None,
        };
        new.into_iter().for_each(|new| function.replace(inst, new));
        changed |= new.is_some();
    }
    changed
}

fn extension(is_signed: bool) -> Opcode {
    if is_signed { Opcode::SExt } else { Opcode::ZExt }
}

/// Both operands in 32 bits, if so many `bits` are enough for them.
fn narrowed(b: &mut Builder, inst: Inst, bits: u32, is_signed: bool) -> Option<[Value; 2]> {
    let (operands, width) = (b.function.operand_array(inst), b.function.ty(inst).width());
    let spare = |value| match is_signed {
        true => sign_bits(b.module, b.function, value) - 1,
        false => known_bits(b.module, b.function, value).leading_zeros(),
    };
    (width <= 64 && operands.into_iter().all(|value| width - spare(value) <= bits))
        .then(|| operands.map(|value| b.resize(extension(is_signed), value, Type::I32)))
}

fn multiply(b: &mut Builder, inst: Inst) -> Option<Value> {
    let ty = Some(b.function.ty(inst)).filter(|ty| ty.width() > 16)?;
    let (is_signed, factors) =
        [false, true].into_iter().find_map(|is_signed| Some((is_signed, narrowed(b, inst, 24, is_signed)?)))?;
    let wide = if ty.width() > 32 { Type::I64 } else { Type::I32 };
    let product = intrinsic(b, &format!("mul.{}24.{wide}", if is_signed { 'i' } else { 'u' }), wide, &factors, false);
    Some(b.resize(extension(is_signed), product, ty))
}

/// Division by a constant is left for the code generator to multiply.
fn divide(b: &mut Builder, inst: Inst) -> Option<Value> {
    let op = Some(b.function.op(inst)).filter(|_| !b.function.operand(inst, 1).is_constant())?;
    let (is_signed, is_quotient) =
        (matches!(op.opcode, Opcode::SDiv | Opcode::SRem), matches!(op.opcode, Opcode::SDiv | Opcode::UDiv));
    // The operands are used more than once, and each use of an undefined value could see another.
    let operands = narrowed(b, inst, 32, is_signed)?.map(|value| b.freeze(value));
    let magnitudes = operands
        .map(|value| if is_signed { b.intrinsic(Intrinsic::Abs, Type::I32, &[value, Value::FALSE]) } else { value });
    let magnitude = divide_unsigned(b, magnitudes)[usize::from(!is_quotient)];
    // The least 32-bit number over -1 needs the wider type.
    let result = b.resize(Opcode::ZExt, magnitude, op.ty);
    if !is_signed {
        return Some(result);
    }
    let signs = if is_quotient { b.xor(operands[0], operands[1]) } else { operands[0] };
    let (is_negative, negated) = (b.icmp_int(IntPredicate::Slt, signs, 0), b.neg(result));
    Some(b.select(is_negative, negated, result))
}

fn upper_product(b: &mut Builder, left: Value, right: Value) -> Value {
    let [left, right] = [left, right].map(|factor| b.cast(Opcode::ZExt, factor, Type::I64));
    let product = b.mul(left, right);
    let upper = b.binary_int(Opcode::LShr, product, 32);
    b.cast(Opcode::Trunc, upper, Type::I32)
}

/// The quotient and the remainder, by Rodeheffer's method ("Software Integer Division", 2008): estimate 2^32 over the
/// divisor from below, improve that by one step of Newton's, and correct the quotient, which is short by at most 2.
fn divide_unsigned(b: &mut Builder, [dividend, divisor]: [Value; 2]) -> [Value; 2] {
    /// Eight steps below 2^32, so that the estimate stays low though the divisor, its reciprocal and this product are
    /// all rounded the wrong way.
    const SCALE: f32 = 4_294_965_248.0;
    let as_float = b.cast(Opcode::UIToFP, divisor, Type::F32);
    let reciprocal = intrinsic(b, "rcp.f32", Type::F32, &[as_float], false);
    let scaled = b.binary(Opcode::FMul, reciprocal, b.module.float(Type::F32, SCALE.to_bits().into()));
    let (estimate, negated) = (b.cast(Opcode::FPToUI, scaled, Type::I32), b.neg(divisor));
    let shortfall = b.mul(negated, estimate);
    let step = upper_product(b, estimate, shortfall);
    let inverse = b.add(estimate, step);
    let quotient = upper_product(b, dividend, inverse);
    let covered = b.mul(quotient, divisor);
    (0..2).fold([quotient, b.sub(dividend, covered)], |[quotient, remainder], _| {
        let is_short = b.icmp(IntPredicate::Uge, remainder, divisor);
        let (more, less) = (b.binary_int(Opcode::Add, quotient, 1), b.sub(remainder, divisor));
        [b.select(is_short, more, quotient), b.select(is_short, less, remainder)]
    })
}

/// The scalar unit loads only whole words. Constant memory is readable to the end of any word that it starts.
fn widen(b: &mut Builder, load: Inst) -> Option<Value> {
    let (module, op, pointer) = (b.module, b.function.op(load), b.function.operand(load, 0));
    let is_narrow =
        !op.ty.is_aggregate() && !op.ty.scalar().is_ptr() && matches!(module.size_in_bits(op.ty), 8 | 16 | 24);
    (is_narrow && op.is_simple_access() && CONSTANT.contains(&space_of(module, b.function, load))).then_some(())?;
    let (base, offset) = split_pointer(module, b.function, pointer);
    let stated = match base.as_global() {
        Some(id) => module.global(id).align,
        None => b
            .function
            .defined_by(base, Opcode::Arg)
            .and_then(|arg| b.function.attrs(module, AttrPlace::Param(arg.0 as usize)).align()),
    };
    let within =
        if op.align() >= WORD { 0 } else { stated.filter(|&align| align >= WORD).map(|_| offset.rem_euclid(4))? };
    (within as u64 + module.store_size(op.ty) <= 4).then_some(())?;
    let start = b.ptr_add(Flags::empty(), pointer, module.int(module.layout.index_int(b.type_of(pointer)), -within));
    let word = b.load(Type::I32, if within == 0 { pointer } else { start }, WORD);
    let shifted = if within == 0 { word } else { b.binary_int(Opcode::LShr, word, 8 * within) };
    let bits = b.cast(Opcode::Trunc, shifted, Type::int(module.size_in_bits(op.ty) as u32));
    Some(b.bitcast(bits, op.ty))
}

//! Patterns of several vector operations that x86 has one instruction for. They are matched before legalizing, while
//! the extensions and truncations around them are still whole.

use crate::features::Features;
use crate::lower::Lowering;
use crate::sse::{binary, commutative};
use terrace_analysis::{facts, known_bits};
use terrace_codegen::legalize::Lowering as _;
use terrace_codegen::prepare::{contract, may_contract, replace_and_prune};
use terrace_ir::*;
use terrace_support::BitSet;
use terrace_x86_asm::Mnemonic as M;

/// How many additions and phis of a total are followed.
const MAX_TOTAL_STEPS: usize = 32;

pub fn combine(module: &Module, function: &mut Function, features: Features) {
    // The legalizer splits these instructions by register, so they must exist at every legal width.
    let has_all_widths = (!features.contains(Features::AVX) || features.contains(Features::AVX2))
        && (!features.contains(Features::WIDEST_VECTORS) || features.contains(Features::AVX512BW));
    let is_root = |&inst: &Inst| match (function.opcode(inst), function.intrinsic(inst)) {
        (_, Some(Intrinsic::FMulAdd)) => !features.contains(Features::FMA),
        (_, Some(Intrinsic::ReduceAdd)) => has_all_widths,
        (Opcode::FAdd | Opcode::FSub, _) => features.contains(Features::FMA) && may_contract(function, inst),
        (Opcode::Mul, _) if function.ty(inst) == Type::vector(Type::I64, 2) => true,
        (Opcode::Mul | Opcode::Trunc, _) => has_all_widths && is_plain_vector(function.ty(inst)),
        (Opcode::Add | Opcode::ZExt, _) => function.ty(inst).is_vector() && function.ty(inst).scalar().is_int(),
        _ => false,
    };
    let roots: Vec<Inst> = function.all_insts().filter(is_root).collect();
    for &root in roots.iter().rev() {
        if !function.has_inst(root) || function.use_count(root) == 0 {
            continue;
        }
        let mut b = Builder::before(module, function, root);
        let combined = match b.function.opcode(root) {
            Opcode::Mul => {
                widening_product(&mut b, root, features).or_else(|| product_of_halves(&mut b, root, features))
            }
            Opcode::Trunc => average(&mut b, root)
                .or_else(|| high_product(&mut b, root))
                .or_else(|| narrow_quotient(&mut b, root))
                .or_else(|| pack(&mut b, root, Lowering { features }.vector_bits())),
            Opcode::FAdd | Opcode::FSub => contract(&mut b, root),
            Opcode::Add => count_by_mask(&mut b, root),
            Opcode::ZExt => truncated_and_extended(&mut b, root),
            _ if b.function.intrinsic(root) == Some(Intrinsic::FMulAdd) => multiply_subtract(&mut b, root),
            _ => {
                shorten_terms(&mut b, root);
                None
            }
        };
        if let Some(value) = combined {
            replace_and_prune(module, function, root, value);
        }
    }
}

/// `fmuladd` with a negated operand, where it is two instructions.
fn multiply_subtract(b: &mut Builder, root: Inst) -> Option<Value> {
    let mut operands = b.function.operand_array::<3>(root);
    let position = operands.iter().position(|&operand| b.function.defined_by(operand, Opcode::FNeg).is_some())?;
    operands[position] = b.function.operand(operands[position].as_inst()?, 0);
    let (product, addend) = (b.binary(Opcode::FMul, operands[0], operands[1]), operands[2]);
    Some(if position == 2 { b.binary(Opcode::FSub, product, addend) } else { b.binary(Opcode::FSub, addend, product) })
}

/// Lanes need not become narrower than they end up.
fn truncated_and_extended(b: &mut Builder, root: Inst) -> Option<Value> {
    let cast = b.function.defined_by(b.function.operand(root, 0), Opcode::Trunc)?;
    let (ty, value, kept) = (b.function.ty(root), b.function.operand(cast, 0), b.function.ty(cast).width());
    (b.type_of(value).width() >= ty.width() && (8..64).contains(&kept)).then_some(())?;
    let low = b.binary_int(Opcode::And, value, low_mask(kept) as i64);
    Some(if b.type_of(low) == ty {
        low
    } else {
        b.build(Op::new(Opcode::Trunc, ty).with_flags(Flags::NUW | Flags::NSW), &[low])
    })
}

/// A signed division by a positive constant, of lanes that were widened for it.
fn narrow_quotient(b: &mut Builder, root: Inst) -> Option<Value> {
    let division = b.function.defined_by(b.function.operand(root, 0), Opcode::SDiv)?;
    let ([dividend, divisor], bits) = (b.function.operand_array(division), b.function.ty(root).width());
    b.module.as_i64(b.module.splat_lane(divisor)).filter(|&divisor| divisor > 0)?;
    let (divisor, dividend) = (narrowed(b, divisor, bits, Opcode::SExt)?, narrowed(b, dividend, bits, Opcode::SExt)?);
    Some(b.binary(Opcode::SDiv, dividend, divisor))
}

/// The vector of `i1` that `value` holds as zeros and ones.
fn truth_of(b: &mut Builder, value: Value) -> Option<Value> {
    let (module, inst) = (b.module, value.as_inst().filter(|_| b.function.has_one_use(value))?);
    let first = b
        .function
        .operands(inst)
        .next()
        .filter(|&first| b.type_of(first).is_vector() && b.type_of(first).width() == 1)?;
    match b.function.opcode(inst) {
        Opcode::ZExt => Some(first),
        Opcode::Select
            if module.is_zero(b.function.operand(inst, 2))
                && b.function.defined_by(b.function.operand(inst, 1), Opcode::ZExt).is_some() =>
        {
            let second = truth_of(b, b.function.operand(inst, 1))?;
            Some(b.and(first, second))
        }
        _ => None,
    }
}

/// A mask's true lanes are -1, so counting them is a subtraction.
fn count_by_mask(b: &mut Builder, root: Inst) -> Option<Value> {
    let [left, right] = b.function.operand_array(root);
    let (total, truth) = truth_of(b, right).map(|truth| (left, truth)).or_else(|| Some((right, truth_of(b, left)?)))?;
    let mask = b.cast(Opcode::SExt, truth, b.type_of(total));
    Some(b.sub(total, mask))
}

fn is_plain_vector(ty: Type) -> bool {
    ty.is_vector() && !ty.is_scalable() && ty.lanes().is_power_of_two() && ty.lanes() >= 4 && ty.scalar().is_int()
}

/// `value` as lanes of `bits` bits that `extension` gives it back from, if that takes no truncation of a variable.
fn narrowed(b: &mut Builder, value: Value, bits: u32, extension: Opcode) -> Option<Value> {
    let ty = b.type_of(value).with_scalar(Type::int(bits));
    if value.is_constant() {
        let low = b.cast(Opcode::Trunc, value, ty);
        return (b.cast(extension, low, b.type_of(value)) == value).then_some(low);
    }
    let cast = value.as_inst().filter(|&cast| matches!(b.function.opcode(cast), Opcode::ZExt | Opcode::SExt))?;
    let (opcode, source) = (b.function.opcode(cast), b.function.operand(cast, 0));
    let width = b.type_of(source).width();
    (width > 1 && (opcode == extension && width <= bits || opcode == Opcode::ZExt && width < bits))
        .then(|| b.cast(opcode, source, ty))
}

/// The operands of a product of 32-bit lanes as 16-bit ones, and the instruction for the upper half.
fn word_factors(b: &mut Builder, product: Value) -> Option<([Value; 2], M)> {
    let product =
        b.function.defined_by(product, Opcode::Mul).filter(|&product| b.function.ty(product).width() == 32)?;
    let [left, right] = b.function.operand_array(product);
    let mut both = |extension| Some([narrowed(b, left, 16, extension)?, narrowed(b, right, 16, extension)?]);
    both(Opcode::SExt).map(|words| (words, M::PMULHW)).or_else(|| Some((both(Opcode::ZExt)?, M::PMULHUW)))
}

fn widening_product(b: &mut Builder, root: Inst, features: Features) -> Option<Value> {
    let (words, upper) = word_factors(b, root.into())?;
    let (ty, lanes) = (b.function.ty(root), b.function.ty(root).lanes());
    // Interleaving across a wide vector costs more than extending. A zero above one factor cancels the second product.
    if features.contains(Features::AVX2) && lanes > 4 {
        let extended = (upper == M::PMULHW).then(|| words.map(|words| b.cast(Opcode::ZExt, words, ty)))?;
        return Some(commutative(M::PMADDWD).build(b, ty, &extended));
    }
    let (low, high) = (b.mul(words[0], words[1]), commutative(upper).build(b, b.type_of(words[0]), &words));
    let halves = b.shuffle(low, high, (0..2 * lanes).map(|lane| Some(lane / 2 + lane % 2 * lanes)));
    Some(b.bitcast(halves, ty))
}

/// A product of 64-bit lanes that are extended from 32 bits, as SIMD headers write `pmuludq` and `pmuldq`.
fn product_of_halves(b: &mut Builder, root: Inst, features: Features) -> Option<Value> {
    let (module, function) = (b.module, &*b.function);
    let (ty, factors) = (Some(function.ty(root)).filter(|ty| ty.width() == 64)?, function.operand_array::<2>(root));
    let inner = |value, opcode, constant| {
        let inst = function.defined_by(value, opcode)?;
        (module.as_u64(module.splat_lane(function.operand(inst, 1))) == Some(constant))
            .then(|| function.operand(inst, 0))
    };
    let unsigned = |value| {
        let shuffled = function
            .defined_by(value, Opcode::ShuffleVector)
            .filter(|&shuffle| module.is_zero(function.operand(shuffle, 2)));
        let inserted =
            shuffled.and_then(|shuffle| function.defined_by(function.operand(shuffle, 0), Opcode::InsertElement));
        let lane = inserted
            .filter(|&insert| module.is_zero(function.operand(insert, 2)))
            .map_or(value, |insert| function.operand(insert, 1));
        inner(value, Opcode::And, u32::MAX.into())
            .or_else(|| (known_bits(module, function, lane).leading_zeros() >= 32).then_some(value))
    };
    let signed = |value| {
        let is_small = module.as_i64(module.splat_lane(value)).is_some_and(|number| i32::try_from(number).is_ok());
        inner(value, Opcode::AShr, 32)
            .map_or(is_small.then_some(value), |raised| inner(raised, Opcode::Shl, 32).or(Some(value)))
    };
    let (mnemonic, halves) = match factors.map(unsigned) {
        [Some(left), Some(right)] => (M::PMULUDQ, [left, right]),
        _ => (features.contains(Features::SSE41).then_some(M::PMULDQ)?, [signed(factors[0])?, signed(factors[1])?]),
    };
    Some(commutative(mnemonic).build(b, ty, &halves))
}

/// The operand of a right shift by `amount`.
fn shifted_by(b: &Builder, value: Value, amount: u64) -> Option<Value> {
    let shift = b.function.defined_by(value, Opcode::LShr).or(b.function.defined_by(value, Opcode::AShr))?;
    (b.module.as_u64(b.module.splat_lane(b.function.operand(shift, 1))) == Some(amount))
        .then(|| b.function.operand(shift, 0))
}

fn high_product(b: &mut Builder, root: Inst) -> Option<Value> {
    let ty = Some(b.function.ty(root)).filter(|ty| ty.width() == 16)?;
    let (words, upper) = word_factors(b, shifted_by(b, b.function.operand(root, 0), 16)?)?;
    Some(commutative(upper).build(b, ty, &words))
}

/// `(x + y + 1) >> 1` in a wider type.
fn average(b: &mut Builder, root: Inst) -> Option<Value> {
    let ty = Some(b.function.ty(root)).filter(|ty| matches!(ty.width(), 8 | 16))?;
    let mut terms = vec![shifted_by(b, b.function.operand(root, 0), 1)?];
    for _ in 0..2 {
        let position = terms.iter().position(|&term| b.function.defined_by(term, Opcode::Add).is_some())?;
        let sum = terms.swap_remove(position).as_inst()?;
        terms.extend(b.function.operands(sum));
    }
    terms.swap_remove(terms.iter().position(|&term| b.module.as_u64(b.module.splat_lane(term)) == Some(1))?);
    let operands = [narrowed(b, terms[0], ty.width(), Opcode::ZExt)?, narrowed(b, terms[1], ty.width(), Opcode::ZExt)?];
    Some(commutative(if ty.width() == 8 { M::PAVGB } else { M::PAVGW }).build(b, ty, &operands))
}

/// A truncation by packing, which saturates: so a clamp before it can go, and lanes that may not fit are cut first.
fn pack(b: &mut Builder, root: Inst, widest: u32) -> Option<Value> {
    let (module, ty, mut value) = (b.module, b.function.ty(root), b.function.operand(root, 0));
    let source = b.type_of(value);
    let (limits, last) = match (source.width(), ty.width()) {
        (16 | 32, 8) => ((0, 0xFF), M::PACKUSWB),
        (32, 16) => ((-0x8000, 0x7FFF), M::PACKSSDW),
        _ => return None,
    };
    let is_unsigned_byte = known_bits(module, b.function, value).leading_zeros() >= source.width() - 8;
    let (low, high) = facts(module, b.function, value).range.signed();
    let mut is_bounded = [is_unsigned_byte || low >= limits.0, is_unsigned_byte || high <= limits.1];
    while let Some(clamp) = value.as_inst()
        && let Some(side) =
            [(Intrinsic::SMax, limits.0), (Intrinsic::SMin, limits.1)].iter().position(|&(intrinsic, limit)| {
                b.function.intrinsic(clamp) == Some(intrinsic)
                    && module.as_i64(module.splat_lane(b.function.operand(clamp, 1))) == Some(limit)
            })
    {
        (is_bounded[side], value) = (true, b.function.operand(clamp, 0));
    }
    // The widest registers come with an instruction that narrows a single one.
    let is_plain = widest == 512 && value == b.function.operand(root, 0) && module.size_in_bits(source) <= 512;
    (is_bounded == [true; 2] && module.size_in_bits(source) >= 128 && !is_plain).then_some(())?;
    if (source.width(), ty.width()) == (32, 8) {
        value = pack_halves(b, M::PACKSSDW, value, widest);
    }
    Some(pack_halves(b, last, value, widest))
}

/// Packs each pair of registers into one, and joins those.
fn pack_halves(b: &mut Builder, mnemonic: M, vector: Value, widest: u32) -> Value {
    let ty = b.type_of(vector);
    let bits = (ty.lanes() * ty.width() / 2).clamp(128, widest);
    let (each, poison, narrow) = (bits / ty.width(), b.module.poison(ty), Type::int(ty.width() / 2));
    let pair = |first: u32| {
        let halves = [first, first + each].map(|start| {
            b.shuffle(vector, poison, (start..start + each).map(|lane| (lane < ty.lanes()).then_some(lane)))
        });
        // The instruction takes 128 bits from each side in turn.
        let (longs, count) = (Type::vector(Type::I64, bits / 64), bits / 128);
        let packed = binary(mnemonic).build(b, longs, &halves);
        let ordered =
            b.shuffle(packed, b.module.poison(longs), (0..2 * count).map(|lane| Some(lane % count * 2 + lane / count)));
        b.bitcast(ordered, Type::vector(narrow, 2 * each))
    };
    let mut parts: Vec<Value> = (0..ty.lanes()).step_by(2 * each as usize).map(pair).collect();
    while parts.len() > 1 {
        parts = parts
            .chunks(2)
            .map(|pair| b.shuffle(pair[0], pair[1], (0..2 * b.type_of(pair[0]).lanes()).map(Some)))
            .collect();
    }
    b.shuffle(parts[0], b.module.poison(b.type_of(parts[0])), (0..ty.lanes()).map(Some))
}

/// Where only the sum of all lanes matters, a term's lanes may be added to one another first.
fn shorten_terms(b: &mut Builder, total: Inst) {
    let function = &*b.function;
    let ty = function.type_of(b.module, function.operand(total, 0));
    if !is_plain_vector(ty) || ty.width() < 32 {
        return;
    }
    let (mut steps, mut seen, mut terms) = (vec![total], BitSet::default(), Vec::new());
    let mut next = 0;
    while let Some(&step) = steps.get(next).filter(|_| next < MAX_TOTAL_STEPS) {
        next += 1;
        for operand in function.operands(step).filter_map(Value::as_inst).filter(|&operand| seen.insert(operand)) {
            if matches!(function.opcode(operand), Opcode::Add | Opcode::Phi) {
                steps.push(operand)
            } else {
                terms.push(operand)
            }
        }
    }
    let inner_uses = |inst: Inst| {
        steps.iter().flat_map(|&step| function.operands(step)).filter(|&operand| operand == inst.into()).count()
    };
    if next < steps.len() || steps[1..].iter().any(|&step| inner_uses(step) != function.use_count(step) as usize) {
        return;
    }
    terms.retain(|&term| function.use_count(term) == 1 && function.opcode(term) != Opcode::Arg);
    for term in terms {
        b.move_before(term);
        let Some(short) = paired_products(b, term).or_else(|| byte_sums(b, term)) else { continue };
        let own = b.module.size_in_bits(b.type_of(short)) as u32 / ty.width();
        let short = b.bitcast(short, Type::vector(ty.scalar(), own));
        let padded = b.shuffle(
            short,
            b.module.zero(b.type_of(short)),
            (0..ty.lanes()).map(|lane| Some(if lane < own { lane } else { own + lane % own })),
        );
        b.function.replace(term, padded);
        steps.iter().for_each(|&step| b.function.set_flags(step, Flags::empty()));
    }
}

fn paired_products(b: &mut Builder, term: Inst) -> Option<Value> {
    let (words, _) = word_factors(b, term.into()).filter(|factors| factors.1 == M::PMULHW)?;
    let pairs = Type::vector(Type::I32, b.function.ty(term).lanes() / 2);
    let operands = words.map(|words| b.bitcast(words, pairs));
    Some(commutative(M::PMADDWD).build(b, pairs, &operands))
}

/// Bytes, or the distances between two vectors of bytes, summed in eights.
fn byte_sums(b: &mut Builder, term: Inst) -> Option<Value> {
    let lanes = Some(b.function.ty(term).lanes()).filter(|&lanes| lanes >= 16)?;
    let inner = b
        .function
        .defined_by(term.into(), Opcode::ZExt)
        .map_or(Some(term), |cast| b.function.operand(cast, 0).as_inst());
    let difference =
        inner.filter(|&inner| b.function.intrinsic(inner) == Some(Intrinsic::Abs) && b.function.ty(inner).width() > 8);
    let operands = match difference.and_then(|abs| b.function.defined_by(b.function.operand(abs, 0), Opcode::Sub)) {
        Some(difference) => b.function.operand_array(difference),
        None => [term.into(), b.module.zero(b.function.ty(term))],
    };
    let sums = Type::vector(Type::I64, lanes / 8);
    let bytes = [narrowed(b, operands[0], 8, Opcode::ZExt)?, narrowed(b, operands[1], 8, Opcode::ZExt)?]
        .map(|bytes| b.bitcast(bytes, sums));
    Some(commutative(M::PSADBW).build(b, sums, &bytes))
}

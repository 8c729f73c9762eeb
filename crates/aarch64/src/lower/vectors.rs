//! Operations on vectors of 128 bits.

use super::*;
use crate::instructions::Word;

/// The instruction for an operation on integer lanes whose operands and result have one type.
pub fn integer_instruction(module: &Module, op: Op) -> Option<u32> {
    use Intrinsic::*;
    let width = module.scalar_bits(op.ty);
    let bitwise = |word: u32| Some(word | Q);
    let word = match (op.opcode, op.intrinsic(), width) {
        (Opcode::And, ..) => return bitwise(op::bitwise::AND),
        (Opcode::Or, ..) => return bitwise(op::bitwise::ORR),
        (Opcode::Xor, ..) => return None,
        (_, Some(BitReverse), 8) => return bitwise(op::each_byte::RBIT),
        (_, Some(Bswap), 16) => return bitwise(op::each_byte::REV16),
        (_, Some(Bswap), 32) => return bitwise(op::in_words::REV32),
        (_, Some(Bswap), 64) => return bitwise(op::each_short::REV64),
        (_, Some(Ctpop), 8) => op::each_byte::CNT,
        (_, Some(Ctlz), ..64) => op::each_short::CLZ,
        (_, Some(Abs), _) => op::each_lane::ABS,
        (_, Some(SMax), ..64) => op::short_lanes::SMAX,
        (_, Some(UMax), ..64) => op::short_lanes::UMAX,
        (_, Some(SMin), ..64) => op::short_lanes::SMIN,
        (_, Some(UMin), ..64) => op::short_lanes::UMIN,
        (_, Some(SAddSat), _) => op::saturating::SQADD,
        (_, Some(UAddSat), _) => op::saturating::UQADD,
        (_, Some(SSubSat), _) => op::saturating::SQSUB,
        (_, Some(USubSat), _) => op::saturating::UQSUB,
        _ => return None,
    };
    Some(word | Q | lane_size_bits(width))
}

/// A whole register of integers of this width.
pub(super) fn integers(width: u32) -> Type {
    Type::vector(Type::int(width), 128 / width)
}

/// The instruction that has made `value`, and its first two operands.
fn made_by(b: &Builder, value: Value) -> Option<(u32, [Value; 2])> {
    let inst = Low::Target.defining(b.function, value)?;
    let last = b.function.operand_count(inst).min(2) - 1;
    Some((Word::of(b.function.op(inst)).bits, [0, last].map(|index| b.function.operand(inst, index))))
}

pub fn lower(cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
    let (module, operands) = (cx.module, cx.operand_list(inst));
    let (ty, width) = (op.ty, module.scalar_bits(op.ty));
    let is_fixed_lane = |index: usize| module.as_u64(operands[index]).is_some_and(|lane| lane < source.lanes().into());
    let b = &mut cx.b;
    let result = match (op.opcode, Low::of(op)) {
        (Opcode::ExtractElement, _) if is_fixed_lane(1) => return Action::Keep,
        (Opcode::InsertElement, _) if is_fixed_lane(2) => return Action::Keep,
        (Opcode::ShuffleVector, _) => Some(super::shuffles::lower(cx, ty, &operands)),
        (Opcode::Add | Opcode::Sub, _) => Some(add(b, op, [operands[0], operands[1]])),
        (Opcode::Mul, _) => multiply(b, ty, [operands[0], operands[1]]),
        (Opcode::Xor, _) if module.is_all_ones(operands[1]) => {
            Some(build(b, op::each_byte::MVN | Q, ty, &operands[..1]))
        }
        (Opcode::Xor, _) => Some(build(b, op::bitwise::EOR | Q, ty, &operands)),
        (Opcode::Shl | Opcode::LShr | Opcode::AShr, _) => Some(shift(b, op, operands[0], operands[1])),
        (_, Some(Low::Compare)) if source.scalar().is_float() => is_native(source)
            .then(|| compare_floats(b, ty, FloatPredicate::ALL[op.extra as usize], [operands[0], operands[1]])),
        (_, Some(Low::Compare)) => {
            Some(compare(b, ty, IntPredicate::ALL[op.extra as usize], [operands[0], operands[1]]))
        }
        (_, Some(Low::Blend)) => Some(build_tied(b, op::bitwise::BSL | Q, ty, &operands)),
        (_, Some(Low::SignBits)) => Some(sign_bits(b, operands[0])),
        (_, Some(Low::Narrow)) => Some(build(b, op::permute::UZP1 | Q | lane_size_bits(width), ty, &operands)),
        (_, Some(Low::MulHigh)) => {
            let word = if op.extra == 1 { op::long::SMULL } else { op::long::UMULL } | lane_size_bits(width);
            let halves = [word, word | Q].map(|word| build(b, word, integers(2 * width), &operands));
            Some(build(b, op::permute::UZP2 | Q | lane_size_bits(width), ty, &halves))
        }
        (_, Some(Low::Convert)) => convert(cx, Opcode::ALL[op.extra as usize], operands[0], ty),
        (opcode, _) if opcode.is_cast() => convert(cx, opcode, operands[0], ty),
        _ if op.intrinsic() == Some(Intrinsic::Ctpop) => {
            let mut counts = build(b, op::each_byte::CNT | Q, integers(8), &operands);
            for from in [8, 16, 32].into_iter().filter(|&from| from < width) {
                counts = build(b, op::pair_sums::UADDLP | Q | lane_size_bits(from), integers(2 * from), &[counts]);
            }
            Some(counts)
        }
        _ => None,
    };
    result.map_or(Action::Expand, Action::Replace)
}

/// The lanes that `value` widens, and the bits that tell a long instruction their sign, their size and their half.
fn widened(b: &Builder, value: Value) -> Option<(Value, u32)> {
    let ((word, [source, _]), width) = (made_by(b, value)?, b.type_of(value).width() / 2);
    let kind = word & (Q | op::long_shift::SSHLL ^ op::long_shift::USHLL);
    (width >= 8 && word == op::long_shift::SSHLL | kind | width << 16).then(|| (source, kind | lane_size_bits(width)))
}

fn add(b: &mut Builder, op: Op, [left, right]: [Value; 2]) -> Value {
    let (ty, is_sum) = (op.ty, op.opcode == Opcode::Add);
    let (size, minus) = (Q | lane_size_bits(ty.width()), u32::from(!is_sum));
    for &(first, second) in &[(left, right), (right, left)][..1 + usize::from(is_sum)] {
        let private =
            made_by(b, second).filter(|_| second.as_inst().is_some_and(|inst| b.function.use_count(inst) == 1));
        let is_long = |word: u32| word & !(Q | 1 << 29 | 3 << 22) == op::long::SMULL;
        match (private, widened(b, first), widened(b, second)) {
            (Some((word, [x, y])), ..) if word == op::short_lanes::MUL | size => {
                return build_tied(b, op::short_lanes::MLA | size | minus << 29, ty, &[first, x, y]);
            }
            (Some((word, [x, y])), ..) if is_long(word) && b.type_of(second) == ty => {
                return build_tied(b, word ^ op::long::SMULL | op::long::SMLAL | minus << 13, ty, &[first, x, y]);
            }
            (_, Some((x, kind)), Some((y, other))) if kind == other => {
                return build(b, op::long::SADDL | kind | minus << 13, ty, &[x, y]);
            }
            (_, _, Some((y, kind))) => return build(b, op::widening::SADDW | kind | minus << 13, ty, &[first, y]),
            _ => {}
        }
    }
    match is_sum {
        false if b.module.is_zero(left) => build(b, op::each_lane::NEG | size, ty, &[right]),
        _ => build(b, op::lanes::ADD | size | minus << 29, ty, &[left, right]),
    }
}

fn multiply(b: &mut Builder, ty: Type, factors: [Value; 2]) -> Option<Value> {
    match factors.map(|factor| widened(b, factor)) {
        [Some((left, kind)), Some((right, other))] if kind == other => {
            Some(build(b, op::long::SMULL | kind, ty, &[left, right]))
        }
        _ => (ty.width() < 64).then(|| build(b, op::short_lanes::MUL | Q | lane_size_bits(ty.width()), ty, &factors)),
    }
}

/// By a register, a negative amount shifts to the right.
fn shift(b: &mut Builder, op: Op, value: Value, amount: Value) -> Value {
    let (ty, width, is_signed) = (op.ty, op.ty.width(), op.opcode == Opcode::AShr);
    match (b.module.as_u64(b.module.splat_lane(amount)).map(|amount| (amount % u64::from(width)) as u32), op.opcode) {
        (Some(0), _) => value,
        (Some(amount), Opcode::Shl) => build(b, op::left_shift::SHL | Q | (width + amount) << 16, ty, &[value]),
        (Some(amount), _) => {
            let word = if is_signed { op::right_shift::SSHR } else { op::right_shift::USHR };
            build(b, word | Q | (2 * width - amount) << 16, ty, &[value])
        }
        (None, opcode) => {
            let amount = if opcode == Opcode::Shl { amount } else { b.neg(amount) };
            build(
                b,
                if is_signed { op::lanes::SSHL } else { op::lanes::USHL } | Q | lane_size_bits(width),
                ty,
                &[value, amount],
            )
        }
    }
}

fn compare(b: &mut Builder, ty: Type, predicate: IntPredicate, [left, right]: [Value; 2]) -> Value {
    use IntPredicate::*;
    use op::{against_zero, lanes};
    let size = Q | lane_size_bits(ty.width());
    let with_zero = match predicate {
        _ if !b.module.is_zero(right) => None,
        Ne => return build(b, lanes::CMTST | size, ty, &[left, left]),
        Eq => Some(against_zero::CMEQ),
        Sgt => Some(against_zero::CMGT),
        Slt => Some(against_zero::CMLT),
        _ => None,
    };
    let word = match predicate {
        _ if let Some(word) = with_zero => return build(b, word | size, ty, &[left]),
        Ne => {
            let equal = compare(b, ty, Eq, [left, right]);
            return b.not(equal);
        }
        Ult | Ule | Slt | Sle => return compare(b, ty, predicate.swapped(), [right, left]),
        Eq => lanes::CMEQ,
        Ugt => lanes::CMHI,
        Uge => lanes::CMHS,
        Sgt => lanes::CMGT,
        Sge => lanes::CMGE,
    };
    build(b, word | size, ty, &[left, right])
}

fn compare_floats(b: &mut Builder, ty: Type, predicate: FloatPredicate, [left, right]: [Value; 2]) -> Value {
    use FloatPredicate::*;
    let word = match predicate {
        False => return b.module.zero(ty),
        Oeq => op::float_tests::FCMEQ,
        Ogt => op::float_tests::FCMGT,
        Oge => op::float_tests::FCMGE,
        Olt | Ole => return compare_floats(b, ty, predicate.swapped(), [right, left]),
        One | Ord => {
            let [below, above] =
                [Olt, if predicate == One { Ogt } else { Oge }].map(|each| compare_floats(b, ty, each, [left, right]));
            return b.or(below, above);
        }
        _ => {
            let opposite = compare_floats(b, ty, predicate.inverse(), [left, right]);
            return b.not(opposite);
        }
    };
    build(b, word | Q | format_bits(b.type_of(left)), ty, &[left, right])
}

/// Leaves each lane its own bit, and adds the lanes up. Bytes are first paired with those of the other half.
fn sign_bits(b: &mut Builder, mask: Value) -> Value {
    let (module, ty) = (b.module, b.type_of(mask));
    let bits: Operands = (0..ty.lanes()).map(|lane| module.int(ty.scalar(), 1 << (lane % 8))).collect();
    let mut kept = b.and(mask, module.aggregate(ty, &bits));
    if ty.lanes() == 16 {
        let upper = build(b, op::window::EXT | Q | 8 << 11, ty, &[kept, kept]);
        kept = build(b, op::permute::ZIP1 | Q, integers(16), &[kept, upper]);
    }
    let total = reduce(b, Intrinsic::ReduceAdd, kept).expect("integers have a sum");
    b.cast(Opcode::ZExt, total, Type::I64)
}

pub fn reduce(b: &mut Builder, intrinsic: Intrinsic, vector: Value) -> Option<Value> {
    let ty = b.type_of(vector);
    let word = match (intrinsic, ty.width()) {
        (Intrinsic::ReduceAdd, 64) => op::across_two::ADDP,
        (_, 64) => return None,
        (Intrinsic::ReduceAdd, _) => op::across::ADDV,
        (Intrinsic::ReduceSMax, _) => op::across::SMAXV,
        (Intrinsic::ReduceUMax, _) => op::across::UMAXV,
        (Intrinsic::ReduceSMin, _) => op::across::SMINV,
        (Intrinsic::ReduceUMin, _) => op::across::UMINV,
        _ => return None,
    };
    let total = build(b, word | Q | lane_size_bits(ty.width()), ty, &[vector]);
    Some(b.extract_element(total, 0))
}

/// An instruction that widens the lower half of a vector, or its upper half if `value` is that moved down.
fn widen(b: &mut Builder, word: u32, value: Value, ty: Type) -> Value {
    match made_by(b, value) {
        Some((super::shuffles::UPPER_HALF, [whole, _])) => build(b, word | Q, ty, &[whole]),
        _ => build(b, word, ty, &[value]),
    }
}

/// Doubles or halves the lowest integer lanes until they have this width.
fn resize(b: &mut Builder, mut value: Value, width: u32, is_signed: bool) -> Value {
    loop {
        let own = b.module.scalar_bits(b.type_of(value));
        value = match own.cmp(&width) {
            std::cmp::Ordering::Equal => return value,
            std::cmp::Ordering::Less => {
                let word = if is_signed { op::long_shift::SSHLL } else { op::long_shift::USHLL };
                widen(b, word | own << 16, value, integers(2 * own))
            }
            std::cmp::Ordering::Greater => {
                build(b, op::narrow::XTN | lane_size_bits(own / 2), integers(own / 2), &[value])
            }
        };
    }
}

/// Converts the lowest lanes. `None` where two steps would round twice, or the format is only stored.
fn convert(cx: &mut Legalizer, opcode: Opcode, value: Value, ty: Type) -> Option<Value> {
    let (source, b) = (cx.b.type_of(value), &mut cx.b);
    let (from, to) = (b.module.scalar_bits(source), b.module.scalar_bits(ty));
    let doubles = |b: &mut Builder| widen(b, op::float_long::FCVTL | 1 << 22, value, Type::vector(Type::F64, 2));
    let direct = |b: &mut Builder, value: Value, ty: Type| {
        let word = single_instruction(b.module, Op::new(opcode, ty), b.type_of(value))?;
        Some(build(b, word, ty, &[value]))
    };
    match (opcode, source.scalar(), ty.scalar()) {
        (Opcode::FPExt, Type::F32, Type::F64) => Some(doubles(b)),
        (Opcode::FPExt, Type::HALF, Type::F32) => Some(widen(b, op::float_long::FCVTL, value, ty)),
        (Opcode::FPTrunc, Type::F64, Type::F32) => Some(build(b, op::float_narrow::FCVTN | 1 << 22, ty, &[value])),
        (Opcode::FPTrunc, Type::F32, Type::HALF) => Some(build(b, op::float_narrow::FCVTN, ty, &[value])),
        (Opcode::SIToFP | Opcode::UIToFP, ..) if is_native(ty) && from <= to => {
            let wide = resize(b, value, to, opcode == Opcode::SIToFP);
            direct(b, wide, ty)
        }
        (Opcode::FPToSI | Opcode::FPToUI, ..) if is_native(source) => {
            let float = if from < to { doubles(b) } else { value };
            let wide = direct(b, float, integers(from.max(to)))?;
            Some(resize(b, wide, to, false))
        }
        _ if source.scalar().is_float() || ty.scalar().is_float() => None,
        _ => {
            let resized = resize(b, value, to, opcode == Opcode::SExt);
            Some(cx.reinterpret(resized, ty))
        }
    }
}

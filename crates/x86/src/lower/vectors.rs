//! Arithmetic on legal vectors. What is left to the shared expansions goes by halves, and then by lanes.

use super::Lowering;
use super::floats::{self, is_sse};
use crate::features::Features;
use crate::sse::{self, Form, Sse, binary, commutative, retype, unary};
use terrace_codegen::Low;
use terrace_codegen::legalize::{Action, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// The vector of the same size as `ty` whose lanes are integers of `bits` bits.
pub(super) fn with_lane_bits(module: &Module, ty: Type, bits: u32) -> Type {
    Type::vector(Type::int(bits), module.size_in_bits(ty) as u32 / bits)
}

/// Which of four instructions serves lanes of 8, 16, 32 or 64 bits.
pub(super) fn lane_index(bits: u32) -> usize {
    bits.ilog2() as usize - 3
}

/// The lane of a vector whose lanes are all one value.
fn splat_source(b: &Builder, vector: Value) -> Option<Value> {
    let lane = b.module.splat_lane(vector);
    (lane != vector).then_some(lane)
}

impl Lowering {
    /// Whether one instruction can do integer or float arithmetic on the whole of `ty`.
    pub(super) fn is_whole(&self, module: &Module, ty: Type) -> bool {
        match module.size_in_bits(ty) {
            ..=128 => true,
            256 => self.has(Features::AVX2) || is_sse(ty),
            _ => false,
        }
    }

    pub(super) fn lower_vector(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        let (args, module) = (cx.operand_list(inst), cx.module);
        let lowered = match (op.opcode, Low::of(op)) {
            (Opcode::ShuffleVector, _) => self.lower_shuffle(cx, op.ty, &args),
            (Opcode::ExtractElement, _) => self.extract_lane(cx, args[0], args[1]),
            (Opcode::InsertElement, _) => self.insert_lane(cx, args[0], args[1], args[2]),
            (opcode, _) if opcode.is_cast() => self.convert(cx, opcode, args[0], op.ty),
            (_, Some(Low::Convert)) => self.convert(cx, Opcode::ALL[op.extra as usize], args[0], op.ty),
            _ if !self.is_whole(module, source) => None,
            (_, Some(Low::SignBits)) => sign_bits(&mut cx.b, args[0]),
            (_, Some(Low::Blend)) => self.blend(&mut cx.b, args[0], args[1], args[2]),
            (_, Some(Low::Compare)) if is_sse(source) => {
                Some(floats::compare(&mut cx.b, op.ty, FloatPredicate::ALL[op.extra as usize], args[0], args[1]))
            }
            _ if source.scalar().is_float() && !is_sse(source) => None,
            (_, Some(Low::Compare)) => {
                let [left, right] = [args[0], args[1]].map(|value| retype(&mut cx.b, value, op.ty));
                self.compare_integers(&mut cx.b, IntPredicate::ALL[op.extra as usize], left, right)
            }
            (Opcode::FNeg | Opcode::Intrinsic, _) if is_sse(source) => self.lower_sse(cx, inst, op),
            (opcode, _) if is_sse(source) => {
                sse::arithmetic(opcode, source).map(|each| each.build(&mut cx.b, op.ty, &args))
            }
            (Opcode::Intrinsic, _) => self.integer_intrinsic(op).map(|each| {
                let count = if op.intrinsic() == Some(Intrinsic::Abs) { 1 } else { 2 };
                each.build(&mut cx.b, op.ty, &args[..count])
            }),
            (opcode, _) if opcode.is_binary() => self.integer_binary(&mut cx.b, opcode, args[0], args[1]),
            _ => None,
        };
        match lowered {
            Some(value) => Action::Replace(value),
            None if op.opcode == Opcode::Intrinsic && op.ty == source && !self.is_whole(module, source) => {
                Action::Replace(cx.split_in_halves(inst, op))
            }
            None => Action::Expand,
        }
    }

    fn integer_intrinsic(&self, op: Op) -> Option<Sse> {
        use Intrinsic::*;
        let (sse2, sse41) = (Features::empty(), Features::SSE41);
        let rows: &[(M, Features)] = match op.intrinsic()? {
            SMin => &[(M::PMINSB, sse41), (M::PMINSW, sse2), (M::PMINSD, sse41)],
            SMax => &[(M::PMAXSB, sse41), (M::PMAXSW, sse2), (M::PMAXSD, sse41)],
            UMin => &[(M::PMINUB, sse2), (M::PMINUW, sse41), (M::PMINUD, sse41)],
            UMax => &[(M::PMAXUB, sse2), (M::PMAXUW, sse41), (M::PMAXUD, sse41)],
            SAddSat => &[(M::PADDSB, sse2), (M::PADDSW, sse2)],
            UAddSat => &[(M::PADDUSB, sse2), (M::PADDUSW, sse2)],
            SSubSat => &[(M::PSUBSB, sse2), (M::PSUBSW, sse2)],
            USubSat => &[(M::PSUBUSB, sse2), (M::PSUBUSW, sse2)],
            Abs => &[(M::PABSB, Features::SSSE3), (M::PABSW, Features::SSSE3), (M::PABSD, Features::SSSE3)],
            _ => return None,
        };
        let &(mnemonic, _) = rows.get(lane_index(op.ty.width())).filter(|row| self.has(row.1))?;
        Some(match op.intrinsic()? {
            Abs => unary(mnemonic),
            SSubSat | USubSat => binary(mnemonic),
            _ => commutative(mnemonic),
        })
    }

    fn integer_binary(&self, b: &mut Builder, opcode: Opcode, left: Value, right: Value) -> Option<Value> {
        let ty = b.type_of(left);
        let lanes = lane_index(ty.width());
        let instruction = match opcode {
            Opcode::Add => commutative([M::PADDB, M::PADDW, M::PADDD, M::PADDQ][lanes]),
            Opcode::Sub => binary([M::PSUBB, M::PSUBW, M::PSUBD, M::PSUBQ][lanes]),
            Opcode::And => {
                let inverse = |value: Value| {
                    let inst = Low::Target
                        .defining(b.function, value)
                        .filter(|&inst| Sse::of(b.function.op(inst)).0 == M::PXOR)?;
                    b.module.is_all_ones(b.function.operand(inst, 1)).then(|| b.function.operand(inst, 0))
                };
                match (inverse(left), inverse(right)) {
                    (Some(plain), _) => return Some(binary(M::PANDN).build(b, ty, &[plain, right])),
                    (_, Some(plain)) => return Some(binary(M::PANDN).build(b, ty, &[plain, left])),
                    _ => commutative(M::PAND),
                }
            }
            Opcode::Or => commutative(M::POR),
            Opcode::Xor => commutative(M::PXOR),
            Opcode::Mul if ty.width() == 16 => commutative(M::PMULLW),
            Opcode::Mul if ty.width() == 32 && self.has(Features::SSE41) => commutative(M::PMULLD),
            Opcode::Mul => return Some(multiply_in_parts(b, left, right)),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => return self.shift(b, opcode, left, right),
            _ => return None,
        };
        Some(instruction.build(b, ty, &[left, right]))
    }

    fn shift(&self, b: &mut Builder, opcode: Opcode, value: Value, amounts: Value) -> Option<Value> {
        let (ty, width) = (b.type_of(value), b.type_of(value).width());
        if opcode == Opcode::AShr && matches!(width, 8 | 64) {
            // The sign bit ends up here, and taking it away twice extends it.
            let (shifted, sign) = (b.lshr(value, amounts), b.lshr(b.module.uint(ty, 1 << (width - 1)), amounts));
            let flipped = b.xor(shifted, sign);
            return Some(b.sub(flipped, sign));
        }
        let row = match opcode {
            Opcode::Shl => [M::PSLLW, M::PSLLD, M::PSLLQ, M::VPSLLVD, M::VPSLLVQ],
            Opcode::LShr => [M::PSRLW, M::PSRLD, M::PSRLQ, M::VPSRLVD, M::VPSRLVQ],
            _ => [M::PSRAW, M::PSRAD, M::PSRAD, M::VPSRAVD, M::VPSRAVD],
        };
        let uniform = Sse(row[lane_index(width.max(16)) - 1], Form::DESTRUCTIVE | Form::NO_FOLD);
        match splat_source(b, amounts).and_then(|amount| b.module.as_u64(amount)) {
            Some(amount) if width == 8 => {
                let shifted = uniform.build_with(b, ty, &[value], amount.min(8) as u32);
                let kept = b.binary(opcode, b.module.int(ty, -1), amounts);
                Some(b.and(shifted, kept))
            }
            Some(amount) => Some(uniform.build_with(b, ty, &[value], amount.min(255) as u32)),
            None if width >= 32 && self.has(Features::AVX2) => {
                Some(unary(row[lane_index(width) + 1]).build(b, ty, &[value, amounts]))
            }
            None => None,
        }
    }

    fn compare_integers(&self, b: &mut Builder, predicate: IntPredicate, left: Value, right: Value) -> Option<Value> {
        use IntPredicate::*;
        let ty = b.type_of(left);
        let (lanes, is_long) = (lane_index(ty.width()), ty.width() == 64);
        Some(match predicate {
            Eq if is_long && !self.has(Features::SSE41) => {
                let halves = commutative(M::PCMPEQD).build(b, ty, &[left, right]);
                let swapped = unary(M::PSHUFD).build_with(b, ty, &[halves], 0b10_11_00_01);
                b.and(halves, swapped)
            }
            Eq => commutative([M::PCMPEQB, M::PCMPEQW, M::PCMPEQD, M::PCMPEQQ][lanes]).build(b, ty, &[left, right]),
            _ if is_long && !predicate.is_equality() && !self.has(Features::SSE42) => return None,
            Sgt => binary([M::PCMPGTB, M::PCMPGTW, M::PCMPGTD, M::PCMPGTQ][lanes]).build(b, ty, &[left, right]),
            Slt | Ult => self.compare_integers(b, predicate.swapped(), right, left)?,
            Ugt => {
                let [left, right] = [left, right].map(|value| b.xor(value, b.module.uint(ty, 1 << (ty.width() - 1))));
                self.compare_integers(b, Sgt, left, right)?
            }
            _ => {
                let opposite = self.compare_integers(b, predicate.inverse(), left, right)?;
                b.not(opposite)
            }
        })
    }

    fn blend(&self, b: &mut Builder, mask: Value, then: Value, otherwise: Value) -> Option<Value> {
        let ty = b.type_of(then);
        if self.has(Features::AVX) {
            let mnemonic =
                [M::VPBLENDVB, M::VPBLENDVB, M::VBLENDVPS, M::VBLENDVPD][lane_index(b.module.scalar_bits(ty))];
            return Some(unary(mnemonic).build(b, ty, &[otherwise, then, mask]));
        }
        let (chosen, rest) =
            (commutative(M::PAND).build(b, ty, &[mask, then]), binary(M::PANDN).build(b, ty, &[mask, otherwise]));
        Some(commutative(M::POR).build(b, ty, &[chosen, rest]))
    }
}

/// Multiplies lanes of 8, 32 or 64 bits with the instructions for others.
fn multiply_in_parts(b: &mut Builder, left: Value, right: Value) -> Value {
    let ty = b.type_of(left);
    let (wide, mnemonic) = if ty.width() == 8 { (16, M::PMULLW) } else { (64, M::PMULUDQ) };
    let (half, wide) = (i64::from(wide / 2), with_lane_bits(b.module, ty, wide));
    let low = [left, right].map(|value| retype(b, value, wide));
    let high = low.map(|value| b.binary_int(Opcode::LShr, value, half));
    let mut multiply = |pair: [Value; 2]| commutative(mnemonic).build(b, wide, &pair);
    let lower = multiply(low);
    let (lower, upper) = if ty.width() == 64 {
        let crossed = [multiply([low[0], high[1]]), multiply([high[0], low[1]])];
        (lower, b.add(crossed[0], crossed[1]))
    } else {
        let upper = multiply(high);
        (b.binary_int(Opcode::And, lower, (1 << half) - 1), upper)
    };
    let upper = b.binary_int(Opcode::Shl, upper, half);
    let product = b.add(lower, upper);
    retype(b, product, ty)
}

fn sign_bits(b: &mut Builder, mut mask: Value) -> Option<Value> {
    let ty = b.type_of(mask);
    if ty.width() == 16 {
        mask = (ty.lanes() == 8).then(|| binary(M::PACKSSWB).build(b, ty, &[mask, b.module.zero(ty)]))?;
    }
    let bits = unary([M::PMOVMSKB, M::PMOVMSKB, M::MOVMSKPS, M::MOVMSKPD][lane_index(ty.width())]).build(
        b,
        Type::I32,
        &[mask],
    );
    Some(b.cast(Opcode::ZExt, bits, Type::I64))
}

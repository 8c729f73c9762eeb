//! Shifts and rotations of integer lanes.

use super::Lowering;
use super::vectors::{lane_index, numbers, with_lane_bits};
use crate::features::Features;
use crate::sse::{Form, Sse, binary, made_by, retype, unary};
use terrace_codegen::Low;
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// Whether `value` is a splat that the shuffles have made.
fn is_splat(b: &Builder, value: Value) -> bool {
    let Some((mnemonic, operands)) = made_by(b, value) else { return false };
    let doubled = |value, mnemonic| {
        made_by(b, value).filter(|made| made.0 == mnemonic && made.1[0] == made.1[1]).map(|made| made.1[0])
    };
    let period = match (mnemonic, operands.get(1).and_then(|&order| b.module.as_u64(order))) {
        (M::VPBROADCASTB, _) => 8,
        (M::VPBROADCASTW, _) => 16,
        (M::VPBROADCASTD, _) => 32,
        (M::VPBROADCASTQ, _) => 64,
        _ if b.module.size_in_bits(b.type_of(value)) > 128 => return false,
        (M::PSHUFD, Some(0x44)) => 64,
        (M::PSHUFD, Some(0)) => {
            doubled(operands[0], M::PUNPCKLWD).map_or(32, |words| doubled(words, M::PUNPCKLBW).map_or(16, |_| 8))
        }
        (M::PSHUFB, _) if b.module.is_zero(operands[1]) => 8,
        _ => return false,
    };
    period <= b.type_of(value).width()
}

/// The instruction that shifts all lanes alike. Bytes go as 16-bit lanes.
fn uniform_shift(opcode: Opcode, width: u32) -> Sse {
    let row = match opcode {
        Opcode::Shl => [M::PSLLW, M::PSLLW, M::PSLLD, M::PSLLQ],
        Opcode::LShr => [M::PSRLW, M::PSRLW, M::PSRLD, M::PSRLQ],
        _ => [M::PSRAW, M::PSRAW, M::PSRAD, M::VPSRAQ],
    };
    Sse(row[lane_index(width)], Form::DESTRUCTIVE | Form::NO_FOLD)
}

/// One of the lowest lanes of `amounts` as the count of a uniform shift, which reads 64 bits.
fn count_in(b: &mut Builder, amounts: Value, lane: u32) -> Value {
    let (width, longs) = (b.type_of(amounts).width(), Type::vector(Type::I64, 2));
    let mut low = retype(b, amounts, longs);
    if lane > 0 {
        low = binary(M::PSRLDQ).build_with(b, longs, &[low], lane * width / 8);
    }
    if width == 64 { low } else { b.binary_int(Opcode::And, low, low_mask(width) as i64) }
}

impl Lowering {
    pub(super) fn shift(&self, b: &mut Builder, opcode: Opcode, value: Value, amounts: Value) -> Value {
        let (module, ty) = (b.module, b.type_of(value));
        let (width, has_evex) = (ty.width(), self.has_evex(module, ty));
        let (amount, uniform) = (module.as_u64(module.splat_lane(amounts)), uniform_shift(opcode, width));
        match amount {
            Some(0) => value,
            Some(1) if opcode == Opcode::Shl => b.add(value, value),
            _ if opcode == Opcode::AShr && (width == 8 || width == 64 && !has_evex) => {
                self.shift_signed(b, value, amounts, amount)
            }
            Some(amount) if width == 8 => {
                let shifted = uniform.build_with(b, ty, &[value], amount.min(8) as u32);
                let kept = b.binary(opcode, module.int(ty, -1), amounts);
                b.and(shifted, kept)
            }
            Some(amount) => uniform.build_with(b, ty, &[value], amount.min(255) as u32),
            None if width >= 32 && self.has(Features::AVX2) || width == 16 && has_evex => {
                let row = match opcode {
                    Opcode::Shl => [M::VPSLLVW, M::VPSLLVD, M::VPSLLVQ],
                    Opcode::LShr => [M::VPSRLVW, M::VPSRLVD, M::VPSRLVQ],
                    _ => [M::VPSRAVW, M::VPSRAVD, M::VPSRAVQ],
                };
                unary(row[lane_index(width) - 1]).build(b, ty, &[value, amounts])
            }
            None if is_splat(b, amounts) => {
                let count = count_in(b, amounts, 0);
                let shifted = uniform.build(b, ty, &[value, count]);
                if width > 8 {
                    return shifted;
                }
                // Each byte keeps the bits that did not come from its neighbour.
                let words = with_lane_bits(module, ty, 16);
                let kept = uniform.build(b, words, &[module.int(words, 0xFF), count]);
                let kept = b.binary_int(Opcode::And, kept, 0xFF);
                let kept = b.binary_int(Opcode::Mul, kept, 0x101);
                let kept = retype(b, kept, ty);
                b.and(shifted, kept)
            }
            None if opcode == Opcode::Shl && amounts.is_constant() && width <= 32 => {
                let factors = b.shl(module.int(ty, 1), amounts);
                b.mul(value, factors)
            }
            // A float's exponent makes the power of two.
            None if opcode == Opcode::Shl && width == 32 => {
                let exponents = b.binary_int(Opcode::Shl, amounts, 23);
                let powers = b.binary_int(Opcode::Add, exponents, 1f32.to_bits().into());
                let factors = unary(M::CVTTPS2DQ).build(b, ty, &[powers]);
                b.mul(value, factors)
            }
            None if width >= 32 => (0..ty.lanes()).fold(module.poison(ty), |all, lane| {
                let count = count_in(b, amounts, lane);
                let shifted = uniform.build(b, ty, &[value, count]);
                b.shuffle(
                    all,
                    shifted,
                    (0..ty.lanes()).map(|index| Some(if index == lane { ty.lanes() + index } else { index })),
                )
            }),
            // One step for each bit of the amounts.
            None => (0..width.ilog2()).fold(value, |value, bit| {
                let raised = b.binary_int(Opcode::Shl, amounts, (width - 1 - bit).into());
                let (moves, shifted) =
                    (b.icmp_int(IntPredicate::Slt, raised, 0), b.binary_int(opcode, value, 1 << bit));
                b.select(moves, shifted, value)
            }),
        }
    }

    /// `ashr` for the lanes that have no instruction.
    fn shift_signed(&self, b: &mut Builder, value: Value, amounts: Value, amount: Option<u64>) -> Value {
        let ty = b.type_of(value);
        let (width, halves) = (ty.width(), with_lane_bits(b.module, ty, 32));
        match amount {
            Some(amount @ 32..64) => {
                let value = retype(b, value, halves);
                let signs = b.binary_int(Opcode::AShr, value, 31);
                let upper = if amount == 63 { signs } else { b.binary_int(Opcode::AShr, value, amount as i64 - 32) };
                let joined = b.shuffle(
                    upper,
                    signs,
                    (0..halves.lanes()).map(|lane| Some((lane | 1) + lane % 2 * halves.lanes())),
                );
                retype(b, joined, ty)
            }
            Some(7) if width == 8 => Low::Compare.build(b, ty, IntPredicate::Slt as u32, &[value, b.module.zero(ty)]),
            // The sign bit ends up here, and taking it away twice extends it.
            _ => {
                let (shifted, sign) = (b.lshr(value, amounts), b.lshr(b.module.uint(ty, 1 << (width - 1)), amounts));
                let flipped = b.xor(shifted, sign);
                b.sub(flipped, sign)
            }
        }
    }

    pub(super) fn funnel_shift(&self, b: &mut Builder, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        let (module, ty, is_left) = (b.module, b.type_of(args[0]), intrinsic == Intrinsic::Fshl);
        let (width, has_evex, is_rotation) = (ty.width(), self.has_evex(module, ty), args[0] == args[1]);
        let amount = module.as_u64(module.splat_lane(args[2])).map(|amount| (amount % u64::from(width)) as u32);
        let leftward = amount.map(|amount| if is_left { amount } else { (width - amount) % width });
        let is_long = usize::from(width == 64);
        Some(match leftward {
            Some(amount) if is_rotation && has_evex && width >= 32 => {
                unary([M::VPROLD, M::VPROLQ][is_long]).build_with(b, ty, &args[..1], amount)
            }
            None if is_rotation && has_evex && width >= 32 => unary(
                if is_left { [M::VPROLVD, M::VPROLVQ] } else { [M::VPRORVD, M::VPRORVQ] }[is_long],
            )
            .build(b, ty, &args[1..]),
            Some(32) if is_rotation => unary(M::PSHUFD).build_with(b, ty, &args[..1], 0b10_11_00_01),
            Some(amount)
                if is_rotation
                    && amount % 8 == 0
                    && self.has(Features::SSSE3)
                    && self.is_whole(module, with_lane_bits(module, ty, 8)) =>
            {
                let size = width / 8;
                let order = numbers(module, with_lane_bits(module, ty, 8), |lane| {
                    (lane % 16 / size * size + (lane + size - amount / 8) % size).into()
                });
                binary(M::PSHUFB).build(b, ty, &[args[0], order])
            }
            _ if has_evex && width >= 16 && self.has(Features::AVX512VBMI2) => {
                let (row, operands) = match is_left {
                    true => ([M::VPSHLDVW, M::VPSHLDVD, M::VPSHLDVQ], [args[0], args[1], args[2]]),
                    false => ([M::VPSHRDVW, M::VPSHRDVD, M::VPSHRDVQ], [args[1], args[0], args[2]]),
                };
                Sse(row[lane_index(width) - 1], Form::TIED).build(b, ty, &operands)
            }
            _ => return None,
        })
    }
}

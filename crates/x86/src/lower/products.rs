//! Products of integer lanes.

use super::Lowering;
use super::vectors::with_lane_bits;
use crate::features::Features;
use crate::sse::{binary, commutative, made_by, retype, unary};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// Whether each 64-bit lane is the extension of its lower half, and if so, a vector with the same lower halves.
fn lower_halves(b: &Builder, value: Value, is_signed: bool) -> Option<Value> {
    let module = b.module;
    let fits = |number: i64| if is_signed { i32::try_from(number).is_ok() } else { u32::try_from(number).is_ok() };
    let all_fit = |value: Value| {
        let ty = b.type_of(value);
        value.is_constant()
            && ty.width() == 64
            && (0..ty.lanes())
                .all(|lane| module.element(value, lane.into()).and_then(|lane| module.as_i64(lane)).is_some_and(fits))
    };
    let Some((mnemonic, operands)) = made_by(b, value) else { return all_fit(value).then_some(value) };
    let last = module.as_u64(module.splat_lane(operands[operands.len() - 1]));
    match (mnemonic, is_signed) {
        (M::PAND, false) if all_fit(operands[1]) => {
            Some(if last == Some(u32::MAX.into()) { operands[0] } else { value })
        }
        (M::PSRLQ, false) | (M::VPSRAQ, true) => (last? >= 32).then_some(value),
        (M::PUNPCKLDQ | M::PUNPCKHDQ, false) => module.is_zero(operands[1]).then_some(value),
        (M::PMOVZXBQ | M::PMOVZXWQ, _) | (M::PMOVZXDQ, false) | (M::PMOVSXBQ | M::PMOVSXWQ | M::PMOVSXDQ, true) => {
            Some(value)
        }
        _ => None,
    }
}

impl Lowering {
    pub(super) fn multiply(&self, b: &mut Builder, left: Value, right: Value) -> Value {
        let ty = b.type_of(left);
        if let Some(factor) = b.module.as_u64(b.module.splat_lane(right)).filter(|_| ty.width() != 16) {
            let near = [
                (factor, None),
                (factor.wrapping_sub(1), Some(Opcode::Add)),
                (factor.wrapping_add(1), Some(Opcode::Sub)),
            ];
            let is_shift = |power: u64| power.is_power_of_two() && power.ilog2() < ty.width();
            if let Some((power, opcode)) = near.into_iter().find(|near| is_shift(near.0)) {
                let shifted = b.binary_int(Opcode::Shl, left, power.ilog2().into());
                return opcode.map_or(shifted, |opcode| b.binary(opcode, shifted, left));
            }
        }
        match ty.width() {
            8 => multiply_bytes(b, left, right),
            16 => commutative(M::PMULLW).build(b, ty, &[left, right]),
            32 if self.has(Features::SSE41) => commutative(M::PMULLD).build(b, ty, &[left, right]),
            32 => half_products(b, M::PMULUDQ, [left, right], 0),
            _ => self.multiply_longs(b, left, right),
        }
    }

    fn multiply_longs(&self, b: &mut Builder, left: Value, right: Value) -> Value {
        let ty = b.type_of(left);
        let (unsigned, signed) = (
            [left, right].map(|value| lower_halves(b, value, false)),
            [left, right].map(|value| lower_halves(b, value, true)),
        );
        let (mnemonic, operands) = match (unsigned, signed) {
            ([Some(left), Some(right)], _) => (M::PMULUDQ, [left, right]),
            (_, [Some(left), Some(right)]) if self.has(Features::SSE41) => (M::PMULDQ, [left, right]),
            _ if self.has_evex(b.module, ty) && self.has(Features::AVX512DQ) => (M::VPMULLQ, [left, right]),
            _ => {
                let mut crossed = Operands::new();
                for (_, [upper, lower]) in
                    unsigned.into_iter().zip([[left, right], [right, left]]).filter(|side| side.0.is_none())
                {
                    let upper = b.binary_int(Opcode::LShr, upper, 32);
                    crossed.push(commutative(M::PMULUDQ).build(b, ty, &[upper, lower]));
                }
                let upper = crossed[1..].iter().fold(crossed[0], |sum, &term| b.add(sum, term));
                let upper = b.binary_int(Opcode::Shl, upper, 32);
                let lower = commutative(M::PMULUDQ).build(b, ty, &[left, right]);
                return b.add(lower, upper);
            }
        };
        commutative(mnemonic).build(b, ty, &operands)
    }

    pub(super) fn multiply_high(&self, b: &mut Builder, is_signed: bool, left: Value, right: Value) -> Value {
        let ty = b.type_of(left);
        match (ty.width(), is_signed) {
            (16, _) => commutative(if is_signed { M::PMULHW } else { M::PMULHUW }).build(b, ty, &[left, right]),
            (_, false) => half_products(b, M::PMULUDQ, [left, right], 1),
            _ if self.has(Features::SSE41) => half_products(b, M::PMULDQ, [left, right], 1),
            // Read as unsigned, a negative factor is too large by 2^32, which adds the other one to the upper half.
            _ => [[left, right], [right, left]].into_iter().fold(
                half_products(b, M::PMULUDQ, [left, right], 1),
                |high, [factor, other]| {
                    let sign = b.binary_int(Opcode::AShr, factor, 31);
                    if b.module.is_zero(sign) {
                        return high;
                    }
                    let excess = b.and(sign, other);
                    b.sub(high, excess)
                },
            ),
        }
    }
}

/// The lower (0) or upper (1) halves of the full products of 32-bit lanes. The instruction takes every other lane.
fn half_products(b: &mut Builder, mnemonic: M, factors: [Value; 2], half: u32) -> Value {
    let ty = b.type_of(factors[0]);
    let odd = factors.map(|value| {
        if b.module.splat_lane(value) != value {
            value
        } else {
            unary(M::PSHUFD).build_with(b, ty, &[value], 0b11_11_01_01)
        }
    });
    let products = [factors, odd].map(|pair| commutative(mnemonic).build(b, ty, &pair));
    let picked = binary(M::SHUFPS).build_with(b, ty, &products, if half == 0 { 0b10_00_10_00 } else { 0b11_01_11_01 });
    unary(M::PSHUFD).build_with(b, ty, &[picked], 0b11_01_10_00)
}

/// The even and the odd bytes are multiplied apart, as 16-bit lanes.
fn multiply_bytes(b: &mut Builder, left: Value, right: Value) -> Value {
    let ty = b.type_of(left);
    let [left, right] = [left, right].map(|value| retype(b, value, with_lane_bits(b.module, ty, 16)));
    let (even, lowered, upper) =
        (b.mul(left, right), b.binary_int(Opcode::LShr, left, 8), b.binary_int(Opcode::And, right, -0x100));
    let (even, odd) = (b.binary_int(Opcode::And, even, 0xFF), b.mul(lowered, upper));
    let product = b.or(even, odd);
    retype(b, product, ty)
}

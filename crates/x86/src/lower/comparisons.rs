//! Comparisons of lanes, and what uses their masks: blends and sign bits.

use super::Lowering;
use super::floats::{self, is_sse};
use super::masks::{bits_behind, bits_to_integer, blend_by_bits};
use super::vectors::{inverse_of, lane_index};
use crate::features::Features;
use crate::registers::MASK_BITS;
use crate::sse::{Sse, binary, commutative, made_by, retype, unary};
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

const GREATER: [M; 4] = [M::PCMPGTB, M::PCMPGTW, M::PCMPGTD, M::PCMPGTQ];

/// A vector whose lanes have the same signs as those of `mask`, with less work if `mask` tests just that.
fn signs_of(b: &Builder, mask: Value) -> Value {
    let own = GREATER[lane_index(b.type_of(mask).width())];
    made_by(b, mask).filter(|made| made.0 == own && b.module.is_zero(made.1[0])).map_or(mask, |made| made.1[1])
}

/// A blend that picks the lesser or the greater of the floats that its mask compares.
fn blended_extremum(b: &mut Builder, mask: Value, chosen: [Value; 2]) -> Option<Value> {
    let ty = Some(b.type_of(chosen[0])).filter(|&ty| is_sse(ty))?;
    let test = bits_behind(b, mask)
        .unwrap_or(mask)
        .as_inst()
        .filter(|&test| terrace_codegen::Low::Target.defining(b.function, test.into()).is_some())?;
    let mnemonics = if ty.scalar() == Type::F32 { [M::CMPPS, M::VCMPPS] } else { [M::CMPPD, M::VCMPPD] };
    mnemonics.contains(&Sse::of(b.function.op(test)).0).then_some(())?;
    let [left, right, number] = b.function.operand_array(test);
    floats::extremum(b, *floats::PREDICATES.get(b.module.as_u64(number)? as usize)?, [left, right], chosen)
}

impl Lowering {
    pub(super) fn compare_lanes(&self, b: &mut Builder, op: Op, left: Value, right: Value) -> Value {
        use IntPredicate::*;
        let source = b.type_of(left);
        let in_mask_register = self.uses_mask_registers(b.module, op.ty);
        if is_sse(source) {
            let predicate = FloatPredicate::ALL[op.extra as usize];
            if !in_mask_register {
                return self.compare_floats(b, op.ty, predicate, left, right);
            }
            let mnemonic = if source.scalar() == Type::F32 { M::VCMPPS } else { M::VCMPPD };
            let bits = unary(mnemonic).build_with(b, MASK_BITS, &[left, right], floats::predicate_number(predicate));
            return self.spread(b, bits, op.ty);
        }
        let (predicate, width) = (IntPredicate::ALL[op.extra as usize], lane_index(op.ty.width()));
        let [left, right] = [left, right].map(|value| retype(b, value, op.ty));
        if !in_mask_register {
            return self.compare_integers(b, predicate, left, right);
        }
        let bits = if predicate.is_equality() && b.module.is_zero(right) {
            let both =
                made_by(b, left).filter(|made| made.0 == M::PAND).map_or([left; 2], |made| [made.1[0], made.1[1]]);
            let both = both.map(|value| retype(b, value, op.ty));
            let row = if predicate == Ne {
                [M::VPTESTMB, M::VPTESTMW, M::VPTESTMD, M::VPTESTMQ]
            } else {
                [M::VPTESTNMB, M::VPTESTNMW, M::VPTESTNMD, M::VPTESTNMQ]
            };
            unary(row[width]).build(b, MASK_BITS, &both)
        } else {
            let row = if predicate.is_signed() {
                [M::VPCMPB, M::VPCMPW, M::VPCMPD, M::VPCMPQ]
            } else {
                [M::VPCMPUB, M::VPCMPUW, M::VPCMPUD, M::VPCMPUQ]
            };
            let number = match predicate {
                Eq => 0,
                Ult | Slt => 1,
                Ule | Sle => 2,
                Ne => 4,
                Uge | Sge => 5,
                Ugt | Sgt => 6,
            };
            unary(row[width]).build_with(b, MASK_BITS, &[left, right], number)
        };
        self.spread(b, bits, op.ty)
    }

    fn compare_integers(&self, b: &mut Builder, predicate: IntPredicate, left: Value, right: Value) -> Value {
        use IntPredicate::*;
        let ty = b.type_of(left);
        let (lanes, is_long) = (lane_index(ty.width()), ty.width() == 64);
        match predicate {
            Eq if is_long && !self.has(Features::SSE41) => {
                let halves = commutative(M::PCMPEQD).build(b, ty, &[left, right]);
                let swapped = unary(M::PSHUFD).build_with(b, ty, &[halves], 0b10_11_00_01);
                b.and(halves, swapped)
            }
            Eq => commutative([M::PCMPEQB, M::PCMPEQW, M::PCMPEQD, M::PCMPEQQ][lanes]).build(b, ty, &[left, right]),
            // The upper halves decide, unless they are equal: then the borrow from the lower ones fills their difference.
            Sgt if is_long && !self.has(Features::SSE42) => {
                let (equal, difference) = (commutative(M::PCMPEQD).build(b, ty, &[left, right]), b.sub(right, left));
                let (tied, greater) = (b.and(equal, difference), binary(M::PCMPGTD).build(b, ty, &[left, right]));
                let upper = b.or(tied, greater);
                unary(M::PSHUFD).build_with(b, ty, &[upper], 0b11_11_01_01)
            }
            Sgt => binary(GREATER[lanes]).build(b, ty, &[left, right]),
            Slt | Ult | Uge => self.compare_integers(b, predicate.swapped(), right, left),
            Ule if self.integer_instruction(b.module, Intrinsic::UMin, ty).is_some() => {
                let least = b.intrinsic(Intrinsic::UMin, ty, &[left, right]);
                self.compare_integers(b, Eq, least, left)
            }
            Ugt => {
                let [left, right] = [left, right].map(|value| b.xor(value, b.module.uint(ty, 1 << (ty.width() - 1))));
                self.compare_integers(b, Sgt, left, right)
            }
            _ => {
                let opposite = self.compare_integers(b, predicate.inverse(), left, right);
                b.not(opposite)
            }
        }
    }

    pub(super) fn blend(&self, b: &mut Builder, mask: Value, then: Value, otherwise: Value) -> Option<Value> {
        let (module, ty, mask_type) = (b.module, b.type_of(then), b.type_of(mask));
        if let Some(plain) = inverse_of(b, mask) {
            let plain = retype(b, plain, mask_type);
            return self.blend(b, plain, otherwise, then);
        }
        if let Some(extremum) = blended_extremum(b, mask, [then, otherwise]) {
            return Some(extremum);
        }
        let (width, size) = (lane_index(mask_type.width()), module.size_in_bits(ty));
        if self.uses_mask_registers(module, ty) && (size == 512 || mask.is_constant() || bits_behind(b, mask).is_some())
        {
            let bits = self.bits_of(b, mask);
            return Some(blend_by_bits(b, bits, then, otherwise));
        }
        let has_blend =
            self.has(Features::AVX) && (size == 128 || size == 256 && (width >= 2 || self.has(Features::AVX2)));
        if has_blend && !module.is_zero(then) && !module.is_zero(otherwise) {
            // The blend of bytes looks at both signs of a 16-bit lane.
            let signs = if width == 1 { mask } else { signs_of(b, mask) };
            return Some(unary([M::VPBLENDVB, M::VPBLENDVB, M::VBLENDVPS, M::VBLENDVPD][width]).build(
                b,
                ty,
                &[otherwise, then, signs],
            ));
        }
        let mut sides = Operands::new();
        for (value, is_inverted) in
            [(then, false), (otherwise, true)].into_iter().filter(|side| !module.is_zero(side.0))
        {
            let (mask, value) = (if is_inverted { b.not(mask) } else { mask }, retype(b, value, mask_type));
            sides.push(b.and(mask, value));
        }
        let joined = sides.into_iter().reduce(|first, second| b.or(first, second));
        Some(joined.map_or(then, |joined| retype(b, joined, ty)))
    }

    pub(super) fn sign_bits(&self, cx: &mut Legalizer, mask: Value) -> Option<Value> {
        let (module, ty) = (cx.module, cx.b.type_of(mask));
        if self.uses_mask_registers(module, ty)
            && (module.size_in_bits(ty) == 512 || bits_behind(&cx.b, mask).is_some())
        {
            let bits = self.bits_of(&mut cx.b, mask);
            return Some(bits_to_integer(&mut cx.b, bits, ty.lanes()));
        }
        let signs = signs_of(&cx.b, mask);
        let signs = match (ty.width(), ty.lanes()) {
            _ if module.size_in_bits(ty) == 512 || ty.lanes() == 32 && !self.has(Features::AVX2) => return None,
            (16, 8) => binary(M::PACKSSWB).build(&mut cx.b, ty, &[signs, module.zero(ty)]),
            (16, _) => {
                let halves = cx.halves(mask);
                binary(M::PACKSSWB).build(&mut cx.b, Type::vector(Type::I8, 16), &halves)
            }
            _ => signs,
        };
        let bits = unary([M::PMOVMSKB, M::PMOVMSKB, M::MOVMSKPS, M::MOVMSKPD][lane_index(ty.width())]).build(
            &mut cx.b,
            Type::I32,
            &[signs],
        );
        Some(cx.b.cast(Opcode::ZExt, bits, Type::I64))
    }
}

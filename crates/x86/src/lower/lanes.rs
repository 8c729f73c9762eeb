//! The insertion and extraction of lanes.

use super::Lowering;
use crate::features::Features;
use crate::sse::{Form, Sse, binary, retype, unary};
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

impl Lowering {
    pub(super) fn extract_lane(&self, cx: &mut Legalizer, vector: Value, index: Value) -> Option<Value> {
        let (module, ty, b) = (cx.module, cx.b.type_of(vector), &mut cx.b);
        let (element, bits) = (ty.scalar(), module.scalar_bits(ty));
        let lane = module.as_u64(index).filter(|&lane| lane < u64::from(128 / bits))? as u32;
        let low = retype(b, vector, Type::vector(element, 128 / bits));
        if bits >= 32 && (lane == 0 || element.is_float() || !self.has(Features::SSE41)) {
            let moved = b.shuffle(
                low,
                module.poison(b.type_of(low)),
                (0..128 / bits).map(|index| (index == 0).then_some(lane)),
            );
            let moved = if lane == 0 { low } else { moved };
            return Some(if element.is_float() {
                retype(b, moved, element)
            } else {
                unary(scalar_move(bits)).build(b, element, &[moved])
            });
        }
        if bits >= 32 {
            return Some(unary(if bits == 32 { M::PEXTRD } else { M::PEXTRQ }).build_with(b, element, &[low], lane));
        }
        let extract =
            |b: &mut Builder, mnemonic, lane| Sse(mnemonic, Form::NO_FOLD).build_with(b, Type::I32, &[low], lane);
        let wide = match bits {
            16 => extract(b, M::PEXTRW, lane),
            _ if self.has(Features::SSE41) => extract(b, M::PEXTRB, lane),
            _ => {
                let pair = extract(b, M::PEXTRW, lane / 2);
                b.binary_int(Opcode::LShr, pair, (lane % 2 * 8).into())
            }
        };
        let narrow = b.cast(Opcode::Trunc, wide, Type::int(bits));
        Some(b.bitcast(narrow, element))
    }

    pub(super) fn insert_lane(&self, cx: &mut Legalizer, vector: Value, value: Value, index: Value) -> Option<Value> {
        let (module, ty, b) = (cx.module, cx.b.type_of(vector), &mut cx.b);
        let (element, bits, count) = (ty.scalar(), module.scalar_bits(ty), ty.lanes());
        let lane = module.as_u64(index).filter(|&lane| lane < count.into())? as u32;
        let alone = |b: &mut Builder| match element.is_float() {
            true => retype(b, value, ty),
            false => {
                let wide = if bits < 32 { b.cast(Opcode::ZExt, value, Type::I32) } else { value };
                let low = unary(scalar_move(bits)).build(b, Type::vector(element, 128 / bits), &[wide]);
                retype(b, low, ty)
            }
        };
        if lane == 0 && module.is_undef_or_poison(vector) {
            return Some(alone(b));
        }
        if module.size_in_bits(ty) > 128 {
            return None;
        }
        if element == Type::F32 && self.has(Features::SSE41) {
            return Some(binary(M::INSERTPS).build_with(b, ty, &[vector, value], lane << 4));
        }
        if bits >= 32 && (element.is_float() || !self.has(Features::SSE41)) {
            let other = alone(b);
            return Some(b.shuffle(
                vector,
                other,
                (0..count).map(|index| Some(if index == lane { count } else { index })),
            ));
        }
        if bits >= 32 {
            return Some(binary(if bits == 32 { M::PINSRD } else { M::PINSRQ }).build_with(
                b,
                ty,
                &[vector, value],
                lane,
            ));
        }
        let narrow = b.bitcast(value, Type::int(bits));
        let mut wide = b.cast(Opcode::ZExt, narrow, Type::I32);
        let insert = |b: &mut Builder, mnemonic, wide, lane| {
            Sse(mnemonic, Form::DESTRUCTIVE | Form::NO_FOLD).build_with(b, ty, &[vector, wide], lane)
        };
        if bits == 16 || self.has(Features::SSE41) {
            return Some(insert(b, if bits == 16 { M::PINSRW } else { M::PINSRB }, wide, lane));
        }
        let pair = Sse(M::PEXTRW, Form::NO_FOLD).build_with(b, Type::I32, &[vector], lane / 2);
        let neighbour = b.binary_int(Opcode::And, pair, if lane.is_multiple_of(2) { 0xFF00 } else { 0xFF });
        wide = b.binary_int(Opcode::Shl, wide, (lane % 2 * 8).into());
        wide = b.or(wide, neighbour);
        Some(insert(b, M::PINSRW, wide, lane / 2))
    }
}

fn scalar_move(bits: u32) -> M {
    if bits == 64 { M::MOVQ } else { M::MOVD }
}

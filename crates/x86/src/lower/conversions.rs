//! Conversions of a vector's lowest lanes, as many as both its type and the result's have.

use super::Lowering;
use super::vectors::{lane_index, with_lane_bits};
use crate::features::Features;
use crate::sse::{Form, Sse, binary, retype};
use terrace_codegen::Low;
use terrace_codegen::legalize::{Lane, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

impl Lowering {
    pub(super) fn convert(&self, cx: &mut Legalizer, opcode: Opcode, vector: Value, ty: Type) -> Option<Value> {
        let (module, source) = (cx.module, cx.b.type_of(vector));
        let (from, to, lanes) = (module.scalar_bits(source), module.scalar_bits(ty), source.lanes().min(ty.lanes()));
        let widest = module.size_in_bits(source).max(module.size_in_bits(ty));
        let through_i32 = |cx: &mut Legalizer, first: Opcode, second: Opcode| {
            let middle = cx.register_for(Type::I32, lanes);
            let middle = Low::Convert.build(&mut cx.b, middle, first as u32, &[vector]);
            Low::Convert.build(&mut cx.b, ty, second as u32, &[middle])
        };
        let mnemonic = match (opcode, source.scalar(), ty.scalar()) {
            (Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr | Opcode::AddrSpaceCast, ..) if from == to => {
                return Some(retype(&mut cx.b, vector, ty));
            }
            (Opcode::Trunc, ..) => return Some(truncate(cx, vector, ty)),
            _ if widest > 256 => return None,
            (Opcode::ZExt | Opcode::SExt, ..) => return self.extend(&mut cx.b, opcode == Opcode::SExt, vector, ty),
            (Opcode::SIToFP, Type::I32, Type::F32) => M::CVTDQ2PS,
            (Opcode::SIToFP, Type::I32, Type::F64) => M::CVTDQ2PD,
            (Opcode::FPToSI, Type::F32, Type::I32) => M::CVTTPS2DQ,
            (Opcode::FPToSI, Type::F64, Type::I32) => M::CVTTPD2DQ,
            (Opcode::FPExt, Type::F32, Type::F64) => M::CVTPS2PD,
            (Opcode::FPTrunc, Type::F64, Type::F32) => M::CVTPD2PS,
            (Opcode::SIToFP, _, Type::F32 | Type::F64) if from < 32 => {
                return Some(through_i32(cx, Opcode::SExt, Opcode::SIToFP));
            }
            (Opcode::UIToFP, _, Type::F32 | Type::F64) if from < 32 => {
                return Some(through_i32(cx, Opcode::ZExt, Opcode::SIToFP));
            }
            (Opcode::FPToSI | Opcode::FPToUI, Type::F32 | Type::F64, _) if to < 32 => {
                return Some(through_i32(cx, Opcode::FPToSI, Opcode::Trunc));
            }
            _ => return None,
        };
        Some(Sse(mnemonic, Form::PARTIAL).build(&mut cx.b, ty, &[vector]))
    }

    fn extend(&self, b: &mut Builder, is_signed: bool, mut vector: Value, ty: Type) -> Option<Value> {
        let (from, to) = (b.type_of(vector).width(), ty.width());
        if !self.is_whole(b.module, ty) {
            return None;
        }
        if self.has(Features::SSE41) {
            let table = match is_signed {
                true => [M::PMOVSXBW, M::PMOVSXBD, M::PMOVSXBQ, M::PMOVSXWD, M::PMOVSXWQ, M::PMOVSXDQ],
                false => [M::PMOVZXBW, M::PMOVZXBD, M::PMOVZXBQ, M::PMOVZXWD, M::PMOVZXWQ, M::PMOVZXDQ],
            };
            let row = [0, 3, 5][lane_index(from)] + lane_index(to) - lane_index(from) - 1;
            return Some(Sse(table[row], Form::PARTIAL).build(b, ty, &[vector]));
        }
        // Each step doubles the lanes, by interleaving them with their upper halves.
        for bits in [8, 16, 32].into_iter().filter(|bits| (from..to).contains(bits)) {
            let zero = b.module.zero(b.type_of(vector));
            let upper = if is_signed {
                binary([M::PCMPGTB, M::PCMPGTW, M::PCMPGTD][lane_index(bits)]).build(b, ty, &[zero, vector])
            } else {
                zero
            };
            let interleave = binary([M::PUNPCKLBW, M::PUNPCKLWD, M::PUNPCKLDQ][lane_index(bits)]);
            vector = interleave.build(b, with_lane_bits(b.module, ty, 2 * bits), &[vector, upper]);
        }
        Some(vector)
    }
}

/// A truncation is a shuffle of the narrow lanes.
fn truncate(cx: &mut Legalizer, vector: Value, ty: Type) -> Value {
    let source = cx.b.type_of(vector);
    let narrow = retype(&mut cx.b, vector, with_lane_bits(cx.module, source, ty.width()));
    let lanes: Vec<Lane> =
        (0..source.lanes().min(ty.lanes())).map(|lane| Some((narrow, lane * source.width() / ty.width()))).collect();
    cx.gather(ty, &lanes)
}

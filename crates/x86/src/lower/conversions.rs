//! Conversions of a vector's lowest lanes, as many as both its type and the result's have.

use super::Lowering;
use super::floats::CURRENT_ROUNDING;
use super::masks::bits_behind;
use super::vectors::{lane_index, with_lane_bits};
use crate::features::Features;
use crate::sse::{Form, Sse, binary, made_by, retype, unary};
use terrace_codegen::Low;
use terrace_codegen::legalize::{Lane, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// Which of six instructions converts between lanes of two widths: 8 and 16, 32, 64; 16 and 32, 64; 32 and 64.
fn pair_index(narrow: u32, wide: u32) -> usize {
    [0, 3, 5][lane_index(narrow)] + lane_index(wide) - lane_index(narrow) - 1
}

fn convert_to(b: &mut Builder, opcode: Opcode, flags: Flags, vector: Value, ty: Type) -> Value {
    b.emit(Low::Convert.op(ty, opcode as u32).with_flags(flags), &[vector]).into()
}

impl Lowering {
    pub(super) fn convert(&self, cx: &mut Legalizer, op: Op, vector: Value) -> Option<Value> {
        use Opcode::*;
        let (module, source, ty) = (cx.module, cx.b.type_of(vector), op.ty);
        let (from, to, lanes) = (module.scalar_bits(source), module.scalar_bits(ty), source.lanes().min(ty.lanes()));
        let through = |cx: &mut Legalizer, first: Opcode, element: Type, second: Opcode| {
            let middle = cx.register_for(element, lanes);
            let middle = convert_to(&mut cx.b, first, Flags::empty(), vector, middle);
            convert_to(&mut cx.b, second, Flags::empty(), middle, ty)
        };
        let has_evex = self.has_evex(module, if from > to { source } else { ty });
        let has_longs = has_evex && self.has(Features::AVX512DQ);
        let opcode = if op.opcode == UIToFP && op.flags.contains(Flags::NNEG) { SIToFP } else { op.opcode };
        let mnemonic = match (opcode, source.scalar(), ty.scalar()) {
            (PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast, ..) if from == to => {
                return Some(retype(&mut cx.b, vector, ty));
            }
            (SExt | Trunc, ..)
                if self.uses_mask_registers(module, ty)
                    && let Some(bits) = bits_behind(&cx.b, vector) =>
            {
                return Some(self.spread(&mut cx.b, bits, ty));
            }
            (Trunc, ..) => return Some(self.truncate(cx, op, vector)),
            (ZExt | SExt, ..) => return self.extend(&mut cx.b, opcode == SExt, vector, ty),
            (SIToFP, Type::I32, Type::F32) => M::CVTDQ2PS,
            (SIToFP, Type::I32, Type::F64) => M::CVTDQ2PD,
            (FPToSI, Type::F32, Type::I32) => M::CVTTPS2DQ,
            (FPToSI, Type::F64, Type::I32) => M::CVTTPD2DQ,
            (FPExt, Type::F32, Type::F64) => M::CVTPS2PD,
            (FPTrunc, Type::F64, Type::F32) => M::CVTPD2PS,
            (FPExt, Type::HALF, Type::F32) if self.has(Features::F16C) => M::VCVTPH2PS,
            (FPTrunc, Type::F32, Type::HALF) if self.has(Features::F16C) => {
                return Some(Sse(M::VCVTPS2PH, Form::NO_FOLD).build_with(&mut cx.b, ty, &[vector], CURRENT_ROUNDING));
            }
            (UIToFP, Type::I32, Type::F32) if has_evex => M::VCVTUDQ2PS,
            (UIToFP, Type::I32, Type::F64) if has_evex => M::VCVTUDQ2PD,
            (FPToUI, Type::F32, Type::I32) if has_evex => M::VCVTTPS2UDQ,
            (FPToUI, Type::F64, Type::I32) if has_evex => M::VCVTTPD2UDQ,
            (SIToFP, Type::I64, Type::F32) if has_longs => M::VCVTQQ2PS,
            (SIToFP, Type::I64, Type::F64) if has_longs => M::VCVTQQ2PD,
            (UIToFP, Type::I64, Type::F32) if has_longs => M::VCVTUQQ2PS,
            (UIToFP, Type::I64, Type::F64) if has_longs => M::VCVTUQQ2PD,
            (FPToSI, Type::F32, Type::I64) if has_longs => M::VCVTTPS2QQ,
            (FPToSI, Type::F64, Type::I64) if has_longs => M::VCVTTPD2QQ,
            (FPToUI, Type::F32, Type::I64) if has_longs => M::VCVTTPS2UQQ,
            (FPToUI, Type::F64, Type::I64) if has_longs => M::VCVTTPD2UQQ,
            (SIToFP, _, Type::F32 | Type::F64) if from < 32 => return Some(through(cx, SExt, Type::I32, SIToFP)),
            (UIToFP, _, Type::F32 | Type::F64) if from < 32 => return Some(through(cx, ZExt, Type::I32, SIToFP)),
            (FPToSI | FPToUI, Type::F32 | Type::F64, _) if to < 32 => {
                return Some(through(cx, FPToSI, Type::I32, Trunc));
            }
            (UIToFP, Type::I32, Type::F64) => {
                let wide = convert_to(&mut cx.b, ZExt, Flags::empty(), vector, ty.with_scalar(Type::I64));
                return Some(small_to_float(&mut cx.b, wide, ty, 0));
            }
            (UIToFP, Type::I32, Type::F32) | (UIToFP, Type::I64, Type::F64) => {
                // Both halves convert exactly, so only their sum is rounded.
                let (b, half) = (&mut cx.b, from / 2);
                let (low, high) =
                    (b.binary_int(And, vector, low_mask(half) as i64), b.binary_int(LShr, vector, half.into()));
                let (low, high) = (small_to_float(b, low, ty, 0), small_to_float(b, high, ty, half));
                return Some(b.binary(FAdd, high, low));
            }
            (FPToUI, Type::F32 | Type::F64, Type::I32) => {
                // A value that is too large for the signed conversion gives just the top bit.
                let b = &mut cx.b;
                let limit = b.cast(UIToFP, module.int(source.with_scalar(Type::I64), 1 << 31), source);
                let lowered = b.binary(FSub, vector, limit);
                let [small, large] = [vector, lowered].map(|value| convert_to(b, FPToSI, Flags::empty(), value, ty));
                let is_large = b.binary_int(AShr, small, 31);
                let rest = b.and(large, is_large);
                return Some(b.or(small, rest));
            }
            _ => return None,
        };
        Some(Sse(mnemonic, if from < to { Form::PARTIAL } else { Form::empty() }).build(&mut cx.b, ty, &[vector]))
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
            // A short load has become the move of a scalar, which the extension can do itself.
            let moved = made_by(b, vector).filter(|made| matches!(made.0, M::MOVD | M::MOVQ)).map(|made| made.1[0]);
            let size = u64::from(from * ty.lanes());
            let is_load = |&scalar: &Value| {
                b.function.defined_by(scalar, Opcode::Load).is_some()
                    && b.module.size_in_bits(b.type_of(scalar)) == size
            };
            if let Some(load) = moved
                .filter(is_load)
                .and_then(Value::as_inst)
                .filter(|&load| b.function.use_count(load) == 1 && b.function.op(load).is_simple_access())
            {
                let (op, pointer) = (b.function.op(load), b.function.operand(load, 0));
                vector = b
                    .function
                    .add(
                        Position::Before(load),
                        op.with_type(if size == 32 { Type::F32 } else { Type::F64 }),
                        &[pointer],
                    )
                    .into();
            }
            return Some(Sse(table[pair_index(from, to)], Form::PARTIAL | Form::WHOLE).build(b, ty, &[vector]));
        }
        // Each step doubles the lanes, by interleaving them with their upper halves.
        for bits in [8, 16, 32].into_iter().filter(|bits| (from..to).contains(bits)) {
            let upper_half = made_by(b, vector).filter(|made| {
                made.0 == M::PSHUFD && b.module.as_u64(made.1[1]).is_some_and(|order| order & 15 == 0b11_10)
            });
            let row = if upper_half.is_some() {
                [M::PUNPCKHBW, M::PUNPCKHWD, M::PUNPCKHDQ]
            } else {
                [M::PUNPCKLBW, M::PUNPCKLWD, M::PUNPCKLDQ]
            };
            let (source, wide) = (upper_half.map_or(vector, |made| made.1[0]), with_lane_bits(b.module, ty, 2 * bits));
            let upper = match (is_signed, bits) {
                (false, _) => b.module.zero(wide),
                (true, 32) => binary(M::PCMPGTD).build(b, wide, &[b.module.zero(wide), source]),
                (true, _) => source,
            };
            vector = binary(row[lane_index(bits)]).build(b, wide, &[source, upper]);
            if is_signed && 2 * bits == to.min(32) {
                vector = b.binary_int(Opcode::AShr, vector, (2 * bits - from).into());
            }
        }
        Some(vector)
    }

    fn truncate(&self, cx: &mut Legalizer, op: Op, vector: Value) -> Value {
        let (module, source, ty) = (cx.module, cx.b.type_of(vector), op.ty);
        let (from, to, size) = (source.width(), ty.width(), module.size_in_bits(source));
        if size > 128 && self.has_evex(module, source) {
            let table = [M::VPMOVWB, M::VPMOVDB, M::VPMOVQB, M::VPMOVDW, M::VPMOVQW, M::VPMOVQD];
            let exact = cx.register_for(ty.scalar(), source.lanes());
            let narrowed = Sse(table[pair_index(to, from)], Form::NO_FOLD).build(&mut cx.b, exact, &[vector]);
            return retype(&mut cx.b, narrowed, ty);
        }
        if size == 128 && self.has(Features::SSSE3) {
            let narrow = retype(&mut cx.b, vector, with_lane_bits(module, source, to));
            let lanes: Vec<Lane> = (0..source.lanes()).map(|lane| Some((narrow, lane * from / to))).collect();
            return cx.gather(ty, &lanes);
        }
        let halves = if size == 128 { [vector; 2] } else { cx.halves(vector) };
        let middle = with_lane_bits(module, cx.b.type_of(halves[0]), from / 2);
        let flags = if from == 2 * to || op.flags.is_empty() { op.flags } else { Flags::NSW };
        let narrowed = cx.b.emit(Low::Narrow.op(middle, 0).with_flags(flags), &halves).into();
        if from == 2 * to {
            retype(&mut cx.b, narrowed, ty)
        } else {
            convert_to(&mut cx.b, Opcode::Trunc, op.flags, narrowed, ty)
        }
    }

    /// [`Low::Narrow`]. Packing saturates, so lanes that may not fit are first made to.
    pub(super) fn narrow(&self, cx: &mut Legalizer, op: Op, halves: [Value; 2]) -> Value {
        let (module, ty, source, b) = (cx.module, op.ty, cx.b.type_of(halves[0]), &mut cx.b);
        let size = module.size_in_bits(ty);
        if size == 512 && self.has_permutes(module, ty) && bits_behind(b, halves[0]).is_none() {
            let [low, high] = halves.map(|half| retype(b, half, ty));
            return b.shuffle(low, high, (0..ty.lanes()).map(|lane| Some(2 * lane)));
        }
        if size == 512 || size == 256 && (!self.has(Features::AVX2) || bits_behind(b, halves[0]).is_some()) {
            let half = Type::vector(ty.scalar(), source.lanes());
            let [low, high] = halves.map(|half_lanes| convert_to(b, Opcode::Trunc, op.flags, half_lanes, half));
            return b.shuffle(low, high, (0..ty.lanes()).map(Some));
        }
        let packed = if source.width() == 64 {
            binary(M::SHUFPS).build_with(b, ty, &halves, 0b10_00_10_00)
        } else {
            let (is_word, bits) = (usize::from(source.width() == 32), i64::from(ty.width()));
            let is_signed = op.flags.contains(Flags::NSW) || is_word == 1 && !self.has(Features::SSE41);
            let mut fit = |value| match is_signed {
                _ if op.flags.contains(if is_signed { Flags::NSW } else { Flags::NUW }) => value,
                false => b.binary_int(Opcode::And, value, (1 << bits) - 1),
                true => {
                    let raised = b.binary_int(Opcode::Shl, value, bits);
                    b.binary_int(Opcode::AShr, raised, bits)
                }
            };
            let low = fit(halves[0]);
            let high = if halves[1] == halves[0] { low } else { fit(halves[1]) };
            binary(if is_signed { [M::PACKSSWB, M::PACKSSDW] } else { [M::PACKUSWB, M::PACKUSDW] }[is_word]).build(
                b,
                ty,
                &[low, high],
            )
        };
        if size == 128 { packed } else { unary(M::VPERMQ).build_with(b, ty, &[packed], 0b11_01_10_00) }
    }
}

/// `lanes * 2^scale` as floats of the same width. The lanes go into a mantissa, which they must fit.
fn small_to_float(b: &mut Builder, lanes: Value, ty: Type, scale: u32) -> Value {
    let (fraction, bias) = if ty.scalar() == Type::F32 { (23, 127) } else { (52, 1023) };
    let base = i64::from(bias + fraction + scale) << fraction;
    let joined = b.binary_int(Opcode::Or, lanes, base);
    let joined = b.bitcast(joined, ty);
    b.binary(Opcode::FSub, joined, b.module.float(ty, base as u128))
}

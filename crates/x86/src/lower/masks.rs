//! Mask registers, and masked accesses of memory.
//!
//! To the legalizer a mask is always a vector. With AVX-512 a comparison gives bits, which are at once spread into that
//! vector; each user that can takes the bits from behind it, so that the vector mostly gets no code.

use super::Lowering;
use super::shuffles::Shuffle;
use super::vectors::lane_index;
use crate::features::Features;
use crate::registers::MASK_BITS;
use crate::sse::{Form, Sse, unary, untyped};
use terrace_codegen::Low;
use terrace_codegen::legalize::{Action, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

const SPREADS: [M; 4] = [M::VPMOVM2B, M::VPMOVM2W, M::VPMOVM2D, M::VPMOVM2Q];
const MOVES: [M; 4] = [M::VMOVDQU8, M::VMOVDQU16, M::VMOVDQU32, M::VMOVDQU64];

/// Picks among instructions on 16, 32 and 64 bits of a mask register.
fn by_count(lanes: u32, mnemonics: [M; 3]) -> Sse {
    Sse(mnemonics[lanes.max(16).ilog2() as usize - 4], Form::NO_FOLD)
}

/// The bits that `mask` was spread from.
pub(super) fn bits_behind(b: &Builder, mask: Value) -> Option<Value> {
    let inst = Low::Target.defining(b.function, untyped(b, mask))?;
    let (mnemonic, first) = (Sse::of(b.function.op(inst)).0, b.function.operand(inst, 0));
    let width = lane_index(b.module.scalar_bits(b.type_of(mask)));
    match mnemonic {
        _ if mnemonic == SPREADS[width] => Some(first),
        _ if mnemonic == MOVES[width] && b.module.is_all_ones(first) => Some(b.function.operand(inst, 1)),
        _ => None,
    }
}

/// `value` in the lanes whose bits are set, and zero in the others.
fn keep_lanes(b: &mut Builder, bits: Value, value: Value) -> Value {
    let ty = b.type_of(value);
    Sse(MOVES[lane_index(b.module.scalar_bits(ty))], Form::MASKED | Form::ZEROING).build(b, ty, &[value, bits])
}

/// The instruction of two operands that has made `value` for this use alone, if it can take a mask for such lanes.
fn maskable(b: &Builder, value: Value) -> Option<(M, [Value; 2])> {
    const ROWS: [&[M]; 4] = [
        &[M::PADDB, M::PSUBB, M::PMINUB, M::PMAXUB, M::PMINSB, M::PMAXSB, M::PAVGB],
        &[M::PADDW, M::PSUBW, M::PMULLW, M::PMINUW, M::PMAXUW, M::PMINSW, M::PMAXSW, M::PAVGW],
        &[
            M::PADDD,
            M::PSUBD,
            M::PMULLD,
            M::PMINUD,
            M::PMAXUD,
            M::PMINSD,
            M::PMAXSD,
            M::ADDPS,
            M::SUBPS,
            M::MULPS,
            M::DIVPS,
        ],
        &[M::PADDQ, M::PSUBQ, M::PMULUDQ, M::PMULDQ, M::ADDPD, M::SUBPD, M::MULPD, M::DIVPD],
    ];
    let inst = Low::Target
        .defining(b.function, value)
        .filter(|&inst| has_one_user(b.function, inst) && b.function.block_of(inst) == b.block())?;
    let (Sse(mnemonic, form), row) =
        (Sse::of(b.function.op(inst)), ROWS[lane_index(b.module.scalar_bits(b.type_of(value)))]);
    (row.contains(&mnemonic) && !form.contains(Form::MASKED)).then(|| (mnemonic, b.function.operand_array(inst)))
}

/// A part of a longer vector is also used by the pack of its parts, which comes soon after it and gets no code.
pub(super) fn has_one_user(function: &Function, inst: Inst) -> bool {
    let is_spent_pack = |user: Inst| {
        Low::of(function.op(user)) == Some(Low::Pack)
            && function.use_count(user) == 0
            && function.operands(user).any(|part| part == inst.into())
    };
    match function.use_count(inst) {
        2 => std::iter::successors(Some(inst), |&inst| function.next_inst(inst)).take(16).any(is_spent_pack),
        count => count == 1,
    }
}

/// The opposite comparison. In all of them, one bit of the predicate's number inverts it.
fn opposite_bits(b: &mut Builder, bits: Value) -> Option<Value> {
    let test = bits.as_inst()?;
    let (op, operands): (_, Operands) = (b.function.op(test), b.function.operands(test).collect());
    let (&[left, right, number], true) = (&*operands, b.function.block_of(test) == b.block()) else { return None };
    Some(Sse::of(op).build_with(b, MASK_BITS, &[left, right], b.module.as_u64(number)? as u32 ^ 4))
}

/// An operation that only the blend uses is done under the mask instead.
pub(super) fn blend_by_bits(b: &mut Builder, mut bits: Value, mut then: Value, mut otherwise: Value) -> Value {
    let (module, ty) = (b.module, b.type_of(then));
    if (module.is_zero(then) || maskable(b, then).is_none() && maskable(b, otherwise).is_some())
        && let Some(opposite) = opposite_bits(b, bits)
    {
        (bits, then, otherwise) = (opposite, otherwise, then);
    }
    let blend = [M::VPBLENDMB, M::VPBLENDMW, M::VPBLENDMD, M::VPBLENDMQ][lane_index(module.scalar_bits(ty))];
    match (maskable(b, then), module.is_zero(otherwise)) {
        (Some((mnemonic, [left, right])), true) => {
            Sse(mnemonic, Form::MASKED | Form::ZEROING).build(b, ty, &[left, right, bits])
        }
        (Some((mnemonic, [left, right])), false) => {
            Sse(mnemonic, Form::MASKED | Form::TIED).build(b, ty, &[otherwise, left, right, bits])
        }
        (None, true) => keep_lanes(b, bits, then),
        (None, false) => Sse(blend, Form::MASKED).build(b, ty, &[otherwise, then, bits]),
    }
}

/// The lowest `lanes` bits of a mask register, as an `i64`.
pub(super) fn bits_to_integer(b: &mut Builder, bits: Value, lanes: u32) -> Value {
    let ty = if lanes == 64 { Type::I64 } else { Type::I32 };
    let mut number = by_count(lanes, [M::KMOVW, M::KMOVD, M::KMOVQ]).build(b, ty, &[bits]);
    // A comparison clears the bits past its lanes.
    let compared = bits.as_inst().map(|inst| b.type_of(b.function.operand(inst, 0))).filter(|ty| ty.is_vector());
    if lanes < 16 && compared.is_none_or(|compared| compared.lanes() > lanes) {
        number = b.binary_int(Opcode::And, number, low_mask(lanes) as i64);
    }
    b.cast(Opcode::ZExt, number, Type::I64)
}

impl Lowering {
    /// Whether masks for `ty` are kept in mask registers.
    pub(super) fn uses_mask_registers(&self, module: &Module, ty: Type) -> bool {
        self.has(Features::AVX512) || module.size_in_bits(ty) == 512 && self.has_evex(module, ty)
    }

    pub(super) fn spread(&self, b: &mut Builder, bits: Value, ty: Type) -> Value {
        match ty.width() < 32 || self.has(Features::AVX512DQ) {
            true => unary(SPREADS[lane_index(ty.width())]).build(b, ty, &[bits]),
            false => keep_lanes(b, bits, b.module.int(ty, -1)),
        }
    }

    pub(super) fn bits_of(&self, b: &mut Builder, mask: Value) -> Value {
        let (module, ty) = (b.module, b.type_of(mask));
        if mask.is_constant() {
            let is_on = |&lane: &u32| module.element(mask, lane.into()).is_some_and(|lane| module.is_all_ones(lane));
            let number = (0..ty.lanes()).filter(is_on).fold(0, |number, lane| number | 1 << lane);
            return self.integer_to_bits(b, module.int(Type::I64, number), ty.lanes());
        }
        let test = unary([M::VPTESTMB, M::VPTESTMW, M::VPTESTMD, M::VPTESTMQ][lane_index(ty.width())]);
        bits_behind(b, mask).unwrap_or_else(|| test.build(b, MASK_BITS, &[mask, mask]))
    }

    fn integer_to_bits(&self, b: &mut Builder, number: Value, lanes: u32) -> Value {
        let number = b.resize(Opcode::ZExt, number, if lanes == 64 { Type::I64 } else { Type::I32 });
        by_count(lanes, [M::KMOVW, M::KMOVD, M::KMOVQ]).build(b, MASK_BITS, &[number])
    }

    /// [`Low::SpreadBits`]
    pub(super) fn spread_integer(&self, b: &mut Builder, number: Value, ty: Type) -> Option<Value> {
        self.uses_mask_registers(b.module, ty).then(|| {
            let bits = self.integer_to_bits(b, number, ty.lanes());
            self.spread(b, bits, ty)
        })
    }

    /// `and`, `or` and `xor`, if an operand comes from a mask register.
    pub(super) fn combine_masks(&self, b: &mut Builder, opcode: Opcode, operands: [Value; 2]) -> Option<Value> {
        let ty = Some(b.type_of(operands[0])).filter(|&ty| self.uses_mask_registers(b.module, ty))?;
        let (mnemonics, bits): (_, &[Value]) = match (opcode, operands.map(|mask| bits_behind(b, mask))) {
            (Opcode::And, [Some(left), Some(right)]) => ([M::KANDW, M::KANDD, M::KANDQ], &[left, right]),
            (Opcode::Or, [Some(left), Some(right)]) => ([M::KORW, M::KORD, M::KORQ], &[left, right]),
            (Opcode::Xor, [Some(left), Some(right)]) => ([M::KXORW, M::KXORD, M::KXORQ], &[left, right]),
            (Opcode::Xor, [Some(left), _]) if b.module.is_all_ones(operands[1]) => {
                ([M::KNOTW, M::KNOTD, M::KNOTQ], &[left])
            }
            (Opcode::And, [Some(left), _]) => return Some(keep_lanes(b, left, operands[1])),
            (Opcode::And, [_, Some(right)]) => return Some(keep_lanes(b, right, operands[0])),
            _ => return None,
        };
        let combined = by_count(ty.lanes(), mnemonics).build(b, MASK_BITS, bits);
        Some(self.spread(b, combined, ty))
    }

    /// Takes a run of one mask's lanes, or joins the first lanes of two.
    pub(super) fn shuffle_masks(&self, b: &mut Builder, shuffle: &Shuffle) -> Option<Value> {
        let (ty, count) = (shuffle.ty, b.type_of(shuffle.sources[0]).lanes());
        let first = bits_behind(b, shuffle.sources[0])
            .filter(|_| ty.scalar().is_int() && self.uses_mask_registers(b.module, ty))?;
        let (start, used) = (shuffle.lanes[0]?, shuffle.lanes.iter().rposition(Option::is_some)? as u32 + 1);
        let half = used.next_power_of_two() / 2;
        let bits = if start + used <= count && shuffle.fits(|index| start + index) {
            by_count(count, [M::KSHIFTRW, M::KSHIFTRD, M::KSHIFTRQ]).build_with(b, MASK_BITS, &[first], start)
        } else if (8..=count).contains(&half) && shuffle.fits(|index| index / half * count + index % half) {
            let second = bits_behind(b, shuffle.sources[1])?;
            by_count(2 * half, [M::KUNPCKBW, M::KUNPCKWD, M::KUNPCKDQ]).build(b, MASK_BITS, &[second, first])
        } else {
            return None;
        };
        Some(self.spread(b, bits, ty))
    }

    /// The instruction for a masked intrinsic on the legal vector `ty`, and whether it takes a mask register.
    pub(super) fn masked_instruction(&self, module: &Module, intrinsic: Intrinsic, ty: Type) -> Option<(M, bool)> {
        use Intrinsic::*;
        let bits = module.scalar_bits(ty);
        let (width, is_long, is_evex) =
            (lane_index(bits), usize::from(bits == 64), self.uses_mask_registers(module, ty));
        let mnemonic = match intrinsic {
            MaskedLoad | MaskedStore if is_evex => MOVES[width],
            _ if bits < 32 && !(is_evex && self.has(Features::AVX512VBMI2)) => return None,
            MaskedExpandLoad if is_evex => [M::VPEXPANDB, M::VPEXPANDW, M::VPEXPANDD, M::VPEXPANDQ][width],
            MaskedCompressStore if is_evex => [M::VPCOMPRESSB, M::VPCOMPRESSW, M::VPCOMPRESSD, M::VPCOMPRESSQ][width],
            _ if bits < 32 => return None,
            MaskedScatter if is_evex => [M::VPSCATTERQD, M::VPSCATTERQQ][is_long],
            // Without the masks for shorter vectors, 512 bits of addresses would go with a vector mask.
            MaskedGather if is_evex || self.has(Features::AVX2) && !self.has(Features::WIDEST_VECTORS) => {
                [M::VPGATHERQD, M::VPGATHERQQ][is_long]
            }
            MaskedLoad | MaskedStore if self.has(Features::AVX) => [M::VMASKMOVPS, M::VMASKMOVPD][is_long],
            _ => return None,
        };
        Some((mnemonic, is_evex))
    }

    pub(super) fn lower_masked_access(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
        let ([address, mask, values], b) = (cx.operands(inst), &mut cx.b);
        let (intrinsic, ty) = (Intrinsic::ALL[op.extra as usize], b.type_of(values));
        let (mnemonic, is_evex) = self.masked_instruction(b.module, intrinsic, ty).expect("the legalizer has asked");
        // AVX's masked load has no other way than to clear the lanes that are off.
        let is_zeroing =
            !op.ty.is_void() && intrinsic != Intrinsic::MaskedGather && (!is_evex || b.module.is_zero(values));
        let form = if is_zeroing { Form::ACCESS | Form::ZEROING } else { Form::ACCESS };
        let own_mask = if is_evex { self.bits_of(b, mask) } else { mask };
        let access = b.emit(Sse(mnemonic, form).op(op.ty).with_flags(op.flags), &[address, own_mask, values]).into();
        match op.ty {
            Type::VOID => Action::Delete,
            _ if is_zeroing && !b.module.is_zero(values) => {
                Action::Replace(Low::Blend.build(b, ty, 0, &[mask, access, values]))
            }
            _ => Action::Replace(access),
        }
    }
}

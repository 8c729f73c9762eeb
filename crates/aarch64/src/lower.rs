//! What AArch64 can do with each operation on legal types, and how it does the rest.

mod named;
mod neon;
mod shuffles;
mod variadic;
mod vectors;

use crate::abi::Aapcs;
use crate::features::Features;
use crate::instructions::{build, build_tied, wide_if};
use terrace_aarch64_asm::op::{self, Q};
use terrace_codegen::Low;
use terrace_codegen::legalize::{self, Action, Legalizer, Peculiarities};
use terrace_codegen::native::{Convention, is_near};
use terrace_ir::*;
use terrace_support::Result;

/// The linker is sure to reach an address this far from its symbol.
const MAX_SYMBOL_OFFSET: u64 = 1 << 20;
/// How far from a remainder its quotient is looked for.
const TWIN_REACH: usize = 32;

pub struct Lowering {
    pub features: Features,
}

fn is_native(ty: Type) -> bool {
    matches!(ty.scalar(), Type::F32 | Type::F64)
}

/// The bits for the format of a float, or of the lanes of a vector of them.
pub fn format_bits(ty: Type) -> u32 {
    match ty.scalar() {
        Type::F32 => 0,
        Type::F64 => 1 << 22,
        _ => 3 << 22,
    }
}

/// The bits for integer lanes of this width.
fn lane_size_bits(width: u32) -> u32 {
    (width / 8).max(1).ilog2() << 22
}

/// The instruction that does `op` on its operands in order, if one does.
pub fn single_instruction(module: &Module, op: Op, source: Type) -> Option<u32> {
    use Intrinsic::*;
    use op::{each_float, float_binary, float_lanes, float_unary};
    if is_native(source) && op.ty == source {
        let (scalar, vector) = match (op.opcode, op.intrinsic()) {
            (Opcode::FAdd, _) => (float_binary::FADD, float_lanes::FADD),
            (Opcode::FSub, _) => (float_binary::FSUB, float_lanes::FSUB),
            (Opcode::FMul, _) => (float_binary::FMUL, float_lanes::FMUL),
            (Opcode::FDiv, _) => (float_binary::FDIV, float_lanes::FDIV),
            (Opcode::FNeg, _) => (float_unary::FNEG, each_float::FNEG),
            (_, Some(MinNum)) => (float_binary::FMINNM, float_lanes::FMINNM),
            (_, Some(MaxNum)) => (float_binary::FMAXNM, float_lanes::FMAXNM),
            (_, Some(Minimum)) => (float_binary::FMIN, float_lanes::FMIN),
            (_, Some(Maximum)) => (float_binary::FMAX, float_lanes::FMAX),
            (_, Some(FAbs)) => (float_unary::FABS, each_float::FABS),
            (_, Some(Sqrt)) => (float_unary::FSQRT, each_float::FSQRT),
            (_, Some(Floor)) => (float_unary::FRINTM, each_float::FRINTM),
            (_, Some(Ceil)) => (float_unary::FRINTP, each_float::FRINTP),
            (_, Some(Trunc)) => (float_unary::FRINTZ, each_float::FRINTZ),
            (_, Some(Round)) => (float_unary::FRINTA, each_float::FRINTA),
            (_, Some(RoundEven)) => (float_unary::FRINTN, each_float::FRINTN),
            (_, Some(Rint)) => (float_unary::FRINTX, each_float::FRINTX),
            (_, Some(NearbyInt)) => (float_unary::FRINTI, each_float::FRINTI),
            (_, Some(Fma | FMulAdd)) => (op::fused::FMADD, float_lanes::FMLA),
            _ => return None,
        };
        return Some(if source.is_vector() { vector | Q } else { scalar } | format_bits(source));
    }
    let (float, int) = if source.scalar().is_float() { (source, op.ty) } else { (op.ty, source) };
    if is_native(float) && int.scalar().is_int() && int.width() >= 32 {
        let (scalar, vector) = match (op.opcode, op.intrinsic()) {
            (Opcode::SIToFP, _) => (op::from_integer::SCVTF, op::convert::SCVTF),
            (Opcode::UIToFP, _) => (op::from_integer::UCVTF, op::convert::UCVTF),
            (Opcode::FPToSI, _) | (_, Some(FPToSISat)) => (op::to_integer::FCVTZS, op::convert::FCVTZS),
            (Opcode::FPToUI, _) | (_, Some(FPToUISat)) => (op::to_integer::FCVTZU, op::convert::FCVTZU),
            (_, Some(Lround | Llround)) => (op::to_integer::FCVTAS, op::convert::FCVTAS),
            _ => return None,
        };
        return Some(
            if source.is_vector() { vector | Q } else { scalar | wide_if(int.width() as u8 / 8) } | format_bits(float),
        );
    }
    if source.is_vector() {
        return vectors::integer_instruction(module, op).filter(|_| op.ty == source && source.scalar().is_int());
    }
    let is_convertible = |ty: Type| is_native(ty) || ty == Type::HALF;
    Some(match (op.opcode, op.intrinsic(), source) {
        (Opcode::FPExt | Opcode::FPTrunc, ..) if is_convertible(source) && is_convertible(op.ty) => {
            op::float_format::FCVT | format_bits(source) | format_bits(op.ty) >> 7
        }
        (_, Some(Bswap), Type::I16) => op::unary::REV16,
        (_, Some(Bswap), Type::I32) => op::reverse_word::REV,
        (_, Some(Bswap), Type::I64) => op::reverse::REV,
        (_, Some(Ctlz), Type::I32 | Type::I64) => op::unary::CLZ | wide_if(source.width() as u8 / 8),
        (_, Some(BitReverse), Type::I32 | Type::I64) => op::unary::RBIT | wide_if(source.width() as u8 / 8),
        _ => return None,
    })
}

impl legalize::Lowering for Lowering {
    fn peculiarities(&self) -> Peculiarities {
        Peculiarities { quads_are_long_doubles: true, has_short_vectors: true, ..Peculiarities::default() }
    }

    fn vector_bits(&self) -> u32 {
        128
    }

    fn widest_copy(&self) -> u64 {
        if self.features.may_add_vectors { 16 } else { 8 }
    }

    fn can_offset_symbol(&self, module: &Module, global: GlobalId, offset: i64) -> bool {
        is_near(module, global) && offset.unsigned_abs() < MAX_SYMBOL_OFFSET
    }

    fn returns_in_registers(&self, parts: &[Type]) -> bool {
        Aapcs::result_registers(parts).is_some()
    }

    fn has_wide_compare_exchange(&self) -> bool {
        true
    }

    fn reduce(&self, cx: &mut Legalizer, intrinsic: Intrinsic, vector: Value) -> Option<Value> {
        vectors::reduce(&mut cx.b, intrinsic, vector)
    }

    #[inline]
    fn lower(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Result<Action> {
        use Opcode::*;
        match op.opcode {
            Load | Store | Alloca | Ret | Br | CondBr | Switch | IndirectBr | Unreachable | LandingPad | Fence
            | CmpXchg | PtrAdd | Freeze | ExtractValue | BitCast => return Ok(Action::Keep),
            Call | Invoke | CallBr => return named::lower(cx, inst),
            VaArg => return variadic::next_argument(cx, inst, op.ty).map(Action::Replace),
            Low if terrace_codegen::Low::of(op) == Some(terrace_codegen::Low::Target) => return Ok(Action::Keep),
            _ => {}
        }
        let source = cx.b.function.source_type(cx.module, inst);
        Ok(match op.opcode {
            Select if source == Type::I1 => cx.select_as_logic(inst).map_or(Action::Keep, Action::Replace),
            _ if single_instruction(cx.module, op, source).is_some() => Action::Keep,
            Intrinsic if op.intrinsic() == Some(terrace_ir::Intrinsic::CopySign) && is_native(source) => {
                copy_sign(cx, inst, op.ty)
            }
            _ if source.is_vector() || op.ty.is_vector() => vectors::lower(cx, inst, op, source),
            _ if source.is_float() || op.ty.is_float() => lower_float(cx, inst, op, source),
            Intrinsic => self.lower_intrinsic(cx, inst, op, source),
            _ if source == Type::I1 => cx.lower_bits(inst, op),
            UDiv | SDiv | URem | SRem if let Some(action) = cx.simplify_division(inst, op) => action,
            URem | SRem => Action::Replace(remainder(cx, inst, op)),
            AtomicRmw => match op.atomicity().rmw {
                RmwOp::Xchg | RmwOp::Add | RmwOp::Sub | RmwOp::And | RmwOp::Or | RmwOp::Xor => Action::Keep,
                _ => Action::Expand,
            },
            _ => Action::Keep,
        })
    }
}

/// A remainder comes from the quotient, which a division nearby may want too.
fn remainder(cx: &mut Legalizer, inst: Inst, op: Op) -> Value {
    let (function, operands @ [dividend, divisor]) = (&*cx.b.function, cx.operands(inst));
    let opcode = if op.opcode == Opcode::URem { Opcode::UDiv } else { Opcode::SDiv };
    let is_twin = |&each: &Inst| function.opcode(each) == opcode && function.operand_array(each) == operands;
    let earlier =
        std::iter::successors(Some(inst), |&each| function.previous_inst(each)).take(TWIN_REACH).find(is_twin);
    let later = std::iter::successors(Some(inst), |&each| function.next_inst(each)).take(TWIN_REACH).find(is_twin);
    let quotient = match (earlier, later) {
        (Some(twin), _) => twin.into(),
        (_, Some(twin)) => {
            cx.b.function.move_to(twin, Position::Before(inst));
            twin.into()
        }
        _ => cx.b.binary(opcode, dividend, divisor),
    };
    let multiple = cx.b.mul(quotient, divisor);
    cx.b.sub(dividend, multiple)
}

fn copy_sign(cx: &mut Legalizer, inst: Inst, ty: Type) -> Action {
    let ([magnitude, donor], width) = (cx.operands(inst), ty.width());
    let signs = cx.module.uint(Type::vector(Type::int(width), 128 / width), 1 << (width - 1));
    Action::Replace(build_tied(&mut cx.b, op::bitwise::BIT | Q, ty, &[magnitude, donor, signs]))
}

/// The processor computes with `float` and `double`, converts `half`, and only stores the other formats.
fn lower_float(cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
    use FloatPredicate::*;
    Action::Replace(match op.opcode {
        _ if [source, op.ty].into_iter().any(|ty| ty.is_float() && !is_native(ty)) => return Action::Expand,
        Opcode::FCmp => match (op.float_predicate(), cx.operands(inst)) {
            (predicate @ (False | True), _) => Value::bool(predicate == True),
            (predicate @ (One | Ueq), [left, right]) => {
                let [first, second] = if predicate == One { [Olt, Ogt] } else { [Oeq, Uno] }
                    .map(|each| cx.b.emit(op.with_aux(each as u8), &[left, right]));
                cx.b.or(first.into(), second.into())
            }
            _ => return Action::Keep,
        },
        Opcode::SIToFP | Opcode::UIToFP => cx.promote(inst, op, Type::I32),
        Opcode::FPToSI | Opcode::FPToUI => {
            let wide = cx.b.cast(Opcode::FPToSI, cx.operand(inst, 0), Type::I32);
            cx.b.cast(Opcode::Trunc, wide, op.ty)
        }
        Opcode::Intrinsic
            if matches!(op.intrinsic(), Some(Intrinsic::Lrint | Intrinsic::Llrint)) && op.ty.width() >= 32 =>
        {
            let rounded = cx.b.intrinsic(Intrinsic::Rint, source, &[cx.operand(inst, 0)]);
            cx.b.intrinsic(Intrinsic::FPToSISat, op.ty, &[rounded])
        }
        _ => return Action::Expand,
    })
}

impl Lowering {
    fn lower_intrinsic(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        use Intrinsic::*;
        let (intrinsic, width) = (Intrinsic::ALL[op.aux as usize], source.width());
        let keep_if = |is_native| if is_native { Action::Keep } else { Action::Expand };
        match intrinsic {
            Ctpop | Ctlz | Cttz if width < 32 => Action::Replace(cx.count_in_word(intrinsic, cx.operand(inst, 0))),
            Cttz => {
                let reversed = cx.b.intrinsic(BitReverse, source, &[cx.operand(inst, 0)]);
                let count = op::unary::CLZ | wide_if(width as u8 / 8);
                Action::Replace(build(&mut cx.b, count, source, &[reversed]))
            }
            Ctpop if self.features.may_add_vectors => {
                let (word, bytes) =
                    (cx.b.cast(Opcode::ZExt, cx.operand(inst, 0), Type::I64), Type::vector(Type::I8, 16));
                let word = cx.b.bitcast(word, Type::F64);
                let counts = build(&mut cx.b, op::each_byte::CNT, bytes, &[word]);
                let total = build(&mut cx.b, op::across::ADDV, Type::vector(source, 128 / width), &[counts]);
                Action::Replace(cx.b.extract_element(total, 0))
            }
            Fshl | Fshr => keep_if(
                width >= 32
                    && (cx.operand(inst, 0) == cx.operand(inst, 1) || cx.module.as_u64(cx.operand(inst, 2)).is_some()),
            ),
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow => keep_if(width >= 32),
            VaCopy => cx.copy_argument_list(inst, variadic::LIST_SIZE),
            ClearCache => {
                cx.b.call_library("__clear_cache", Type::VOID, &cx.operands::<2>(inst));
                Action::Delete
            }
            GetRounding | SetRounding => named::lower_rounding(cx, inst, intrinsic),
            _ if terrace_codegen::native::needs_selector(intrinsic) => Action::Keep,
            _ => Action::Expand,
        }
    }
}

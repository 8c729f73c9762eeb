//! What x86 can do with each operation on legal types, and how it does the rest.

mod avx512;
mod comparisons;
mod conversions;
mod environment;
mod extensions;
mod floats;
mod lanes;
mod masks;
mod products;
mod shifts;
mod shuffles;
mod variadic;
mod vectors;

use crate::features::Features;

use terrace_codegen::legalize::{self, Action, Legalizer};
use terrace_codegen::native::{Convention, is_near};
use terrace_ir::*;
use terrace_support::Result;

/// The small code model lets an address be this far from its symbol.
pub const MAX_SYMBOL_OFFSET: u32 = 1 << 24;

pub struct Lowering {
    pub features: Features,
}

impl legalize::Lowering for Lowering {
    fn peculiarities(&self) -> legalize::Peculiarities {
        legalize::Peculiarities { has_x87: true, ..Default::default() }
    }

    fn vector_bits(&self) -> u32 {
        if self.has(Features::WIDEST_VECTORS) {
            512
        } else if self.has(Features::AVX) {
            256
        } else {
            128
        }
    }

    fn widest_copy(&self) -> u64 {
        if !self.features.may_add_vectors() {
            8
        } else if self.has(Features::AVX) {
            32
        } else {
            16
        }
    }

    fn can_offset_symbol(&self, module: &Module, global: GlobalId, offset: i64) -> bool {
        is_near(module, global) && offset.unsigned_abs() < MAX_SYMBOL_OFFSET.into()
    }

    fn returns_in_registers(&self, parts: &[Type]) -> bool {
        crate::abi::SystemV::result_registers(parts).is_some()
    }

    fn has_wide_compare_exchange(&self) -> bool {
        self.has(Features::CX16)
    }

    fn permutes(&self, module: &Module, register: Type) -> bool {
        self.has_permutes(module, register)
    }

    fn has_masked_access(&self, module: &Module, intrinsic: Intrinsic, register: Type) -> bool {
        self.masked_instruction(module, intrinsic, register).is_some()
    }

    #[inline]
    fn lower(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Result<Action> {
        use Opcode::*;
        match op.opcode {
            Load | Store | Alloca | Ret | Br | CondBr | Switch | IndirectBr | Unreachable | LandingPad | Fence
            | CmpXchg => {
                return Ok(Action::Keep);
            }
            PtrAdd | Freeze | ExtractValue => return Ok(Action::Keep),
            Call | Invoke | CallBr => return self.lower_named_intrinsic(cx, inst),
            VaArg => return variadic::next_argument(cx, inst, op.ty).map(Action::Replace),
            Low if terrace_codegen::Low::of(op) == Some(terrace_codegen::Low::Target) => return Ok(Action::Keep),
            Low if terrace_codegen::Low::of(op) == Some(terrace_codegen::Low::MaskedAccess) => {
                return Ok(self.lower_masked_access(cx, inst, op));
            }
            _ => {}
        }
        let source = cx.b.function.source_type(cx.module, inst);
        Ok(match op.opcode {
            BitCast if source == Type::X86_FP80 || op.ty == Type::X86_FP80 => Action::Expand,
            BitCast => Action::Keep,
            Select if source == Type::I1 => self.lower_select(cx, inst, op),
            _ if source.is_vector() || op.ty.is_vector() => self.lower_vector(cx, inst, op, source),
            _ if source.is_float() || op.ty.is_float() => self.lower_float(cx, inst, op, source),
            Intrinsic => self.lower_intrinsic(cx, inst, op, source),
            _ if source == Type::I1 => cx.lower_bits(inst, op),
            UDiv | SDiv | URem | SRem => cx.simplify_division(inst, op).unwrap_or(Action::Keep),
            Mul if op.ty.width() >= 32 => multiply_by_shifts(cx, inst).map_or(Action::Keep, Action::Replace),
            AtomicRmw => match op.atomicity().rmw {
                RmwOp::Xchg | RmwOp::Add | RmwOp::Sub => Action::Keep,
                RmwOp::And | RmwOp::Or | RmwOp::Xor if cx.b.function.use_count(inst) == 0 => Action::Keep,
                _ => Action::Expand,
            },
            _ => Action::Keep,
        })
    }
}

/// A product by a constant in two steps of one cycle each, where `imul` takes three. `lea` multiplies by 3, 5 and 9.
fn multiply_by_shifts(cx: &mut Legalizer, inst: Inst) -> Option<Value> {
    let [value, factor] = cx.operands(inst);
    let is_step = |factor: u64| factor.is_power_of_two() || matches!(factor, 3 | 5 | 9);
    let factor = cx.module.as_u64(factor).filter(|&factor| !is_step(factor) && factor > 0)?;
    if let Some(first) = [9, 5, 3].into_iter().find(|&first| factor.is_multiple_of(first) && is_step(factor / first)) {
        let partial = cx.b.binary_int(Opcode::Mul, value, first as i64);
        return Some(cx.b.binary_int(Opcode::Mul, partial, (factor / first) as i64));
    }
    let (power, opcode) = [(factor - 1, Opcode::Add), (factor.checked_add(1)?, Opcode::Sub)]
        .into_iter()
        .find(|near| near.0.is_power_of_two() && near.0 < 1 << 31)?;
    let shifted = cx.b.binary_int(Opcode::Shl, value, power.ilog2().into());
    Some(cx.b.binary(opcode, shifted, value))
}

impl Lowering {
    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    fn lower_named_intrinsic(&self, cx: &mut Legalizer, call: Inst) -> Result<Action> {
        let name = cx.b.function.callee_name(cx.module, call);
        if let Some(action) =
            extensions::lower_register_access(cx, call, name).or_else(|| environment::lower_access(cx, call, name))
        {
            return Ok(action);
        }
        let extension = name.strip_prefix(b"llvm.x86.").and_then(|name| str::from_utf8(name).ok());
        (extension.and_then(|extension| self.lower_extension(cx, call, extension)))
            .ok_or_else(|| cx.unsupported_intrinsic(call))
    }

    fn lower_select(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
        match cx.select_as_logic(inst) {
            Some(logic) => Action::Replace(logic),
            None if matches!(op.ty, Type::F32 | Type::F64) => self.select_float(cx, op.ty, cx.operands(inst)),
            None => Action::Keep,
        }
    }

    fn lower_intrinsic(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        use Intrinsic::*;
        let (intrinsic, width) = (Intrinsic::ALL[op.aux as usize], source.width());
        let keep_if = |is_native| if is_native { Action::Keep } else { Action::Expand };
        match intrinsic {
            Ctpop | Ctlz | Cttz if width < 32 => Action::Replace(cx.count_in_word(intrinsic, cx.operand(inst, 0))),
            Ctpop => keep_if(self.has(Features::POPCNT)),
            Ctlz | Cttz
                if cx.operand(inst, 1) == Value::TRUE
                    || self.has(if intrinsic == Ctlz { Features::LZCNT } else { Features::BMI }) =>
            {
                Action::Keep
            }
            Ctlz | Cttz => Action::Replace(cx.count_zeros_of_any(op, cx.operand(inst, 0))),
            Fshl | Fshr => keep_if(width >= 32 || width >= 8 && cx.operand(inst, 0) == cx.operand(inst, 1)),
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow => keep_if(width >= 8),
            SMulWithOverflow | UMulWithOverflow => keep_if(width >= 32),
            Abs => keep_if(width >= 32),
            SetRounding => {
                environment::set_rounding(cx, cx.operand(inst, 0));
                Action::Delete
            }
            VaCopy => cx.copy_argument_list(inst, variadic::LIST_SIZE),
            ClearCache => Action::Delete,
            Bswap | EhSjljSetjmp | EhSjljLongjmp | GetRounding => Action::Keep,
            _ if terrace_codegen::native::needs_selector(intrinsic) => Action::Keep,
            _ => Action::Expand,
        }
    }
}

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
use terrace_support::{Diagnostic, Result};

/// The small code model lets an address be this far from its symbol.
pub const MAX_SYMBOL_OFFSET: u32 = 1 << 24;

pub struct Lowering {
    pub features: Features,
}

impl legalize::Lowering for Lowering {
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
        if self.has(Features::NO_VECTORS) {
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
        let source = cx.b.function.operands(inst).next().map_or(op.ty, |operand| cx.b.type_of(operand));
        Ok(match op.opcode {
            BitCast if source == Type::X86_FP80 || op.ty == Type::X86_FP80 => Action::Expand,
            BitCast => Action::Keep,
            Select if source == Type::I1 => self.lower_select(cx, inst, op),
            _ if source.is_vector() || op.ty.is_vector() => self.lower_vector(cx, inst, op, source),
            _ if source.is_float() || op.ty.is_float() => self.lower_float(cx, inst, op, source),
            Intrinsic => self.lower_intrinsic(cx, inst, op, source),
            _ if source == Type::I1 => lower_bits(cx, inst, op),
            UDiv | SDiv | URem | SRem if op.ty.width() < 32 => Action::Replace(cx.promote(inst, op, Type::I32)),
            UDiv | SDiv | URem | SRem if cx.module.as_i64(cx.operand(inst, 1)).is_some_and(|divisor| divisor != 0) => {
                Action::Expand
            }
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

/// Arithmetic on `i1`.
fn lower_bits(cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
    let instead = |cx: &mut Legalizer, op: Op| Action::Replace(cx.b.build(op, &cx.operands::<2>(inst)));
    match op.opcode {
        Opcode::Add | Opcode::Sub => instead(cx, Op::new(Opcode::Xor, op.ty)),
        Opcode::Mul => instead(cx, Op::new(Opcode::And, op.ty)),
        Opcode::Shl | Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv => Action::Replace(cx.operand(inst, 0)),
        Opcode::URem | Opcode::SRem => Action::Replace(Value::FALSE),
        // Read as signed, `true` is the smaller.
        Opcode::ICmp if op.int_predicate().is_signed() => {
            instead(cx, op.with_aux(op.int_predicate().unsigned().swapped() as u8))
        }
        _ => Action::Keep,
    }
}

impl Lowering {
    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    fn lower_named_intrinsic(&self, cx: &mut Legalizer, call: Inst) -> Result<Action> {
        let name = cx.b.function.direct_callee(call).map_or(&[][..], |callee| cx.module.global_name(callee));
        if let Some(action) =
            extensions::lower_register_access(cx, call, name).or_else(|| environment::lower_access(cx, call, name))
        {
            return Ok(action);
        }
        let extension = name.strip_prefix(b"llvm.x86.").and_then(|name| str::from_utf8(name).ok());
        (extension.and_then(|extension| self.lower_extension(cx, call, extension)))
            .ok_or_else(|| Diagnostic::unsupported(format!("the intrinsic `{}`", name.escape_ascii())))
    }

    fn lower_select(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
        Action::Replace(match cx.operands(inst) {
            [first, second, Value::FALSE] => cx.b.and(first, second),
            [first, Value::TRUE, second] => cx.b.or(first, second),
            operands if matches!(op.ty, Type::F32 | Type::F64) => return self.select_float(cx, op.ty, operands),
            _ => return Action::Keep,
        })
    }

    fn lower_intrinsic(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        use Intrinsic::*;
        let (intrinsic, width) = (Intrinsic::ALL[op.aux as usize], source.width());
        let keep_if = |is_native| if is_native { Action::Keep } else { Action::Expand };
        match intrinsic {
            Ctpop | Ctlz | Cttz if width < 32 => {
                let wide = cx.b.cast(Opcode::ZExt, cx.operand(inst, 0), Type::I32);
                // A bit just past the value stops the count there.
                let count = match intrinsic {
                    Ctpop => cx.b.intrinsic(Ctpop, Type::I32, &[wide]),
                    _ => {
                        let (shift, stop) = if intrinsic == Ctlz { (32 - width, 31 - width) } else { (0, width) };
                        let placed = cx.b.binary_int(Opcode::Shl, wide, shift.into());
                        let stopped = cx.b.binary_int(Opcode::Or, placed, 1 << stop);
                        cx.b.intrinsic(intrinsic, Type::I32, &[stopped, Value::TRUE])
                    }
                };
                Action::Replace(cx.b.cast(Opcode::Trunc, count, op.ty))
            }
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
            VaCopy => {
                let [to, from] = cx.operands(inst);
                cx.b.intrinsic(Memcpy, Type::VOID, &[to, from, cx.int(Type::I64, variadic::LIST_SIZE), Value::FALSE]);
                Action::Delete
            }
            Bswap
            | ThreadLocalAddress
            | EhTypeIdFor
            | ReturnAddress
            | FrameAddress
            | AddressOfReturnAddress
            | ThreadPointer
            | Prefetch
            | VaStart
            | StackSave
            | StackRestore
            | Trap
            | DebugTrap
            | UbsanTrap
            | ReadCycleCounter
            | EhUnwindInit
            | EhDwarfCfa
            | EhSjljSetjmp
            | EhSjljLongjmp
            | GetRounding => Action::Keep,
            _ => Action::Expand,
        }
    }
}

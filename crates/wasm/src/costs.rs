//! What operations cost once an engine has compiled them, for the passes that choose between scalars and vectors.

use crate::features::Features;
use crate::recipes::lanewise;
use terrace_ir::*;
use terrace_target::{Costs, Target};

pub struct Wasm;

impl Target for Wasm {
    fn costs(&self, module: &Module, function: &Function) -> Option<Box<dyn Costs>> {
        let attrs = function.attrs(module, AttrPlace::Function);
        let has_vectors = Features::of_function(module, attrs).is_ok_and(|features| features.contains(Features::SIMD));
        (has_vectors && !attrs.has(Attr::NoImplicitFloat)).then(|| Box::new(Wasm) as Box<dyn Costs>)
    }
}

/// The cost for one scalar, and for one vector where there is an instruction.
fn unit_cost(op: Op) -> u32 {
    use Intrinsic::*;
    match op.opcode {
        Opcode::Phi | Opcode::Br | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr | Opcode::Freeze => 0,
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem | Opcode::FDiv => 5,
        Opcode::FRem | Opcode::Call => 30,
        Opcode::FPToSI | Opcode::FPToUI => 4,
        _ => match op.intrinsic() {
            None | Some(FAbs) => 1,
            Some(Assume | LifetimeStart | LifetimeEnd) => 0,
            Some(Sqrt | MinNum | MaxNum | Minimum | Maximum) => 5,
            Some(Fma | Round | Sin | Cos | Pow | Exp | Exp2 | Log | Log2 | Log10) => 30,
            Some(_) => 2,
        },
    }
}

impl Costs for Wasm {
    fn vector_bits(&self) -> u32 {
        128
    }

    fn of(&self, module: &Module, function: &Function, inst: Inst) -> u32 {
        use Intrinsic::*;
        let op = function.op(inst);
        let source = function.source_type(module, inst);
        if !op.ty.is_vector() && !source.is_vector() {
            return unit_cost(op);
        }
        let registers_for = |ty: Type| if ty.is_vector() { (module.size_in_bits(ty) as u32).div_ceil(128) } else { 1 };
        let (registers, lanes) = (registers_for(op.ty).max(registers_for(source)), op.ty.lanes().max(source.lanes()));
        let (by_lanes, width) = (lanes * (unit_cost(op) + 2), op.ty.width());
        let is_uniform = |index| {
            let operand = function.operand(inst, index);
            module.splat_lane(operand) != operand
                || function
                    .defined_by(operand, Opcode::ShuffleVector)
                    .is_some_and(|splat| module.is_zero(function.operand(splat, 2)))
        };
        let each = match op.opcode {
            Opcode::ExtractElement | Opcode::InsertElement => return 2,
            Opcode::Mul if width == 8 || width == 64 => 6,
            Opcode::Shl | Opcode::LShr | Opcode::AShr if is_uniform(1) => {
                if width == 8 {
                    3
                } else {
                    1
                }
            }
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem
                if width < 64 && function.operand(inst, 1).is_constant() && is_uniform(1) =>
            {
                9
            }
            Opcode::Shl | Opcode::LShr | Opcode::AShr | Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => {
                return by_lanes;
            }
            Opcode::SIToFP | Opcode::UIToFP if source.width() == 64 => return by_lanes,
            Opcode::FPToSI | Opcode::FPToUI if width == 64 => return by_lanes,
            Opcode::FRem | Opcode::Call => return by_lanes,
            Opcode::ShuffleVector | Opcode::Select | Opcode::Trunc | Opcode::ICmp => 2,
            Opcode::Intrinsic => match Intrinsic::ALL[op.aux as usize] {
                intrinsic if lanewise(op.opcode, Some(intrinsic), op.ty.scalar()).is_some() => unit_cost(op),
                intrinsic if intrinsic.reduction_step(op.ty).is_some() => return registers + 2 * lanes.ilog2(),
                FMulAdd => 2,
                Fshl | Fshr if is_uniform(2) => 3,
                SMin | SMax | UMin | UMax | MinNum | MaxNum | CopySign | SAddSat | UAddSat | SSubSat | USubSat => 6,
                _ => return 2 * by_lanes,
            },
            _ => unit_cost(op),
        };
        each * registers
    }
}

//! What instructions cost on AArch64, for the passes that choose between scalars and vectors. A simple one costs 1.

use crate::features::Features;
use crate::lower::single_instruction;
use terrace_ir::*;
use terrace_target::{Costs, Target, mask_source};

/// Moving a lane to a general register and back.
const LANE_TRIP: u32 = 4;

/// What the optimizer may ask of AArch64.
pub struct Neon;

impl Target for Neon {
    fn costs(&self, module: &Module, function: &Function) -> Option<Box<dyn Costs>> {
        let features = Features::of(module, function.attrs(module, AttrPlace::Function));
        features.may_add_vectors.then(|| Box::new(Neon) as Box<dyn Costs>)
    }
}

impl Costs for Neon {
    fn vector_bits(&self) -> u32 {
        128
    }

    fn of(&self, module: &Module, function: &Function, inst: Inst) -> u32 {
        let op = function.op(inst);
        let source = function.source_type(module, inst);
        let each = scalar(module, function, inst, op.with_type(op.ty.scalar()), source.scalar());
        if op.ty.is_vector() || source.is_vector() { vector(module, function, inst, source, each) } else { each }
    }
}

fn scalar(module: &Module, function: &Function, inst: Inst, op: Op, source: Type) -> u32 {
    use Opcode::*;
    match op.opcode {
        // Address arithmetic nearly always ends up in an address mode, and an extension in its load.
        Phi | Br | Trunc | BitCast | PtrToInt | IntToPtr | Freeze | PtrAdd => 0,
        Shl if op.ty == Type::I64 && function.operand(inst, 1).is_constant() => 0,
        ZExt | SExt if function.defined_by(function.operand(inst, 0), Load).is_some() || source == Type::I32 => 0,
        UDiv | SDiv | URem | SRem if function.operand(inst, 1).is_constant() => 4,
        UDiv | SDiv | URem | SRem => 10,
        FDiv => 4,
        FRem | Call => 30,
        SIToFP | UIToFP | FPToSI | FPToUI => 2,
        Intrinsic => match op.intrinsic() {
            Some(terrace_ir::Intrinsic::Sqrt) => 5,
            _ if op.ty.is_void() => 0,
            _ if single_instruction(module, op, source).is_some() => 1,
            _ => 2,
        },
        _ => 1,
    }
}

fn vector(module: &Module, function: &Function, inst: Inst, source: Type, scalar: u32) -> u32 {
    use Opcode::*;
    let (op, operand) = (function.op(inst), |index| function.operand(inst, index));
    let registers = |ty: Type| (module.size_in_bits(ty) as u32).div_ceil(128);
    let masks = |mask: Value| mask_source(module, function, mask).map_or(1, registers);
    let (from, to, inputs, outputs) =
        (module.scalar_bits(source), module.scalar_bits(op.ty), registers(source), registers(op.ty));
    let by_lanes = (scalar + LANE_TRIP) * op.ty.lanes().max(source.lanes());
    // Each step doubles or halves the lanes, with an instruction for each register that it makes.
    let resizing = || {
        (0..from.ilog2().abs_diff(to.ilog2()))
            .map(|step| (inputs.max(outputs) >> (step + u32::from(from > to))).max(1))
            .sum::<u32>()
    };
    let is_widened = |value: Value| [SExt, ZExt].iter().any(|&opcode| function.defined_by(value, opcode).is_some());
    match op.opcode {
        Phi | BitCast | Freeze | PtrToInt | IntToPtr => 0,
        InsertElement => 1 + u32::from(!op.ty.scalar().is_float()),
        ExtractElement => 1 + u32::from(!op.ty.is_float()),
        ShuffleVector => outputs * shuffle(module, operand(2), 128 / to.max(8)),
        Store | ICmp | FCmp => inputs,
        And | Or | Xor if to == 1 => masks(inst.into()),
        ZExt | SExt if from == 1 => outputs + masks(operand(0)).abs_diff(outputs),
        Select => outputs + masks(operand(0)).abs_diff(outputs),
        ZExt | SExt | Trunc | FPExt | FPTrunc => resizing(),
        SIToFP | UIToFP if from > to => by_lanes,
        SIToFP | UIToFP | FPToSI | FPToUI => inputs.max(outputs) + resizing(),
        UDiv | SDiv | URem | SRem => match module.as_u64(module.splat_lane(operand(1))) {
            Some(divisor) if to < 64 || divisor.is_power_of_two() => {
                outputs * if matches!(op.opcode, URem | SRem) { 6 } else { 5 }
            }
            _ => by_lanes,
        },
        FRem => by_lanes,
        FDiv => 5 * outputs,
        // The extensions are then part of the product, though they have been counted.
        Mul if is_widened(operand(0)) && is_widened(operand(1)) => 0,
        Mul if to == 64 => by_lanes,
        LShr | AShr if !operand(1).is_constant() => 2 * outputs,
        Intrinsic => {
            use terrace_ir::Intrinsic::*;
            match op.intrinsic() {
                Some(Sqrt) => 5 * outputs,
                _ if single_instruction(module, op, source).is_some() => outputs,
                Some(CopySign) => outputs,
                Some(SMin | SMax | UMin | UMax) => 2 * outputs,
                Some(Fshl | Fshr | Ctpop) => 3 * outputs,
                _ => by_lanes + 3 * op.ty.lanes().max(source.lanes()),
            }
        }
        _ => outputs,
    }
}

/// For each register of the result: an instruction for each source register past the first that it draws on.
fn shuffle(module: &Module, mask: Value, each: u32) -> u32 {
    let lane = |index: u32| module.as_u64(module.element(mask, index.into())?).map(|lane| lane as u32);
    let picked: Vec<u32> = (0..each.min(module.type_of(mask).lanes())).filter_map(lane).collect();
    let steps = |step: u32| picked.windows(2).all(|pair| pair[1] == pair[0] + step);
    let sources = picked.iter().fold(0u64, |all, lane| all | 1 << (lane / each % 64)).count_ones();
    match () {
        () if steps(1) && picked.first().is_none_or(|first| first % each == 0) => 0,
        () if sources == 2 && (steps(1) || steps(2) || picked.windows(3).all(|lanes| lanes[2] == lanes[0] + 1)) => 1,
        () => sources.max(1),
    }
}

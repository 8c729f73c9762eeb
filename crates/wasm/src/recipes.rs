//! The instructions for vector operations and intrinsics. The legalizer keeps an operation exactly if it has a recipe.

use crate::code::LATE_INDEX;
use crate::features::Features;
use terrace_codegen::Low;
use terrace_ir::{FloatPredicate, Function, Inst, IntPredicate, Intrinsic, Module, Opcode, Operands, Type, Value};
use terrace_support::SmallVec;
use wasm_encoder::Instruction::{self, *};

/// The operands to push, and what to run then.
pub struct Recipe {
    pub operands: Operands,
    pub code: SmallVec<[Instruction<'static>; 2]>,
}

fn recipe(operands: &[Value], code: impl IntoIterator<Item = Instruction<'static>>) -> Option<Recipe> {
    Some(Recipe { operands: operands.into(), code: code.into_iter().collect() })
}

/// One of a row of instructions, where `Nop` marks a gap.
fn pick(row: &[Instruction<'static>], index: usize) -> Option<Instruction<'static>> {
    row.get(index).filter(|found| !matches!(found, Nop)).cloned()
}

pub fn for_scalar_intrinsic(module: &Module, function: &Function, inst: Inst, features: Features) -> Option<Recipe> {
    use Intrinsic::*;
    let (intrinsic, ty, operands) =
        (function.intrinsic(inst)?, function.ty(inst), function.operands(inst).collect::<Operands>());
    let source = function.type_of(module, *operands.first()?);
    let row = match (intrinsic, ty) {
        (Fshl, Type::I32 | Type::I64) if operands[0] == operands[1] => [I32Rotl, I64Rotl],
        (Fshr, Type::I32 | Type::I64) if operands[0] == operands[1] => [I32Rotr, I64Rotr],
        _ if !matches!(source, Type::F32 | Type::F64) => return None,
        (FAbs, _) => [F32Abs, F64Abs],
        (CopySign, _) => [F32Copysign, F64Copysign],
        (Sqrt, _) => [F32Sqrt, F64Sqrt],
        (Floor, _) => [F32Floor, F64Floor],
        (Ceil, _) => [F32Ceil, F64Ceil],
        (Trunc, _) => [F32Trunc, F64Trunc],
        (Rint | NearbyInt | RoundEven, _) => [F32Nearest, F64Nearest],
        (Minimum, _) => [F32Min, F64Min],
        (Maximum, _) => [F32Max, F64Max],
        (FPToSISat | FPToUISat, Type::I32 | Type::I64) if features.contains(Features::SATURATING) => {
            return recipe(&operands, [float_to_integer(source, ty, intrinsic == FPToSISat, true)]);
        }
        _ => return None,
    };
    recipe(&operands[usize::from(matches!(intrinsic, Fshl | Fshr))..], pick(&row, usize::from(source.width() == 64)))
}

pub fn float_to_integer(from: Type, to: Type, is_signed: bool, saturates: bool) -> Instruction<'static> {
    let row = match (saturates, to == Type::I64) {
        (false, false) => [I32TruncF32U, I32TruncF32S, I32TruncF64U, I32TruncF64S],
        (false, true) => [I64TruncF32U, I64TruncF32S, I64TruncF64U, I64TruncF64S],
        (true, false) => [I32TruncSatF32U, I32TruncSatF32S, I32TruncSatF64U, I32TruncSatF64S],
        (true, true) => [I64TruncSatF32U, I64TruncSatF32S, I64TruncSatF64U, I64TruncSatF64S],
    };
    row[2 * usize::from(from == Type::F64) + usize::from(is_signed)].clone()
}

/// The column of a vector type in the tables below: 8, 16, 32 and 64-bit integers, then the two floats.
fn shape_of(ty: Type) -> usize {
    match ty.scalar() {
        Type::F32 => 4,
        Type::F64 => 5,
        _ => 4 - ty.lanes().ilog2() as usize,
    }
}

/// The lanes that a shuffle picks, where any will do for `None`.
fn picked_lanes(module: &Module, function: &Function, shuffle: Inst) -> SmallVec<[Option<u8>; 16]> {
    let lane = |index: u32| Some(module.as_u64(module.element(function.operand(shuffle, 2), index.into())?)? as u8);
    (0..function.ty(shuffle).lanes()).map(lane).collect()
}

/// The scalar that is in every lane.
fn splatted(module: &Module, function: &Function, vector: Value) -> Option<Value> {
    let Some(shuffle) = function.defined_by(vector, Opcode::ShuffleVector) else {
        return Some(module.splat_lane(vector)).filter(|&lane| lane != vector);
    };
    let [_, scalar, lane] =
        function.operand_array(function.defined_by(function.operand(shuffle, 0), Opcode::InsertElement)?);
    let lane = module.as_u64(lane)?;
    picked_lanes(module, function, shuffle).iter().flatten().all(|&picked| u64::from(picked) == lane).then_some(scalar)
}

/// The vector whose lower or upper half is the lower half of `vector`, and whether it is the upper.
fn half_behind(module: &Module, function: &Function, vector: Value) -> (Value, bool) {
    let takes_upper = |&shuffle: &Inst| {
        let lanes = picked_lanes(module, function, shuffle);
        let half = lanes.len() / 2;
        lanes[..half].iter().zip(half as u8..).all(|(lane, wanted)| lane.is_none_or(|lane| lane == wanted))
    };
    let shuffle = function.defined_by(vector, Opcode::ShuffleVector).filter(takes_upper);
    shuffle.map_or((vector, false), |shuffle| (function.operand(shuffle, 0), true))
}

/// The half that `vector` widens to lanes twice as wide, and its column among the widening instructions.
fn widened(module: &Module, function: &Function, vector: Value) -> Option<(Value, usize)> {
    let convert = Low::Convert.defining(function, vector)?;
    let (op, source) = (function.op(convert), function.operand(convert, 0));
    let is_signed = [Opcode::ZExt, Opcode::SExt].iter().position(|&opcode| opcode as u32 == op.extra)?;
    let (whole, is_upper) = half_behind(module, function, source);
    (function.type_of(module, source).lanes() == 2 * op.ty.lanes())
        .then_some((whole, 2 * is_signed + usize::from(is_upper)))
}

fn widen(from_shape: usize, column: usize) -> Instruction<'static> {
    let row = match from_shape {
        0 => [I16x8ExtendLowI8x16U, I16x8ExtendHighI8x16U, I16x8ExtendLowI8x16S, I16x8ExtendHighI8x16S],
        1 => [I32x4ExtendLowI16x8U, I32x4ExtendHighI16x8U, I32x4ExtendLowI16x8S, I32x4ExtendHighI16x8S],
        _ => [I64x2ExtendLowI32x4U, I64x2ExtendHighI32x4U, I64x2ExtendLowI32x4S, I64x2ExtendHighI32x4S],
    };
    row[column].clone()
}

/// Keeps the low `size` bytes of each `stride` bytes of two vectors.
fn keep_low_bytes(size: u32, stride: u32) -> Instruction<'static> {
    I8x16Shuffle(std::array::from_fn(|byte| ((byte as u32 / size * stride + byte as u32 % size) % 32) as u8))
}

/// A cast of as many of the lowest lanes as both types have.
fn conversion(module: &Module, function: &Function, opcode: Opcode, vector: Value, to: Type) -> Option<Recipe> {
    let from = function.type_of(module, vector);
    let is_signed = matches!(opcode, Opcode::SExt | Opcode::SIToFP | Opcode::FPToSI);
    let (from_shape, to_shape, column) = (shape_of(from), shape_of(to), 2 * usize::from(is_signed));
    let signed = |row: [Instruction<'static>; 2]| row[usize::from(is_signed)].clone();
    match (opcode, from.scalar(), to.scalar()) {
        (_, Type::HALF | Type::BFLOAT, _) | (_, _, Type::HALF | Type::BFLOAT) => None,
        (Opcode::FPExt, ..) => recipe(&[vector], [F64x2PromoteLowF32x4]),
        (Opcode::FPTrunc, ..) => recipe(&[vector], [F32x4DemoteF64x2Zero]),
        (Opcode::SIToFP | Opcode::UIToFP, Type::I8 | Type::I16 | Type::I32, float) => {
            let row = if float == Type::F32 {
                [F32x4ConvertI32x4U, F32x4ConvertI32x4S]
            } else {
                [F64x2ConvertLowI32x4U, F64x2ConvertLowI32x4S]
            };
            recipe(&[vector], (from_shape..2).map(|shape| widen(shape, column)).chain([signed(row)]))
        }
        (Opcode::FPToSI | Opcode::FPToUI, float, Type::I8 | Type::I16 | Type::I32) => {
            let row = if float == Type::F32 {
                [I32x4TruncSatF32x4U, I32x4TruncSatF32x4S]
            } else {
                [I32x4TruncSatF64x2UZero, I32x4TruncSatF64x2SZero]
            };
            let narrowing = [V128Const(0), keep_low_bytes(16 / to.lanes(), 4)].into_iter().filter(|_| to_shape < 2);
            recipe(&[vector], [signed(row)].into_iter().chain(narrowing))
        }
        (Opcode::SIToFP | Opcode::UIToFP | Opcode::FPToSI | Opcode::FPToUI, ..) => None,
        _ if to_shape < from_shape => recipe(&[vector; 2], [keep_low_bytes(16 / to.lanes(), 16 / from.lanes())]),
        _ if to_shape == from_shape => recipe(&[vector], []),
        _ => {
            let (whole, is_upper) = half_behind(module, function, vector);
            recipe(
                &[whole],
                (from_shape..to_shape).map(|shape| widen(shape, column + usize::from(is_upper && shape == from_shape))),
            )
        }
    }
}

fn comparison(predicate: u32, source: Type, operands: &[Value]) -> Option<Recipe> {
    if !source.scalar().is_float() {
        let row = match IntPredicate::ALL[predicate as usize] {
            IntPredicate::Eq => [I8x16Eq, I16x8Eq, I32x4Eq, I64x2Eq],
            IntPredicate::Ne => [I8x16Ne, I16x8Ne, I32x4Ne, I64x2Ne],
            IntPredicate::Ugt => [I8x16GtU, I16x8GtU, I32x4GtU, Nop],
            IntPredicate::Uge => [I8x16GeU, I16x8GeU, I32x4GeU, Nop],
            IntPredicate::Ult => [I8x16LtU, I16x8LtU, I32x4LtU, Nop],
            IntPredicate::Ule => [I8x16LeU, I16x8LeU, I32x4LeU, Nop],
            IntPredicate::Sgt => [I8x16GtS, I16x8GtS, I32x4GtS, I64x2GtS],
            IntPredicate::Sge => [I8x16GeS, I16x8GeS, I32x4GeS, I64x2GeS],
            IntPredicate::Slt => [I8x16LtS, I16x8LtS, I32x4LtS, I64x2LtS],
            IntPredicate::Sle => [I8x16LeS, I16x8LeS, I32x4LeS, I64x2LeS],
        };
        return recipe(operands, [pick(&row, shape_of(source))?]);
    }
    let (predicate, column) =
        (FloatPredicate::ALL[predicate as usize], shape_of(source).checked_sub(2).filter(|&column| column >= 2)?);
    match float_comparison(predicate, column) {
        Some(direct) => recipe(operands, [direct]),
        None => recipe(operands, [float_comparison(predicate.inverse(), column)?, V128Not]),
    }
}

/// The columns are `f32`, `f64` and their vectors.
pub fn float_comparison(predicate: FloatPredicate, column: usize) -> Option<Instruction<'static>> {
    let row = match predicate {
        FloatPredicate::Oeq => [F32Eq, F64Eq, F32x4Eq, F64x2Eq],
        FloatPredicate::Une => [F32Ne, F64Ne, F32x4Ne, F64x2Ne],
        FloatPredicate::Olt => [F32Lt, F64Lt, F32x4Lt, F64x2Lt],
        FloatPredicate::Ole => [F32Le, F64Le, F32x4Le, F64x2Le],
        FloatPredicate::Ogt => [F32Gt, F64Gt, F32x4Gt, F64x2Gt],
        FloatPredicate::Oge => [F32Ge, F64Ge, F32x4Ge, F64x2Ge],
        _ => return None,
    };
    pick(&row, column)
}

/// The instruction that does the same to each lane, and how many operands it takes. The vector may have any length.
pub fn lanewise(opcode: Opcode, intrinsic: Option<Intrinsic>, lane: Type) -> Option<(Instruction<'static>, usize)> {
    use Intrinsic::*;
    let column = match lane {
        Type::I8 | Type::F32 => 0,
        Type::I16 | Type::F64 => 1,
        Type::I32 => 2,
        Type::I64 => 3,
        _ => return None,
    };
    let (row, arity): (&[Instruction], _) = match (opcode, intrinsic) {
        (Opcode::And, _) => return Some((V128And, 2)),
        (Opcode::Or, _) => return Some((V128Or, 2)),
        (Opcode::Xor, _) => return Some((V128Xor, 2)),
        (Opcode::Add, _) => (&[I8x16Add, I16x8Add, I32x4Add, I64x2Add], 2),
        (Opcode::Sub, _) => (&[I8x16Sub, I16x8Sub, I32x4Sub, I64x2Sub], 2),
        (Opcode::Mul, _) => (&[Nop, I16x8Mul, I32x4Mul, I64x2Mul], 2),
        (Opcode::FAdd, _) => (&[F32x4Add, F64x2Add], 2),
        (Opcode::FSub, _) => (&[F32x4Sub, F64x2Sub], 2),
        (Opcode::FMul, _) => (&[F32x4Mul, F64x2Mul], 2),
        (Opcode::FDiv, _) => (&[F32x4Div, F64x2Div], 2),
        (Opcode::FNeg, _) => (&[F32x4Neg, F64x2Neg], 1),
        (_, Some(Abs)) => (&[I8x16Abs, I16x8Abs, I32x4Abs, I64x2Abs], 1),
        (_, Some(SMin)) => (&[I8x16MinS, I16x8MinS, I32x4MinS], 2),
        (_, Some(UMin)) => (&[I8x16MinU, I16x8MinU, I32x4MinU], 2),
        (_, Some(SMax)) => (&[I8x16MaxS, I16x8MaxS, I32x4MaxS], 2),
        (_, Some(UMax)) => (&[I8x16MaxU, I16x8MaxU, I32x4MaxU], 2),
        (_, Some(SAddSat)) => (&[I8x16AddSatS, I16x8AddSatS], 2),
        (_, Some(UAddSat)) => (&[I8x16AddSatU, I16x8AddSatU], 2),
        (_, Some(SSubSat)) => (&[I8x16SubSatS, I16x8SubSatS], 2),
        (_, Some(USubSat)) => (&[I8x16SubSatU, I16x8SubSatU], 2),
        (_, Some(Ctpop)) => (&[I8x16Popcnt], 1),
        (_, Some(FAbs)) => (&[F32x4Abs, F64x2Abs], 1),
        (_, Some(Sqrt)) => (&[F32x4Sqrt, F64x2Sqrt], 1),
        (_, Some(Floor)) => (&[F32x4Floor, F64x2Floor], 1),
        (_, Some(Ceil)) => (&[F32x4Ceil, F64x2Ceil], 1),
        (_, Some(Trunc)) => (&[F32x4Trunc, F64x2Trunc], 1),
        (_, Some(Rint | NearbyInt | RoundEven)) => (&[F32x4Nearest, F64x2Nearest], 1),
        (_, Some(Minimum)) => (&[F32x4Min, F64x2Min], 2),
        (_, Some(Maximum)) => (&[F32x4Max, F64x2Max], 2),
        _ => return None,
    };
    Some((pick(row, column)?, arity))
}

/// For an operation on legal types, of which its result or its first operand is a vector.
pub fn for_vector(module: &Module, function: &Function, inst: Inst) -> Option<Recipe> {
    let (op, operands) = (function.op(inst), function.operands(inst).collect::<Operands>());
    let source = function.type_of(module, *operands.first()?);
    let shape = shape_of(if source.is_vector() { source } else { op.ty });
    let lane_at = |index: usize| {
        module.as_u64(operands[index]).filter(|&lane| lane < source.lanes().into()).map(|lane| lane as u8)
    };
    match (op.opcode, Low::of(op)) {
        (Opcode::ExtractElement, _) => {
            let row = [
                I8x16ExtractLaneU,
                I16x8ExtractLaneU,
                I32x4ExtractLane,
                I64x2ExtractLane,
                F32x4ExtractLane,
                F64x2ExtractLane,
            ];
            recipe(&operands[..1], [row[shape](lane_at(1)?)])
        }
        (Opcode::InsertElement, _) if lane_at(2).is_some() && module.is_undef_or_poison(operands[0]) => {
            splat(operands[1], shape)
        }
        (Opcode::InsertElement, _) => {
            let row = [
                I8x16ReplaceLane,
                I16x8ReplaceLane,
                I32x4ReplaceLane,
                I64x2ReplaceLane,
                F32x4ReplaceLane,
                F64x2ReplaceLane,
            ];
            recipe(&operands[..2], [row[shape](lane_at(2)?)])
        }
        (Opcode::ShuffleVector, _) if let Some(scalar) = splatted(module, function, inst.into()) => {
            splat(scalar, shape)
        }
        (Opcode::ShuffleVector, _) => {
            let lanes = picked_lanes(module, function, inst);
            let size = 16 / lanes.len();
            let byte =
                |byte: usize| lanes[byte / size].unwrap_or((byte / size) as u8) * size as u8 + (byte % size) as u8;
            let second = if module.is_undef_or_poison(operands[1]) { operands[0] } else { operands[1] };
            recipe(&[operands[0], second], [I8x16Shuffle(std::array::from_fn(byte))])
        }
        (Opcode::Shl | Opcode::LShr | Opcode::AShr, _) => {
            let row = match op.opcode {
                Opcode::Shl => [I8x16Shl, I16x8Shl, I32x4Shl, I64x2Shl],
                Opcode::LShr => [I8x16ShrU, I16x8ShrU, I32x4ShrU, I64x2ShrU],
                _ => [I8x16ShrS, I16x8ShrS, I32x4ShrS, I64x2ShrS],
            };
            let amount = splatted(module, function, operands[1])?;
            recipe(&[operands[0], amount], (shape == 3).then_some(I32WrapI64).into_iter().chain(pick(&row, shape)))
        }
        (Opcode::Xor, _) if module.is_all_ones(operands[1]) => recipe(&operands[..1], [V128Not]),
        (Opcode::Sub, _) if module.is_zero(operands[0]) => {
            recipe(&operands[1..], pick(&[I8x16Neg, I16x8Neg, I32x4Neg, I64x2Neg], shape))
        }
        (Opcode::Mul, _)
            if let Some((left, column)) = widened(module, function, operands[0])
                && let Some((right, _)) = widened(module, function, operands[1]).filter(|right| right.1 == column) =>
        {
            let row = match shape {
                1 => [I16x8ExtMulLowI8x16U, I16x8ExtMulHighI8x16U, I16x8ExtMulLowI8x16S, I16x8ExtMulHighI8x16S],
                2 => [I32x4ExtMulLowI16x8U, I32x4ExtMulHighI16x8U, I32x4ExtMulLowI16x8S, I32x4ExtMulHighI16x8S],
                _ => [I64x2ExtMulLowI32x4U, I64x2ExtMulHighI32x4U, I64x2ExtMulLowI32x4S, I64x2ExtMulHighI32x4S],
            };
            recipe(&[left, right], pick(&row, column))
        }
        (opcode, _) if opcode.is_cast() => conversion(module, function, opcode, operands[0], op.ty),
        (_, Some(Low::Convert)) => conversion(module, function, Opcode::ALL[op.extra as usize], operands[0], op.ty),
        (_, Some(Low::Narrow)) => recipe(&operands, [keep_low_bytes(16 / op.ty.lanes(), 16 / source.lanes())]),
        (_, Some(Low::Compare)) => comparison(op.extra, source, &operands),
        (_, Some(Low::Blend)) => recipe(&[operands[1], operands[2], operands[0]], [V128Bitselect]),
        (_, Some(Low::SignBits)) => recipe(&operands, [sign_bits(source)?, I64ExtendI32U]),
        _ if let Some(intrinsic @ (Intrinsic::FPToSISat | Intrinsic::FPToUISat)) = op.intrinsic() => {
            let opcode = if intrinsic == Intrinsic::FPToSISat { Opcode::FPToSI } else { Opcode::FPToUI };
            conversion(module, function, opcode, operands[0], op.ty).filter(|_| op.ty.scalar() == Type::I32)
        }
        _ => lanewise(op.opcode, op.intrinsic(), op.ty.scalar())
            .and_then(|(found, arity)| recipe(&operands[..arity], [found])),
    }
}

fn splat(scalar: Value, shape: usize) -> Option<Recipe> {
    recipe(&[scalar], pick(&[I8x16Splat, I16x8Splat, I32x4Splat, I64x2Splat, F32x4Splat, F64x2Splat], shape))
}

fn sign_bits(vector: Type) -> Option<Instruction<'static>> {
    pick(&[I8x16Bitmask, I16x8Bitmask, I32x4Bitmask, I64x2Bitmask], shape_of(vector))
}

/// For a call of `llvm.wasm.*` on legal types. The code for `throw` is one instruction that waits for its tag.
pub fn for_named_intrinsic(module: &Module, function: &Function, call: Inst, features: Features) -> Option<Recipe> {
    let name = str::from_utf8(module.global_name(function.direct_callee(call)?)).ok()?.strip_prefix("llvm.wasm.")?;
    let (args, ty) = (function.call_args(module, call).collect::<Operands>(), function.ty(call));
    let (source, is_signed) = (function.type_of(module, *args.first()?), name.contains(".signed"));
    let stem =
        name.split('.').take_while(|part| !part.ends_with(|last: char| last.is_ascii_digit())).collect::<Vec<_>>();
    let (row, arity): (&[Instruction], _) = match (&*stem, &*args) {
        (["memory", "size"], [memory]) if module.is_zero(*memory) => return recipe(&[], [MemorySize(0)]),
        (["memory", "grow"], [memory, pages]) if module.is_zero(*memory) => return recipe(&[*pages], [MemoryGrow(0)]),
        // Tag 0 is that of C++.
        (["throw"], [tag, thrown]) if module.as_u64(*tag) == Some(1) && features.contains(Features::EXCEPTIONS) => {
            return recipe(&[*thrown], [Throw(LATE_INDEX)]);
        }
        (["trunc", "signed" | "unsigned"], [_]) => {
            return recipe(&args, [float_to_integer(source, ty, is_signed, false)]);
        }
        (["trunc", "saturate", _], [_]) if features.contains(Features::SATURATING) && !source.is_vector() => {
            return recipe(&args, [float_to_integer(source, ty, is_signed, true)]);
        }
        _ if !source.is_vector() => return None,
        (["shuffle"], [left, right, lanes @ ..]) if lanes.len() == 16 => {
            let lane = |index| module.as_u64(lanes[index]).map_or(0, |lane| lane as u8 % 32);
            return recipe(&[*left, *right], [I8x16Shuffle(std::array::from_fn(lane))]);
        }
        (["bitmask"], [_]) => return recipe(&args, [sign_bits(source)?]),
        (["anytrue"], [_]) => return recipe(&args, [V128AnyTrue]),
        (["bitselect"], [_, _, _]) => return recipe(&args, [V128Bitselect]),
        (["alltrue"], _) => (&[I8x16AllTrue, I16x8AllTrue, I32x4AllTrue, I64x2AllTrue], 1),
        (["swizzle"], _) => (&[I8x16Swizzle], 2),
        (["avgr", "unsigned"], _) => (&[I8x16AvgrU, I16x8AvgrU], 2),
        (["dot"], _) => (&[Nop, I32x4DotI16x8S], 2),
        (["q15mulr", "sat", "signed"], _) => (&[Nop, I16x8Q15MulrSatS], 2),
        (["narrow", "signed"], _) => (&[Nop, I8x16NarrowI16x8S, I16x8NarrowI32x4S], 2),
        (["narrow", "unsigned"], _) => (&[Nop, I8x16NarrowI16x8U, I16x8NarrowI32x4U], 2),
        (["extadd", "pairwise", "signed"], _) => (&[I16x8ExtAddPairwiseI8x16S, I32x4ExtAddPairwiseI16x8S], 1),
        (["extadd", "pairwise", "unsigned"], _) => (&[I16x8ExtAddPairwiseI8x16U, I32x4ExtAddPairwiseI16x8U], 1),
        (["sub", "sat", "signed"], _) => (&[I8x16SubSatS, I16x8SubSatS], 2),
        (["sub", "sat", "unsigned"], _) => (&[I8x16SubSatU, I16x8SubSatU], 2),
        (["pmin"], _) => (&[Nop, Nop, Nop, Nop, F32x4PMin, F64x2PMin], 2),
        (["pmax"], _) => (&[Nop, Nop, Nop, Nop, F32x4PMax, F64x2PMax], 2),
        _ => return None,
    };
    recipe(&args, [pick(row, shape_of(source)).filter(|_| args.len() == arity)?])
}

//! Operations that only compute a value, in instructions and in constant expressions.

use crate::{Datum, Interpreter, Pointer, Run, access, intrinsics, undefined, unsupported};
use terrace_ir::fold::{self, Outcome};
use terrace_ir::*;
use terrace_support::{SmallVec, WideInt};

/// Applies `lane` to each lane of a vector of type `ty`, or once to a scalar. A scalar operand goes to every lane.
pub(crate) fn lanewise(ty: Type, operands: &[Datum], mut lane: impl FnMut(&[Datum]) -> Run<Datum>) -> Run<Datum> {
    if !ty.is_vector() {
        return lane(operands);
    }
    let lane_of =
        |index| lane(&operands.iter().map(|operand| operand.lane(index).clone()).collect::<SmallVec<[_; 3]>>());
    (0..ty.lanes() as usize).map(lane_of).collect::<Run<_>>().map(Datum::Aggregate)
}

fn poison_like(value: &Datum) -> Datum {
    value.map_scalars(&|_| Datum::Poison)
}

fn index(operand: &Datum) -> Option<usize> {
    operand.bits(64)?.to_u64().map(|index| index as usize)
}

impl Interpreter<'_> {
    pub(crate) fn operate(&self, op: Op, operands: &[Datum], types: &[Type]) -> Run<Datum> {
        Ok(match (op.opcode, operands) {
            (Opcode::Gep | Opcode::PtrAdd, _) => lanewise(op.ty, operands, |lanes| Ok(self.address(op, lanes)))?,
            (Opcode::BitCast, [value]) => access::bitcast(self.module, value, types[0], op.ty),
            (Opcode::Freeze, [value]) => self.freeze(op.ty, value),
            (Opcode::Select, _) => lanewise(types[0], operands, |lanes| {
                let chosen = lanes[0].bits(1).map(|condition| &lanes[if condition.is_one() { 1 } else { 2 }]);
                Ok(chosen.map_or_else(|| poison_like(&lanes[1]), |chosen| self.apply_float_flags(op, chosen)))
            })?,
            (Opcode::ExtractElement, [vector, lane]) => {
                index(lane).and_then(|lane| vector.lanes().get(lane)).map_or(Datum::Poison, Datum::clone)
            }
            (Opcode::InsertElement, [vector, value, lane]) => {
                let mut lanes = vector.lanes().to_vec();
                match index(lane).and_then(|lane| lanes.get_mut(lane)) {
                    Some(lane) => *lane = value.clone(),
                    None => lanes.fill(Datum::Poison),
                }
                Datum::Aggregate(lanes)
            }
            (Opcode::ShuffleVector, [left, right, mask]) => mask.map_scalars(&|lane| match lane {
                Datum::Bits(lane) => left
                    .lanes()
                    .iter()
                    .chain(right.lanes())
                    .nth(lane.low_u64() as usize)
                    .map_or(Datum::Poison, Datum::clone),
                _ => Datum::Poison,
            }),
            (Opcode::ExtractValue, [aggregate, path @ ..]) => {
                path.iter().filter_map(index).fold(aggregate, |aggregate, index| aggregate.lane(index)).clone()
            }
            (Opcode::InsertValue, [aggregate, value, path @ ..]) => {
                let mut result = aggregate.clone();
                let member = path.iter().filter_map(index).fold(&mut result, |aggregate, index| match aggregate {
                    Datum::Aggregate(members) => &mut members[index],
                    scalar => scalar,
                });
                *member = value.clone();
                result
            }
            _ => lanewise(op.ty, operands, |lanes| self.scalar(op, types[0].scalar(), lanes))?,
        })
    }

    /// `nnan` and `ninf` on an instruction that only passes a value on.
    pub(crate) fn apply_float_flags(&self, op: Op, value: &Datum) -> Datum {
        if !op.flags.intersects(Flags::NO_NANS | Flags::NO_INFS) || !op.ty.scalar().is_float() {
            return value.clone();
        }
        let fence = Op::new_intrinsic(Intrinsic::ArithmeticFence, op.ty).with_flags(op.flags);
        value.map_scalars(&|lane| {
            self.scalar(fence, op.ty.scalar(), std::slice::from_ref(lane)).unwrap_or_else(|_| lane.clone())
        })
    }

    /// What is not defined becomes zero.
    fn freeze(&self, ty: Type, value: &Datum) -> Datum {
        let width = self.module.scalar_bits(ty).max(1);
        match value {
            Datum::Aggregate(parts) => {
                let typed =
                    (0..).zip(parts).filter_map(|(index, part)| Some((self.module.element_type(ty, index)?, part)));
                Datum::Aggregate(typed.map(|(ty, part)| self.freeze(ty, part)).collect())
            }
            Datum::Pointer(_) => value.clone(),
            _ if ty.is_ptr() => {
                Datum::Pointer(Pointer::from_address(value.bits(width).map_or(0, |bits| bits.low_u64())))
            }
            _ => Datum::Bits(value.bits(width).unwrap_or(WideInt::zero(width))),
        }
    }

    /// One lane of an arithmetic operation whose first operand has type `source`.
    pub(crate) fn scalar(&self, op: Op, source: Type, operands: &[Datum]) -> Run<Datum> {
        let (width, result_width) = (self.module.scalar_bits(source), self.module.scalar_bits(op.ty));
        if matches!(op.opcode, Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem) {
            // The worst choice for what is not defined decides.
            let divisor = operands[1].bits(width).filter(|divisor| !divisor.is_zero());
            let is_signed = matches!(op.opcode, Opcode::SDiv | Opcode::SRem);
            if divisor.is_none_or(|divisor| is_signed && divisor.is_all_ones() && operands[0] == Datum::Poison) {
                return undefined("a division by zero or by poison, or of poison by -1");
            }
        }
        let Some(bits) = operands.iter().map(|operand| operand.bits(width)).collect::<Option<SmallVec<[_; 3]>>>()
        else {
            return Ok(Datum::Poison);
        };
        let result = match op.opcode {
            Opcode::AddrSpaceCast => return Ok(operands[0].clone()),
            Opcode::IntToPtr => return Ok(Datum::Pointer(Pointer::from_address(bits[0].zext(result_width).low_u64()))),
            Opcode::PtrToInt | Opcode::PtrToAddr => bits[0].zext(result_width),
            _ => match fold::evaluate(op, source, &bits) {
                Outcome::Value(result) => result,
                Outcome::Checked(result, flag) => {
                    return Ok(Datum::Aggregate(vec![Datum::Bits(result), Datum::int(1, flag.into())]));
                }
                Outcome::Poison => return Ok(Datum::Poison),
                Outcome::Undefined => return undefined("a signed division overflows"),
                Outcome::Unknown => {
                    let name = op.intrinsic().map_or(op.opcode.keyword(), Intrinsic::keyword);
                    return intrinsics::on_host(op, source, &bits)
                        .map_or_else(|| unsupported(format!("`{name}` on {source}")), Ok);
                }
            },
        };
        if operands.iter().any(|operand| matches!(operand, Datum::Undef(_))) {
            let parts: Vec<_> = operands.iter().filter_map(|operand| operand.bits_and_mask(width)).collect();
            let mask = undefined_bits(op, &parts).unwrap_or(WideInt::zero(result.bits()));
            return Ok(Datum::with_undefined_bits(result, mask));
        }
        Ok(Datum::Bits(result))
    }

    pub(crate) fn address(&self, op: Op, operands: &[Datum]) -> Datum {
        let module = self.module;
        let base = match operands[0] {
            Datum::Pointer(base) => Some(base),
            ref other => other.bits(64).map(|bits| Pointer::from_address(bits.low_u64())),
        };
        let width = module.layout.index_int(op.ty.scalar()).width().min(64);
        let step = |(pointer, container): (Pointer, Option<Type>), index: &Datum| {
            let index = index.bits(width)?;
            let narrowed = sign_extend(index.sext(64).low_u64(), width);
            let source = if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 };
            let element = container.map_or(Some(source), |ty| module.element_type(ty, narrowed as u64))?;
            let (count, stride) = match container.filter(|ty| ty.is_struct()) {
                Some(ty) => (1, module.element_offset(ty, narrowed as u64)),
                None => (narrowed, module.alloc_size(element)),
            };
            let offset = i128::from(count) * i128::from(stride);
            let exact = i128::from(pointer.address) + offset;
            let next =
                Pointer { address: pointer.address & !low_mask(width) | exact as u64 & low_mask(width), ..pointer };
            let wraps = exact != i128::from(next.address);
            let overflows = offset != i128::from(sign_extend(offset as u64, width)) || index.to_i64() != Some(narrowed);
            let is_poison = op.flags.contains(Flags::NUSW) && (wraps || overflows)
                || op.flags.contains(Flags::NUW) && (wraps || offset < 0)
                || op.flags.contains(Flags::INBOUNDS)
                    && offset != 0
                    && !self.memory.is_in_bounds(pointer, next.address);
            (!is_poison).then_some((next, Some(element)))
        };
        let result = base.and_then(|base| operands[1..].iter().try_fold((base, None), step));
        result.map_or(Datum::Poison, |(pointer, _)| Datum::Pointer(pointer))
    }
}

/// The bits of a result that are sure to be undefined. Bit fields need the bitwise operations to be exact; for most
/// others, the undefined bits of the operands are simply taken to be zero.
fn undefined_bits(op: Op, operands: &[(WideInt, WideInt)]) -> Option<WideInt> {
    let width = op.ty.width();
    Some(match (op.opcode, operands) {
        (Opcode::And, [(x, x_mask), (y, y_mask)]) => &(x_mask & &(y | y_mask)) | &(y_mask & x),
        (Opcode::Or, [(x, x_mask), (y, y_mask)]) => &(x_mask | y_mask) & &!&(x | y),
        (Opcode::Xor, [(_, x_mask), (_, y_mask)]) => x_mask | y_mask,
        (Opcode::Shl, [(_, mask), (count, _)]) => mask.shl(count.low_u64() as u32),
        (Opcode::LShr | Opcode::AShr, [(_, mask), (count, _)]) => mask.lshr(count.low_u64() as u32),
        (Opcode::Trunc | Opcode::ZExt | Opcode::SExt | Opcode::PtrToInt, [(_, mask)]) => mask.zext(width),
        (Opcode::Add | Opcode::Sub | Opcode::ICmp, _) if operands.iter().any(|operand| operand.1.is_all_ones()) => {
            (op.opcode != Opcode::ICmp || op.int_predicate().is_equality()).then(|| WideInt::all_ones(width))?
        }
        _ => return None,
    })
}

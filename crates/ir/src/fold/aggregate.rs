//! Vectors, structs and arrays of constants.

use crate::{Intrinsic, Module, Op, Opcode, Type, Value};

/// Inserting into a larger constant would copy it each time, which adds up to quadratic work.
const MAX_ELEMENTS: u64 = 256;

fn elements(module: &Module, value: Value) -> Option<Vec<Value>> {
    let ty = module.constant(value)?.ty;
    let count = module.element_count(ty);
    (count <= MAX_ELEMENTS && !ty.is_scalable())
        .then(|| (0..count).map(|index| module.element(value, index)).collect())?
}

pub(super) fn lanes(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    match (op.opcode, operands) {
        (Opcode::ExtractElement, &[vector, index]) => match module.as_u64(index) {
            _ if module.is_poison(vector) || module.is_undef_or_poison(index) => Some(module.poison(op.ty)),
            Some(index) => module.element(vector, index),
            None => Some(module.splat_lane(vector)).filter(|&lane| lane != vector),
        },
        (Opcode::InsertElement, &[vector, lane, index]) => {
            if module.is_poison(lane) {
                return Some(vector);
            }
            let index = module.as_u64(index).filter(|_| lane.is_constant())?;
            let mut lanes = elements(module, vector)?;
            let Some(slot) = lanes.get_mut(index as usize) else { return Some(module.poison(op.ty)) };
            *slot = lane;
            Some(module.aggregate(op.ty, &lanes))
        }
        (_, &[left, right, mask]) if left.is_constant() && right.is_constant() => {
            let sources = [elements(module, left)?, elements(module, right)?].concat();
            let pick = |index| {
                module.as_u64(index).map_or_else(|| module.poison(op.ty.scalar()), |index| sources[index as usize])
            };
            Some(module.aggregate(op.ty, &elements(module, mask)?.into_iter().map(pick).collect::<Vec<_>>()))
        }
        _ => None,
    }
}

pub(super) fn fields(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    let descend = |value, &index| module.element(value, module.as_u64(index)?);
    if op.opcode == Opcode::ExtractValue {
        return operands[1..].iter().try_fold(operands[0], descend);
    }
    let (&[aggregate, mut field], path) = operands.split_first_chunk()?;
    if !field.is_constant() || !aggregate.is_constant() {
        return module.is_poison(field).then_some(aggregate);
    }
    let mut containers = vec![aggregate];
    for index in &path[..path.len() - 1] {
        containers.push(descend(*containers.last()?, index)?);
    }
    for (&container, &index) in containers.iter().zip(path).rev() {
        let mut fields = elements(module, container)?;
        *fields.get_mut(module.as_u64(index)? as usize)? = field;
        field = module.aggregate(module.type_of(container), &fields);
    }
    Some(field)
}

/// A `bitcast`.
pub(super) fn reinterpret(module: &Module, value: Value, ty: Type) -> Option<Value> {
    let source = module.type_of(value);
    if source == ty {
        return Some(value);
    }
    if ty.width() == 0 || source.width() == 0 {
        return None;
    }
    if module.is_zero(value) {
        return Some(module.zero(ty));
    }
    let total = source.width() * source.lanes();
    let offset = |ty: Type, lane: u32| ty.width() * if module.layout.big_endian { ty.lanes() - 1 - lane } else { lane };
    let mut bits = terrace_support::WideInt::zero(total);
    for (index, lane) in (0..).zip(if source.is_vector() { elements(module, value)? } else { vec![value] }) {
        if !module.is_undef_or_poison(lane) {
            bits = &bits | &module.as_wide(lane)?.zext(total).shl(offset(source, index));
        }
    }
    let lane = |index| module.wide(ty.scalar(), &bits.extract(offset(ty, index), ty.width()));
    Some(if ty.is_vector() { module.aggregate(ty, &(0..ty.lanes()).map(lane).collect::<Vec<_>>()) } else { lane(0) })
}

pub(super) fn reduce(module: &Module, op: Op, vector: Value) -> Option<Value> {
    let step = op.intrinsic()?.reduction_step(op.ty).filter(|_| op.ty.is_int())?;
    let lanes = elements(module, vector)?;
    lanes[1..].iter().try_fold(lanes[0], |total, &lane| super::instruction(module, step, &[total, lane]))
}

impl Intrinsic {
    /// The operation with which a `vector.reduce` intrinsic combines two values of type `ty`.
    pub fn reduction_step(self, ty: Type) -> Option<Op> {
        Some(match self {
            Self::ReduceAdd => Op::new(Opcode::Add, ty),
            Self::ReduceMul => Op::new(Opcode::Mul, ty),
            Self::ReduceAnd => Op::new(Opcode::And, ty),
            Self::ReduceOr => Op::new(Opcode::Or, ty),
            Self::ReduceXor => Op::new(Opcode::Xor, ty),
            Self::ReduceFAdd => Op::new(Opcode::FAdd, ty),
            Self::ReduceFMul => Op::new(Opcode::FMul, ty),
            Self::ReduceSMax => Op::new_intrinsic(Self::SMax, ty),
            Self::ReduceSMin => Op::new_intrinsic(Self::SMin, ty),
            Self::ReduceUMax => Op::new_intrinsic(Self::UMax, ty),
            Self::ReduceUMin => Op::new_intrinsic(Self::UMin, ty),
            Self::ReduceFMax => Op::new_intrinsic(Self::MaxNum, ty),
            Self::ReduceFMin => Op::new_intrinsic(Self::MinNum, ty),
            Self::ReduceFMaximum => Op::new_intrinsic(Self::Maximum, ty),
            Self::ReduceFMinimum => Op::new_intrinsic(Self::Minimum, ty),
            _ => return None,
        })
    }
}

//! The typing rule of each opcode, for instructions and constant expressions alike.

use super::{Checked, require};
use crate::{Class, ConstantKind, Flags, Module, Op, Opcode, Ordering, RmwOp, Type, Value};

/// The result type of an opcode whose operands decide it.
pub fn derive_type(module: &Module, opcode: Opcode, operands: &[Value], types: &[Type]) -> Checked<Type> {
    let first = *types.first().ok_or("an operand is missing")?;
    Ok(match (opcode, types) {
        (Opcode::ICmp | Opcode::FCmp, _) => first.with_scalar(Type::I1),
        (Opcode::Gep | Opcode::PtrAdd, _) => {
            require(first.scalar().is_ptr(), "the base must be a pointer or a vector of pointers")?;
            let shape = types.iter().find(|ty| ty.is_vector());
            shape.map_or(Ok(first), |&shape| shaped_like(shape, first.scalar()))?
        }
        (Opcode::ExtractElement, _) => first.scalar(),
        (Opcode::ShuffleVector, &[_, _, mask]) => shaped_like(mask, first.scalar())?,
        (Opcode::ExtractValue, _) => member_type(module, first, &operands[1..])?,
        (Opcode::Select | Opcode::AtomicRmw, &[_, second, ..]) => second,
        (Opcode::CmpXchg, &[_, second, _]) => module.make_tuple(&[second, Type::I1]),
        _ => first,
    })
}

fn shaped_like(vector: Type, element: Type) -> Checked<Type> {
    let ty = Type::try_vector(element, vector.lanes(), vector.is_scalable());
    ty.filter(|_| vector.is_vector()).ok_or("the operands must be vectors")
}

fn same_shape(left: Type, right: Type) -> bool {
    left.is_vector() == right.is_vector() && left.lanes() == right.lanes() && left.is_scalable() == right.is_scalable()
}

fn member_type(module: &Module, aggregate: Type, indices: &[Value]) -> Checked<Type> {
    require(!indices.is_empty(), "there must be an index")?;
    indices.iter().try_fold(aggregate, |ty, &index| {
        let index = module.as_u64(index).filter(|&index| ty.is_aggregate() && index < module.element_count(ty));
        index.and_then(|index| module.element_type(ty, index)).ok_or("each index must name a member of an aggregate")
    })
}

/// Whether a value of this type can be an ordinary operand.
#[inline]
pub(super) fn is_value_type(ty: Type) -> bool {
    ty != Type::VOID && ty != Type::LABEL && ty != Type::METADATA && !ty.is_function()
}

/// Whether an operation that gives this type may have fast-math flags.
pub(super) fn is_float_result(module: &Module, mut ty: Type) -> bool {
    if ty.is_struct() {
        let fields = &module.struct_type(ty).fields;
        ty = fields.first().copied().filter(|first| fields.iter().all(|field| field == first)).unwrap_or(ty);
    }
    while ty.is_array() {
        ty = module.array_type(ty).element;
    }
    ty.scalar().is_float()
}

/// Checks an operation on `operands`, whose types are `types`. Calls, returns and pads have further rules.
#[inline(always)]
pub fn check_operation(module: &Module, op: Op, operands: &[Value], types: &[Type]) -> Checked {
    let ty = op.ty;
    if !op.flags.is_empty() {
        require(op.opcode.allowed_flags().contains(op.flags), "a flag does not apply to this opcode")?;
        let fits = !op.flags.intersects(Flags::FAST) || op.opcode == Opcode::FCmp || is_float_result(module, ty);
        require(fits, "fast-math flags need a floating-point result")?;
    }
    match (op.opcode, types) {
        (Opcode::Load, &[pointer]) => check_access(module, op, pointer, ty),
        (Opcode::Store, &[value, pointer]) => check_access(module, op, pointer, value),
        (Opcode::Alloca, &[count]) => {
            let facts = module.type_facts(op.extra_type());
            require(facts.sized && facts.may_be_local, "the allocated type must have a size")?;
            let is_private = ty.address_space() == 5
                || module.layout.alloca_address_space != 5
                || !module.str(module.triple).starts_with(b"amdgcn");
            require(is_private, "a slot of AMD's processors must be in address space 5")?;
            require(count.is_int() && ty.is_ptr(), "the number of elements must be an integer")
        }
        (Opcode::Br, &[Type::LABEL]) | (Opcode::Unreachable | Opcode::Ret | Opcode::Low, _) => Ok(()),
        (Opcode::CondBr, _) => require(types == [Type::I1, Type::LABEL, Type::LABEL], "the condition must be an i1"),
        (Opcode::Call | Opcode::Intrinsic | Opcode::Invoke | Opcode::CallBr, _) => Ok(()),
        (Opcode::PtrAdd, &[base, offset]) => {
            let fits = offset.scalar() == module.layout.index_int(base.scalar());
            require(fits && derive_type(module, op.opcode, operands, types)? == ty, "the offset must be of index type")
        }
        (Opcode::Gep, _) => check_gep(module, op, operands, types),
        (Opcode::ICmp | Opcode::FCmp, &[left, right]) => {
            let lane = left.scalar();
            let fits = if op.opcode == Opcode::ICmp { lane.is_int() || lane.is_ptr() } else { lane.is_float() };
            require(fits && left == right && ty == left.with_scalar(Type::I1), "these types cannot be compared")
        }
        (opcode, &[left, right]) if opcode.class() == Class::IntBinary => {
            require(left == ty && right == ty && ty.scalar().is_int(), "the operands must be integers of one type")
        }
        (opcode, &[left, right]) if opcode.class() == Class::FloatBinary => {
            require(left == ty && right == ty && ty.scalar().is_float(), "the operands must be floats of one type")
        }
        (opcode, &[from]) if opcode.is_cast() => require(is_valid_cast(module, opcode, from, ty), "invalid cast"),
        _ => check_rarer_operation(module, op, operands, types),
    }
}

fn check_rarer_operation(module: &Module, op: Op, operands: &[Value], types: &[Type]) -> Checked {
    let ty = op.ty;
    let all_blocks = |types: &[Type]| require(types.iter().all(|&ty| ty == Type::LABEL), "targets must be blocks");
    match (op.opcode, types) {
        (Opcode::Phi, _) => {
            require(is_value_type(ty) && ty != Type::TOKEN, "a phi cannot have this type")?;
            require(types.chunks(2).all(|pair| pair == [ty, Type::LABEL]), "each value must have the phi's type")
        }
        (Opcode::Select, &[condition, then, otherwise]) => {
            let fits = condition == Type::I1 || condition == ty.with_scalar(Type::I1);
            require(fits, "the condition must be an i1, or a vector of them with a lane for each of the result's")?;
            require(then == ty && otherwise == ty && is_value_type(ty) && ty != Type::TOKEN, "invalid types to choose")
        }
        (Opcode::FNeg, &[operand]) => require(operand == ty && ty.scalar().is_float(), "the operand must be a float"),
        (Opcode::Freeze, &[operand]) => require(operand == ty && is_value_type(ty), "this type cannot be frozen"),
        (Opcode::Switch, &[value, Type::LABEL, ref cases @ ..]) => {
            let fits = value.is_int() && cases.chunks(2).all(|pair| pair == [value, Type::LABEL]);
            require(fits, "the value and each case must be integers of one type")?;
            let cases = operands[2..].iter().step_by(2);
            let is_int = |&case| matches!(module.constant_kind(case), None | Some(ConstantKind::Int(_)));
            require(cases.clone().all(|case| case.is_constant() && is_int(case)), "each case must be a constant")?;
            let mut cases: Vec<_> = cases.map(|case| case.to_bits()).collect();
            cases.sort_unstable();
            require(cases.windows(2).all(|pair| pair[0] != pair[1]), "two cases are equal")
        }
        (Opcode::IndirectBr, [address, targets @ ..]) => {
            require(address.is_ptr(), "the address must be a pointer").and(all_blocks(targets))
        }
        (Opcode::Resume, &[exception]) => require(is_value_type(exception), "the operand must be a value"),
        (Opcode::CleanupRet | Opcode::CatchRet | Opcode::CatchSwitch, [Type::TOKEN, targets @ ..]) => {
            all_blocks(targets)
        }
        (Opcode::CatchPad | Opcode::CleanupPad, [Type::TOKEN, arguments @ ..]) => {
            require(arguments.iter().all(|&ty| is_value_type(ty)), "a block or metadata cannot be an argument of a pad")
        }
        (Opcode::LandingPad, _) => {
            require(
                is_value_type(ty) && (op.aux != 0 || !types.is_empty()),
                "a landing pad needs a clause or `cleanup`",
            )?;
            let fits = |(clause, ty): (&Value, &Type)| clause.is_constant() && (ty.is_ptr() || ty.is_array());
            require(operands.iter().zip(types).all(fits), "each clause must be a constant pointer or array")
        }
        (Opcode::Fence, _) => require(op.atomicity().ordering >= Ordering::Acquire, "a fence must acquire or release"),
        (Opcode::CmpXchg, &[pointer, expected, new]) => {
            let (success, failure) = (op.atomicity().ordering, op.atomicity().failure);
            let fits = matches!(failure, Ordering::Monotonic | Ordering::Acquire | Ordering::SeqCst);
            require(success >= Ordering::Monotonic && fits, "invalid ordering")?;
            require(expected == new && (new.is_int() || new.is_ptr()), "the values must be integers or pointers")?;
            require(ty == module.make_tuple(&[new, Type::I1]), "wrong result type")?;
            check_access(module, op, pointer, new)
        }
        (Opcode::AtomicRmw, &[pointer, value]) => {
            require(op.atomicity().ordering >= Ordering::Monotonic, "invalid ordering")?;
            let fits = match op.atomicity().rmw {
                RmwOp::Xchg => value.is_int() || value.is_float() || value.is_ptr(),
                RmwOp::FAdd | RmwOp::FSub | RmwOp::FMax | RmwOp::FMin | RmwOp::FMaximum | RmwOp::FMinimum => {
                    value.scalar().is_float()
                }
                _ => value.is_int(),
            };
            require(fits && value == ty, "the operation does not apply to this type")?;
            check_access(module, op, pointer, value)
        }
        (Opcode::VaArg, &[list]) => require(is_value_type(list) && is_value_type(ty), "invalid types"),
        (Opcode::ExtractElement, &[vector, index]) => {
            require(vector.is_vector() && index.is_int() && ty == vector.scalar(), "expected a vector and an integer")
        }
        (Opcode::InsertElement, &[vector, lane, index]) => {
            let fits = vector.is_vector() && vector == ty && lane == ty.scalar() && index.is_int();
            require(fits, "expected a vector, a value for one lane, and an integer")
        }
        (Opcode::ShuffleVector, &[left, right, mask]) => {
            let fits = left.is_vector() && left == right && left.is_scalable() == mask.is_scalable();
            require(fits && ty == shaped_like(mask, left.scalar())?, "the operands must be vectors of one type")?;
            require(mask.scalar() == Type::I32 && is_valid_mask(module, operands[2], left), "invalid shuffle mask")
        }
        (Opcode::ExtractValue, &[aggregate, ..]) => {
            require(member_type(module, aggregate, &operands[1..])? == ty, "wrong result type")
        }
        (Opcode::InsertValue, &[aggregate, value, ..]) => {
            let fits = aggregate == ty && member_type(module, aggregate, &operands[2..])? == value;
            require(fits, "the value must have the member's type")
        }
        _ => Err("these operands do not fit this opcode"),
    }
}

#[inline(always)]
fn check_access(module: &Module, op: Op, pointer: Type, value: Type) -> Checked {
    require(pointer.is_ptr(), "the address must be a pointer")?;
    require(module.is_sized(value), "a value in memory must have a size")?;
    if op.extra == 0 { Ok(()) } else { check_atomic_access(module, op, value) }
}

fn check_atomic_access(module: &Module, op: Op, value: Type) -> Checked {
    match (op.opcode, op.atomicity().ordering) {
        (Opcode::Load, Ordering::Release | Ordering::AcqRel) => return Err("a load cannot release"),
        (Opcode::Store, Ordering::Acquire | Ordering::AcqRel) => return Err("a store cannot acquire"),
        _ => {}
    }
    let bits = if value.is_aggregate() || value.is_scalable() { 0 } else { module.size_in_bits(value) };
    require(bits >= 8 && bits.is_power_of_two(), "an atomic value must be a number or pointer of 2^n bytes")
}

fn check_gep(module: &Module, op: Op, operands: &[Value], types: &[Type]) -> Checked {
    require(derive_type(module, op.opcode, operands, types)? == op.ty, "wrong result type")?;
    let mut container = op.extra_type();
    let facts = module.type_facts(container);
    let has_offsets = facts.sized && !(facts.scalable && container.is_struct());
    require(has_offsets || types.len() == 1 && is_value_type(container), "the source element type must have a size")?;
    for (position, (&index, &ty)) in operands.iter().zip(types).enumerate().skip(1) {
        require(ty.scalar().is_int(), "each index must be an integer")?;
        require(!ty.is_vector() || same_shape(ty, op.ty), "all vector operands must have the same number of lanes")?;
        if position > 1 {
            let field = match container.is_struct() {
                true => module.as_u64(module.splat_lane(index)).filter(|_| ty.scalar() == Type::I32),
                false => Some(0),
            };
            let element = field.and_then(|field| module.element_type(container, field));
            container =
                element.ok_or("an index must select from an array, or be an i32 constant that names a field")?;
        }
    }
    Ok(())
}

pub(super) fn is_valid_cast(module: &Module, opcode: Opcode, from: Type, to: Type) -> bool {
    let (source, result) = (from.scalar(), to.scalar());
    if opcode == Opcode::BitCast && !source.is_ptr() && !result.is_ptr() {
        let bits = |ty: Type| if ty == Type::X86_AMX { 8192 } else { u64::from(ty.width()) * u64::from(ty.lanes()) };
        return bits(from) != 0 && bits(from) == bits(to) && from.is_scalable() == to.is_scalable();
    }
    let (ints, floats) = (source.is_int() && result.is_int(), source.is_float() && result.is_float());
    let fits = match opcode {
        Opcode::Trunc => ints && source.width() > result.width(),
        Opcode::ZExt | Opcode::SExt => ints && source.width() < result.width(),
        Opcode::FPTrunc => floats && source.width() > result.width(),
        Opcode::FPExt => floats && source.width() < result.width(),
        Opcode::FPToUI | Opcode::FPToSI => source.is_float() && result.is_int(),
        Opcode::UIToFP | Opcode::SIToFP => source.is_int() && result.is_float(),
        Opcode::PtrToInt => source.is_ptr() && result.is_int(),
        Opcode::PtrToAddr => source.is_ptr() && result == module.layout.index_int(source),
        Opcode::IntToPtr => source.is_int() && result.is_ptr(),
        Opcode::AddrSpaceCast => source.is_ptr() && result.is_ptr() && source != result,
        // A pointer and a vector of one pointer may be cast to each other.
        _ => return source == result && from.lanes() == to.lanes() && from.is_scalable() == to.is_scalable(),
    };
    fits && same_shape(from, to)
}

fn is_valid_mask(module: &Module, mask: Value, source: Type) -> bool {
    let in_range = |&lane: &Value| {
        module.is_undef_or_poison(lane) || module.as_u64(lane).is_some_and(|lane| lane < 2 * u64::from(source.lanes()))
    };
    match module.constant_kind(mask) {
        Some(ConstantKind::Undef | ConstantKind::Poison | ConstantKind::Zero) => true,
        Some(ConstantKind::Splat(lane)) => !source.is_scalable() && in_range(lane),
        Some(ConstantKind::Aggregate(lanes)) => lanes.iter().all(in_range),
        _ => false,
    }
}

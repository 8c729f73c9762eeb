//! Constant addresses. The canonical form is a base and one byte offset.

use crate::{Flags, GlobalId, GlobalKind, Linkage, Module, Op, Opcode, UnnamedAddr, Value};
use terrace_support::WideInt;

pub(super) fn offset(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    let (&base, indices) = operands.split_first().filter(|_| op.ty.is_ptr())?;
    let added = if op.opcode == Opcode::PtrAdd {
        module.as_i64(indices[0])?
    } else if module.has_scalable_size(op.extra_type()) {
        return None;
    } else {
        module.gep_offset(op.extra_type(), indices.iter().copied())?
    };
    if !base.is_constant() {
        return (added == 0).then_some(base);
    }
    // Without flags, each address has one spelling.
    let (base, earlier) = module.split_offset(base);
    Some(module.offset_pointer(base, earlier.wrapping_add(added), Flags::empty()))
}

/// The address of a pointer that was made from numbers alone.
fn address(module: &Module, pointer: Value) -> Option<WideInt> {
    let width = module.scalar_bits(module.type_of(pointer));
    let (base, offset) = module.split_offset(pointer);
    let base = match module.as_expr(base) {
        Some(expr) if expr.op.opcode == Opcode::IntToPtr => module.as_wide(expr.operands[0])?.zext(width),
        _ if module.is_zero(base) || module.is_undef_or_poison(base) => WideInt::zero(width),
        _ => return None,
    };
    Some(&base + &WideInt::from_i64(width, offset))
}

pub(super) fn convert_or_compare(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    match (op.opcode, operands) {
        (Opcode::PtrToInt | Opcode::PtrToAddr, &[pointer]) => {
            Some(module.wide(op.ty, &address(module, pointer)?.zext(op.ty.width())))
        }
        (Opcode::IntToPtr, &[integer]) => {
            let address = module.as_wide(integer)?.zext(module.scalar_bits(op.ty));
            let canonical = || module.expr(op, &[module.wide(module.layout.pointer_int(op.ty), &address)]);
            Some(if address.is_zero() { module.zero(op.ty) } else { canonical() })
        }
        (Opcode::ICmp, &[left, right]) => compare(module, op, left, right).map(Value::bool),
        _ => None,
    }
}

fn compare(module: &Module, op: Op, left: Value, right: Value) -> Option<bool> {
    let predicate = op.int_predicate();
    if let (Some(left), Some(right)) = (address(module, left), address(module, right)) {
        return Some(predicate.holds(if predicate.is_signed() {
            left.signed_cmp(&right)
        } else {
            left.unsigned_cmp(&right)
        }));
    }
    let ((left, left_offset), (right, right_offset)) = (module.split_offset(left), module.split_offset(right));
    let inside = |base: Value, offset, slack| base.as_global().filter(|&id| is_inside(module, id, offset, slack));
    if left == right {
        let ordered =
            !predicate.is_signed() && inside(left, left_offset, 1).and(inside(right, right_offset, 1)).is_some();
        return (predicate.is_equality() || ordered).then(|| predicate.holds(left_offset.cmp(&right_offset)));
    }
    let is_null = |base, offset| offset == 0 && module.is_zero(base) && module.type_of(base).address_space() == 0;
    // An object whose address does not matter may be merged with another, and an interposed one may be an alias.
    let is_unique =
        |id| module.global(id).unnamed_addr != UnnamedAddr::Global && !module.is_interposable(module.global(id));
    let differ = match (inside(left, left_offset, 0), inside(right, right_offset, 0)) {
        (Some(left), Some(right)) => is_unique(left) && is_unique(right),
        (Some(_), None) => is_null(right, right_offset),
        (None, Some(_)) => is_null(left, left_offset),
        (None, None) => false,
    };
    (differ && predicate.is_equality()).then(|| predicate.holds(std::cmp::Ordering::Less))
}

/// Whether `offset` lies in an object that surely exists, or at most `slack` bytes past its last byte.
fn is_inside(module: &Module, id: GlobalId, offset: i64, slack: u64) -> bool {
    let global = module.global(id);
    let size = match global.kind {
        GlobalKind::Variable(_) => module.alloc_size(global.value_type),
        GlobalKind::Function(_) => 1,
        GlobalKind::Alias(_) | GlobalKind::IFunc(_) => return false,
    };
    global.linkage != Linkage::ExternWeak && (offset as u64) < size.saturating_add(slack)
}

impl Module {
    /// Whether the size of `ty` is a multiple of `vscale`.
    #[inline]
    pub fn has_scalable_size(&self, ty: crate::Type) -> bool {
        if ty.is_aggregate() { self.type_facts(ty).scalable } else { ty.is_scalable() }
    }
}

//! Loads from constants.

use crate::{ConstantKind, Module, Type, Value};
use terrace_support::{SmallVec, WideInt, smallvec};

/// The value of type `ty` that lies `offset` bytes into the constant `stored`.
pub fn load(module: &Module, mut stored: Value, mut offset: u64, ty: Type) -> Option<Value> {
    let size = module.store_size(ty);
    if module.has_scalable_size(ty) || offset.checked_add(size)? > module.store_size(module.type_of(stored)) {
        return None;
    }
    loop {
        let stored_type = module.type_of(stored);
        match module.constant_kind(stored) {
            _ if stored_type == ty => return Some(stored),
            Some(ConstantKind::Zero) => return Some(module.zero(ty)),
            Some(ConstantKind::Undef | ConstantKind::Poison) => return Some(module.undef(ty)),
            _ => {}
        }
        let Some((element, start)) = element_at(module, stored, offset) else { break };
        if offset - start + size > module.store_size(module.type_of(element)) {
            break;
        }
        (stored, offset) = (element, offset - start);
    }
    if ty.is_aggregate() || size > 64 || module.size_in_bits(ty) != 8 * size {
        return None;
    }
    let mut bytes: SmallVec<[u8; 16]> = smallvec![0; size as usize];
    read_bytes(module, stored, offset, &mut bytes)?;
    if module.layout.big_endian {
        bytes.reverse();
    }
    let integer = module.wide(Type::int(8 * size as u32), &WideInt::from_le_bytes(8 * size as u32, &bytes));
    if module.is_zero(integer) { Some(module.zero(ty)) } else { super::aggregate::reinterpret(module, integer, ty) }
}

/// The last element of a struct, array or vector that starts at or before `offset`, and where it starts.
fn element_at(module: &Module, aggregate: Value, offset: u64) -> Option<(Value, u64)> {
    let ty = module.type_of(aggregate);
    if ty.is_struct() {
        let offsets = module.field_offsets(ty);
        let index = offsets.partition_point(|&start| start <= offset).checked_sub(1)?;
        return Some((module.element(aggregate, index as u64)?, offsets[index]));
    }
    let element = module.element_type(ty, 0)?;
    let stride =
        Some(module.alloc_size(element)).filter(|&size| ty.is_array() || module.size_in_bits(element) == 8 * size)?;
    let index = offset.checked_div(stride)?;
    Some((module.element(aggregate, index)?, index * stride))
}

/// Fills `bytes` from `offset` bytes into the constant `stored`. Fails on an address; padding reads as zero.
pub fn read_bytes(module: &Module, stored: Value, offset: u64, bytes: &mut [u8]) -> Option<()> {
    if offset.checked_add(bytes.len() as u64)? > module.store_size(module.type_of(stored)) {
        return None;
    }
    for (offset, byte) in (offset..).zip(bytes) {
        *byte = byte_at(module, stored, offset)?;
    }
    Some(())
}

fn byte_at(module: &Module, mut stored: Value, mut offset: u64) -> Option<u8> {
    loop {
        let ty = module.type_of(stored);
        let size = module.store_size(ty);
        match module.constant_kind(stored) {
            _ if offset >= size => return Some(0),
            Some(ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison) => return Some(0),
            Some(ConstantKind::Data(bytes)) if !module.layout.big_endian => return Some(bytes[offset as usize]),
            _ if ty.is_aggregate() || ty.is_vector() => {
                let (element, start) = element_at(module, stored, offset)?;
                (stored, offset) = (element, offset - start);
            }
            _ => {
                let index = if module.layout.big_endian { size - 1 - offset } else { offset };
                return module.as_wide(stored)?.le_bytes().nth(index as usize);
            }
        }
    }
}

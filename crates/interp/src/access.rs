//! Values as bytes: loads, stores and `bitcast`.

use crate::memory::{Byte, ObjectId, check_size};
use crate::{Datum, Interpreter, Pointer, Run};
use terrace_ir::{Align, ConstantKind, Module, Type, Value};
use terrace_support::{SmallVec, WideInt, smallvec};

impl Interpreter<'_> {
    pub(crate) fn load(&mut self, ty: Type, pointer: &Datum, align: Align) -> Run<Datum> {
        check_size(self.module.store_size(ty).saturating_mul(16))?;
        let bytes = self.memory.read(pointer.pointer("the address")?, self.module.store_size(ty), align)?;
        Ok(decode(self.module, ty, &bytes))
    }

    pub(crate) fn store(&mut self, ty: Type, value: &Datum, pointer: &Datum, align: Align) -> Run<()> {
        self.memory.write(pointer.pointer("the address")?, &bytes_of(self.module, ty, value), align)
    }

    /// The value of type `ty` that memory with these bytes holds.
    pub fn value_of_bytes(&self, ty: Type, bytes: &[u8]) -> Datum {
        decode(self.module, ty, &bytes.iter().copied().map(Byte::of).collect::<Vec<_>>())
    }

    /// Stores a variable's initializer. A large one would be slow as a [`Datum`], and its padding is zero.
    pub(crate) fn initialize(&mut self, pointer: Pointer, value: Value) -> Run<()> {
        let (module, ty) = (self.module, self.module.type_of(value));
        match module.constant_kind(value) {
            // A compiled program finds zeros in the padding that a front end leaves undefined.
            Some(ConstantKind::Undef) if !self.memory.is_hosted => Ok(()),
            Some(ConstantKind::Data(bytes))
                if !module.layout.big_endian && bytes.len() as u64 == module.alloc_size(ty) =>
            {
                self.memory.write_data(pointer, bytes)
            }
            Some(ConstantKind::Zero | ConstantKind::Undef) => {
                self.memory.fill(pointer, module.alloc_size(ty), Byte::ZERO)
            }
            _ if ty.is_aggregate() => {
                if ty.is_struct() {
                    self.memory.fill(pointer, module.alloc_size(ty), Byte::ZERO)?;
                }
                let mut members = (0..).map_while(|index| Some((index, module.element(value, index)?)));
                members.try_for_each(|(index, member)| {
                    self.initialize(pointer.plus(module.element_offset(ty, index)), member)
                })
            }
            _ => self.constant(value).and_then(|datum| self.store(ty, &datum, &Datum::Pointer(pointer), Align::ONE)),
        }
    }
}

/// The type and the bytes of each member of an aggregate, or of each lane of a vector whose lanes are whole bytes.
fn members(module: &Module, ty: Type) -> impl Iterator<Item = (Type, std::ops::Range<usize>)> {
    (0..module.element_count(ty)).filter_map(move |index| {
        let member = module.element_type(ty, index)?;
        let size = module.store_size(member);
        let start = if ty.is_vector() { index * size } else { module.element_offset(ty, index) };
        Some((member, start as usize..(start + size) as usize))
    })
}

/// The integer that a vector is stored as, if its lanes share bytes.
fn packed_form(module: &Module, ty: Type) -> Option<Type> {
    (ty.is_vector() && !module.scalar_bits(ty).is_multiple_of(8)).then(|| Type::int(module.size_in_bits(ty) as u32))
}

pub(crate) fn bytes_of(module: &Module, ty: Type, value: &Datum) -> SmallVec<[Byte; 16]> {
    let mut bytes = smallvec![Byte::UNDEF; module.store_size(ty) as usize];
    encode(module, ty, value, &mut bytes);
    bytes
}

fn encode(module: &Module, ty: Type, value: &Datum, bytes: &mut [Byte]) {
    if let Some(packed) = packed_form(module, ty) {
        return encode(module, packed, &bitcast(module, value, ty, packed), bytes);
    }
    if let Datum::Aggregate(parts) = value {
        bytes.fill(Byte::UNDEF);
        return members(module, ty)
            .zip(parts)
            .for_each(|((ty, range), part)| encode(module, ty, part, &mut bytes[range]));
    }
    let Some((bits, mask)) = value.bits_and_mask(module.scalar_bits(ty)) else {
        return bytes.fill(Byte { poison: true, ..Byte::ZERO });
    };
    let object = if let Datum::Pointer(pointer) = value { pointer.object } else { ObjectId::NONE };
    for (byte, (value, undefined)) in bytes.iter_mut().zip(bits.le_bytes().zip(mask.le_bytes())) {
        *byte = Byte { value, undefined, poison: false, object };
    }
    if module.layout.big_endian {
        bytes.reverse();
    }
}

fn decode(module: &Module, ty: Type, bytes: &[Byte]) -> Datum {
    if let Some(packed) = packed_form(module, ty) {
        return bitcast(module, &decode(module, packed, bytes), packed, ty);
    }
    if ty.is_aggregate() || ty.is_vector() {
        return Datum::Aggregate(members(module, ty).map(|(ty, range)| decode(module, ty, &bytes[range])).collect());
    }
    if bytes.iter().any(|byte| byte.poison) {
        return Datum::Poison;
    }
    let gather = |part: fn(&Byte) -> u8| {
        let mut parts: SmallVec<[u8; 16]> = bytes.iter().map(part).collect();
        if module.layout.big_endian {
            parts.reverse();
        }
        WideInt::from_le_bytes(module.scalar_bits(ty).max(1), &parts)
    };
    match Datum::with_undefined_bits(gather(|byte| byte.value), gather(|byte| byte.undefined)) {
        Datum::Bits(bits) if ty.is_ptr() => {
            let object = Some(bytes[0].object).filter(|&object| bytes.iter().all(|byte| byte.object == object));
            Datum::Pointer(Pointer { address: bits.low_u64(), object: object.unwrap_or(ObjectId::NONE) })
        }
        datum => datum,
    }
}

/// A lane of the result is poison if any of its bits comes from a lane that is.
pub(crate) fn bitcast(module: &Module, value: &Datum, from: Type, to: Type) -> Datum {
    let shaped = |mut lanes: Vec<Datum>| if to.is_vector() { Datum::Aggregate(lanes) } else { lanes.swap_remove(0) };
    if from.lanes() == to.lanes() {
        return shaped(value.lanes().to_vec());
    }
    let place = |ty: Type, lane: u32| ty.width() * if module.layout.big_endian { ty.lanes() - 1 - lane } else { lane };
    let total = from.width() * from.lanes();
    let mut planes = [(); 3].map(|()| WideInt::zero(total));
    let none = WideInt::zero(from.width());
    for (index, lane) in (0..).zip(value.lanes()) {
        let parts = match lane.bits_and_mask(from.width()) {
            Some((bits, mask)) => [bits, mask, none.clone()],
            None => [none.clone(), none.clone(), !&none],
        };
        for (plane, part) in planes.iter_mut().zip(parts) {
            *plane = &*plane | &part.zext(total).shl(place(from, index));
        }
    }
    let lane = |index| {
        let [bits, mask, poison] = planes.each_ref().map(|plane| plane.extract(place(to, index), to.width()));
        if poison.is_zero() { Datum::with_undefined_bits(bits, mask) } else { Datum::Poison }
    };
    shaped((0..to.lanes()).map(lane).collect())
}

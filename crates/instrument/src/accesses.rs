//! Which memory an instruction reads or writes. Other address spaces have no shadow, and count as none.

use terrace_ir::*;

/// A load, a store or an atomic update.
#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: Value,
    pub ty: Type,
    pub align: Align,
    pub writes: bool,
}

impl Access {
    pub fn of(b: &Builder, inst: Inst) -> Option<Self> {
        let (op, operand) = (b.function.op(inst), |index| b.function.operand(inst, index));
        let (pointer, ty) = match op.opcode {
            Opcode::Load => (operand(0), op.ty),
            Opcode::Store => (operand(1), b.type_of(operand(0))),
            Opcode::AtomicRmw | Opcode::CmpXchg => (operand(0), b.type_of(operand(1))),
            _ => return None,
        };
        let has_shadow = b.type_of(pointer) == Type::PTR && !b.module.has_scalable_size(ty);
        has_shadow.then_some(Self { pointer, ty, align: op.align(), writes: op.opcode != Opcode::Load })
    }
}

/// A copy or a fill.
#[derive(Clone, Copy)]
pub struct Bulk {
    pub target: Value,
    pub source: Option<Value>,
    pub length: Value,
}

impl Bulk {
    pub fn of(b: &Builder, inst: Inst) -> Option<Self> {
        use Intrinsic::*;
        let operand = |index| b.function.operand(inst, index);
        let source = match b.function.intrinsic(inst)? {
            Memcpy | MemcpyInline | Memmove => Some(operand(1)),
            Memset | MemsetInline => None,
            _ => return None,
        };
        let has_shadow = source.into_iter().chain([operand(0)]).all(|pointer| b.type_of(pointer) == Type::PTR);
        has_shadow.then(|| Self { target: operand(0), source, length: operand(2) })
    }
}

/// A vector access of only some lanes.
#[derive(Clone, Copy)]
pub struct Masked {
    /// One pointer, or one for each lane.
    pub pointer: Value,
    pub mask: Value,
    /// What is stored, or what a load gives in the other lanes.
    pub data: Value,
    pub writes: bool,
    /// Whether the chosen lanes follow each other in memory without gaps.
    is_packed: bool,
}

impl Masked {
    pub fn of(b: &Builder, inst: Inst) -> Option<Self> {
        use Intrinsic::*;
        let intrinsic = b.function.intrinsic(inst)?;
        let (writes, [pointer, mask, data]) = match intrinsic {
            MaskedLoad | MaskedExpandLoad | MaskedGather => (false, [0, 1, 2]),
            MaskedStore | MaskedCompressStore | MaskedScatter => (true, [1, 2, 0]),
            _ => return None,
        };
        let [pointer, mask, data] = [pointer, mask, data].map(|index| b.function.operand(inst, index));
        let is_packed = matches!(intrinsic, MaskedExpandLoad | MaskedCompressStore);
        let has_shadow = b.type_of(pointer).scalar() == Type::PTR && !b.type_of(data).is_scalable();
        has_shadow.then_some(Self { pointer, mask, data, writes, is_packed })
    }

    /// Visits each lane that may be on, with whether it is, and the access that it then makes.
    pub fn each_lane(self, b: &mut Builder, mut visit: impl FnMut(&mut Builder, Value, Access)) {
        let (vector, mut offset) = (b.type_of(self.data), b.module.zero(Type::I64));
        let size = b.module.int(Type::I64, b.module.store_size(vector.scalar()) as i64);
        for lane in 0..vector.lanes() {
            let is_on = b.extract_element(self.mask, lane);
            if is_on != Value::bool(false) {
                let pointer = match b.type_of(self.pointer).is_vector() {
                    true => b.extract_element(self.pointer, lane),
                    false => b.ptr_add(Flags::empty(), self.pointer, offset),
                };
                visit(b, is_on, Access { pointer, ty: vector.scalar(), align: Align::ONE, writes: self.writes });
            }
            let step = if self.is_packed { b.select(is_on, size, b.module.zero(Type::I64)) } else { size };
            offset = b.binary(Opcode::Add, offset, step);
        }
    }
}

/// The type that the call copies for this argument, if it is `byval`.
pub fn copied_type(b: &Builder, call: Inst, position: usize) -> Option<Type> {
    b.function.call_attr_sets(b.module, call, AttrPlace::Param(position)).iter().find_map(|set| set.ty(Attr::ByVal))
}

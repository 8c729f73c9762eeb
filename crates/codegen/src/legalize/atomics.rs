//! Atomic operations that a target lacks: on integers instead, through compare-and-exchange, or through `libatomic`.

use super::*;

/// The C library's number for an ordering.
fn memory_order(ordering: Ordering) -> i64 {
    match ordering {
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcqRel => 4,
        Ordering::SeqCst => 5,
        _ => 0,
    }
}

impl Legalizer<'_> {
    /// `None` for an aligned access of an integer or pointer that fits a register.
    pub(super) fn legalize_atomic(&mut self, inst: Inst, op: Op) -> Option<Action> {
        let mut operands = self.operand_list(inst);
        let ty = match op.opcode {
            Opcode::Store => self.b.type_of(operands[0]),
            Opcode::CmpXchg => self.b.type_of(operands[1]),
            _ => op.ty,
        };
        if self.peculiarities.single_thread {
            return Some(self.without_atomicity(op, ty, &operands));
        }
        let size = self.module.store_size(ty);
        let is_aligned = op.align().bytes() >= size && size.is_power_of_two();
        let is_integer = ty.is_int() || ty.is_ptr();
        let is_float_sum =
            op.opcode == Opcode::AtomicRmw && op.atomicity().rmw == RmwOp::FAdd && [Type::F32, Type::F64].contains(&ty);
        if is_aligned && size <= 8 && (is_integer || is_float_sum && self.peculiarities.float_atomics) {
            return None;
        }
        if op.opcode == Opcode::AtomicRmw {
            return Some(Action::Replace(self.expand_read_modify_write(inst, op)));
        }
        if !is_integer {
            let int = Type::int(self.module.size_in_bits(ty) as u32);
            if op.opcode == Opcode::Store {
                operands[0] = self.b.bitcast(operands[0], int);
                self.b.emit(op, &operands);
                return Some(Action::Delete);
            }
            let bits = self.b.emit(op.with_type(int), &operands);
            return Some(Action::Replace(self.b.bitcast(bits.into(), ty)));
        }
        if !(is_aligned && size == 16 && self.target.has_wide_compare_exchange()) {
            return Some(self.call_atomic_library(op, ty, &operands));
        }
        Some(match op.opcode {
            Opcode::Load => {
                let zero = self.int(ty, 0);
                Action::Replace(compare_exchange(&mut self.b, op, operands[0], zero, zero)[0])
            }
            Opcode::Store => {
                self.b.emit(Op { opcode: Opcode::AtomicRmw, ty, ..op }, &[operands[1], operands[0]]);
                Action::Delete
            }
            _ => {
                let words = [&operands[..1], &self.parts(operands[1]), &self.parts(operands[2])].concat();
                let results = self.module.make_tuple(&[Type::I64, Type::I64, Type::I1]);
                let results = self.b.emit(Low::CompareExchangeWide.op(results, 0).with_flags(Flags::VOLATILE), &words);
                let [low, high, success] = [0, 1, 2].map(|index| self.b.extract_value(results.into(), index));
                let old = self.pack(ty, &[low, high]);
                Action::Replace(self.pair(op.ty, old, success))
            }
        })
    }

    fn without_atomicity(&mut self, op: Op, ty: Type, operands: &[Value]) -> Action {
        let plain = |opcode, ty| Op { opcode, ty, extra: 0, ..op };
        if op.opcode == Opcode::Store {
            self.b.emit(plain(Opcode::Store, Type::VOID), operands);
            return Action::Delete;
        }
        let old = self.b.emit(plain(Opcode::Load, ty), &operands[..1]).into();
        let (new, result) = match *operands {
            [_, operand] => (self.b.read_modify_write_result(op.atomicity().rmw, old, operand), old),
            [_, expected, new] => {
                let is_expected = self.b.icmp(IntPredicate::Eq, old, expected);
                (self.b.select(is_expected, new, old), self.pair(op.ty, old, is_expected))
            }
            _ => return Action::Replace(old),
        };
        self.b.emit(plain(Opcode::Store, Type::VOID), &[new, operands[0]]);
        Action::Replace(result)
    }

    /// The library's generic forms take a size, and every value by pointer.
    fn call_atomic_library(&mut self, op: Op, ty: Type, operands: &[Value]) -> Action {
        let (align, atomicity) = (self.module.abi_align(ty), op.atomicity());
        let size = self.int(Type::I64, self.module.store_size(ty) as i64);
        let [order, failure] =
            [atomicity.ordering, atomicity.failure].map(|each| self.int(Type::I32, memory_order(each)));
        let slot = self.b.stack_slot(ty, align);
        match *operands {
            [pointer] => {
                self.b.call_library("__atomic_load", Type::VOID, &[size, pointer, slot, order]);
                Action::Replace(self.b.load(ty, slot, align))
            }
            [value, pointer] => {
                self.b.store(value, slot, align);
                self.b.call_library("__atomic_store", Type::VOID, &[size, pointer, slot, order]);
                Action::Delete
            }
            _ => {
                let new = self.b.stack_slot(ty, align);
                self.b.store(operands[1], slot, align);
                self.b.store(operands[2], new, align);
                let success = self.b.call_library(
                    "__atomic_compare_exchange",
                    Type::I1,
                    &[size, operands[0], slot, new, order, failure],
                );
                let old = self.b.load(ty, slot, align);
                Action::Replace(self.pair(op.ty, old, success.into()))
            }
        }
    }

    pub(super) fn expand_read_modify_write(&mut self, inst: Inst, op: Op) -> Value {
        let [pointer, operand] = self.operands(inst);
        let int = if op.ty.is_ptr() { op.ty } else { Type::int(self.module.size_in_bits(op.ty) as u32) };
        // A torn first guess only costs one more round.
        let guess = self.b.load(int, pointer, op.align());
        let [old] = self.build_loop([guess], |b, [expected]| {
            let current = b.bitcast(expected, op.ty);
            let new = b.read_modify_write_result(op.atomicity().rmw, current, operand);
            let new = b.bitcast(new, int);
            let [found, success] = compare_exchange(b, op, pointer, expected, new);
            ([found], b.not(success))
        });
        self.b.bitcast(old, op.ty)
    }
}

/// A sequentially consistent `cmpxchg` with the alignment of `like`: the old value, and whether it was replaced.
fn compare_exchange(b: &mut Builder, like: Op, pointer: Value, expected: Value, new: Value) -> [Value; 2] {
    let atomicity = Atomicity { failure: Ordering::SeqCst, ..Atomicity::new(Ordering::SeqCst) };
    let ty = b.module.make_tuple(&[b.type_of(expected), Type::I1]);
    let results =
        b.emit(Op { opcode: Opcode::CmpXchg, ty, extra: atomicity.pack(), ..like }, &[pointer, expected, new]);
    [0, 1].map(|index| b.extract_value(results.into(), index))
}

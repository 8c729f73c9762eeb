//! `llvm.vp.*`: operations with a mask and a length. The other lanes of a result are poison, so arithmetic that cannot
//! trap ignores both.

use super::*;

impl Legalizer<'_> {
    pub(super) fn expand_predicated(&mut self, stem: &str, ty: Type, flags: Flags, args: &[Value]) -> Option<Value> {
        match (stem, args) {
            ("select", &[condition, then, otherwise, _]) => return Some(self.b.select(condition, then, otherwise)),
            ("merge", &[condition, then, otherwise, length]) => {
                let condition = self.active_lanes(condition, length);
                return Some(self.b.select(condition, then, otherwise));
            }
            ("splice", &[first, second, offset, _, length, _]) => {
                let from_end = self.b.icmp_int(IntPredicate::Slt, offset, 0);
                return Some(self.splice([first, second], length, offset, from_end));
            }
            _ => {}
        }
        let (operands, &[mask, length]) = args.split_last_chunk()?;
        let active = self.b.type_of(mask).is_vector().then(|| self.active_lanes(mask, length))?;
        let poison = || self.module.poison(ty);
        let (intrinsic, operands) = match (stem, operands) {
            ("load", &[pointer]) => (Intrinsic::MaskedLoad, [pointer, active, poison()]),
            ("gather", &[pointers]) => (Intrinsic::MaskedGather, [pointers, active, poison()]),
            ("store", &[values, pointer]) => (Intrinsic::MaskedStore, [values, pointer, active]),
            ("scatter", &[values, pointers]) => (Intrinsic::MaskedScatter, [values, pointers, active]),
            ("strided.load", &[base, stride]) => {
                (Intrinsic::MaskedGather, [self.strided(base, stride, ty), active, self.module.poison(ty)])
            }
            ("strided.store", &[values, base, stride]) => {
                (Intrinsic::MaskedScatter, [values, self.strided(base, stride, self.b.type_of(values)), active])
            }
            _ => {
                return self.compute_predicated(
                    stem,
                    Op::new(Opcode::Call, ty).with_flags(flags),
                    operands,
                    [active, length],
                );
            }
        };
        Some(self.b.emit(Op::new_intrinsic(intrinsic, ty), &operands).into())
    }

    fn compute_predicated(
        &mut self,
        stem: &str,
        Op { ty, flags, .. }: Op,
        operands: &[Value],
        [active, length]: [Value; 2],
    ) -> Option<Value> {
        Some(match (stem, operands) {
            ("icmp" | "fcmp", &[left, right, predicate]) => {
                self.b.build(self.comparison(ty, left, predicate)?, &[left, right])
            }
            ("splat", &[lane]) => self.b.splat(ty, lane),
            ("reverse", &[vector]) => {
                let (lanes, offset) = (self.b.int_like(length, ty.lanes().into()), self.b.neg(length));
                let reversed = self.expand_lane_intrinsic("reverse", ty, &[vector])?;
                self.splice([reversed; 2], lanes, offset, Value::TRUE)
            }
            ("cttz.elts", &[vector, _]) => {
                let is_set = self.b.icmp_int(IntPredicate::Ne, vector, 0);
                let is_set = self.b.select(active, is_set, self.b.int_like(active, 0));
                let first = self.first_set_lane(is_set, Type::I32);
                let first = self.b.intrinsic(Intrinsic::UMin, Type::I32, &[first, length]);
                self.b.resize(Opcode::ZExt, first, ty)
            }
            // It may stop at any lane after the first.
            ("load.ff", &[pointer]) => {
                let count = self.b.intrinsic(Intrinsic::UMin, Type::I32, &[length, self.int(Type::I32, 1)]);
                let loaded =
                    self.expand_predicated("load", self.module.element_type(ty, 0)?, flags, &[pointer, active, count])?;
                self.pair(ty, loaded, count)
            }
            (_, &[start, vector]) if stem.starts_with("reduce.") => {
                let (op, count) = plain_operation(&format!("vector.{stem}"), ty)?;
                let (step, source) = (op.intrinsic()?.reduction_step(ty)?, self.b.type_of(vector));
                let neutral = match step.opcode {
                    Opcode::Add | Opcode::Xor => self.int(ty, 0),
                    Opcode::Mul => self.int(ty, 1),
                    Opcode::FAdd => self.module.float(ty, 1 << (ty.width() - 1)),
                    Opcode::FMul => self.power_of_two(ty, 0),
                    // The others are not changed by taking a value twice.
                    _ => start,
                };
                let neutral = self.b.splat(source, neutral);
                let vector = self.b.select(active, vector, neutral);
                let total = self.b.build(op.with_flags(flags), &[start, vector][2 - count..]);
                if count == 2 { total } else { self.b.build(step, &[start, total]) }
            }
            _ => {
                let (op, _) = plain_operation(stem, ty).filter(|found| found.1 == operands.len())?;
                let mut operands = Operands::from(operands);
                if matches!(op.opcode, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem) {
                    operands[1] = self.b.select(active, operands[1], self.int(ty, 1));
                }
                self.b.build(op, &operands)
            }
        })
    }

    fn active_lanes(&mut self, mask: Value, length: Value) -> Value {
        let within = self.first_lanes(self.b.type_of(mask).lanes(), length);
        if self.module.is_all_ones(mask) { within } else { self.b.select(within, mask, self.b.int_like(mask, 0)) }
    }

    /// The address of each lane of `ty`, `stride` bytes apart.
    fn strided(&mut self, base: Value, stride: Value, ty: Type) -> Value {
        let (offsets, stride) = (ty.with_scalar(Type::I64), self.b.resize(Opcode::SExt, stride, Type::I64));
        let strides = self.b.splat(offsets, stride);
        let offsets = self.b.mul(strides, self.steps(offsets));
        self.b.ptr_add(Flags::empty(), base, offsets)
    }
}

//! Generic intrinsics in terms of plain instructions. Most expansions serve any width, and vectors too.

use super::*;
use IntPredicate::{Eq, Ne, Sgt, Slt, Ugt, Ult};
use Intrinsic::*;
use Opcode::{AShr, Add, And, LShr, Mul, SExt, Shl, Sub, ZExt};

impl Legalizer<'_> {
    /// The intrinsics that no target has an instruction for.
    pub(super) fn rewrite_intrinsic(&mut self, inst: Inst, op: Op) -> Result<Option<Action>> {
        let Some(intrinsic) = op.intrinsic() else { return Ok(None) };
        Ok(Some(match intrinsic {
            LifetimeStart | LifetimeEnd => Action::Keep,
            Assume | NoAliasScopeDecl | SideEffect | DoNothing | InvariantEnd | VaEnd => Action::Delete,
            InvariantStart => Action::Replace(self.module.zero(op.ty)),
            Expect | ExpectWithProbability | LaunderInvariantGroup | StripInvariantGroup | ArithmeticFence => {
                Action::Replace(self.operand(inst, 0))
            }
            IsConstant => Action::Replace(Value::FALSE),
            ObjectSize => Action::Replace(self.int(op.ty, if self.operand(inst, 1) == Value::TRUE { 0 } else { -1 })),
            Vscale => Action::Replace(self.int(op.ty, 1)),
            MaskedLoad | MaskedStore | MaskedGather | MaskedScatter | MaskedExpandLoad | MaskedCompressStore => {
                self.expand_masked_access(inst, intrinsic, op)
            }
            _ if matches!(intrinsic.kind(), IntrinsicKind::Copy | IntrinsicKind::Fill) => {
                self.expand_block_operation(inst, intrinsic)
            }
            _ if intrinsic.reduction_step(op.ty).is_some() => {
                Action::Replace(self.expand_reduction(inst, intrinsic, op))
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn expand_intrinsic(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let (intrinsic, args) = (Intrinsic::ALL[op.aux as usize], self.operand_list(inst));
        let Some(source) = args.first().map(|&arg| self.b.type_of(arg)) else { return Err(self.unsupported(op)) };
        let inline = match source.scalar().is_float() {
            true => self.expand_float_inline(intrinsic, op, &args),
            false => self.expand_integer_intrinsic(intrinsic, op.ty, &args),
        };
        match inline {
            Some(value) => Ok(value),
            None if source.is_vector() => Ok(self.scalarize(inst, op)),
            None if source.is_float() => self.call_math_library(intrinsic, op, &args),
            None => Err(self.unsupported(op)),
        }
    }

    fn expand_integer_intrinsic(&mut self, intrinsic: Intrinsic, ty: Type, args: &[Value]) -> Option<Value> {
        let (value, source) = (args[0], self.b.type_of(args[0]));
        Some(match intrinsic {
            SMin | SMax | UMin | UMax => {
                let wins = self.b.icmp(intrinsic.selecting_predicate()?, value, args[1]);
                self.b.select(wins, value, args[1])
            }
            Abs if source.is_vector() => {
                let sign = self.b.binary_int(AShr, value, i64::from(ty.width()) - 1);
                let flipped = self.b.xor(value, sign);
                self.b.sub(flipped, sign)
            }
            Abs => {
                let (is_negative, negated) = (self.b.icmp_int(Slt, value, 0), self.b.neg(value));
                self.b.select(is_negative, negated, value)
            }
            SCmp | UCmp => {
                let [above, below] = if intrinsic == SCmp { [Sgt, Slt] } else { [Ugt, Ult] }.map(|predicate| {
                    let holds = self.b.icmp(predicate, value, args[1]);
                    self.b.cast(ZExt, holds, ty)
                });
                self.b.sub(above, below)
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow | SMulWithOverflow
            | UMulWithOverflow => {
                let (result, overflow) = self.checked(intrinsic, value, args[1]);
                self.pair(ty, result, overflow)
            }
            SAddSat | UAddSat | SSubSat | USubSat | SShlSat | UShlSat => self.saturating(intrinsic, value, args[1]),
            Fshl | Fshr => self.funnel_shift(intrinsic, value, args[1], args[2]),
            Ctpop | Ctlz | Cttz | Bswap | BitReverse if source.is_int() && !self.is_legal(source) => {
                self.count_or_reverse_words(intrinsic, value)
            }
            Ctpop | Ctlz | Cttz | Bswap | BitReverse if ty.width() > 64 || !ty.width().is_power_of_two() => {
                return None;
            }
            Ctpop => self.count_ones(value),
            Ctlz => {
                let steps = (0..ty.width().ilog2()).map(|step| 1 << step);
                let smeared = steps.fold(value, |bits, step| {
                    let shifted = self.b.binary_int(LShr, bits, step);
                    self.b.or(bits, shifted)
                });
                let zeros = self.b.not(smeared);
                self.b.intrinsic(Ctpop, ty, &[zeros])
            }
            Cttz => {
                let (below, inverse) = (self.b.binary_int(Add, value, -1), self.b.not(value));
                let zeros = self.b.and(below, inverse);
                self.b.intrinsic(Ctpop, ty, &[zeros])
            }
            Bswap => (3..ty.width().ilog2()).fold(value, |bits, step| self.swap_neighbours(bits, 1 << step)),
            BitReverse => {
                let bytes = if ty.width() > 8 { self.b.intrinsic(Bswap, ty, &[value]) } else { value };
                (0..ty.width().ilog2().min(3)).fold(bytes, |bits, step| self.swap_neighbours(bits, 1 << step))
            }
            PtrMask => {
                let address = self.b.cast(Opcode::PtrToInt, value, self.b.type_of(args[1]));
                let masked = self.b.and(address, args[1]);
                self.b.cast(Opcode::IntToPtr, masked, ty)
            }
            _ => return None,
        })
    }

    /// The wrapped result of a `with.overflow` intrinsic, and whether it wrapped.
    fn checked(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> (Value, Value) {
        let ty = self.b.type_of(left);
        match intrinsic {
            UAddWithOverflow => {
                let sum = self.b.add(left, right);
                (sum, self.b.icmp(Ult, sum, left))
            }
            USubWithOverflow => (self.b.sub(left, right), self.b.icmp(Ult, left, right)),
            SAddWithOverflow | SSubWithOverflow => {
                let is_add = intrinsic == SAddWithOverflow;
                let result = self.b.binary(if is_add { Add } else { Sub }, left, right);
                let (changed, other) =
                    (self.b.xor(left, result), self.b.xor(right, if is_add { result } else { left }));
                let both = self.b.and(changed, other);
                (result, self.b.icmp_int(Slt, both, 0))
            }
            _ => {
                let extension = if intrinsic == SMulWithOverflow { SExt } else { ZExt };
                let wide = ty.with_scalar(Type::int((2 * ty.width()).next_power_of_two().max(8)));
                let [left, right] = [left, right].map(|value| self.b.cast(extension, value, wide));
                let product = self.b.mul(left, right);
                let result = self.b.cast(Opcode::Trunc, product, ty);
                let kept = self.b.cast(extension, result, wide);
                (result, self.b.icmp(Ne, kept, product))
            }
        }
    }

    fn saturating(&mut self, intrinsic: Intrinsic, left: Value, right: Value) -> Value {
        let (result, overflow) = match intrinsic {
            UAddSat => self.checked(UAddWithOverflow, left, right),
            USubSat => self.checked(USubWithOverflow, left, right),
            SAddSat => self.checked(SAddWithOverflow, left, right),
            SSubSat => self.checked(SSubWithOverflow, left, right),
            _ => {
                let shifted = self.b.shl(left, right);
                let restored = self.b.binary(if intrinsic == SShlSat { AShr } else { LShr }, shifted, right);
                (shifted, self.b.icmp(Ne, restored, left))
            }
        };
        let (ty, ones) = (self.b.type_of(left), self.b.int_like(left, -1));
        let limit = match intrinsic {
            USubSat => self.int(ty, 0),
            UAddSat | UShlSat => ones,
            // A signed result overflows on the side of the left operand.
            _ => {
                let (sign, max) = (self.b.binary_int(AShr, left, i64::from(ty.width()) - 1), self.signed_max(ty));
                self.b.xor(sign, max)
            }
        };
        self.b.select(overflow, limit, result)
    }

    pub(super) fn signed_max(&mut self, ty: Type) -> Value {
        let min = self.b.binary_int(Shl, self.int(ty, 1), i64::from(ty.width()) - 1);
        self.b.not(min)
    }

    /// The other half shifts in two steps, since a shift by the whole width would be poison.
    fn funnel_shift(&mut self, intrinsic: Intrinsic, high: Value, low: Value, amount: Value) -> Value {
        let width = i64::from(self.b.type_of(high).width());
        let (main, forward, other, backward) =
            if intrinsic == Fshl { (high, Shl, low, LShr) } else { (low, LShr, high, Shl) };
        if width == 1 {
            return main;
        }
        let amount = match (width as u64).is_power_of_two() {
            true => self.b.binary_int(And, amount, width - 1),
            false => self.b.binary_int(Opcode::URem, amount, width),
        };
        let incoming = match self.module.as_u64(self.module.splat_lane(amount)) {
            Some(0) => return main,
            Some(amount) => self.b.binary_int(backward, other, width - amount as i64),
            None => {
                let (first, rest) =
                    (self.b.binary_int(backward, other, 1), self.b.sub(self.b.int_like(amount, width - 1), amount));
                self.b.binary(backward, first, rest)
            }
        };
        let kept = self.b.binary(forward, main, amount);
        self.b.or(kept, incoming)
    }

    /// The even and the odd groups of `size` bits, each moved to the even places.
    fn alternate_groups(&mut self, bits: Value, size: i64) -> [Value; 2] {
        let mask = (u64::MAX / ((1 << size) + 1)) as i64;
        let odd = self.b.binary_int(LShr, bits, size);
        [bits, odd].map(|groups| self.b.binary_int(And, groups, mask))
    }

    fn swap_neighbours(&mut self, bits: Value, size: i64) -> Value {
        let [even, odd] = self.alternate_groups(bits, size);
        let raised = self.b.binary_int(Shl, even, size);
        self.b.or(raised, odd)
    }

    /// Counts within each byte, then adds the bytes up in the top one.
    fn count_ones(&mut self, value: Value) -> Value {
        let width = self.b.type_of(value).width();
        let bytes = (0..width.ilog2().min(3)).fold(value, |counts, step| {
            let [even, odd] = self.alternate_groups(counts, 1 << step);
            self.b.add(even, odd)
        });
        if width <= 8 {
            return bytes;
        }
        let sums = self.b.binary_int(Mul, bytes, 0x0101_0101_0101_0101);
        self.b.binary_int(LShr, sums, i64::from(width) - 8)
    }

    /// `ctlz` or `cttz` that is defined for zero, from the one that is not.
    pub fn count_zeros_of_any(&mut self, op: Op, value: Value) -> Value {
        let (count, is_zero) = (self.b.build(op, &[value, Value::TRUE]), self.b.icmp_int(Eq, value, 0));
        self.b.select(is_zero, self.int(op.ty, op.ty.width().into()), count)
    }
}

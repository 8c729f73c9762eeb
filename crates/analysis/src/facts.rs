//! The known bits and the range of integers and pointers. Each fact holds unless the value is poison.

use crate::{KnownBits, Range};
use terrace_ir::*;

/// How many instructions one query may look at.
const BUDGET: u32 = 16;
const MAX_DEPTH: u32 = 6;
/// A phi with more edges than this is seldom worth the time.
const MAX_PHI_EDGES: usize = 16;

/// What is known of an integer or pointer, or of each lane of a vector. Past 64 bits, nothing is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub bits: KnownBits,
    pub range: Range,
}

/// What the instructions that compute `value` show.
pub fn facts(module: &Module, function: &Function, value: Value) -> Facts {
    fn search(module: &Module, function: &Function, value: Value, depth: u32, budget: &mut u32) -> Facts {
        let Some(inst) = value.as_inst() else { return Facts::of_constant(module, value) };
        if depth == MAX_DEPTH || *budget == 0 {
            return Facts::unknown(module.scalar_bits(function.ty(inst)));
        }
        *budget -= 1;
        Facts::of_inst(module, function, inst, |operand| search(module, function, operand, depth + 1, budget))
    }
    search(module, function, value, 0, &mut { BUDGET })
}

pub fn known_bits(module: &Module, function: &Function, value: Value) -> KnownBits {
    facts(module, function, value).bits
}

/// How many top bits of `value` surely equal its sign bit, itself included.
pub fn sign_bits(module: &Module, function: &Function, value: Value) -> u32 {
    facts(module, function, value).range.sign_bits()
}

impl From<KnownBits> for Facts {
    #[inline]
    fn from(bits: KnownBits) -> Self {
        Self { bits, range: Range::of_bits(bits) }
    }
}

impl From<Range> for Facts {
    #[inline]
    fn from(range: Range) -> Self {
        Self { bits: range.known_bits(), range }
    }
}

impl Facts {
    #[inline]
    pub fn unknown(width: u32) -> Self {
        KnownBits::unknown(width).into()
    }

    /// Lets each of the two facts sharpen the other.
    #[inline]
    pub fn new(bits: KnownBits, range: Range) -> Self {
        match () {
            () if range.is_full() => bits.into(),
            () if bits.is_unknown() => range.into(),
            () => Self { bits: bits.both(range.known_bits()), range: range.both(Range::of_bits(bits)) },
        }
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        self.bits.is_unknown() && self.range.is_full()
    }

    pub fn either(self, other: Self) -> Self {
        Self { bits: self.bits.either(other.bits), range: self.range.union(other.range) }
    }

    pub fn within(self, range: Range) -> Self {
        Self::new(self.bits, self.range.both(range))
    }

    /// The answer of a comparison between values of which these facts hold.
    pub fn decide(self, predicate: IntPredicate, other: Self) -> Option<bool> {
        let differ = self.bits.one & other.bits.zero | self.bits.zero & other.bits.one != 0;
        if differ && predicate.is_equality() {
            Some(predicate == IntPredicate::Ne)
        } else {
            self.range.decide(predicate, other.range)
        }
    }

    fn pointer(width: u32, align: Option<Align>, non_null: bool) -> Self {
        let bits = KnownBits::unknown(width).with_trailing_zeros(align.map_or(0, |align| align.0.into()));
        Self { bits, range: Range::inclusive(width, non_null.into(), u64::MAX) }
    }

    #[inline]
    pub fn of_constant(module: &Module, value: Value) -> Self {
        let ty = module.type_of(value);
        let width = module.scalar_bits(ty);
        match value.as_small_int().or_else(|| module.as_i64(module.splat_lane(value))) {
            _ if width > 64 || width == 0 => Self::unknown(width),
            Some(number) => KnownBits::constant(width, number as u64).into(),
            None if module.is_zero(value) => KnownBits::constant(width, 0).into(),
            None => {
                let (base, offset) = module.split_offset(value);
                let Some(global) = base.as_global().map(|id| module.global(id)) else { return Self::unknown(width) };
                let inside = offset == 0 || (offset as u64) <= module.alloc_size(global.value_type);
                let align = global.as_variable().and(global.align).map(|align| align.at_offset(offset as u64));
                Self::pointer(width, align, inside && global.linkage != Linkage::ExternWeak && ty == Type::PTR)
            }
        }
    }

    /// The facts of `inst`, given a way to learn those of its operands.
    pub fn of_inst(module: &Module, function: &Function, inst: Inst, mut of: impl FnMut(Value) -> Self) -> Self {
        let op = function.op(inst);
        let width = module.scalar_bits(op.ty);
        let unknown = Self::unknown(width);
        if width > 64 || width == 0 || op.ty.scalar().is_float() {
            return unknown;
        }
        let operand = |index| function.operand(inst, index);
        let source_bits = || module.scalar_bits(function.type_of(module, operand(0)));
        match op.opcode {
            _ if op.opcode.class() == Class::IntBinary => Self::of_binary(op, of(operand(0)), of(operand(1))),
            Opcode::ZExt | Opcode::SExt => {
                let Self { bits, range } = of(operand(0));
                let signed = op.opcode == Opcode::SExt;
                let extended = Self {
                    bits: if signed { bits.sext(width) } else { bits.zext(width) },
                    range: range.extend(width, signed),
                };
                if op.flags.contains(Flags::NNEG) {
                    extended.within(Range::inclusive(width, 0, bits.mask() >> 1))
                } else {
                    extended
                }
            }
            Opcode::Trunc | Opcode::PtrToInt | Opcode::IntToPtr if (width..=64).contains(&source_bits()) => {
                let Self { bits, range } = of(operand(0));
                Self::new(bits.zext(width), range.trunc(width))
            }
            Opcode::Select => of(operand(1)).either(of(operand(2))),
            Opcode::Phi if function.operand_count(inst) <= 2 * MAX_PHI_EDGES => {
                Self::of_phi(module, function, inst, of)
            }
            Opcode::Alloca => Self::pointer(width, Some(op.align()), op.ty == Type::PTR),
            Opcode::PtrAdd | Opcode::Gep if op.ty == Type::PTR => {
                let base = of(operand(0));
                let stays = op.flags.contains(Flags::NUW)
                    || op.flags.contains(Flags::INBOUNDS) && !null_is_valid(module, function);
                let mut align = 0;
                if op.opcode == Opcode::PtrAdd && base.bits.trailing_zeros() > 0 {
                    align = base.bits.trailing_zeros().min(of(operand(1)).bits.trailing_zeros());
                }
                Self::pointer(width, Some(Align(align as u8)), stays && !base.range.contains(0))
            }
            Opcode::Intrinsic => Self::of_intrinsic(op, |index| of(operand(index))).unwrap_or(unknown),
            Opcode::Arg => {
                unknown.with_attrs(module, function, function.attrs(module, AttrPlace::Param(inst.0 as usize)), op.ty)
            }
            Opcode::Call | Opcode::Invoke => (function.call_attr_sets(module, inst, AttrPlace::Result).iter())
                .fold(unknown.with_metadata(module, function, inst), |facts, set| {
                    facts.with_attrs(module, function, set, op.ty)
                }),
            Opcode::Load => unknown.with_metadata(module, function, inst),
            _ => unknown,
        }
    }

    fn with_bounds(self, module: &Module, first: Value, end: Value) -> Option<Self> {
        Some(self.within(Range::inclusive(self.bits.width, module.as_u64(first)?, module.as_u64(end)?.wrapping_sub(1))))
    }

    fn with_attrs(self, module: &Module, function: &Function, set: &AttrSet, ty: Type) -> Self {
        if let Some(&Attribute::Range(first, end)) = set.get(Attr::Range) {
            return self.with_bounds(module, first, end).unwrap_or(self);
        }
        if ty != Type::PTR || set.all().is_empty() {
            return self;
        }
        let points_to_object = [Attr::Dereferenceable, Attr::ByVal, Attr::StructRet].iter().any(|&attr| set.has(attr));
        let non_null = set.has(Attr::NonNull) || points_to_object && !null_is_valid(module, function);
        Self::pointer(self.bits.width, set.align(), non_null || !self.range.contains(0))
    }

    fn with_metadata(self, module: &Module, function: &Function, inst: Inst) -> Self {
        module.attachments(function.attachments(inst)).iter().fold(self, |facts, &(kind, node)| match kind {
            MdKind::NONNULL => Self::pointer(self.bits.width, None, true),
            MdKind::RANGE => (module.md_operands(node).as_chunks().0.iter())
                .map(|&[first, end]| facts.with_bounds(module, module.md_constant(first)?, module.md_constant(end)?))
                .reduce(|all, next| Some(all?.either(next?)))
                .flatten()
                .unwrap_or(facts),
            _ => facts,
        })
    }

    /// An operand that steps the phi itself by a constant keeps its low zeros and, if it cannot wrap, its direction.
    fn of_phi(module: &Module, function: &Function, phi: Inst, mut of: impl FnMut(Value) -> Self) -> Self {
        let unknown = Self::unknown(module.scalar_bits(function.ty(phi)));
        let (mut starts, mut steps, mut flags) = (None::<Self>, None::<(i64, i64, u32)>, Flags::all());
        for (value, _) in function.pairs(phi).filter(|&(value, _)| value != phi.into()) {
            let sum = function.defined_by(value, Opcode::Add).filter(|&sum| function.operand(sum, 0) == phi.into());
            if let Some(sum) = sum
                && let Some(step) = module.as_i64(function.operand(sum, 1))
            {
                let (min, max, zeros) = steps.unwrap_or((step, step, 64));
                steps = Some((min.min(step), max.max(step), zeros.min(step.trailing_zeros())));
                flags &= function.flags(sum);
                continue;
            }
            let next = of(value);
            starts = Some(starts.map_or(next, |starts| starts.either(next)));
            if starts.is_some_and(Self::is_unknown) {
                return unknown;
            }
        }
        let (Some(start), Some((min, max, zeros))) = (starts, steps) else { return starts.unwrap_or(unknown) };
        let allowed = |predicate| start.range.allowed_by(predicate).unwrap_or(unknown.range);
        let range = match (flags.contains(Flags::NSW), flags.contains(Flags::NUW)) {
            (true, _) if min >= 0 => allowed(IntPredicate::Sge),
            (true, _) if max <= 0 => allowed(IntPredicate::Sle),
            (_, true) => allowed(IntPredicate::Uge),
            _ => unknown.range,
        };
        Self::new(unknown.bits.with_trailing_zeros(zeros.min(start.bits.trailing_zeros())), range)
    }

    /// The least and greatest result of an addition, subtraction, multiplication or left shift, before it wraps.
    pub fn exact_bounds(opcode: Opcode, signed: bool, left: Range, right: Range) -> (i128, i128) {
        let ((a, b), (mut c, mut d)) = (left.bounds(signed), right.bounds(signed));
        match opcode {
            Opcode::Add => return (a + c, b + d),
            Opcode::Sub => return (a - d, b - c),
            Opcode::Shl => {
                (c, d) = (1 << right.unsigned().0.min(63), 1 << right.unsigned().1.min(u64::from(left.width) - 1))
            }
            _ => {}
        }
        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
        corners.iter().fold((i128::MAX, i128::MIN), |(min, max), &corner| (min.min(corner), max.max(corner)))
    }

    pub fn of_binary(op: Op, left: Self, right: Self) -> Self {
        let (x, y, width) = (left.bits, right.bits, left.bits.width);
        if left.is_unknown() && right.is_unknown() {
            return left;
        }
        let exact = |(min, max)| Range::of_exact(width, min, max);
        let wrapping = |bits: KnownBits, mut range: Range| {
            for (flag, signed) in [(Flags::NSW, true), (Flags::NUW, false)] {
                if op.flags.contains(flag) {
                    let (min, max) = Self::exact_bounds(op.opcode, signed, left.range, right.range);
                    let (lowest, highest) = Range::full(width).bounds(signed);
                    range = range.both(exact((min.max(lowest), max.min(highest))));
                }
            }
            Self::new(bits, range)
        };
        let scaled = || exact(Self::exact_bounds(op.opcode, true, left.range, right.range));
        let bitwise = |bits: KnownBits| {
            let limit = 1i128 << (width - left.range.sign_bits().min(right.range.sign_bits()));
            Self::new(bits, exact((-limit, limit - 1)))
        };
        let ((min, max), (right_min, right_max)) = (left.range.unsigned(), right.range.unsigned());
        let between = |min, max| Range::inclusive(width, min, max);
        match op.opcode {
            Opcode::Add => wrapping(x.plus(y), left.range.plus(right.range)),
            Opcode::Sub => wrapping(x.minus(y), left.range.plus(right.range.negated())),
            Opcode::Mul => wrapping(x.times(y), scaled()),
            Opcode::Shl => wrapping(x.shift_left(y), scaled()),
            Opcode::And if x.is_non_negative() || y.is_non_negative() => {
                Self::new(x.and(y), between(0, max.min(right_max)))
            }
            Opcode::And => bitwise(x.and(y)),
            Opcode::Or => bitwise(x.or(y)),
            Opcode::Xor => bitwise(x.xor(y)),
            Opcode::LShr => Self::new(x.shift_right(y), between(min >> right_max.min(63), max >> right_min.min(63))),
            Opcode::AShr => {
                let (min, max) = left.range.bounds(true);
                let (least, most) = (right_min.min(63), right_max.min(63));
                Self::new(
                    x.shift_right_signed(y),
                    exact(((min >> least).min(min >> most), (max >> least).max(max >> most))),
                )
            }
            Opcode::UDiv => between(min / right_max.max(1), max / right_min.max(1)).into(),
            Opcode::URem => between(0, max.min(right_max.saturating_sub(1))).into(),
            Opcode::SDiv | Opcode::SRem if let (least @ 1.., most) = right.range.bounds(true) => {
                let (min, max) = left.range.bounds(true);
                let quotients = ((min / least).min(min / most), (max / least).max(max / most));
                exact(if op.opcode == Opcode::SDiv {
                    quotients
                } else {
                    (min.clamp(1 - most, 0), max.clamp(0, most - 1))
                })
                .into()
            }
            _ => Self::unknown(width),
        }
    }

    fn of_intrinsic(op: Op, mut of: impl FnMut(usize) -> Self) -> Option<Self> {
        let width = op.ty.width();
        let up_to = |max: u64| Self::from(Range::inclusive(width, 0, max));
        Some(match op.intrinsic()? {
            Intrinsic::Ctpop => up_to(of(0).bits.max().count_ones().into()),
            Intrinsic::Ctlz | Intrinsic::Cttz => {
                up_to(u64::from(width) - u64::from(of(1).bits.one != 0 || !of(0).range.contains(0)))
            }
            Intrinsic::Bswap => of(0).bits.swap_bytes().into(),
            Intrinsic::Abs => {
                let (min, max) = of(0).range.signed();
                up_to(min.unsigned_abs().max(max.unsigned_abs()).min((1 << (width - 1)) - of(1).bits.one))
            }
            Intrinsic::USubSat => up_to(of(0).range.unsigned().1),
            Intrinsic::SCmp | Intrinsic::UCmp => Range::of_exact(width, -1, 1).into(),
            Intrinsic::ThreadLocalAddress => of(0),
            other => {
                let predicate = other.selecting_predicate()?;
                let (left, right) = (of(0), of(1));
                let (x, y) = (left.range.bounds(predicate.is_signed()), right.range.bounds(predicate.is_signed()));
                let pick = |x: i128, y: i128| if predicate.holds(x.cmp(&y)) { x } else { y };
                Self::new(left.bits.either(right.bits), Range::of_exact(width, pick(x.0, y.0), pick(x.1, y.1)))
            }
        })
    }
}

fn null_is_valid(module: &Module, function: &Function) -> bool {
    function.attrs(module, AttrPlace::Function).has(Attr::NullPointerIsValid)
}

#[cfg(test)]
mod tests {
    use super::*;
    use terrace_support::WideInt;

    #[test]
    fn binary_operations_stay_within_their_facts() {
        let ranges = || (0..64).map(|n| Range { first: n / 8, span: n % 8, width: 3 });
        let members = |range: Range| (0..8).filter(move |&n| range.contains(n));
        for &opcode in Opcode::ALL.iter().filter(|opcode| opcode.class() == Class::IntBinary) {
            for flags in [Flags::empty(), Flags::NSW, Flags::NUW]
                .into_iter()
                .filter(|&flags| opcode.allowed_flags().contains(flags))
            {
                let op = Op::new(opcode, Type::int(3)).with_flags(flags);
                let results: Vec<_> = (0..64)
                    .map(|n| fold::evaluate(op, op.ty, &[n / 8, n % 8].map(|n| WideInt::from_u64(3, n))))
                    .collect();
                for (a, b) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
                    let Facts { bits, range } = Facts::of_binary(op, a.into(), b.into());
                    for index in members(a).flat_map(|x| members(b).map(move |y| 8 * x + y)) {
                        let fold::Outcome::Value(result) = &results[index as usize] else { continue };
                        let result = result.low_u64();
                        assert!(
                            range.contains(result) && result & bits.zero == 0 && !result & bits.one == 0,
                            "{op:?} {a:?} {b:?}"
                        );
                    }
                }
            }
        }
    }
}

//! Floating-point operations that a target lacks: by the bits, in a wider format, or through a library.

use super::*;
use FloatPredicate as P;
use IntPredicate::{Eq, Sge, Sgt, Sle, Slt, Ult};

/// The format's name in the compiler run-time library.
pub(super) fn library_suffix(ty: Type) -> &'static str {
    match ty {
        Type::HALF => "hf",
        Type::BFLOAT => "bf",
        Type::F32 => "sf",
        Type::F64 => "df",
        Type::X86_FP80 => "xf",
        _ => "tf",
    }
}

/// The stored bits below the exponent.
pub(super) fn mantissa_bits(ty: Type) -> u32 {
    match ty.scalar() {
        Type::HALF => 10,
        Type::BFLOAT => 7,
        Type::F32 => 23,
        Type::F64 => 52,
        Type::X86_FP80 => 64,
        _ => 112,
    }
}

impl Legalizer<'_> {
    pub(super) fn expand_float(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let operands = self.operand_list(inst);
        let source = self.b.type_of(operands[0]);
        let library = |verb: &str, count: u32| format!("__{verb}{}{count}", library_suffix(source));
        let name = match op.opcode {
            Opcode::FNeg => return Ok(self.edit_sign(Opcode::Xor, operands[0], None)),
            Opcode::BitCast => return Ok(self.bitcast_through_memory(operands[0], op.ty)),
            Opcode::UIToFP | Opcode::SIToFP | Opcode::FPToUI | Opcode::FPToSI => return self.convert_odd(inst, op),
            Opcode::FPExt if source.width() == 16 && op.ty != Type::F32 => {
                let single = self.b.cast(Opcode::FPExt, operands[0], Type::F32);
                return Ok(self.b.cast(Opcode::FPExt, single, op.ty));
            }
            Opcode::FPExt if source == Type::BFLOAT => return Ok(self.widen_bfloat(operands[0])),
            Opcode::FPTrunc if op.ty == Type::BFLOAT => return Ok(self.round_to_bfloat(operands[0])),
            // WebAssembly's run-time library lacks this one.
            Opcode::FPTrunc if op.ty == Type::HALF && !self.is_legal(source) => {
                let bits = self.round_to_odd(operands[0]).1;
                let single = self.b.bitcast(bits, Type::F32);
                return Ok(self.b.cast(Opcode::FPTrunc, single, op.ty));
            }
            Opcode::FPExt => format!("__extend{}{}2", library_suffix(source), library_suffix(op.ty)),
            Opcode::FPTrunc => format!("__trunc{}{}2", library_suffix(source), library_suffix(op.ty)),
            _ if source.width() == 16 => return Ok(self.in_single_precision(op, &operands)),
            Opcode::FCmp => return Ok(self.compare_by_library(op.float_predicate(), operands[0], operands[1])),
            Opcode::FAdd => library("add", 3),
            Opcode::FSub => library("sub", 3),
            Opcode::FMul => library("mul", 3),
            Opcode::FDiv => library("div", 3),
            Opcode::FRem => self.math_function("fmod", source),
            _ => return Err(self.unsupported(op)),
        };
        Ok(self.b.call_library(&name, op.ty, &operands).into())
    }

    /// A `bfloat` is the upper half of a `float`.
    pub(super) fn widen_bfloat(&mut self, value: Value) -> Value {
        let (ty, bits) = (self.b.type_of(value), self.float_bits(value));
        let bits = self.b.cast(Opcode::ZExt, bits, ty.with_scalar(Type::I32));
        let bits = self.b.binary_int(Opcode::Shl, bits, 16);
        self.b.bitcast(bits, ty.with_scalar(Type::F32))
    }

    /// `value` as a `float`, and the bits of one that a narrower format can be rounded from.
    fn round_to_odd(&mut self, value: Value) -> (Value, Value) {
        let ty = self.b.type_of(value);
        let single = self.b.cast(Opcode::FPTrunc, value, ty.with_scalar(Type::F32));
        let mut bits = self.float_bits(single);
        if ty.scalar() != Type::F32 {
            // An inexact result goes to its odd neighbour, so that the second rounding sees no false tie.
            let restored = self.b.cast(Opcode::FPExt, single, ty);
            let [rounded, exact] = [restored, value].map(|each| self.b.intrinsic(Intrinsic::FAbs, ty, &[each]));
            let [is_above, is_inexact] = [P::Ogt, P::One].map(|test| {
                let holds = self.b.fcmp(test, rounded, exact);
                self.b.cast(Opcode::ZExt, holds, ty.with_scalar(Type::I32))
            });
            let truncated = self.b.sub(bits, is_above);
            bits = self.b.or(truncated, is_inexact);
        }
        (single, bits)
    }

    /// Done inline, since only recent run-time libraries know the format.
    pub(super) fn round_to_bfloat(&mut self, value: Value) -> Value {
        let (ty, (single, bits)) = (self.b.type_of(value), self.round_to_odd(value));
        let upper = self.b.binary_int(Opcode::LShr, bits, 16);
        let (is_odd, quiet) = (self.b.binary_int(Opcode::And, upper, 1), self.b.binary_int(Opcode::Or, upper, 0x40));
        let (bias, is_nan) = (self.b.binary_int(Opcode::Add, is_odd, 0x7FFF), self.b.fcmp(P::Uno, single, single));
        let biased = self.b.add(bits, bias);
        let rounded = self.b.binary_int(Opcode::LShr, biased, 16);
        let result = self.b.select(is_nan, quiet, rounded);
        let result = self.b.cast(Opcode::Trunc, result, ty.with_scalar(Type::I16));
        self.b.bitcast(result, ty.with_scalar(Type::BFLOAT))
    }

    /// `float` has more than twice the precision of the 16-bit formats, so rounding twice changes no basic operation.
    pub(super) fn in_single_precision(&mut self, op: Op, operands: &[Value]) -> Value {
        let is_narrow = |ty: Type| ty.scalar().is_float() && ty.width() == 16;
        let widen = |b: &mut Builder, value| {
            let ty = b.type_of(value);
            if is_narrow(ty) { b.cast(Opcode::FPExt, value, ty.with_scalar(Type::F32)) } else { value }
        };
        let operands: Operands = operands.iter().map(|&value| widen(&mut self.b, value)).collect();
        if !is_narrow(op.ty) {
            return self.b.build(op, &operands);
        }
        let result = self.b.build(op.with_type(op.ty.with_scalar(Type::F32)), &operands);
        self.b.cast(Opcode::FPTrunc, result, op.ty)
    }

    /// Each function's result compares with zero as its operands do with each other, and fails that test for a NaN.
    fn compare_by_library(&mut self, predicate: P, left: Value, right: Value) -> Value {
        let (name, test) = match predicate {
            P::False | P::True => return Value::bool(predicate == P::True),
            P::Oeq => ("eq", Eq),
            P::Ogt => ("gt", Sgt),
            P::Oge => ("ge", Sge),
            P::Olt => ("lt", Slt),
            P::Ole => ("le", Sle),
            P::Ord => ("unord", Eq),
            P::One => {
                let [less, greater] = [P::Olt, P::Ogt].map(|side| self.compare_by_library(side, left, right));
                return self.b.or(less, greater);
            }
            _ => {
                let opposite = self.compare_by_library(predicate.inverse(), left, right);
                return self.b.not(opposite);
            }
        };
        let name = format!("__{name}{}2", library_suffix(self.b.type_of(left)));
        let order = self.b.call_library(&name, Type::I32, &[left, right]);
        self.b.icmp_int(test, order.into(), 0)
    }

    fn float_bits(&mut self, value: Value) -> Value {
        let ty = self.b.type_of(value);
        self.b.bitcast(value, ty.with_scalar(Type::int(ty.width())))
    }

    /// Flips the sign bit with `Xor`, or clears it with `And` and then takes that of `donor`, if any.
    fn edit_sign(&mut self, opcode: Opcode, value: Value, donor: Option<Value>) -> Value {
        let (ty, bits) = (self.b.type_of(value), self.float_bits(value));
        let sign = self.module.uint(self.b.type_of(bits), 1 << (ty.width() - 1));
        let mask = if opcode == Opcode::And { self.b.not(sign) } else { sign };
        let mut bits = self.b.binary(opcode, bits, mask);
        if let Some(donor) = donor {
            let donor = self.float_bits(donor);
            let donated = self.b.and(donor, sign);
            bits = self.b.or(bits, donated);
        }
        self.b.bitcast(bits, ty)
    }

    /// The floating-point intrinsics that are built from other operations, on scalars and vectors alike.
    pub(super) fn expand_float_inline(&mut self, intrinsic: Intrinsic, op: Op, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        Some(match (intrinsic, args) {
            (FAbs, &[value]) => self.edit_sign(Opcode::And, value, None),
            (CopySign, &[value, donor]) => self.edit_sign(Opcode::And, value, Some(donor)),
            (FMulAdd, &[left, right, addend]) => {
                let product = self.b.binary(Opcode::FMul, left, right);
                self.b.binary(Opcode::FAdd, product, addend)
            }
            (Canonicalize, &[value]) => {
                let one = self.power_of_two(op.ty, 0);
                self.b.emit(Op::new(Opcode::FMul, op.ty), &[value, one]).into()
            }
            (MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum, &[left, right]) => {
                self.extremum(intrinsic, op.flags, left, right)
            }
            (IsFPClass, &[value, classes]) => self.test_class(value, self.module.as_u64(classes)?),
            (FPToSISat | FPToUISat, &[value]) => self.convert_saturating(value, op.ty, intrinsic == FPToSISat),
            _ => return None,
        })
    }

    fn extremum(&mut self, intrinsic: Intrinsic, flags: Flags, left: Value, right: Value) -> Value {
        use Intrinsic::*;
        let is_min = matches!(intrinsic, MinNum | Minimum | MinimumNum);
        // This gives `left` if either is a NaN.
        let wins = self.b.fcmp(if is_min { P::Olt } else { P::Ogt }, right, left);
        let mut result = self.b.select(wins, right, left);
        if !matches!(intrinsic, MinNum | MaxNum) && !flags.contains(Flags::NO_SIGNED_ZEROS) {
            // Equal numbers have equal bits, but for the sign of zero.
            let (left_bits, right_bits) = (self.float_bits(left), self.float_bits(right));
            let joined = self.b.binary(if is_min { Opcode::Or } else { Opcode::And }, left_bits, right_bits);
            let (joined, is_equal) = (self.b.bitcast(joined, self.b.type_of(left)), self.b.fcmp(P::Oeq, left, right));
            result = self.b.select(is_equal, joined, result);
        }
        if flags.contains(Flags::NO_NANS) {
            return result;
        }
        let tested = if matches!(intrinsic, Minimum | Maximum) { right } else { left };
        let is_nan = self.b.fcmp(P::Uno, tested, tested);
        self.b.select(is_nan, right, result)
    }

    /// Each class is a range of the bits without their sign, so neighbouring classes take one test together.
    fn test_class(&mut self, value: Value, classes: u64) -> Value {
        let (ty, bits) = (self.b.type_of(value), self.float_bits(value));
        let (int, sign, normal) = (self.b.type_of(bits), 1u128 << (ty.width() - 1), 1u128 << mantissa_bits(ty));
        // The x87 format stores the leading one.
        let leading = if ty.scalar() == Type::X86_FP80 { normal >> 1 } else { 0 };
        let infinity = sign - normal + leading;
        let quiet = infinity + ((normal - leading) >> 1);
        let bounds = [0, 1, normal, infinity, infinity + 1, quiet, sign];
        let (positive, negative) =
            ([6, 7, 8, 9, 0, 1].map(|bit| classes >> bit & 1), [5, 4, 3, 2, 0, 1].map(|bit| classes >> bit & 1));
        let magnitude = self.b.and(bits, self.module.uint(int, sign - 1));
        let sides = if positive == negative {
            vec![(magnitude, 0, positive)]
        } else {
            vec![(bits, 0, positive), (bits, sign, negative)]
        };
        let mut result = self.int(int.with_scalar(Type::I1), 0);
        for (tested, base, wanted) in sides {
            let mut first = 0;
            for run in wanted.chunk_by(|a, b| a == b) {
                let (low, high) = (bounds[first], bounds[first + run.len()]);
                first += run.len();
                if run[0] == 1 {
                    let offset = self.b.sub(tested, self.module.uint(int, base + low));
                    let is_within = self.b.icmp(Ult, offset, self.module.uint(int, high - low));
                    result = self.b.or(result, is_within);
                }
            }
        }
        result
    }

    /// A scalar floating-point intrinsic as a call of the C library.
    pub(super) fn call_math_library(&mut self, intrinsic: Intrinsic, op: Op, args: &[Value]) -> Result<Value> {
        use Intrinsic::*;
        let ty = self.b.type_of(args[0]);
        if ty.width() == 16 && intrinsic == Fma {
            // Rounding the sum to `float` first could make a tie of it.
            let wide: Operands = args.iter().map(|&arg| self.b.cast(Opcode::FPExt, arg, Type::F64)).collect();
            let result = self.b.intrinsic(FMulAdd, Type::F64, &wide);
            return Ok(self.b.cast(Opcode::FPTrunc, result, ty));
        }
        if ty.width() == 16 && op.ty.is_struct() {
            let (second, single) =
                (self.module.struct_type(op.ty).fields[1], self.b.cast(Opcode::FPExt, args[0], Type::F32));
            let both = self.b.intrinsic(
                intrinsic,
                self.module.make_tuple(&[Type::F32, if second == ty { Type::F32 } else { second }]),
                &[single],
            );
            let [first, second] = [(0, ty), (1, second)].map(|(index, ty)| {
                let field = self.b.extract_value(both, index);
                self.b.cast(Opcode::FPTrunc, field, ty)
            });
            return Ok(self.pair(op.ty, first, second));
        }
        if ty.width() == 16 {
            return Ok(self.in_single_precision(op, args));
        }
        let is_rint = intrinsic == RoundEven && self.peculiarities.one_rounding_mode;
        let name = self.math_function(if is_rint { Rint } else { intrinsic }.keyword(), ty);
        Ok(match intrinsic {
            Powi | Ldexp => {
                let name = if intrinsic == Powi { format!("__powi{}2", library_suffix(ty)) } else { name };
                let (mut exponent, int) = (args[1], self.b.type_of(args[1]));
                for (clamp, bound) in [(SMin, i32::MAX), (SMax, i32::MIN)].into_iter().filter(|_| int.width() > 32) {
                    exponent = self.b.intrinsic(clamp, int, &[exponent, self.int(int, bound.into())]);
                }
                let exponent = self.b.resize(Opcode::SExt, exponent, Type::I32);
                self.b.call_library(&name, ty, &[args[0], exponent]).into()
            }
            Lround | Llround | Lrint | Llrint => {
                let long = if matches!(intrinsic, Lround | Lrint) { self.size_type() } else { Type::I64 };
                let rounded = self.b.call_library(&name, long, args);
                self.b.resize(Opcode::SExt, rounded.into(), op.ty)
            }
            Sincos => {
                let [sine, cosine] = [Sin, Cos].map(|part| self.b.intrinsic(part, ty, args));
                self.pair(op.ty, sine, cosine)
            }
            Frexp | Modf => {
                let second = if intrinsic == Frexp { Type::I32 } else { ty };
                let (align, wanted) = (self.module.abi_align(second), self.module.struct_type(op.ty).fields[1]);
                let slot = self.b.stack_slot(second, align);
                let first = self.b.call_library(&name, ty, &[args[0], slot]);
                let second = self.b.load(second, slot, align);
                let second = self.b.resize(Opcode::SExt, second, wanted);
                self.pair(op.ty, first.into(), second)
            }
            _ => self.b.call_library(&name, ty, args).into(),
        })
    }

    pub(super) fn math_function(&self, name: &str, ty: Type) -> String {
        let suffix = match ty {
            Type::F32 => "f",
            Type::F64 => "",
            Type::X86_FP80 => "l",
            _ if self.peculiarities.quads_are_long_doubles => "l",
            _ => "f128",
        };
        format!("{name}{suffix}")
    }
}

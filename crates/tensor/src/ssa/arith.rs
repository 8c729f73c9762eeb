//! `arith`, `math` and `index`, on numbers and vectors alike.

use super::*;
use ir::FloatPredicate;
use mlir::dialects::arith::{FLOAT_PREDICATE, INT_PREDICATE};
use mlir::dialects::index::operation;

/// The instruction that does just what an op of `arith` or `llvm` does.
fn opcode(name: &str) -> Option<Opcode> {
    use Opcode::*;
    Some(match name {
        "addi" => Add,
        "subi" => Sub,
        "muli" => Mul,
        "divsi" => SDiv,
        "divui" => UDiv,
        "remsi" => SRem,
        "remui" => URem,
        "andi" => And,
        "ori" => Or,
        "xori" => Xor,
        "shli" => Shl,
        "shrsi" => AShr,
        "shrui" => LShr,
        "addf" => FAdd,
        "subf" => FSub,
        "mulf" => FMul,
        "divf" => FDiv,
        "remf" => FRem,
        "negf" | "fneg" => FNeg,
        "extsi" => SExt,
        "extui" => ZExt,
        "trunci" => Trunc,
        "extf" => FPExt,
        "truncf" => FPTrunc,
        _ => {
            return Opcode::ALL
                .iter()
                .copied()
                .find(|opcode| (opcode.is_binary() || opcode.is_cast()) && opcode.keyword() == name);
        }
    })
}

fn intrinsic(name: &str) -> Option<Intrinsic> {
    use Intrinsic::*;
    Some(match name {
        "maxsi" | "maxs" => SMax,
        "minsi" | "mins" => SMin,
        "maxui" | "maxu" => UMax,
        "minui" | "minu" => UMin,
        "maximumf" => Maximum,
        "minimumf" => Minimum,
        "maxnumf" => MaxNum,
        "minnumf" => MinNum,
        "absi" => Abs,
        "absf" => FAbs,
        "powf" => Pow,
        _ => return Intrinsic::from_keyword(name.as_bytes()),
    })
}

impl Lowering<'_> {
    pub(super) fn instruction(&mut self, opcode: Opcode, operands: &[Value]) -> Value {
        self.b.build(
            ir::Op::new(opcode, self.b.type_of(operands[0]))
                .with_flags(self.flags & opcode.allowed_flags() & Flags::FAST),
            operands,
        )
    }

    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        let ty = self.b.type_of(operands[0]);
        self.b.build(
            ir::Op::new_intrinsic(intrinsic, ty).with_flags(if ty.scalar().is_float() {
                self.flags
            } else {
                Flags::empty()
            }),
            operands,
        )
    }

    /// One step of a reduction of any dialect's kind.
    pub(super) fn combine(&mut self, kind: &str, total: Value, value: Value) -> Value {
        let is_float = self.b.type_of(total).scalar().is_float();
        let kind = match kind {
            "" | "add" => {
                if is_float {
                    "addf"
                } else {
                    "addi"
                }
            }
            "mul" if is_float => "mulf",
            _ => kind,
        };
        match (opcode(kind), intrinsic(kind)) {
            (Some(opcode), _) => self.instruction(opcode, &[total, value]),
            (_, Some(intrinsic)) => self.intrinsic(intrinsic, &[total, value]),
            _ => value,
        }
    }

    /// What a reduction of nothing gives.
    pub(super) fn neutral(&mut self, kind: &str, ty: Type) -> Value {
        let (zero, width) = (self.b.module.zero(ty), ty.scalar().width());
        if ty.scalar().is_float() {
            let floats = [("mul", 1.0), ("maximum", f64::NEG_INFINITY), ("minimum", f64::INFINITY), ("m", f64::NAN)];
            return self
                .float_like(zero, floats.iter().find(|entry| kind.starts_with(entry.0)).map_or(0.0, |entry| entry.1));
        }
        let (ones, sign) =
            (self.b.not(zero), self.b.binary_int(Opcode::Shl, self.b.int_like(zero, 1), i64::from(width) - 1));
        match kind.trim_end_matches('i') {
            "mul" => self.b.int_like(zero, 1),
            "and" | "minu" => ones,
            "maxs" => sign,
            "mins" => self.b.not(sign),
            _ => zero,
        }
    }

    /// Signed division that rounds up or down.
    pub(super) fn rounded_division(&mut self, left: Value, right: Value, rounds_up: bool) -> Value {
        let (quotient, remainder) =
            (self.b.binary(Opcode::SDiv, left, right), self.b.binary(Opcode::SRem, left, right));
        let signs = self.b.xor(remainder, right);
        let is_short = self.b.icmp_int(if rounds_up { IntPredicate::Sge } else { IntPredicate::Slt }, signs, 0);
        self.adjust_quotient(quotient, remainder, Some(is_short), if rounds_up { 1 } else { -1 })
    }

    fn adjust_quotient(&mut self, quotient: Value, remainder: Value, is_short: Option<Value>, step: i64) -> Value {
        let is_inexact = self.b.icmp_int(IntPredicate::Ne, remainder, 0);
        let (needs_step, stepped) = (
            is_short.map_or(is_inexact, |is_short| self.b.and(is_inexact, is_short)),
            self.b.binary_int(Opcode::Add, quotient, step),
        );
        self.b.select(needs_step, stepped, quotient)
    }

    /// Applies `scalar` to each lane of vectors, or to numbers.
    fn each_lane(
        &mut self,
        operands: &[Value],
        scalar: &mut dyn FnMut(&mut Self, &[Value]) -> Result<Value>,
    ) -> Result<Value> {
        let ty = self.b.type_of(operands[0]);
        if !ty.is_vector() {
            return scalar(self, operands);
        }
        (0..ty.lanes()).try_fold(self.b.module.poison(ty), |vector, lane| {
            let lanes: Parts = operands.iter().map(|&operand| self.b.extract_element(operand, lane)).collect();
            scalar(self, &lanes).map(|value| self.b.insert_element(vector, value, lane))
        })
    }

    pub(super) fn resize_float(&mut self, value: Value, ty: Type) -> Value {
        self.b.cast(
            if self.b.type_of(value).scalar().width() < ty.scalar().width() { Opcode::FPExt } else { Opcode::FPTrunc },
            value,
            ty,
        )
    }

    /// Calls the C library's function of this name for the operands' type.
    pub(super) fn libm(&mut self, name: &str, operands: &[Value]) -> Value {
        let ty = self.b.type_of(operands[0]);
        let (suffix, wide) = [("", Type::F64), ("l", Type::X86_FP80), ("f128", Type::FP128)]
            .into_iter()
            .find(|entry| entry.1 == ty)
            .unwrap_or(("f", Type::F32));
        let args: Parts = operands.iter().map(|&operand| self.resize_float(operand, wide)).collect();
        let result = self.call(&[name, suffix].concat(), wide, &args);
        self.resize_float(result, ty)
    }

    /// Squares and multiplies. A negative power of anything but 1 and -1 is 0.
    fn integer_power(&mut self, base: Value, exponent: Value) -> Result<Value> {
        let (one, magnitude) = (
            self.b.int_like(base, 1),
            self.b.intrinsic(Intrinsic::Abs, self.b.type_of(base), &[exponent, self.b.module.zero(Type::I1)]),
        );
        let (header, values) = self.start_loop(&[one, base, magnitude]);
        let goes_on = self.b.icmp_int(IntPredicate::Ne, values[2], 0);
        self.when(goes_on, |this| {
            let is_odd = this.b.cast(Opcode::Trunc, values[2], Type::I1);
            let factor = this.b.select(is_odd, values[1], one);
            let next = [this.b.mul(values[0], factor), this.b.mul(values[1], values[1]), this.b.lshr(values[2], one)];
            Ok(this.jump(&header, &next))
        })?;
        let shifted = self.b.add(base, one);
        let (is_large, is_negative) =
            (self.b.icmp_int(IntPredicate::Ugt, shifted, 2), self.b.icmp_int(IntPredicate::Slt, exponent, 0));
        let vanishes = self.b.and(is_large, is_negative);
        Ok(self.b.select(vanishes, self.b.int_like(base, 0), values[0]))
    }

    fn select(&mut self, op: OpRef, condition: Value, [then, otherwise]: [Value; 2]) -> Value {
        let (chosen, module) = (self.b.select(condition, then, otherwise), self.b.module);
        if let Some(select) = self.b.function.defined_by(chosen, Opcode::Select).filter(|_| op.has("unpredictable")) {
            let empty = module.md_tuple([]);
            self.b.function.set_attachments(select, module.make_attachments(&[(ir::MdKind::UNPREDICTABLE, empty)]));
        }
        chosen
    }

    pub(super) fn arith(&mut self, op: OpRef) -> Result<Parts> {
        let (name, args, module) = (operation(op), self.all(op.operands()), self.b.module);
        let (ty, first, last) = (
            self.ty(op.result_type()),
            *args.first().unwrap_or(&self.index(0)),
            *args.last().unwrap_or(&self.index(0)),
        );
        let is_foreign =
            |ty: &mlir::Type| ty.element().is_float() && !self.ty(ty.element()).is_float() || ty.is_memref();
        if op.int("roundingmode") != 0
            || !matches!(name, "constant" | "select" | "bitcast")
                && op.operand_types().iter().chain(&op.result_types()).any(is_foreign)
        {
            return Err(op.unsupported("cannot be lowered with this type or rounding mode"));
        }
        let value = match name {
            "constant" | "bool.constant" => self.constant(op, op.attr("value").unwrap_or(mlir::Attr::UNIT))?,
            "sizeof" => self.index(64),
            "select" => {
                let sides = |part: usize| [args[part], args[part + args.len() / 2]];
                return Ok((1..=args.len() / 2).map(|part| self.select(op, first, sides(part))).collect());
            }
            "cmpi" | "icmp" => {
                let keyword = op
                    .attr("predicate")
                    .or(op.attr("pred"))
                    .and_then(|attr| INT_PREDICATE.keyword(attr))
                    .unwrap_or_default();
                self.b.icmp(IntPredicate::from_keyword(keyword.as_bytes()).expect("a verified predicate"), first, last)
            }
            "cmpf" | "fcmp" => {
                let keyword = op.attr("predicate").and_then(|attr| FLOAT_PREDICATE.keyword(attr)).unwrap_or_default();
                self.b.fcmp(
                    FloatPredicate::from_keyword(keyword.as_bytes()).expect("a verified predicate"),
                    first,
                    last,
                )
            }
            "index_cast" | "index_castui" if self.b.type_of(first).scalar().width() > ty.scalar().width() => {
                self.b.cast(Opcode::Trunc, first, ty)
            }
            "index_cast" => self.b.cast(Opcode::SExt, first, ty),
            "index_castui" => self.b.cast(Opcode::ZExt, first, ty),
            "bitcast" if op.result_type().is_memref() => return Ok(args),
            "floordivsi" | "ceildivsi" => self.rounded_division(first, last, name == "ceildivsi"),
            "ceildivui" => {
                let (quotient, remainder) =
                    (self.b.binary(Opcode::UDiv, first, last), self.b.binary(Opcode::URem, first, last));
                self.adjust_quotient(quotient, remainder, None, 1)
            }
            "addui_extended" => {
                let sum = self.b.add(first, last);
                return Ok(smallvec![sum, self.b.icmp(IntPredicate::Ult, sum, first)]);
            }
            "mulsi_extended" | "mului_extended" => {
                let (width, extension) =
                    (ty.scalar().width(), if name == "mulsi_extended" { Opcode::SExt } else { Opcode::ZExt });
                let [left, right] =
                    [first, last].map(|value| self.b.cast(extension, value, ty.with_scalar(Type::int(2 * width))));
                let product = self.b.mul(left, right);
                let high = self.b.binary_int(Opcode::LShr, product, width.into());
                return Ok([product, high].map(|half| self.b.cast(Opcode::Trunc, half, ty)).into());
            }
            "absi" | "ctlz" | "cttz" => {
                self.intrinsic(intrinsic(name).unwrap_or(Intrinsic::Abs), &[first, module.zero(Type::I1)])
            }
            "sincos" => {
                return Ok([Intrinsic::Sin, Intrinsic::Cos].map(|function| self.intrinsic(function, &args)).into());
            }
            "rsqrt" => {
                let operands = [self.float_like(first, 1.0), self.intrinsic(Intrinsic::Sqrt, &args)];
                self.instruction(Opcode::FDiv, &operands)
            }
            "clampf" => {
                let capped = self.combine("minimumf", first, last);
                self.combine("maximumf", capped, args[1])
            }
            "fpowi" => {
                let exponent = self.b.cast(
                    if self.b.type_of(last).scalar().width() > 32 { Opcode::Trunc } else { Opcode::SExt },
                    last,
                    ty.with_scalar(Type::I32),
                );
                self.each_lane(&[first, exponent], &mut |this, lanes| Ok(this.intrinsic(Intrinsic::Powi, lanes)))?
            }
            "ipowi" => self.each_lane(&args, &mut |this, lanes| this.integer_power(lanes[0], lanes[1]))?,
            "isnan" | "isinf" | "isfinite" | "isnormal" => {
                let classes = [("isnan", 0x3), ("isinf", 0x204), ("isfinite", 0x1F8)]
                    .iter()
                    .find(|entry| entry.0 == name)
                    .map_or(0x108, |entry| entry.1);
                self.b.intrinsic(Intrinsic::IsFPClass, ty, &[first, module.int(Type::I32, classes)])
            }
            "acosh" | "asinh" | "atanh" | "cbrt" | "erf" | "erfc" | "expm1" | "log1p" => {
                self.each_lane(&args, &mut |this, lanes| Ok(this.libm(name, lanes)))?
            }
            _ => match (opcode(name).filter(|_| op.name() != "math.trunc"), intrinsic(name)) {
                (Some(opcode), _) if opcode.is_cast() => self.b.cast(opcode, first, ty),
                (Some(opcode), _) => {
                    let stated = [
                        (op.int("overflowFlags") & 1 != 0, Flags::NSW),
                        (op.int("overflowFlags") & 2 != 0, Flags::NUW),
                        (op.has("isExact"), Flags::EXACT),
                    ];
                    let flags = stated.into_iter().filter(|flag| flag.0).fold(self.flags, |all, flag| all | flag.1);
                    self.b.build(ir::Op::new(opcode, ty).with_flags(flags & opcode.allowed_flags()), &args)
                }
                (_, Some(function)) => self.intrinsic(function, &args),
                _ => return not_lowered(op),
            },
        };
        Ok(smallvec![value])
    }
}

//! Arithmetic, comparisons and conversions.

use super::*;
use terrace_codegen::Low;

fn sign_letter(is_signed: bool) -> char {
    if is_signed { 's' } else { 'u' }
}

/// The width of the register that holds an integer or a pointer. That of an `i1` is the one that it widens to.
fn register_bits(ty: Type) -> u32 {
    if Class::of(ty) == Class::Double { 64 } else { 32 }
}

/// A 32-bit value, extended to 64 bits, times a constant.
#[derive(Clone, Copy)]
pub struct WideProduct {
    pub narrow: Value,
    pub is_signed: bool,
    pub factor: i64,
}

impl Selector<'_> {
    /// An integer in 32 or 64 bits, all of which are specified.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Operand {
        let (ty, source) = (self.type_of(value), self.operand(value));
        if ty.is_ptr() || ty.width() >= 32 {
            return source;
        }
        if let Operand::Number(number) = source {
            return Operand::Number(if is_signed { number } else { number & low_mask(ty.width()) as i64 });
        }
        let (wide, letter) = (self.fresh(Class::Word), sign_letter(is_signed));
        match ty.width() {
            1 => put!(self, "selp.b32 {wide}, {}, 0, {source}", if is_signed { -1 } else { 1 }),
            width => put!(self, "cvt.{letter}32.{letter}{width} {wide}, {source}"),
        }
        wide
    }

    /// Has `compute` fill a register of 32 or 64 bits, and takes its lowest bit if the result is an `i1`.
    pub(super) fn in_word(&mut self, result: Operand, compute: impl FnOnce(&mut Self, Operand)) {
        let Operand::Reg(Class::Predicate, _) = result else { return compute(self, result) };
        let word = self.fresh(Class::Word);
        compute(self, word);
        put!(self, "and.b32 {word}, {word}, 1");
        put!(self, "setp.ne.b32 {result}, {word}, 0");
    }

    fn flush_for(&self, ty: Type) -> &'static str {
        if ty == Type::F32 { self.flush } else { "" }
    }

    pub(super) fn compute(&mut self, inst: Inst, op: Op) {
        use Opcode::*;
        let args: SmallVec<[Value; 3]> = self.function.operands(inst).collect();
        match op.opcode {
            Intrinsic => return self.intrinsic(inst, op, &args),
            Low if let Some(self::Low::MulWide) = self::Low::of(op) => {
                let ([left, right], results) = ([0, 1].map(|side| self.raw(args[side])), self.results(inst));
                put!(self, "mul.lo.u64 {}, {left}, {right}", results[0]);
                return put!(self, "mul.hi.{}64 {}, {left}, {right}", sign_letter(op.extra == 1), results[1]);
            }
            _ => {}
        }
        let (result, from) = (self.result(inst), self.type_of(args[0]));
        match op.opcode {
            PtrAdd => {
                let (base, offset) = (self.like(args[0], inst), self.raw(args[1]));
                put!(self, "add.s64 {result}, {base}, {offset}");
            }
            Select => {
                let (condition, [then, otherwise]) =
                    (self.raw(args[0]), [1, 2].map(|side| self.like(args[side], inst)));
                if op.ty == Type::I1 {
                    put!(self, "@{condition} mov.pred {result}, {then}");
                    put!(self, "@!{condition} mov.pred {result}, {otherwise}");
                } else {
                    put!(self, "selp.{} {result}, {then}, {otherwise}, {condition}", Class::of(op.ty).bits());
                }
            }
            ICmp => {
                let predicate = op.int_predicate();
                let is_one_space =
                    from.is_ptr() && self.spaces.of(self.module, args[0]) == self.spaces.of(self.module, args[1]);
                let [left, right] = [0, 1].map(|side| {
                    if is_one_space { self.raw(args[side]) } else { self.extended(args[side], predicate.is_signed()) }
                });
                let test = predicate.keyword().trim_start_matches(['s', 'u']);
                put!(
                    self,
                    "setp.{test}.{}{} {result}, {left}, {right}",
                    sign_letter(predicate.is_signed()),
                    register_bits(from)
                );
            }
            FCmp => {
                const TESTS: [&str; 14] =
                    ["eq", "gt", "ge", "lt", "le", "ne", "num", "nan", "equ", "gtu", "geu", "ltu", "leu", "neu"];
                let ([left, right], flush) = ([0, 1].map(|side| self.raw(args[side])), self.flush_for(from));
                match TESTS.get(usize::from(op.aux).wrapping_sub(1)) {
                    Some(test) => put!(self, "setp.{test}{flush}.f{} {result}, {left}, {right}", from.width()),
                    None => self.copy(result, Operand::Number((op.aux != 0).into())),
                }
            }
            FAdd | FSub | FMul | FDiv | FNeg => {
                let rounding = match op.opcode {
                    FNeg => "",
                    FDiv if op.ty == Type::F32 && op.flags.contains(Flags::APPROXIMATE) => ".approx",
                    // Without a rounding mode, `ptxas` may fuse it.
                    FAdd | FSub | FMul if op.flags.contains(Flags::CONTRACT) => "",
                    _ => ".rn",
                };
                self.on_floats(&format!("{}{rounding}", &op.opcode.keyword()[1..]), inst, &args);
            }
            _ if op.opcode.is_binary() => self.on_integers(op, result, [args[0], args[1]]),
            _ => self.convert(op, result, args[0]),
        }
    }

    fn on_floats(&mut self, name: &str, inst: Inst, args: &[Value]) {
        let (ty, result) = (self.function.ty(inst), self.result(inst));
        let (flush, args) = (self.flush_for(ty), args.iter().map(|&arg| self.raw(arg).to_string()).collect::<Vec<_>>());
        put!(self, "{name}{flush}.f{} {result}, {}", ty.width(), args.join(", "));
    }

    pub(super) fn wide_product(&self, opcode: Opcode, [left, right]: [Value; 2]) -> Option<WideProduct> {
        let (function, number) = (self.function, self.module.as_i64(right)?);
        let factor = match opcode {
            Opcode::Mul => number,
            Opcode::Shl => 1i64.checked_shl(number.try_into().ok()?)?,
            _ => return None,
        };
        let extension = left.as_inst().filter(|&inst| matches!(function.opcode(inst), Opcode::SExt | Opcode::ZExt))?;
        let (narrow, is_signed) = (function.operand(extension, 0), function.opcode(extension) == Opcode::SExt);
        let fits = if is_signed { i32::try_from(factor).is_ok() } else { u32::try_from(factor).is_ok() };
        (fits && self.type_of(narrow) == Type::I32).then_some(WideProduct { narrow, is_signed, factor })
    }

    pub(super) fn multiply_wide(&mut self, result: Operand, WideProduct { narrow, is_signed, factor }: WideProduct) {
        let narrow = self.raw(narrow);
        put!(self, "mul.wide.{}32 {result}, {narrow}, {factor}", sign_letter(is_signed));
    }

    fn on_integers(&mut self, op: Op, result: Operand, [left, right]: [Value; 2]) {
        use Opcode::*;
        if let Some(product) = self.wide_product(op.opcode, [left, right]) {
            return self.multiply_wide(result, product);
        }
        if op.ty == Type::I1 && matches!(op.opcode, And | Or | Xor) {
            let [left, right] = [left, right].map(|side| self.raw(side));
            return put!(self, "{}.pred {result}, {left}, {right}", op.opcode.keyword());
        }
        let (name, needs_extension) = match op.opcode {
            Add => ("add.s", false),
            Sub => ("sub.s", false),
            Mul => ("mul.lo.s", false),
            And => ("and.b", false),
            Or if op.flags.contains(Flags::DISJOINT) && op.ty.width() >= 32 => ("add.s", false),
            Or => ("or.b", false),
            Xor => ("xor.b", false),
            Shl => ("shl.b", false),
            LShr => ("shr.u", true),
            AShr => ("shr.s", true),
            UDiv => ("div.u", true),
            SDiv => ("div.s", true),
            URem => ("rem.u", true),
            _ => ("rem.s", true),
        };
        let read = |this: &mut Self, value| match needs_extension || op.ty == Type::I1 {
            true => this.extended(value, name.ends_with('s')),
            false => this.raw(value),
        };
        let first = read(self, left);
        let second = if matches!(op.opcode, Shl | LShr | AShr) { self.shift_amount(right) } else { read(self, right) };
        self.in_word(result, |this, to| put!(this, "{name}{} {to}, {first}, {second}", register_bits(op.ty)));
    }

    fn shift_amount(&mut self, amount: Value) -> Operand {
        match self.extended(amount, false) {
            wide @ Operand::Reg(Class::Double, _) => {
                let narrow = self.fresh(Class::Word);
                put!(self, "cvt.u32.u64 {narrow}, {wide}");
                narrow
            }
            Operand::Number(number) => Operand::Number(number & 63),
            narrow => narrow,
        }
    }

    fn convert(&mut self, op: Op, result: Operand, value: Value) {
        use Opcode::*;
        let (from, to) = (self.type_of(value), op.ty);
        let (is_signed, flush) = (
            matches!(op.opcode, SExt | SIToFP | FPToSI),
            if from == Type::F32 { self.flush } else { self.flush_for(to) },
        );
        let letter = sign_letter(is_signed);
        let source = if from.is_float() || matches!(op.opcode, Trunc | BitCast | Low) && from != Type::I1 {
            self.operand(value)
        } else {
            self.extended(value, is_signed)
        };
        match op.opcode {
            FPExt | FPTrunc => {
                let rounding = if op.opcode == FPTrunc { ".rn" } else { "" };
                put!(self, "cvt{rounding}{flush}.f{}.f{} {result}, {source}", to.width(), from.width());
            }
            SIToFP | UIToFP => put!(self, "cvt.rn.f{}.{letter}{} {result}, {source}", to.width(), register_bits(from)),
            FPToSI | FPToUI => {
                self.in_word(result, |this, word| {
                    put!(this, "cvt.rzi{flush}.{letter}{}.f{} {word}, {source}", register_bits(to), from.width())
                });
            }
            _ => self.in_word(result, |this, word| {
                let [from, to] = [from, to].map(|ty| if Class::of(ty) == Class::Half { 16 } else { register_bits(ty) });
                if from == to {
                    this.copy(word, source)
                } else {
                    put!(this, "cvt.{letter}{to}.{letter}{from} {word}, {source}")
                }
            }),
        }
    }

    fn intrinsic(&mut self, inst: Inst, op: Op, args: &[Value]) {
        use Intrinsic::*;
        let (intrinsic, bits) = (Intrinsic::ALL[op.aux as usize], register_bits(op.ty));
        let is_rough = op.ty == Type::F32 && op.flags.contains(Flags::APPROXIMATE);
        let name = match intrinsic {
            Trap | UbsanTrap => return put!(self, "trap"),
            DebugTrap => return put!(self, "brkpt"),
            LifetimeStart | LifetimeEnd => return,
            FAbs => "abs",
            Sqrt if is_rough => "sqrt.approx",
            Sqrt => "sqrt.rn",
            Fma | FMulAdd => "fma.rn",
            MinNum | MinimumNum => "min",
            MaxNum | MaximumNum => "max",
            Sin => "sin.approx",
            Cos => "cos.approx",
            Exp2 => "ex2.approx",
            Log2 => "lg2.approx",
            _ => "",
        };
        if !name.is_empty() {
            return self.on_floats(name, inst, args);
        }
        let result = self.result(inst);
        let is_signed = matches!(intrinsic, Abs | SMax | SMin);
        let read =
            |&arg: &Value| if self.type_of(arg).is_float() { self.raw(arg) } else { self.extended(arg, is_signed) };
        let count = if matches!(intrinsic, Abs | Ctlz | Cttz) { 1 } else { args.len() };
        match (intrinsic, &args[..count].iter().map(read).collect::<Vec<_>>()[..]) {
            (ReadCycleCounter, _) => put!(self, "mov.u64 {result}, %clock64"),
            (CopySign, [magnitude, sign]) => put!(self, "copysign.f{bits} {result}, {sign}, {magnitude}"),
            (Abs, [value]) => put!(self, "abs.s{bits} {result}, {value}"),
            (SMax | SMin | UMax | UMin, [left, right]) => {
                put!(self, "{}.{}{bits} {result}, {left}, {right}", &intrinsic.keyword()[1..], sign_letter(is_signed));
            }
            (BitReverse, [value]) => put!(self, "brev.b{bits} {result}, {value}"),
            (Bswap, [value]) => put!(self, "prmt.b32 {result}, {value}, 0, 291"),
            (Fshl | Fshr, [high, low, amount]) => {
                put!(self, "shf.{}.wrap.b32 {result}, {low}, {high}, {amount}", &intrinsic.keyword()[3..])
            }
            (Ctpop | Ctlz | Cttz, &[mut value]) => {
                if intrinsic == Cttz {
                    let reversed = self.fresh(Class::of(op.ty));
                    put!(self, "brev.b{bits} {reversed}, {value}");
                    value = reversed;
                }
                let count = self.fresh(Class::Word);
                put!(self, "{}.b{bits} {count}, {value}", if intrinsic == Ctpop { "popc" } else { "clz" });
                put!(self, "cvt.u{bits}.u32 {result}, {count}");
            }
            (Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven, [value]) => {
                let towards = [(Floor, 'm'), (Ceil, 'p'), (Trunc, 'z')]
                    .into_iter()
                    .find(|mode| mode.0 == intrinsic)
                    .map_or('n', |mode| mode.1);
                let flush = self.flush_for(op.ty);
                put!(self, "cvt.r{towards}i{flush}.f{bits}.f{bits} {result}, {value}");
            }
            _ => self.refuse(format!("`llvm.{}`", intrinsic.keyword())),
        }
    }
}

//! The `complex` dialect. Its transcendental functions are the C library's, in double precision.

use super::*;
use Opcode::{FAdd, FDiv, FMul, FNeg, FSub};
use ir::FloatPredicate;

type Complex = [Value; 2];

impl Lowering<'_> {
    /// `a * b` plus or minus `c * d`.
    fn products(&mut self, [a, b]: Complex, join: Opcode, [c, d]: Complex) -> Value {
        let terms = [self.instruction(FMul, &[a, b]), self.instruction(FMul, &[c, d])];
        self.instruction(join, &terms)
    }

    fn multiply(&mut self, [a, b]: Complex, [c, d]: Complex) -> Complex {
        [self.products([a, c], FSub, [b, d]), self.products([b, c], FAdd, [a, d])]
    }

    /// Scales the divisor by its larger part first, so that its square does not overflow.
    fn divide(&mut self, [a, b]: Complex, divisor: Complex) -> Complex {
        let magnitudes = divisor.map(|part| self.intrinsic(Intrinsic::FAbs, &[part]));
        let (scale, zero) = (self.intrinsic(Intrinsic::MaxNum, &magnitudes), self.float_like(a, 0.0));
        let [c, d] = divisor.map(|part| self.instruction(FDiv, &[part, scale]));
        let (norm, is_zero) =
            (self.products([c, divisor[0]], FAdd, [d, divisor[1]]), self.b.fcmp(FloatPredicate::Oeq, scale, zero));
        [(self.products([a, c], FAdd, [b, d]), a), (self.products([b, c], FSub, [a, d]), b)].map(|(part, unscaled)| {
            let [usual, by_zero] =
                [[part, norm], [unscaled, divisor[0]]].map(|operands| self.instruction(FDiv, &operands));
            self.b.select(is_zero, by_zero, usual)
        })
    }

    /// Uses the names that end in `f64`, as programs have functions of their own called `csin` or `clog`.
    fn complex_libm(&mut self, name: &str, parts: &[Value]) -> Complex {
        let (ty, args): (_, Parts) =
            (self.b.type_of(parts[0]), parts.iter().map(|&part| self.resize_float(part, Type::F64)).collect());
        let result = self.call(&["c", name, "f64"].concat(), self.b.module.make_tuple(&[Type::F64; 2]), &args);
        [0, 1].map(|position| self.b.extract_value(result, position)).map(|part| self.resize_float(part, ty))
    }

    pub(super) fn complex(&mut self, op: OpRef) -> Result<Parts> {
        let (name, args) = (op.mnemonic(), self.all(op.operands()));
        match (name, &args[..]) {
            ("constant", _) => {
                return op
                    .attr("value")
                    .iter()
                    .flat_map(|parts| parts.items())
                    .map(|&part| self.constant(op, part))
                    .collect();
            }
            ("create", _) => return Ok(args),
            ("bitcast", _) => {
                let whole = self.pack(op.operand_type(0), &args);
                let slot = self.spill(whole);
                let reread = self.b.load(self.ty(op.result_type()), slot, Align::ONE);
                return Ok(self.unpack(op.result_type(), reread));
            }
            (_, [first, ..]) if self.b.type_of(*first).is_float() && self.b.type_of(*first).width() <= 64 => {}
            _ => return not_lowered(op),
        }
        let (left @ [a, b], right) = ([args[0], args[1]], [args[args.len() - 2], args[args.len() - 1]]);
        let [zero, one] = [0.0, 1.0].map(|value| self.float_like(a, value));
        let result: Complex = match name {
            "re" | "im" => return Ok(smallvec![if name == "re" { a } else { b }]),
            "abs" => return Ok(smallvec![self.libm("hypot", &left)]),
            "angle" => return Ok(smallvec![self.libm("atan2", &[b, a])]),
            "eq" | "neq" => {
                let [real, imaginary] = [0, 1].map(|part| self.b.fcmp(FloatPredicate::Oeq, left[part], right[part]));
                let is_equal = self.b.and(real, imaginary);
                return Ok(smallvec![if name == "eq" { is_equal } else { self.b.not(is_equal) }]);
            }
            "add" | "sub" => {
                [0, 1].map(|part| self.instruction(if name == "add" { FAdd } else { FSub }, &[left[part], right[part]]))
            }
            "neg" => left.map(|part| self.instruction(FNeg, &[part])),
            "conj" => [a, self.instruction(FNeg, &[b])],
            "mul" => self.multiply(left, right),
            "div" => self.divide(left, right),
            "sign" => {
                let length = self.libm("hypot", &left);
                let is_zero = self.b.fcmp(FloatPredicate::Oeq, length, zero);
                let length = self.b.select(is_zero, one, length);
                left.map(|part| self.instruction(FDiv, &[part, length]))
            }
            "rsqrt" => {
                let root = self.complex_libm("sqrt", &left);
                self.divide([one, zero], root)
            }
            "expm1" => {
                // e^a cos b - 1 = expm1(a) cos b - 2 sin^2(b / 2), which keeps the digits of a small result.
                let (half, two) = (self.float_like(a, 0.5), self.float_like(a, 2.0));
                let half_angle = self.instruction(FMul, &[b, half]);
                let [growth, cosine, sine] =
                    [("expm1", a), ("cos", b), ("sin", half_angle)].map(|(name, value)| self.libm(name, &[value]));
                let twice = self.instruction(FMul, &[sine, two]);
                [self.products([growth, cosine], FSub, [twice, sine]), self.complex_libm("exp", &left)[1]]
            }
            "log1p" => {
                let wide = left.map(|part| self.resize_float(part, Type::F64));
                let operands = [wide[0], self.float_like(wide[0], 1.0)];
                let shifted = self.instruction(FAdd, &operands);
                self.complex_libm("log", &[shifted, wide[1]]).map(|part| self.resize_float(part, self.b.type_of(a)))
            }
            "powi" => {
                let exponent = self.b.cast(Opcode::SIToFP, args[2], self.b.type_of(a));
                self.complex_libm("pow", &[a, b, exponent, zero])
            }
            "atan2" => {
                // -i log((x + iy) / sqrt(x^2 + y^2)), with y on the left.
                let (squares, turned) = (
                    [left, right].map(|each| self.multiply(each, each)),
                    [self.instruction(FSub, &[right[0], b]), self.instruction(FAdd, &[right[1], a])],
                );
                let total = [0, 1].map(|part| self.instruction(FAdd, &[squares[0][part], squares[1][part]]));
                let root = self.complex_libm("sqrt", &total);
                let ratio = self.divide(turned, root);
                let [real, imaginary] = self.complex_libm("log", &ratio);
                [imaginary, self.instruction(FNeg, &[real])]
            }
            _ => self.complex_libm(name, &args),
        };
        Ok(result.into())
    }
}

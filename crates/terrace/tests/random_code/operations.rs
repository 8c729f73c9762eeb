//! The operations of the random functions.

use crate::generator::*;
use crate::types::*;

const POINTER: Ty = Ty { element: Element::Pointer, lanes: None };

impl Generator {
    pub fn operation(&mut self) {
        match self.rng.u32(..if self.lanes.is_some() { 36 } else { 23 }) {
            0..5 => self.integer_arithmetic(),
            5..9 => self.integer_intrinsic(),
            9 | 10 => self.float_arithmetic(),
            11 | 12 => self.float_intrinsic(),
            13 | 14 => {
                let ty = self.any_type();
                let text = self.comparison(ty);
                self.define(ty.mask(), text);
            }
            15 | 16 => {
                let ty = self.any_type();
                let test = if self.one_in(4) { BIT } else { ty.mask() };
                let [condition, then, otherwise] = [test, ty, ty].map(|ty| self.operand(ty));
                self.define(ty, format!("select {test} {condition}, {ty} {then}, {ty} {otherwise}"));
            }
            17..22 => self.cast(),
            22 => self.bitcast(),
            23..30 => self.shuffle(),
            30 | 31 => self.lane_access(),
            32 | 33 => self.reduction(),
            _ => self.masked_access(),
        }
    }

    pub fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn typed(&mut self, ty: Ty) -> (Ty, String) {
        (ty, self.operand(ty))
    }

    pub fn comparison(&mut self, ty: Ty) -> String {
        let (kind, predicates) = match ty.element {
            Element::Float(_) => ("fcmp", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"),
            _ => ("icmp", "eq ne ugt uge ult ule sgt sge slt sle"),
        };
        format!("{kind} {} {ty} {}, {}", self.word(predicates), self.unknown(ty), self.operand(ty))
    }

    /// A constant, a splat or a vector, less than the width.
    fn shift_amount(&mut self, ty: Ty) -> String {
        let width = ty.element.bits();
        let most = ty.scalar().splat((1 << width.ilog2()) - 1);
        match self.rng.u32(..5) {
            0 | 1 => ty.splat(self.rng.u32(..width)),
            2 => ty.of_lanes(|_| self.rng.u32(..width).to_string()),
            3 if let Some(lanes) = ty.lanes => {
                let (scalar, amount) = self.typed(ty.scalar());
                let amount = self.emit(format!("and {scalar} {amount}, {most}"));
                let first = self.emit(format!("insertelement {ty} poison, {scalar} {amount}, i32 0"));
                self.emit(format!("shufflevector {ty} {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
            }
            _ => {
                let amount = self.unknown(ty);
                self.emit(format!("and {ty} {amount}, {}", ty.splat(most)))
            }
        }
    }

    /// Neither 0 nor -1.
    fn divisor(&mut self, ty: Ty) -> String {
        let bits = ty.element.bits().min(64) - 1;
        let constant = |rng: &mut fastrand::Rng| {
            let limit = (1i64 << rng.u32(1..=bits).min(62)) - 1;
            let size = if rng.u32(..4) == 0 { (limit + 1) / 2 } else { rng.i64(1..=limit) };
            (if size > 1 && rng.u32(..3) == 0 { -size } else { size }).to_string()
        };
        match self.rng.u32(..4) {
            0 | 1 => ty.splat(constant(&mut self.rng)),
            2 => ty.of_lanes(|_| constant(&mut self.rng)),
            _ => {
                let value = self.operand(ty);
                let next = self.emit(format!("add {ty} {value}, {}", ty.splat(1)));
                let is_bad = self.emit(format!("icmp ule {ty} {next}, {}", ty.splat(1)));
                self.emit(format!("select {} {is_bad}, {ty} {}, {ty} {value}", ty.mask(), ty.splat(1)))
            }
        }
    }

    fn integer_arithmetic(&mut self) {
        let ty = if self.one_in(8) { self.int_type().mask() } else { self.int_type() };
        let left = self.operand(ty);
        let (name, right) = match self.rng.u32(..10) {
            0..3 => (self.word("shl lshr ashr"), self.shift_amount(ty)),
            3 | 4 if ty.element.bits() > 1 => (self.word("udiv sdiv urem srem"), self.divisor(ty)),
            _ => (self.word("add sub mul mul and or xor"), self.operand(ty)),
        };
        self.define(ty, format!("{name} {ty} {left}, {right}"));
    }

    fn integer_intrinsic(&mut self) {
        let ty = self.int_type();
        let first = (ty, self.unknown(ty));
        let (name, rest) = match self.rng.u32(..12) {
            0 => (self.word("ctpop bitreverse"), vec![]),
            1 if ty.element.bits().is_multiple_of(16) => ("bswap", vec![]),
            2 | 3 => (self.word("abs ctlz cttz"), vec![(BIT, "false".into())]),
            4 => (self.word("fshl fshr"), vec![self.typed(ty), self.typed(ty)]),
            5 => (self.word("fshl fshr"), vec![first.clone(), self.typed(ty)]),
            6 => (self.word("sshl.sat ushl.sat"), vec![(ty, self.shift_amount(ty))]),
            7 => {
                let (name, result) = (self.word("scmp ucmp"), ty.with(Element::Int(self.pick(&[2, 8, 32]))));
                let args = [first, self.typed(ty)];
                let text = self.intrinsic(name, &[result, ty], result, &args);
                return self.define(result, text);
            }
            8 => {
                let name = format!("{}.with.overflow", self.word("sadd uadd ssub usub smul umul"));
                let (pair, args) = (format!("{{{ty}, {}}}", ty.mask()), [first, self.typed(ty)]);
                let text = self.intrinsic(&name, &[ty], &pair, &args);
                let both = self.emit(text);
                self.define(ty, format!("extractvalue {pair} {both}, 0"));
                return self.define(ty.mask(), format!("extractvalue {pair} {both}, 1"));
            }
            _ => (self.word("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat"), vec![self.typed(ty)]),
        };
        let text = self.intrinsic(name, &[ty], ty, &[vec![first], rest].concat());
        self.define(ty, text);
    }

    /// A value in which any NaN has known bits.
    fn settled(&mut self, ty: Ty) -> (Ty, String) {
        let value = self.operand(ty);
        let Element::Float(format) = ty.element else { return (ty, value) };
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        // By way of integers, since a compiler may put any NaN in the place of another.
        let int = ty.with(Element::Int(format.bits));
        let bits = self.emit(format!("bitcast {ty} {value} to {int}"));
        let nan = self.emit(format!("bitcast {ty} {} to {int}", ty.splat(format.quiet_nan())));
        let bits = self.emit(format!("select {} {is_nan}, {int} {nan}, {int} {bits}", ty.mask()));
        (ty, self.emit(format!("bitcast {int} {bits} to {ty}")))
    }

    fn float_arithmetic(&mut self) {
        let ty = self.float_type();
        let text = match self.word("fadd fadd fsub fsub fmul fmul fdiv frem fneg") {
            "fneg" => format!("fneg {ty} {}", self.operand(ty)),
            name => format!("{name} {ty} {}, {}", self.operand(ty), self.operand(ty)),
        };
        self.define(ty, text);
    }

    fn float_intrinsic(&mut self) {
        let ty = self.float_type();
        let is_common = [SINGLE, DOUBLE].contains(&ty.element);
        let (name, args) = match self.rng.u32(..9) {
            0 => ("copysign", vec![self.typed(ty), self.settled(ty)]),
            1 if is_common => ("sqrt", vec![self.typed(ty)]),
            2 if ty.suffix().contains("bf") => ("fabs", vec![self.typed(ty)]),
            2 => ("fma", vec![self.typed(ty), self.typed(ty), self.typed(ty)]),
            3 => (self.word("minimum maximum minimumnum maximumnum"), vec![self.typed(ty), self.typed(ty)]),
            4 => {
                let (name, args) = (self.word("minnum maxnum"), [self.settled(ty), self.settled(ty)]);
                let text = self.intrinsic(name, &[ty], ty, &args);
                let either_zero = self.emit(text);
                return self.define(ty, format!("fadd {ty} {either_zero}, zeroinitializer"));
            }
            5 => {
                let args = [self.settled(ty), (INDEX, self.rng.u32(..1024).to_string())];
                let text = self.intrinsic("is.fpclass", &[ty], ty.mask(), &args);
                return self.define(ty.mask(), text);
            }
            _ => (self.word("fabs floor ceil trunc rint nearbyint round roundeven"), vec![self.typed(ty)]),
        };
        let text = self.intrinsic(name, &[ty], ty, &args);
        self.define(ty, text);
    }

    fn cast(&mut self) {
        let (from, to) = (self.any_type(), self.any_type());
        let (value, order) = (self.unknown(from), to.element.bits().cmp(&from.element.bits()));
        let name = match (from.element, to.element) {
            (Element::Int(_), Element::Int(_)) if order.is_lt() => "trunc",
            (Element::Int(_), Element::Int(_)) if order.is_gt() => self.word("zext sext"),
            (Element::Float(_), Element::Float(_)) if order.is_lt() => "fptrunc",
            (Element::Float(_), Element::Float(_)) if order.is_gt() => "fpext",
            (Element::Int(_), Element::Float(_)) => self.word("sitofp uitofp"),
            (Element::Int(_), Element::Pointer) => "inttoptr",
            (Element::Pointer, Element::Int(_)) => "ptrtoint",
            (Element::Pointer, _) => {
                let (stride, index) = (self.word("i8 i32 i64 {i8,i8,i8}"), self.int_type());
                let offset = self.operand(index);
                return self.define(from, format!("getelementptr {stride}, {from} {value}, {index} {offset}"));
            }
            (Element::Float(_), Element::Int(..=128)) => {
                let name = self.word("fptosi fptoui");
                if !self.one_in(3) {
                    return self.define_last(to, format!("{name} {from} {value} to {to}"));
                }
                let text = self.intrinsic(&format!("{name}.sat"), &[to, from], to, &[(from, value)]);
                return self.define(to, text);
            }
            _ => return self.define(from, format!("freeze {from} {value}")),
        };
        self.define(to, format!("{name} {from} {value} to {to}"));
    }

    fn bitcast(&mut self) {
        let from = self.any_type();
        let (element, bits) = (Element::Int(self.pick(&[1, 8, 16, 32, 64])), from.bits());
        let to = match bits / element.bits() {
            lanes @ ..=64 if bits.is_multiple_of(element.bits()) && self.rng.bool() => {
                Ty { element, lanes: Some(lanes) }
            }
            _ => Ty { element: Element::Int(bits), lanes: None },
        };
        if from.element == Element::Pointer || bits > 1024 {
            return;
        }
        let (from, to) =
            if matches!(from.element, Element::Int(_)) && self.rng.bool() { (to, from) } else { (from, to) };
        let (_, value) = self.settled(from);
        self.define(to, format!("bitcast {from} {value} to {to}"));
    }

    /// Mostly the regular patterns that instructions have, on groups of lanes.
    fn shuffle(&mut self) {
        let to = self.any_type();
        let from = if self.one_in(3) { Ty { lanes: Some(random_lanes(&mut self.rng)), ..to } } else { to };
        let (count, kind, has_poison) = (from.count(), self.rng.u32(..12), self.one_in(5));
        let (group, start) = (self.pick(&[1, 1, 1, 2, 4]), self.rng.u32(..2 * count));
        let (units, block) = (count.div_ceil(group), (128 / from.element.bits() / group).max(1));
        let sources = self.pick(&[1, 2, 2]);
        let noise: Vec<u32> = (0..64).map(|_| self.rng.u32(..1 << 16)).collect();
        let unit = |index: u32| match kind {
            0 => start,
            1 => 0,
            2 => index + start,
            3 => index + start / to.count() * to.count(),
            4 => index + noise[index as usize] % 2 * units,
            5 => index / 2 + index % 2 * units + start % 2 * units / 2,
            6 => index / block * block + index % block / 2 + index % 2 * units + start % 2 * block / 2,
            7 => index * (2 + noise[0] % 3) + start % 2,
            8 => 64 * units - 1 - index,
            9 => {
                index / block * block
                    + noise[(index % block) as usize] % block
                    + noise[(index % block) as usize] / 64 % 2 * units
            }
            _ => noise[index as usize],
        };
        let lane = |index: u32| match has_poison && noise[63 - index as usize].is_multiple_of(3) {
            true => "poison".into(),
            false => ((unit(index / group) * group + index % group) % (sources * count)).to_string(),
        };
        let mask = to.with(INDEX.element);
        let text = format!(
            "shufflevector {from} {}, {from} {}, {mask} {}",
            self.unknown(from),
            self.operand(from),
            mask.of_lanes(lane)
        );
        if has_poison { self.define_last(to, text) } else { self.define(to, text) }
    }

    fn lane_access(&mut self) {
        let ty = self.any_type();
        let (vector, mut index) = (self.operand(ty), self.rng.u32(..ty.count()).to_string());
        if self.one_in(3) {
            let any = self.unknown(INDEX);
            index = self.emit(format!("urem i32 {any}, {}", ty.count()));
        }
        if self.rng.bool() {
            return self.define(ty.scalar(), format!("extractelement {ty} {vector}, i32 {index}"));
        }
        let lane = self.operand(ty.scalar());
        self.define(ty, format!("insertelement {ty} {vector}, {} {lane}, i32 {index}", ty.scalar()));
    }

    fn reduction(&mut self) {
        let ty = self.any_type();
        let name = match ty.element {
            Element::Int(_) => self.word("add add mul and or xor smin smax umin umax"),
            Element::Float(_) => self.word("fadd fmul fminimum fmaximum"),
            Element::Pointer => return,
        };
        let start = matches!(name, "fadd" | "fmul").then(|| self.typed(ty.scalar()));
        let args: Vec<_> = start.into_iter().chain([(ty, self.unknown(ty))]).collect();
        let text = self.intrinsic(&format!("vector.reduce.{name}"), &[ty], ty.scalar(), &args);
        self.define(ty.scalar(), text);
    }

    fn masked_access(&mut self) {
        let ty = self.any_type();
        if ty.element.bits() < 8 || !ty.element.bits().is_power_of_two() {
            return;
        }
        let (values, mask, is_load) = (self.typed(ty), self.typed(ty.mask()), self.rng.bool());
        let mut address = (POINTER, if is_load { self.variable(ty) } else { self.output(ty, "a masked store") });
        let kind = self.rng.usize(..3);
        if kind == 1 {
            let index = ty.with(Element::Int(self.pick(&[32, 64])));
            let any = self.operand(index);
            let lanes = self.emit(format!("and {index} {any}, {}", index.splat((1 << ty.count().ilog2()) - 1)));
            let pointers = self.emit(format!("getelementptr {}, ptr {}, {index} {lanes}", ty.scalar(), address.1));
            address = (ty.with(Element::Pointer), pointers);
        }
        let overloads = &[ty, address.0][..if kind == 2 { 1 } else { 2 }];
        if is_load {
            let name = ["masked.load", "masked.gather", "masked.expandload"][kind];
            let text = self.intrinsic(name, overloads, ty, &[address, mask, values]);
            return self.define(ty, text);
        }
        let name = ["masked.store", "masked.scatter", "masked.compressstore"][kind];
        let text = self.intrinsic(name, overloads, "void", &[values, address, mask]);
        self.line(text);
    }
}

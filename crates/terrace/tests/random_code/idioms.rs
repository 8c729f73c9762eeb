//! Runs of operations that a code generator looks for, and that chance alone would seldom put together.

use crate::generator::*;
use crate::types::*;

impl Generator {
    pub fn idiom(&mut self) {
        match self.rng.u32(..9) {
            0..3 => self.widened_arithmetic(),
            3 | 4 => self.masked_arithmetic(),
            5 => self.combined_masks(),
            6 => self.chosen_float(),
            7 => self.negated_product(),
            _ => self.nested_logic(),
        }
    }

    /// Extends, computes, perhaps shifts and clamps, and truncates.
    fn widened_arithmetic(&mut self) {
        let (bits, ratio) = self.pick(&[(8, 2), (8, 4), (16, 2), (16, 2), (32, 2)]);
        let [narrow, wide] = [bits, bits * ratio].map(|bits| Ty { element: Element::Int(bits), lanes: self.lanes });
        let extension = self.word("zext sext");
        let [left, right] = [(); 2].map(|()| {
            if ratio == 2 && self.one_in(4) {
                let (whole, half) = (self.operand(wide), wide.splat(bits));
                let raised = self.emit(format!("shl {wide} {whole}, {half}"));
                return self.emit(match extension {
                    "sext" => format!("ashr {wide} {raised}, {half}"),
                    _ => format!("and {wide} {whole}, {}", wide.splat((1u64 << bits) - 1)),
                });
            }
            let (extension, value) = (if self.one_in(8) { "zext" } else { extension }, self.operand(narrow));
            self.emit(format!("{extension} {narrow} {value} to {wide}"))
        });
        let mut value = match self.word("mul mul add sub sdiv") {
            "sdiv" => format!("sdiv {wide} {left}, {}", wide.splat(self.rng.u32(1..300))),
            name => format!("{name} {wide} {left}, {right}"),
        };
        if self.one_in(4) {
            return self.define(wide, value);
        }
        value = self.emit(value);
        if self.rng.bool() {
            let (rounded, amount) = (self.rng.u32(..2), self.pick(&[1, bits, bits - 1]));
            value = self.emit(format!("add {wide} {value}, {}", wide.splat(rounded)));
            let shift = self.word("lshr ashr");
            value = self.emit(format!("{shift} {wide} {value}, {}", wide.splat(amount)));
        }
        let (mut flags, least) = ("", self.pick(&[0, -1i64 << (bits - 1)]));
        if self.rng.bool() {
            for (name, bound) in [("smax", least), ("smin", least + (1 << bits) - 1)] {
                let text = self.intrinsic(name, &[wide], wide, &[(wide, value), (wide, wide.splat(bound))]);
                value = self.emit(text);
            }
            flags = self.pick(&["", if least == 0 { "nuw" } else { "nsw" }]);
        }
        self.define(narrow, format!("trunc {flags} {wide} {value} to {narrow}"));
    }

    fn masked_arithmetic(&mut self) {
        let (ty, name) = if self.rng.bool() {
            (self.int_type(), self.word("add sub mul"))
        } else {
            (self.float_type(), self.word("fadd fsub fmul fdiv"))
        };
        let (test, left, right) = (self.comparison(ty), self.unknown(ty), self.operand(ty));
        let test = if self.one_in(3) { self.unknown(ty.mask()) } else { self.emit(test) };
        let other = if self.rng.bool() { left.clone() } else { self.constant(ty) };
        let mut sides = [self.emit(format!("{name} {ty} {left}, {right}")), other];
        self.rng.shuffle(&mut sides);
        self.define(ty, format!("select {} {test}, {ty} {}, {ty} {}", ty.mask(), sides[0], sides[1]));
    }

    fn combined_masks(&mut self) {
        let (ty, name) = (self.int_type(), self.word("and or xor"));
        let (mask, number) = (ty.mask(), INDEX.with(Element::Int(ty.count())));
        let [left, right] = [self.unknown(mask), if self.one_in(3) { mask.splat(true) } else { self.unknown(mask) }];
        let both = self.emit(format!("{name} {mask} {left}, {right}"));
        let bits = self.emit(format!("bitcast {mask} {both} to {number}"));
        self.define(INDEX.with(Element::Int(65)), format!("zext {number} {bits} to i65"));
        let [then, otherwise] = [self.operand(ty), self.operand(ty)];
        self.define(ty, format!("select {mask} {both}, {ty} {then}, {ty} {otherwise}"));
    }

    fn nested_logic(&mut self) {
        let ty = self.int_type();
        let mut value = self.unknown(ty);
        for _ in 0..3 {
            let mut sides = [value, if self.one_in(4) { ty.splat(-1) } else { self.operand(ty) }];
            self.rng.shuffle(&mut sides);
            let name = self.word("and or xor");
            value = self.emit(format!("{name} {ty} {}, {}", sides[0], sides[1]));
        }
        self.define(ty, format!("freeze {ty} {value}"));
    }

    fn chosen_float(&mut self) {
        let (ty, predicate) = (self.float_type(), self.word("olt ogt ole oge ult ugt ule uge"));
        let mut sides = [self.unknown(ty), self.operand(ty)];
        let test = self.emit(format!("fcmp {predicate} {ty} {}, {}", sides[0], sides[1]));
        self.rng.shuffle(&mut sides);
        self.define(ty, format!("select {} {test}, {ty} {}, {ty} {}", ty.mask(), sides[0], sides[1]));
    }

    fn negated_product(&mut self) {
        let ty = Ty { element: self.pick(&[SINGLE, DOUBLE]), lanes: self.lanes };
        let args = [(); 3].map(|()| {
            let value = self.operand(ty);
            (ty, if self.rng.bool() { value } else { self.emit(format!("fneg {ty} {value}")) })
        });
        let text = self.intrinsic("fma", &[ty], ty, &args);
        self.define(ty, text);
    }
}

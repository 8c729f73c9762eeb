//! The `affine` dialect.

use super::threads::Work;
use super::*;
use mlir::dialects::{affine::parallel_bounds, arith::RMW_KIND};
use mlir::{AffineExpr, AffineMap, AffineOp, AttrKind};

impl Lowering<'_> {
    fn expr(&mut self, expr: &AffineExpr, dims: usize, inputs: &[Value]) -> Value {
        match expr {
            AffineExpr::Dim(dim) => inputs[*dim],
            AffineExpr::Symbol(symbol) => inputs[dims + symbol],
            AffineExpr::Constant(value) => self.index(*value),
            AffineExpr::Binary(op, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.expr(side, dims, inputs));
                match op {
                    AffineOp::Add => self.b.add(left, right),
                    AffineOp::Mul => self.b.binary_with(Opcode::Mul, Flags::NSW, left, right),
                    AffineOp::FloorDiv => self.rounded_division(left, right, false),
                    AffineOp::CeilDiv => self.rounded_division(left, right, true),
                    AffineOp::Mod => self.modulo(left, right),
                }
            }
        }
    }

    /// The divisor is positive.
    fn modulo(&mut self, left: Value, right: Value) -> Value {
        let remainder = self.b.binary(Opcode::SRem, left, right);
        let (is_negative, raised) = (self.b.icmp_int(IntPredicate::Slt, remainder, 0), self.b.add(remainder, right));
        self.b.select(is_negative, raised, remainder)
    }

    pub(super) fn apply(&mut self, map: &AffineMap, operands: &[mlir::Value]) -> Vec<Value> {
        let inputs = self.all(operands);
        map.results.iter().map(|expr| self.expr(expr, map.dims, &inputs)).collect()
    }

    fn extreme(&mut self, kind: &str, values: &[Value]) -> Value {
        values[1..].iter().fold(values[0], |extreme, &value| self.combine(kind, extreme, value))
    }

    pub(super) fn affine(&mut self, op: OpRef) -> Result<Parts> {
        match op.mnemonic() {
            name @ ("apply" | "min" | "max") => {
                let results = self.apply(op.map("map"), op.operands());
                Ok(smallvec![self.extreme(if name == "min" { "minsi" } else { "maxsi" }, &results)])
            }
            "for" => {
                let [lower, upper] = [("lowerBoundMap", "lower", "maxsi"), ("upperBoundMap", "upper", "minsi")].map(
                    |(map, operands, kind)| {
                        let bounds = self.apply(op.map(map), op.group(operands));
                        self.extreme(kind, &bounds)
                    },
                );
                self.for_loop(op, &[[lower, upper, self.index(op.int("step"))]])
            }
            "if" => {
                let Some(AttrKind::Set(map, equalities)) = op.attr("condition").map(mlir::Attr::kind) else {
                    return not_lowered(op);
                };
                let mut holds = self.b.module.int(Type::I1, 1);
                for (value, &is_equality) in self.apply(map, op.operands()).into_iter().zip(equalities) {
                    let own = self.b.icmp_int(if is_equality { IntPredicate::Eq } else { IntPredicate::Sge }, value, 0);
                    holds = self.b.and(holds, own);
                }
                self.if_else(op, holds)
            }
            "parallel" => self.parallel(op),
            "load" | "store" | "vector_load" | "vector_store" | "prefetch" => {
                let indices = self.apply(op.map("map"), op.group("indices"));
                self.access(op, &indices)
            }
            "linearize_index" => {
                let (indices, basis) = (self.all(op.group("indices")), self.mixed(op.mixed("basis", "static_basis")));
                let step = |total, (&index, &size)| {
                    let scaled = self.b.mul(total, size);
                    self.b.add(scaled, index)
                };
                Ok(smallvec![indices[1..].iter().zip(&basis[basis.len() + 1 - indices.len()..]).fold(indices[0], step)])
            }
            "delinearize_index" => {
                let (mut rest, mut indices) = (self.get(op, "linear"), Parts::new());
                for size in self.mixed(op.mixed("basis", "static_basis")).into_iter().rev().take(op.results().len() - 1)
                {
                    indices.push(self.modulo(rest, size));
                    rest = self.rounded_division(rest, size, false);
                }
                Ok(indices.into_iter().chain([rest]).rev().collect())
            }
            _ => not_lowered(op),
        }
    }

    fn parallel(&mut self, op: OpRef) -> Result<Parts> {
        let [lower, upper] = [(false, "maxsi"), (true, "minsi")].map(|(is_upper, kind)| {
            let (map, operands, sizes) = parallel_bounds(op, is_upper);
            let mut bounds = &self.apply(map, operands)[..];
            sizes
                .into_iter()
                .map(|size| self.extreme(kind, bounds.split_off(..size as usize).unwrap_or_default()))
                .collect::<Vec<_>>()
        });
        let ranges: Vec<_> = op
            .ints("steps")
            .into_iter()
            .enumerate()
            .map(|(dim, step)| [lower[dim], upper[dim], self.index(step)])
            .collect();
        let kinds: Vec<&str> = op
            .attr("reductions")
            .iter()
            .flat_map(|kinds| kinds.items())
            .filter_map(|&kind| RMW_KIND.keyword(kind))
            .collect();
        if !op.result_types().iter().all(|ty| ty.element().is_number() && !ty.is_memref()) {
            return not_lowered(op);
        }
        let inits = kinds.iter().zip(op.result_types()).map(|(kind, ty)| self.neutral(kind, self.ty(ty))).collect();
        let combine = |this: &mut Self, totals: &[Value], values: &[Value]| {
            Ok(kinds
                .iter()
                .zip(totals)
                .zip(values)
                .map(|((kind, &total), &value)| this.combine(kind, total, value))
                .collect())
        };
        self.parallel_loops(
            op,
            &ranges,
            inits,
            Work { body: &|this, counters| this.run(op, 0, counters), combine: &combine },
        )
    }
}

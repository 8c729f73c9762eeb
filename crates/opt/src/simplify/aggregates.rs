//! Fields and lanes: what is taken out of a value that was just put together.

use super::Rewriter;
use crate::lower_hints::certain_answer;
use terrace_analysis::{Facts, Range};
use terrace_ir::*;

/// How many insertions are searched for the one that set a field or lane.
const MAX_CHAIN: usize = 32;

impl Rewriter<'_> {
    #[inline]
    pub(super) fn simplify_parts(&mut self, inst: Inst) -> Option<Value> {
        match self.function.opcode(inst) {
            Opcode::ExtractValue => self.extract_field(inst),
            Opcode::InsertValue => self.reassembled(inst),
            Opcode::ExtractElement => self.extract_lane(inst),
            Opcode::InsertElement => {
                let [vector, lane, index] = self.function.operand_array(inst);
                let source = self.function.defined_by(lane, Opcode::ExtractElement)?;
                (self.function.operand_array(source) == [vector, index]).then_some(vector)
            }
            Opcode::ShuffleVector => {
                let ([left, _, mask], ty) = (self.function.operand_array(inst), self.function.ty(inst));
                let stays = |lane: u64| {
                    self.module
                        .element(mask, lane)
                        .is_some_and(|index| self.module.as_u64(index).is_none_or(|index| index == lane))
                };
                (self.ty(left) == ty && !ty.is_scalable() && (0..ty.lanes().into()).all(stays)).then_some(left)
            }
            Opcode::Intrinsic => match self.function.intrinsic(inst)? {
                Intrinsic::IsConstant | Intrinsic::ObjectSize => certain_answer(self.module, self.function, inst),
                intrinsic @ (Intrinsic::Ctlz | Intrinsic::Cttz) => {
                    let [value, is_strict] = self.function.operand_array(inst);
                    let ty = self.ty(value);
                    (is_strict == Value::FALSE && !self.facts(value).range.contains(0))
                        .then(|| self.builder().intrinsic(intrinsic, ty, &[value, Value::TRUE]))
                }
                intrinsic => self.unchecked(inst, intrinsic.checked_operation()?),
            },
            _ => None,
        }
    }

    /// The field at `path`, if an insertion or a constant shows it.
    pub(super) fn inserted_field(&self, mut aggregate: Value, path: &[Value], ty: Type) -> Option<Value> {
        for _ in 0..MAX_CHAIN {
            let Some(insert) = self.function.defined_by(aggregate, Opcode::InsertValue) else { break };
            let other = &self.function.raw_operands(insert)[2..];
            if other.iter().zip(path).all(|(a, b)| a == b) {
                return (other.len() == path.len()).then(|| self.function.operand(insert, 1));
            }
            aggregate = self.function.operand(insert, 0);
        }
        aggregate.is_constant().then(|| {
            fold::instruction(self.module, Op::new(Opcode::ExtractValue, ty), &[&[aggregate], path].concat())
        })?
    }

    fn extract_field(&mut self, extract: Inst) -> Option<Value> {
        let (operands, ty) = (self.function.operands(extract).collect::<Operands>(), self.function.ty(extract));
        if let Some(field) = self.inserted_field(operands[0], &operands[1..], ty) {
            return Some(field);
        }
        let source = operands[0].as_inst()?;
        if self.function.opcode(source) == Opcode::InsertValue && self.function.operand(source, 2) != operands[1] {
            let (op, inner) = (self.function.op(extract), self.function.operand(source, 0));
            return Some(self.builder().build(op, &[&[inner], &operands[1..]].concat()));
        }
        if self.function.opcode(source) == Opcode::Select {
            let [condition, then, otherwise] = self.function.operand_array(source);
            let [then, otherwise] = [then, otherwise].map(|arm| self.inserted_field(arm, &operands[1..], ty));
            return then.zip(otherwise).map(|(then, otherwise)| self.builder().select(condition, then, otherwise));
        }
        let (opcode, signed) =
            self.function.intrinsic(source)?.checked_operation().filter(|_| self.function.use_count(source) == 1)?;
        let [left, right] = self.function.operand_array(source);
        if self.module.is_zero(operands[1]) {
            return Some(self.builder().binary(opcode, left, right));
        }
        (opcode == Opcode::Sub && !signed).then(|| self.builder().icmp(IntPredicate::Ult, left, right))
    }

    /// The aggregate whose fields a chain of insertions puts back, each in its place.
    fn reassembled(&self, insert: Inst) -> Option<Value> {
        let (function, ty) = (&*self.function, self.function.ty(insert));
        let count = Some(self.module.element_count(ty)).filter(|&count| count <= 4)?;
        let source_of = |index: u64| {
            let path = [self.module.int(Type::I32, index as i64)];
            let extract = function.defined_by(
                self.inserted_field(insert.into(), &path, self.module.element_type(ty, index)?)?,
                Opcode::ExtractValue,
            )?;
            (function.raw_operands(extract)[1..] == path).then(|| function.operand(extract, 0))
        };
        source_of(0).filter(|&source| self.ty(source) == ty && (1..count).all(|index| source_of(index) == Some(source)))
    }

    fn extract_lane(&mut self, extract: Inst) -> Option<Value> {
        let (module, [start, index]) = (self.module, self.function.operand_array(extract));
        let (mut vector, mut lane) =
            (start, module.as_u64(index).filter(|&lane| lane < self.ty(start).lanes().into())?);
        for _ in 0..MAX_CHAIN {
            let Some(inst) = vector.as_inst().filter(|_| !self.ty(vector).is_scalable()) else { break };
            match self.function.opcode(inst) {
                Opcode::InsertElement => match module.as_u64(self.function.operand(inst, 2)) {
                    Some(other) if other == lane => return Some(self.function.operand(inst, 1)),
                    Some(_) => vector = self.function.operand(inst, 0),
                    None => break,
                },
                Opcode::ShuffleVector => {
                    let [left, right, mask] = self.function.operand_array(inst);
                    let Some(picked) = module.element(mask, lane).and_then(|picked| module.as_u64(picked)) else {
                        break;
                    };
                    let lanes = u64::from(self.ty(left).lanes());
                    (vector, lane) = (if picked < lanes { left } else { right }, picked % lanes);
                }
                _ => break,
            }
        }
        (vector != start).then(|| self.builder().extract_element(vector, lane as u32))
    }

    /// A `with.overflow` intrinsic whose operands' ranges rule the overflow out.
    fn unchecked(&mut self, inst: Inst, (opcode, signed): (Opcode, bool)) -> Option<Value> {
        let ([left, right], ty) = (self.function.operand_array(inst), self.function.ty(inst));
        let width = Some(self.ty(left)).filter(|ty| ty.is_int() && ty.width() <= 64)?.width();
        let fits = Range::fits(
            width,
            signed,
            Facts::exact_bounds(opcode, signed, self.facts(left).range, self.facts(right).range),
        );
        (fits || opcode == Opcode::Sub && !signed && self.decide(IntPredicate::Uge, left, right) == Some(true)).then(
            || {
                let blank = self.module.aggregate(ty, &[self.module.poison(self.ty(left)), Value::FALSE]);
                let mut builder = self.builder();
                let result = builder.binary_with(opcode, if signed { Flags::NSW } else { Flags::NUW }, left, right);
                builder.insert_value(blank, result, 0)
            },
        )
    }
}

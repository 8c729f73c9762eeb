//! Comparisons, and the branches and choices that take them.

use super::{Clean, Held, Selector};
use crate::code::Span;
use crate::graph::Node;
use crate::recipes::float_comparison;
use crate::types::Kind;
use terrace_ir::{FloatPredicate, Inst, IntPredicate, Op, Opcode, Type, Value};
use wasm_encoder::Instruction::{self, *};

fn int_comparison(predicate: IntPredicate, ty: Type) -> Instruction<'static> {
    let [narrow, wide] = match predicate {
        IntPredicate::Eq => [I32Eq, I64Eq],
        IntPredicate::Ne => [I32Ne, I64Ne],
        IntPredicate::Ugt => [I32GtU, I64GtU],
        IntPredicate::Uge => [I32GeU, I64GeU],
        IntPredicate::Ult => [I32LtU, I64LtU],
        IntPredicate::Ule => [I32LeU, I64LeU],
        IntPredicate::Sgt => [I32GtS, I64GtS],
        IntPredicate::Sge => [I32GeS, I64GeS],
        IntPredicate::Slt => [I32LtS, I64LtS],
        IntPredicate::Sle => [I32LeS, I64LeS],
    };
    if ty == Type::I64 { wide } else { narrow }
}

impl Selector<'_> {
    /// Any extension serves a comparison that is not signed, if both sides have it.
    fn extension_for(&self, predicate: IntPredicate, operands: [Value; 2]) -> Clean {
        let is_signed = |value: Value| value.is_constant() || self.cleanliness(value) == Clean::SIGNS;
        if predicate.is_signed() || operands.into_iter().all(is_signed) { Clean::SIGNS } else { Clean::ZEROS }
    }

    fn compared(&mut self, comparison: Inst) -> [Node; 2] {
        let operands = self.function.operand_array(comparison);
        let wanted = self.extension_for(self.function.op(comparison).int_predicate(), operands);
        operands.map(|operand| self.extended(operand, wanted))
    }

    fn tests_for_zero(&self, comparison: Inst) -> bool {
        self.function.op(comparison).int_predicate().is_equality()
            && self.module.is_zero(self.function.operand(comparison, 1))
    }

    pub(super) fn compare(&mut self, inst: Inst, op: Op) -> Node {
        let ty = self.type_of(self.function.operand(inst, 0));
        if op.opcode == Opcode::FCmp {
            let (node, is_inverse) = self.compare_floats(inst);
            return if is_inverse { self.pure(Kind::I32, &[node], &[I32Eqz]) } else { node };
        }
        let args = self.compared(inst);
        match op.int_predicate() {
            IntPredicate::Eq if self.tests_for_zero(inst) => {
                self.pure(Kind::I32, &args[..1], &[if ty == Type::I64 { I64Eqz } else { I32Eqz }])
            }
            predicate => self.pure(Kind::I32, &args, &[int_comparison(predicate, ty)]),
        }
    }

    /// The result, or else its inverse and `true`.
    fn compare_floats(&mut self, inst: Inst) -> (Node, bool) {
        use FloatPredicate::*;
        let (operands, predicate) = (self.function.operand_array(inst), self.function.op(inst).float_predicate());
        let (column, [left, right]) =
            (usize::from(self.type_of(operands[0]) == Type::F64), operands.map(|operand| self.value(operand)));
        let test = |cx: &mut Self, predicate, args: [Node; 2]| {
            Some(cx.pure(Kind::I32, &args, &[float_comparison(predicate, column)?]))
        };
        let halves = match predicate {
            False | True => return (self.int(i32::from(predicate == True)), false),
            _ if let Some(node) = test(self, predicate, [left, right]) => return (node, false),
            _ if let Some(node) = test(self, predicate.inverse(), [left, right]) => return (node, true),
            One | Ueq => [(Olt, [left, right]), (Ogt, [left, right])],
            _ => [(Une, [left; 2]), (Une, [right; 2])],
        };
        let halves =
            halves.map(|(predicate, args)| test(self, predicate, args).expect("a predicate with an instruction"));
        (self.pure(Kind::I32, &halves, &[I32Or]), matches!(predicate, Ueq | Ord))
    }

    /// The definition of a condition that nothing else needs, behind any negations, and whether they are odd.
    fn behind_negations(&self, mut condition: Value) -> (Value, Option<Inst>, bool) {
        let (function, mut is_inverse) = (self.function, false);
        loop {
            let own = condition
                .as_inst()
                .filter(|&inst| function.use_count(inst) == 1 && function.block_of(inst) == self.block);
            match own {
                Some(inst) if function.opcode(inst) == Opcode::Xor && function.operand(inst, 1) == Value::TRUE => {
                    (condition, is_inverse) = (function.operand(inst, 0), !is_inverse);
                }
                _ => return (condition, own, is_inverse),
            }
        }
    }

    /// An `i32` that is not zero if the condition holds, or else one for its inverse and `true`.
    fn truth(&mut self, condition: Value) -> (Node, bool) {
        let (condition, own, is_inverse) = self.behind_negations(condition);
        let (node, flips) = match own.map(|inst| (inst, self.function.op(inst))) {
            Some((inst, op)) if op.opcode == Opcode::ICmp && self.tests_for_zero(inst) => {
                let (tested, is_equal) = (self.compared(inst)[0], op.int_predicate() == IntPredicate::Eq);
                match self.type_of(self.function.operand(inst, 0)) {
                    Type::I64 => (self.pure(Kind::I32, &[tested], &[I64Eqz]), !is_equal),
                    _ => (tested, is_equal),
                }
            }
            Some((inst, op)) if op.opcode == Opcode::FCmp => self.compare_floats(inst),
            _ => (self.value(condition), false),
        };
        (node, is_inverse != flips)
    }

    /// Ends the block's nodes with a branch's operands. Gives the code that tests for the condition and for its inverse.
    pub(super) fn branch_on(&mut self, condition: Value) -> [Span; 2] {
        let (_, own, mut is_inverse) = self.behind_negations(condition);
        let mut tests =
            match own.filter(|&inst| self.function.opcode(inst) == Opcode::ICmp && !self.tests_for_zero(inst)) {
                Some(inst) => {
                    let (args, predicate) = (self.compared(inst), self.function.op(inst).int_predicate());
                    self.effect(&args, &[]);
                    let ty = self.type_of(self.function.operand(inst, 0));
                    [predicate, predicate.inverse()].map(|predicate| self.encode(&[int_comparison(predicate, ty)]))
                }
                None => {
                    let node;
                    (node, is_inverse) = self.truth(condition);
                    self.effect(&[node], &[]);
                    [Span::default(), self.encode(&[I32Eqz])]
                }
            };
        tests.rotate_left(usize::from(is_inverse));
        tests
    }

    pub(super) fn choose(&mut self, inst: Inst, ty: Type) -> Held {
        let [condition, then, otherwise] = self.function.operand_array(inst);
        let clean = if ty.is_int() { self.cleanliness(then) & self.cleanliness(otherwise) } else { Clean::empty() };
        let ((test, is_inverse), kind) = (self.truth(condition), self.kind(ty));
        let [first, second] =
            if is_inverse { [otherwise, then] } else { [then, otherwise] }.map(|side| self.value(side));
        Held::Node(self.pure(kind, &[first, second, test], &[Select]), clean)
    }
}

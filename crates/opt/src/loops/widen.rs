//! Widens a narrow counter that is extended in each iteration, as an `int` that indexes an array is.
//!
//! Sound: the counter's step cannot wrap in the sense of the extension, so extending before or after it is the same.
//! Cost: two visits to each instruction of a loop with such a counter, counted once for the innermost loop.

use super::{Shape, with_preheaders};
use crate::unit::{Flow, Unit};
use terrace_analysis::{Counter, ExitTest, Gpu, facts};
use terrace_ir::*;
use terrace_support::IdVec;

const MAX_DEPTH: u32 = 3;

struct Widener<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    wide: Type,
    /// For a narrow counter or its step: its wide form, and whether that is its signed and its unsigned extension.
    widened: IdVec<Inst, (Value, bool, bool)>,
    replaced: Vec<(Inst, Inst)>,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    // A GPU's registers have 32 bits, so a wide counter would take two of them and twice the instructions.
    if Gpu::of(unit.module).is_some() {
        return false;
    }
    let Some(flow) = with_preheaders(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let in_loops = || flow.loops().order().iter().filter(|&&block| flow.loops().loop_of(block).is_some());
    let wide = module.layout.index_int(Type::PTR);
    let is_extension = |inst| matches!(function.opcode(inst), Opcode::SExt | Opcode::ZExt) && function.ty(inst) == wide;
    let extensions: Vec<Inst> =
        in_loops().flat_map(|&block| function.insts(block)).filter(|&inst| is_extension(inst)).collect();
    let mut widener = Widener { module, function, flow: &flow, wide, widened: IdVec::new(), replaced: Vec::new() };
    for extension in extensions {
        let (op, source) = (widener.function.op(extension), widener.function.operand(extension, 0));
        let senses: &[bool] = if op.opcode == Opcode::SExt {
            &[true]
        } else if op.flags.contains(Flags::NNEG) {
            &[true, false]
        } else {
            &[false]
        };
        if let Some(&signed) = senses.iter().find(|&&signed| widener.rests_on_counter(source, signed, MAX_DEPTH)) {
            let value = widener.extend(source, signed, extension, MAX_DEPTH);
            crate::edit::replace(module, widener.function, extension, value);
        }
    }
    if widener.replaced.is_empty() {
        return false;
    }
    let compares: Vec<Inst> = in_loops()
        .flat_map(|&block| widener.function.insts(block))
        .filter(|&inst| widener.function.opcode(inst) == Opcode::ICmp)
        .collect();
    compares.into_iter().for_each(|compare| widener.widen_compare(compare));
    // What else uses the narrow counter gets the low part of the wide one.
    for (narrow, wide) in std::mem::take(&mut widener.replaced) {
        let (function, (_, signed, unsigned)) = (&mut *widener.function, widener.widened[narrow]);
        if !function.has_inst(narrow) {
            continue;
        }
        let position = if function.opcode(wide) == Opcode::Phi {
            function.body_start(function.block_of(wide))
        } else {
            function.after(wide)
        };
        let flags =
            if signed { Flags::NSW } else { Flags::empty() } | if unsigned { Flags::NUW } else { Flags::empty() };
        let low = function.add(position, Op::new(Opcode::Trunc, function.ty(narrow)).with_flags(flags), &[wide.into()]);
        function.set_loc(low, function.loc(narrow));
        function.replace(narrow, low.into());
    }
    true
}

impl<'a> Widener<'a> {
    fn wide_form(&self, value: Value, signed: bool) -> Option<Value> {
        let (wide, is_signed, is_unsigned) = self.widened.get_or_default(value.as_inst()?);
        wide.some().filter(|_| if signed { is_signed } else { is_unsigned })
    }

    /// The counter that `value` is, with its loop, and in which senses it never wraps.
    fn counter(&self, value: Value) -> Option<(Shape<'a>, Counter, bool, bool)> {
        let (module, function) = (self.module, &*self.function);
        let shape = Shape::of(self.flow, self.flow.loops().headed_by(function.block_of(value.as_inst()?))?)?;
        let counter =
            shape.counter(module, function, value).filter(|counter| function.ty(counter.phi).width() >= 16)?;
        let flags = function.flags(counter.next);
        let stays_positive = flags.contains(Flags::NSW)
            && counter.step >= 0
            && facts(module, function, counter.start).range.is_non_negative();
        // `i = start; do .. while (++i < n)` cannot wrap if it starts below the largest number.
        let is_bounded = |test: ExitTest| {
            let starts_low =
                facts(module, function, counter.start).range.unsigned().1 < low_mask(function.ty(counter.phi).width());
            test.predicate == IntPredicate::Ult && test.moving == counter.next.into() && counter.step == 1 && starts_low
        };
        let unsigned = flags.contains(Flags::NUW) && counter.step >= 0
            || stays_positive
            || shape.exit_test(function, shape.latch?).is_some_and(is_bounded);
        Some((shape, counter, flags.contains(Flags::NSW), unsigned))
    }

    /// The operands of an operation that commutes with the extension.
    fn exact_operands(&self, value: Value, signed: bool) -> Option<[Value; 2]> {
        let op = self.function.op(value.as_inst()?);
        let is_exact = match op.opcode {
            Opcode::Add | Opcode::Sub | Opcode::Mul => op.flags.contains(if signed { Flags::NSW } else { Flags::NUW }),
            Opcode::Shl => {
                op.flags.contains(if signed { Flags::NSW } else { Flags::NUW })
                    && self.function.operand(value.as_inst()?, 1).is_constant()
            }
            Opcode::Or => op.flags.contains(Flags::DISJOINT),
            _ => false,
        };
        is_exact.then(|| self.function.operand_array(Inst(value.to_bits())))
    }

    fn is_widenable(&self, value: Value, signed: bool) -> bool {
        let is_fresh = value.as_inst().is_some_and(|inst| self.widened.get_or_default(inst).0 == Value::NONE);
        self.wide_form(value, signed).is_some()
            || is_fresh
                && self
                    .counter(value)
                    .is_some_and(|(.., is_signed, is_unsigned)| if signed { is_signed } else { is_unsigned })
    }

    /// Whether `value` is made of counters and of values from outside their loops, which are extended only once.
    fn rests_on_counter(&self, value: Value, signed: bool, depth: u32) -> bool {
        self.is_widenable(value, signed)
            || depth > 0
                && self.exact_operands(value, signed).is_some_and(|operands| {
                    let home = value.as_inst().and_then(|inst| self.flow.loops().loop_of(self.function.block_of(inst)));
                    let is_outside = |operand: Value| {
                        operand
                            .as_inst()
                            .zip(home)
                            .is_none_or(|(inst, home)| !self.flow.loops().contains(home, self.function.block_of(inst)))
                    };
                    let rests = operands.map(|operand| self.rests_on_counter(operand, signed, depth - 1));
                    rests.contains(&true) && (0..2).all(|index| rests[index] || is_outside(operands[index]))
                })
    }

    fn extend(&mut self, value: Value, signed: bool, user: Inst, depth: u32) -> Value {
        let (module, wide, opcode) = (self.module, self.wide, if signed { Opcode::SExt } else { Opcode::ZExt });
        if let Some(known) = self.wide_form(value, signed) {
            return known;
        }
        if self.is_widenable(value, signed)
            && let Some((shape, counter, is_signed, is_unsigned)) = self.counter(value)
        {
            // One wide counter is both extensions only if the narrow one is never negative.
            let is_both =
                is_signed && is_unsigned && facts(module, self.function, counter.start).range.is_non_negative();
            let mut builder = shape.builder(module, self.function);
            let start = builder.cast(opcode, counter.start, wide);
            builder.move_before(counter.phi);
            let phi = builder.phi(wide, &[(start, shape.preheader)]);
            builder.move_before(counter.next);
            let flags = if !signed || is_both { Flags::NSW | Flags::NUW } else { Flags::NSW };
            let next = builder
                .emit(Op::new(Opcode::Add, wide).with_flags(flags), &[phi.into(), module.int(wide, counter.step)]);
            shape.latch.into_iter().for_each(|latch| self.function.push_pair(phi, next.into(), latch));
            for (narrow, wide) in [(counter.phi, phi), (counter.next, next)] {
                *self.widened.entry(narrow) = (wide.into(), signed || is_both, !signed || is_both);
                self.replaced.push((narrow, wide));
            }
            return phi.into();
        }
        match self.exact_operands(value, signed).filter(|_| self.rests_on_counter(value, signed, depth)) {
            Some(operands) => {
                let [left, right] = operands.map(|operand| self.extend(operand, signed, user, depth.saturating_sub(1)));
                let op = self.function.op(Inst(value.to_bits()));
                let opcode = if op.opcode == Opcode::Or { Opcode::Add } else { op.opcode };
                self.wide_form(value, signed).unwrap_or_else(|| {
                    Builder::before(module, self.function, user).binary_with(
                        opcode,
                        if signed { Flags::NSW } else { Flags::NUW },
                        left,
                        right,
                    )
                })
            }
            None => {
                let shape =
                    self.flow.loops().loop_of(self.function.block_of(user)).and_then(|id| Shape::of(self.flow, id));
                let place = shape
                    .filter(|shape| shape.is_invariant(self.function, value))
                    .map_or(user, |shape| self.function.terminator(shape.preheader));
                Builder::before(module, self.function, place).cast(opcode, value, wide)
            }
        }
    }

    /// Compares the wide counter with the extended bound, so that the narrow one can go.
    fn widen_compare(&mut self, compare: Inst) {
        let (op, operands) = (self.function.op(compare), self.function.operand_array::<2>(compare));
        let Some(shape) =
            self.flow.loops().loop_of(self.function.block_of(compare)).and_then(|id| Shape::of(self.flow, id))
        else {
            return;
        };
        // Extending by the sign keeps both orders; extending by zeros only the unsigned one.
        let senses: &[bool] = if op.int_predicate().is_signed() { &[true] } else { &[false, true] };
        let suits = |signed: bool| {
            let forms = operands.map(|operand| self.wide_form(operand, signed).is_some());
            forms.contains(&true)
                && (0..2).all(|index| forms[index] || shape.is_invariant(self.function, operands[index]))
        };
        if let Some(&signed) = senses.iter().find(|&&signed| suits(signed)) {
            let opcode = if signed { Opcode::SExt } else { Opcode::ZExt };
            let operands = operands.map(|operand| {
                self.wide_form(operand, signed)
                    .unwrap_or_else(|| shape.builder(self.module, self.function).cast(opcode, operand, self.wide))
            });
            self.function.rewrite(compare, op.with_flags(Flags::empty()), &operands);
        }
    }
}

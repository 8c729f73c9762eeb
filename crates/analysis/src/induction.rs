//! Values that change by a fixed amount in each iteration, and how many iterations a loop runs.

use crate::{Shape, split_pointer};
use terrace_ir::*;

/// How many instructions deep an expression of a counter is followed.
const MAX_DEPTH: u32 = 6;
/// The same for one that is evaluated in each iteration.
const MAX_EVALUATED_DEPTH: u32 = 3;

/// A phi of the header that the back edge gives itself plus a constant.
#[derive(Clone, Copy)]
pub struct Counter {
    pub phi: Inst,
    pub start: Value,
    pub next: Inst,
    pub step: i64,
}

/// The loop goes on while `moving predicate bound` holds at the end of a block.
#[derive(Clone, Copy)]
pub struct ExitTest {
    pub predicate: IntPredicate,
    pub moving: Value,
    pub bound: Value,
    pub exit: Block,
}

impl Shape<'_> {
    pub fn counter(&self, module: &Module, function: &Function, value: Value) -> Option<Counter> {
        let phi = function.defined_by(value, Opcode::Phi).filter(|&phi| function.block_of(phi) == self.header)?;
        let next = function
            .incoming(phi, self.latch?)?
            .as_inst()
            .filter(|&next| matches!(function.opcode(next), Opcode::Add | Opcode::PtrAdd))?;
        let [stepped, step] = function.operand_array(next);
        (stepped == value && module.scalar_bits(function.ty(phi)) <= 64).then_some(Counter {
            phi,
            start: function.incoming(phi, self.preheader)?,
            next,
            step: module.as_i64(step)?,
        })
    }

    /// A counter, and the constant that `value` adds to it.
    pub fn offset_counter(&self, module: &Module, function: &Function, value: Value) -> Option<(Counter, i64)> {
        let sum = value.as_inst().filter(|&sum| matches!(function.opcode(sum), Opcode::Add | Opcode::PtrAdd));
        let Some([base, offset]) = sum.map(|sum| function.operand_array(sum)) else {
            return Some((self.counter(module, function, value)?, 0));
        };
        Some((self.counter(module, function, base)?, module.as_i64(offset)?))
    }

    /// What `value` gains in each iteration, wrapping in its own width.
    pub fn stride(&self, module: &Module, function: &Function, value: Value) -> Option<i64> {
        self.stride_within(module, function, value, MAX_DEPTH)
    }

    fn stride_within(&self, module: &Module, function: &Function, value: Value, depth: u32) -> Option<i64> {
        let Some(inst) = value.as_inst().filter(|_| !self.is_invariant(function, value)) else { return Some(0) };
        let of = |index| self.stride_within(module, function, function.operand(inst, index), depth.checked_sub(1)?);
        let constant = || module.as_i64(function.operand(inst, 1));
        match function.opcode(inst) {
            _ if function.ty(inst).is_vector() => None,
            Opcode::Phi => self.counter(module, function, value).map(|counter| counter.step),
            Opcode::Or if !function.flags(inst).contains(Flags::DISJOINT) => None,
            Opcode::Add | Opcode::PtrAdd | Opcode::Or => Some(of(0)?.wrapping_add(of(1)?)),
            Opcode::Sub => Some(of(0)?.wrapping_sub(of(1)?)),
            Opcode::Mul => Some(of(0)?.wrapping_mul(constant()?)),
            Opcode::Shl => of(0)?.checked_shl(constant()?.try_into().ok()?),
            _ => None,
        }
    }

    /// Computes at the builder what a value with a stride is in the first iteration.
    pub fn first_value(&self, builder: &mut Builder<'_>, value: Value) -> Value {
        let Some(inst) = value.as_inst().filter(|_| !self.is_invariant(builder.function, value)) else { return value };
        let op = builder.function.op(inst);
        if op.opcode == Opcode::Phi {
            return builder.function.incoming(inst, self.preheader).unwrap_or(value);
        }
        let operands = builder.function.operand_array::<2>(inst).map(|operand| self.first_value(builder, operand));
        builder.build(op.with_flags(Flags::empty()), &operands)
    }

    /// The test with which `block` may leave the loop.
    pub fn exit_test(&self, function: &Function, block: Block) -> Option<ExitTest> {
        let branch = Some(function.terminator(block)).filter(|&branch| function.opcode(branch) == Opcode::CondBr)?;
        let [condition, then, otherwise] = function.operand_array(branch);
        let (then, otherwise, compare) =
            (then.as_block()?, otherwise.as_block()?, function.defined_by(condition, Opcode::ICmp)?);
        let (predicate, [left, right]) = (function.op(compare).int_predicate(), function.operand_array(compare));
        let (predicate, exit) = match (self.contains(then), self.contains(otherwise)) {
            (true, false) => (predicate, otherwise),
            (false, true) => (predicate.inverse(), then),
            _ => return None,
        };
        match (self.is_invariant(function, left), self.is_invariant(function, right)) {
            (false, true) => Some(ExitTest { predicate, moving: left, bound: right, exit }),
            (true, false) => Some(ExitTest { predicate: predicate.swapped(), moving: right, bound: left, exit }),
            _ => None,
        }
    }

    /// The most iterations that the loop can start, if a test that each one passes shows that to be at most `limit`.
    pub fn constant_trip_count(&self, module: &Module, function: &Function, limit: u32) -> Option<u32> {
        let latch = self.latch?;
        let passed = std::iter::successors(Some(latch), |&block| self.flow.dominators().parent(block))
            .take_while(|&block| self.contains(block));
        passed
            .take(8)
            .filter_map(|block| self.exit_test(function, block))
            .filter_map(|test| {
                self.count_tests(module, function, test, limit)
                    .or_else(|| self.run_tests(module, function, test, limit))
            })
            .min()
    }

    /// Counts the tests of a number that follows from a constant by any arithmetic, such as the halving size of a
    /// binary search, by doing that arithmetic.
    fn run_tests(&self, module: &Module, function: &Function, test: ExitTest, limit: u32) -> Option<u32> {
        let is_seed =
            |&phi: &Inst| function.incoming(phi, self.preheader).is_some_and(|start| module.as_u64(start).is_some());
        module.as_u64(test.bound)?;
        let compare = Op::new(Opcode::ICmp, Type::I1).with_aux(test.predicate as u8);
        function.phis(self.header).filter(is_seed).take(4).find_map(|phi| {
            let (mut value, next) = (function.incoming(phi, self.preheader)?, function.incoming(phi, self.latch?)?);
            for count in 1..=limit {
                let moving = evaluate(module, function, test.moving, (phi, value), MAX_EVALUATED_DEPTH)?;
                if fold::instruction(module, compare, &[moving, test.bound])? == Value::FALSE {
                    return Some(count);
                }
                value = evaluate(module, function, next, (phi, value), MAX_EVALUATED_DEPTH)?;
            }
            None
        })
    }

    fn count_tests(&self, module: &Module, function: &Function, test: ExitTest, limit: u32) -> Option<u32> {
        let (counter, offset) = self.offset_counter(module, function, test.moving)?;
        let (ty, mut predicate) = (function.ty(counter.phi), test.predicate);
        let (start, bound) = if ty.is_ptr() {
            let [(base, start), (other, bound)] =
                [counter.start, test.bound].map(|pointer| split_pointer(module, function, pointer));
            (base == other
                && (predicate.is_equality()
                    || function.flags(counter.next).contains(Flags::INBOUNDS) && !predicate.is_signed()))
            .then_some(())?;
            predicate = predicate.signed();
            (start, bound)
        } else {
            (module.as_i64(counter.start)?, module.as_i64(test.bound)?)
        };
        let width = module.scalar_bits(ty);
        (1..=limit).find(|&count| {
            let value = sign_extend(
                start.wrapping_add(offset).wrapping_add(counter.step.wrapping_mul(i64::from(count) - 1)) as u64,
                width,
            );
            !predicate.holds(if predicate.is_signed() {
                value.cmp(&bound)
            } else {
                (value as u64).cmp(&(bound as u64))
            })
        })
    }

    /// The latch's test, if the number of iterations until it fails can be computed beforehand.
    pub fn countable_test(&self, module: &Module, function: &Function) -> Option<ExitTest> {
        let test = self.exit_test(function, self.latch?)?;
        let (counter, offset) =
            self.offset_counter(module, function, test.moving).filter(|(counter, _)| counter.step != 0)?;
        let (flags, is_unit) = (function.flags(counter.next), counter.step.unsigned_abs() == 1);
        // A step that wrapped would be poison, and the branch on it undefined.
        let cannot_wrap =
            |flag: Flags| offset == counter.step && test.moving == counter.next.into() && flags.intersects(flag);
        let no_wrap = match () {
            () if function.ty(counter.phi).is_ptr() => !test.predicate.is_signed() && cannot_wrap(Flags::INBOUNDS),
            () if test.predicate.is_equality() => {
                cannot_wrap(Flags::NSW | if counter.step > 0 { Flags::NUW } else { Flags::NSW })
            }
            () if test.predicate.is_signed() => cannot_wrap(Flags::NSW),
            () => counter.step > 0 && cannot_wrap(Flags::NUW),
        };
        let is_countable = match test.predicate.unsigned() {
            IntPredicate::Ne => is_unit || no_wrap,
            IntPredicate::Ult => counter.step > 0 && (is_unit || no_wrap),
            IntPredicate::Ugt => counter.step < 0 && (is_unit || no_wrap),
            IntPredicate::Ule => counter.step > 0 && no_wrap,
            IntPredicate::Uge => counter.step < 0 && no_wrap,
            _ => false,
        };
        is_countable.then_some(test)
    }

    /// Computes at the builder how often the back edge is taken, in the width of the counter, for a countable test.
    pub fn build_repeat_count(&self, builder: &mut Builder<'_>, test: ExitTest) -> Value {
        let module = builder.module;
        let step = self.stride(module, builder.function, test.moving).unwrap_or(1);
        let first = self.first_value(builder, test.moving);
        let [first, bound] = [first, test.bound].map(|value| match builder.type_of(value) {
            ty if ty.is_ptr() => builder.cast(Opcode::PtrToInt, value, module.layout.pointer_int(ty)),
            _ => value,
        });
        let distance = if step > 0 { builder.sub(bound, first) } else { builder.sub(first, bound) };
        let magnitude = step.unsigned_abs() as i64;
        let count = match test.predicate.unsigned() {
            IntPredicate::Ne => return builder.binary_int(Opcode::UDiv, distance, magnitude),
            IntPredicate::Ult | IntPredicate::Ugt => builder.binary_int(Opcode::Add, distance, -1),
            _ => distance,
        };
        let count = builder.binary_int(Opcode::UDiv, count, magnitude);
        let (count, repeats) = (builder.binary_int(Opcode::Add, count, 1), builder.icmp(test.predicate, first, bound));
        builder.select(repeats, count, builder.int_like(count, 0))
    }
}

/// The integer that `value` is when a phi has a given one, if nothing else goes into it.
fn evaluate(module: &Module, function: &Function, value: Value, given: (Inst, Value), depth: u32) -> Option<Value> {
    let result = match value.as_inst() {
        Some(inst) if inst == given.0 => given.1,
        Some(inst) => {
            (depth > 0 && function.opcode(inst).class() == Class::IntBinary).then_some(())?;
            let [left, right] =
                function.operand_array(inst).map(|operand| evaluate(module, function, operand, given, depth - 1));
            fold::instruction(module, function.op(inst), &[left?, right?])?
        }
        None => value,
    };
    module.as_u64(result).map(|_| result)
}

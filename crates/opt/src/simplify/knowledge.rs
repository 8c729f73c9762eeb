//! What is known of each value: everywhere, from how it is computed, and in a part of the dominator tree, from the
//! branches that lead there.

use super::Rewriter;
use terrace_analysis::{Facts, KnownBits, Range};
use terrace_ir::*;
use terrace_support::{HashMap, IdVec};

bitflags::bitflags! {
    /// The ways in which two integers may compare: signed, then unsigned.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Orderings: u8 {
        const EQUAL = 1;
        const LESS_BELOW = 1 << 1;
        const LESS_ABOVE = 1 << 2;
        const GREATER_BELOW = 1 << 3;
        const GREATER_ABOVE = 1 << 4;
    }
}

impl Orderings {
    pub fn of(predicate: IntPredicate) -> Self {
        use std::cmp::Ordering::*;
        let cases = [(Equal, Equal), (Less, Less), (Less, Greater), (Greater, Less), (Greater, Greater)];
        let holds =
            cases.map(|(signed, unsigned)| predicate.holds(if predicate.is_signed() { signed } else { unsigned }));
        Self::from_bits_retain(holds.iter().rev().fold(0, |bits, &holds| bits << 1 | u8::from(holds)))
    }

    pub fn as_predicate(self) -> Option<IntPredicate> {
        IntPredicate::ALL.iter().copied().find(|&predicate| Self::of(predicate) == self)
    }

    /// The answer of `predicate`, if it is the same for all of these.
    pub fn decide(self, predicate: IntPredicate) -> Option<bool> {
        let accepted = Self::of(predicate);
        (accepted.contains(self) || !accepted.intersects(self)).then(|| accepted.intersects(self))
    }
}

/// How to take back something that held only in a subtree.
enum Undo {
    Narrowing(Inst, u32),
    Relation((Value, Value), Orderings),
}

/// How many steps one condition is followed through `and`, `or`, extensions and offsets.
const MAX_DEPTH: u32 = 4;

const NON_NULL: u32 = 1;

pub struct Knowledge {
    /// Indices into `facts`, from 1: what holds everywhere, and what holds here if that is more.
    entries: IdVec<Inst, (u32, u32)>,
    facts: Vec<Facts>,
    /// For two floats, the bits are those of a `FloatPredicate`.
    relations: HashMap<(Value, Value), Orderings>,
    cases: HashMap<Block, Range>,
    log: Vec<Undo>,
    /// The first entry of the log that leaves a value only one possibility.
    first_pinned: Option<usize>,
    /// The blocks on the way down from the entry, each with the length of the log before it.
    scopes: Vec<(Block, usize)>,
    pub has_lost_blocks: bool,
}

impl Knowledge {
    pub fn new(module: &Module, function: &Function) -> Self {
        let width = module.scalar_bits(Type::PTR).min(64);
        let mut facts = Vec::with_capacity(function.inst_capacity() / 2 + 4);
        facts.extend([Facts::unknown(width); 2]);
        if !function.attrs(module, AttrPlace::Function).has(Attr::NullPointerIsValid) {
            facts[NON_NULL as usize].range = Range::inclusive(width, 1, u64::MAX);
        }
        let entries = IdVec::filled((0, 0), function.inst_capacity());
        Self {
            entries,
            facts,
            relations: HashMap::default(),
            cases: HashMap::default(),
            log: Vec::new(),
            first_pinned: None,
            scopes: Vec::new(),
            has_lost_blocks: false,
        }
    }

    fn relate(&mut self, pair: (Value, Value), possible: Orderings) {
        let known = self.relations.entry(pair).or_insert(Orderings::all());
        self.log.push(Undo::Relation(pair, *known));
        *known &= possible;
    }

    /// The ways in which two floats may compare here, as the bits of a predicate.
    pub fn float_relation(&self, left: Value, right: Value) -> u8 {
        self.relations.get(&(left, right)).map_or(u8::MAX, Orderings::bits)
    }

    fn set_narrowed(&mut self, inst: Inst, index: u32) {
        let earlier = std::mem::replace(&mut self.entries.entry(inst).1, index);
        self.log.push(Undo::Narrowing(inst, earlier));
    }

    /// Records that `pointer` is not null from here on, unless something else is known of it.
    #[inline]
    pub fn assume_non_null(&mut self, pointer: Inst) {
        if self.entries.get_or_default(pointer) == (0, 0) {
            self.set_narrowed(pointer, NON_NULL);
        }
    }

    fn store(&mut self, facts: Facts) -> u32 {
        self.facts.push(facts);
        self.facts.len() as u32 - 1
    }

    #[inline]
    fn of(&self, module: &Module, function: &Function, value: Value) -> Facts {
        let Some(inst) = value.as_inst() else { return Facts::of_constant(module, value) };
        match self.entries.get_or_default(inst) {
            (0, 0) => Facts::unknown(module.scalar_bits(function.ty(inst))),
            (index, 0) | (_, index) => self.facts[index as usize],
        }
    }
}

/// Orders a pair, so that a relation has one key.
fn normalized(predicate: IntPredicate, left: Value, right: Value) -> (IntPredicate, (Value, Value)) {
    if left.to_bits() <= right.to_bits() { (predicate, (left, right)) } else { (predicate.swapped(), (right, left)) }
}

impl Rewriter<'_> {
    /// What is known of `value` at the current instruction.
    #[inline]
    pub(super) fn facts(&self, value: Value) -> Facts {
        self.knowledge.of(self.module, self.function, value)
    }

    /// Works out the facts of `inst`. Gives the constant that they leave, if they leave only one.
    #[inline]
    pub(super) fn learn(&mut self, inst: Inst) -> Option<Value> {
        let ty = self.function.ty(inst);
        if !ty.scalar().is_int() && !ty.is_ptr() {
            return None;
        }
        let facts = Facts::of_inst(self.module, self.function, inst, |operand| self.facts(operand));
        if facts.is_unknown() {
            return None;
        }
        self.knowledge.entries.entry(inst).0 = self.knowledge.store(facts);
        self.constant_from(ty, facts)
    }

    #[inline]
    fn constant_from(&self, ty: Type, facts: Facts) -> Option<Value> {
        let number = facts.range.as_single()?;
        if ty.scalar().is_int() {
            Some(self.module.int(ty, number as i64))
        } else {
            (number == 0).then(|| self.module.zero(ty))
        }
    }

    /// `kept` now also stands for `dropped`, so only what holds of both is known.
    pub(super) fn weaken_facts(&mut self, kept: Inst, dropped: Inst) {
        let (own, _) = self.knowledge.entries.get_or_default(kept);
        if own != 0 {
            self.knowledge.facts[own as usize] = self.knowledge.facts[own as usize].either(self.facts(dropped.into()));
            self.knowledge.entries[kept].1 = 0;
        }
    }

    /// Replaces the operands that conditions have pinned to one value.
    #[inline]
    pub(super) fn use_known_operands(&mut self, inst: Inst) {
        if self.knowledge.first_pinned.is_none() {
            return;
        }
        for index in 0..self.function.operand_count(inst) {
            if let Some(operand) = self.function.operand(inst, index).as_inst()
                && let (_, narrowed @ 1..) = self.knowledge.entries.get_or_default(operand)
                && let Some(constant) =
                    self.constant_from(self.function.ty(operand), self.knowledge.facts[narrowed as usize])
            {
                self.function.set_operand(inst, index, constant);
                self.changed = true;
            }
        }
    }

    pub(super) fn leave_scopes_outside(&mut self, block: Block) {
        let knowledge = &mut self.knowledge;
        while let Some((_, length)) =
            knowledge.scopes.pop_if(|(above, _)| !self.flow.dominators().dominates(*above, block))
        {
            for undo in knowledge.log.drain(length..).rev() {
                match undo {
                    Undo::Narrowing(inst, earlier) => knowledge.entries[inst].1 = earlier,
                    Undo::Relation(pair, earlier) => _ = knowledge.relations.insert(pair, earlier),
                }
            }
        }
        knowledge.first_pinned.take_if(|first| *first >= knowledge.log.len());
        knowledge.scopes.push((block, knowledge.log.len()));
    }

    /// `block` is entered only from `from`.
    pub(super) fn assume_edge(&mut self, from: Block, block: Block) {
        let branch = self.function.terminator(from);
        match self.function.opcode(branch) {
            Opcode::CondBr => {
                let [condition, then, otherwise] = self.function.operand_array(branch);
                if then != otherwise {
                    self.assume(condition, then == block.into(), 0);
                }
            }
            Opcode::Switch if self.function.operand(branch, 1) != block.into() => {
                if let Some(&range) = self.knowledge.cases.get(&block) {
                    self.narrow_to(self.function.operand(branch, 0), range.into(), 0);
                }
            }
            _ => {}
        }
    }

    /// Records for each target of a switch the range of the cases that lead there.
    pub(super) fn note_cases(&mut self, switch: Inst) {
        for (case, target) in self.function.pairs(switch) {
            let range = Facts::of_constant(self.module, case).range;
            self.knowledge
                .cases
                .entry(target)
                .and_modify(|all| {
                    *all = if all.width == range.width { all.union(range) } else { Range::full(range.width) }
                })
                .or_insert(range);
        }
    }

    pub(super) fn assume(&mut self, condition: Value, truth: bool, depth: u32) {
        if let Some(compare) =
            self.function.defined_by(condition, Opcode::ICmp).filter(|&compare| self.function.use_count(compare) == 1)
        {
            let (predicate, [left, right]) =
                (self.function.op(compare).int_predicate(), self.function.operand_array(compare));
            return self.assume_compare(if truth { predicate } else { predicate.inverse() }, left, right, depth);
        }
        self.narrow_to(condition, Range::single(1, truth.into()).into(), depth);
    }

    /// A value that only the condition uses matters only for what it says of its operands.
    #[inline]
    fn may_be_asked_about(&self, inst: Inst) -> bool {
        self.function.use_count(inst) > 1
            || !matches!(self.function.opcode(inst), Opcode::Load | Opcode::Call | Opcode::Phi | Opcode::Arg)
    }

    /// Records that `added` holds of `value` from here on, and what follows for the operands that it came from.
    pub(super) fn narrow_to(&mut self, value: Value, added: Facts, depth: u32) {
        let Some(inst) = value.as_inst().filter(|&inst| depth <= MAX_DEPTH && self.may_be_asked_about(inst)) else {
            return;
        };
        let (old, op) = (self.facts(value), self.function.op(inst));
        let new = Facts::new(old.bits.both(added.bits), old.range.both(added.range));
        if new == old || op.ty.is_vector() || self.module.scalar_bits(op.ty) > 64 {
            return;
        }
        if self.function.use_count(inst) > 1 {
            if new.range.span == 0 {
                self.knowledge.first_pinned.get_or_insert(self.knowledge.log.len());
            }
            let index = self.knowledge.store(new);
            self.knowledge.set_narrowed(inst, index);
        }

        let mut operands = self.function.operands(inst);
        let [left, right, last] = [(); 3].map(|()| operands.next().unwrap_or(Value::NONE));
        drop(operands);
        let truth = new.range.as_single().filter(|_| op.ty == Type::I1).map(|bit| bit == 1);
        match (op.opcode, truth) {
            (Opcode::ICmp, Some(truth)) => self.assume_compare(
                if truth { op.int_predicate() } else { op.int_predicate().inverse() },
                left,
                right,
                depth,
            ),
            (Opcode::FCmp, Some(truth)) => {
                let predicate = if truth { op.float_predicate() } else { op.float_predicate().inverse() };
                self.knowledge.relate((left, right), Orderings::from_bits_retain(predicate as u8));
                self.knowledge.relate((right, left), Orderings::from_bits_retain(predicate.swapped() as u8));
            }
            (Opcode::And, Some(truth @ true)) | (Opcode::Or, Some(truth @ false)) => {
                [left, right].into_iter().for_each(|part| self.assume(part, truth, depth + 1))
            }
            (Opcode::Select, Some(true)) if last == Value::FALSE => {
                [left, right].into_iter().for_each(|part| self.assume(part, true, depth + 1))
            }
            (Opcode::Select, Some(false)) if right == Value::TRUE => {
                [left, last].into_iter().for_each(|part| self.assume(part, false, depth + 1))
            }
            (Opcode::Xor, Some(truth)) if right == Value::TRUE => self.assume(left, !truth, depth + 1),
            (Opcode::Add, _) if let Some(addend) = self.module.as_u64(right) => {
                self.narrow_to(left, new.range.offset(addend.wrapping_neg()).into(), depth + 1)
            }
            (Opcode::And, _) if let Some(mask) = self.module.as_u64(right) => {
                self.narrow_to(left, KnownBits { zero: new.bits.zero & mask, ..new.bits }.into(), depth + 1);
            }
            (Opcode::ZExt | Opcode::SExt, _) => {
                self.narrow_to(left, new.range.trunc(self.ty(left).width()).into(), depth + 1)
            }
            _ => {}
        }
    }

    fn assume_compare(&mut self, predicate: IntPredicate, left: Value, right: Value, depth: u32) {
        // A constant's range says all that a relation could, except that a value differs from it.
        let is_shared = |value: Value| !self.function.has_one_use(value);
        let needs_relation = !right.is_constant()
            || predicate == IntPredicate::Ne && !self.module.is_zero(right)
            || right.as_global().is_some();
        if needs_relation && is_shared(left) && is_shared(right) {
            let (predicate, pair) = normalized(predicate, left, right);
            self.knowledge.relate(pair, Orderings::of(predicate));
        }
        for (predicate, subject, bound) in [(predicate, left, right), (predicate.swapped(), right, left)] {
            if subject.as_inst().is_some_and(|subject| self.may_be_asked_about(subject))
                && let Some(range) = self.facts(bound).range.allowed_by(predicate).filter(|range| !range.is_full())
            {
                self.narrow_to(subject, range.into(), depth + 1);
            }
        }
    }

    /// The answer of a comparison at the current instruction.
    pub(super) fn decide(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        if left == right {
            return Orderings::EQUAL.decide(predicate);
        }
        let (x, y) = (self.facts(left), self.facts(right));
        if self.module.scalar_bits(self.ty(left)) <= 64
            && let Some(truth) = x.decide(predicate, y)
        {
            return Some(truth);
        }
        let (ordered, pair) = normalized(predicate, left, right);
        let mut possible = self.knowledge.relations.get(&pair).copied().unwrap_or(Orderings::all());
        if x.range.is_non_negative() && y.range.is_non_negative() {
            possible.remove(Orderings::LESS_ABOVE | Orderings::GREATER_BELOW);
        }
        if !possible.is_all()
            && let Some(truth) = possible.decide(ordered)
        {
            return Some(truth);
        }
        if self.module.is_zero(right) {
            return None;
        }
        if self.ty(left).is_ptr() {
            return self.compare_addresses(predicate, left, right);
        }
        self.bounded_by(left, right)
            .decide(predicate)
            .or_else(|| self.bounded_by(right, left).decide(predicate.swapped()))
    }

    /// How `value` can compare with `bound`, going by the instruction that computes it from `bound`.
    fn bounded_by(&self, value: Value, bound: Value) -> Orderings {
        let Some(inst) = value.as_inst().filter(|&inst| self.function.operand_count(inst) == 2) else {
            return Orderings::all();
        };
        let (op, [left, right]) = (self.function.op(inst), self.function.operand_array(inst));
        Orderings::of(match op.opcode {
            _ if left != bound && right != bound => return Orderings::all(),
            Opcode::And => IntPredicate::Ule,
            Opcode::Or => IntPredicate::Uge,
            Opcode::URem if right == bound => IntPredicate::Ult,
            Opcode::LShr | Opcode::UDiv | Opcode::URem if left == bound => IntPredicate::Ule,
            Opcode::Sub if left == bound && op.flags.contains(Flags::NUW) => IntPredicate::Ule,
            _ => match op.intrinsic().and_then(Intrinsic::selecting_predicate) {
                Some(strict) => return Orderings::of(strict) | Orderings::EQUAL,
                None => return Orderings::all(),
            },
        })
    }
}

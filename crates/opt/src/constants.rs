//! Sparse conditional constant propagation (Wegman and Zadeck): assumes that no block runs and no value varies until
//! shown otherwise, and so finds the constants that go round loops, which the simplifier's one walk cannot.
//!
//! Sound: the result is a fixed point over all edges that can be taken. Cost: each value changes at most twice.

use crate::edit::{self, for_each_inst};
use crate::unit::Unit;
use terrace_analysis::constant_memory;
use terrace_ir::*;
use terrace_support::graph::Lists;
use terrace_support::{BitSet, HashSet, IdVec};

/// A value is `NONE` while nothing has reached it, then a constant, and then its own instruction, for "varies".
struct Solver<'a> {
    module: &'a Module,
    function: &'a Function,
    values: IdVec<Inst, Value>,
    runs: BitSet<Block>,
    edges: HashSet<(Block, Block)>,
    /// For each block, the phis that have an edge from it, with the value.
    outgoing: Lists<(Inst, Value)>,
    /// For each instruction, its users, each with the edge's block if it is a phi.
    users: Lists<(Inst, Block)>,
    changed: Vec<Inst>,
    entered: Vec<Block>,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let values = Solver::new(module, function).solve();
    let mut changed = false;
    for_each_inst(function, |function, inst| {
        if values[inst].is_constant() {
            function.replace(inst, values[inst]);
            changed = true;
        }
    });
    for block in function.blocks().collect::<Vec<_>>() {
        let terminator = function.terminator(block);
        let condition = function.operands(terminator).next();
        if let Some(target) =
            condition.and_then(|condition| edit::decided_successor(module, function, terminator, condition))
        {
            edit::jump_only_to(module, function, block, target);
            changed = true;
        }
    }
    changed
}

impl<'a> Solver<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        let (mut outgoing, mut users) = (Vec::new(), Vec::with_capacity(2 * function.inst_capacity()));
        for user in function.all_insts() {
            if function.opcode(user) == Opcode::Phi {
                outgoing.extend(function.pairs(user).map(|(value, from)| (from.0, (user, value))));
                users.extend(function.pairs(user).filter_map(|(value, from)| Some((value.as_inst()?.0, (user, from)))));
            } else {
                users.extend(
                    function.operands(user).filter_map(|operand| Some((operand.as_inst()?.0, (user, Block::NONE)))),
                );
            }
        }
        let mut values = IdVec::filled(Value::NONE, function.inst_capacity());
        function.args().for_each(|arg| values[arg] = arg.into());
        let (outgoing, users) =
            (Lists::group(function.block_capacity(), &outgoing), Lists::group(function.inst_capacity(), &users));
        Self {
            module,
            function,
            values,
            runs: BitSet::default(),
            edges: HashSet::default(),
            outgoing,
            users,
            changed: Vec::new(),
            entered: vec![Function::ENTRY],
        }
    }

    fn solve(mut self) -> IdVec<Inst, Value> {
        let function = self.function;
        loop {
            if let Some(inst) = self.changed.pop() {
                for index in 0..self.users.of(inst.0 as usize).len() {
                    match self.users.of(inst.0 as usize)[index] {
                        (user, Block::NONE) if self.runs.contains(function.block_of(user)) => self.evaluate(user),
                        (phi, from) if self.edges.contains(&(from, function.block_of(phi))) => {
                            self.lower(phi, self.values[inst])
                        }
                        _ => {}
                    }
                }
            } else if let Some(block) = self.entered.pop() {
                if self.runs.insert(block) {
                    function
                        .insts(block)
                        .filter(|&inst| function.opcode(inst) != Opcode::Phi)
                        .for_each(|inst| self.evaluate(inst));
                }
            } else {
                return self.values;
            }
        }
    }

    fn value(&self, value: Value) -> Value {
        value.as_inst().map_or(value, |inst| self.values[inst])
    }

    /// Lets `inst` also be `value`.
    fn lower(&mut self, inst: Inst, value: Value) {
        let old = self.values[inst];
        if value != Value::NONE && old != value && old != inst.into() {
            self.values[inst] = if old == Value::NONE && value.is_constant() { value } else { inst.into() };
            self.changed.push(inst);
        }
    }

    fn evaluate(&mut self, inst: Inst) {
        let (module, function, op) = (self.module, self.function, self.function.op(inst));
        if self.values[inst] == inst.into() {
            return;
        }
        if op.opcode.is_terminator() {
            return self.follow(inst);
        }
        if op.opcode == Opcode::Call || op.ty.is_void() {
            return self.lower(inst, inst.into());
        }
        let operands: Operands = function.operands(inst).map(|operand| self.value(operand)).collect();
        let result = match op.opcode {
            _ if operands.contains(&Value::NONE) => return,
            Opcode::Load if op.is_simple_access() => constant_memory(module, operands[0])
                .and_then(|(stored, offset)| fold::load(module, stored, offset, op.ty)),
            _ => fold::instruction(module, op, &operands),
        };
        self.lower(inst, result.unwrap_or(inst.into()));
    }

    fn follow(&mut self, terminator: Inst) {
        let (function, block) = (self.function, self.function.block_of(terminator));
        let condition = function.operands(terminator).next().map(|operand| self.value(operand));
        let decided =
            condition.and_then(|condition| edit::decided_successor(self.module, function, terminator, condition));
        if condition == Some(Value::NONE) {
            return;
        }
        if decided.is_none() {
            self.lower(terminator, terminator.into());
        }
        for target in function.successors(block).filter(|&target| decided.is_none_or(|only| only == target)) {
            if self.edges.insert((block, target)) {
                self.entered.push(target);
            }
        }
        for index in 0..self.outgoing.of(block.0 as usize).len() {
            let (phi, value) = self.outgoing.of(block.0 as usize)[index];
            if decided.is_none_or(|only| only == function.block_of(phi)) {
                self.lower(phi, self.value(value));
            }
        }
    }
}

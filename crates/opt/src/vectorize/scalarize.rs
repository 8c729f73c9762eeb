//! `scalarizer`: does each lanewise operation on vectors, and each phi and shuffle of them, once for each lane.
//!
//! A vector is put together again only where something else needs it whole. Loads and stores stay as they are.

use super::{is_lanewise, retyped};
use crate::edit;
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::HashMap;

/// Wider vectors stay whole, since each operation on them would become so many.
const MAX_LANES: u32 = 256;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let insts = flow.cfg.order().iter().flat_map(|&block| function.insts(block));
    let insts: Vec<Inst> = insts.filter(|&inst| can_split(module, function, inst)).collect();
    let Some(&first) = insts.first() else { return false };
    let mut splitter = Splitter { b: Builder::before(module, function, first), lanes: HashMap::default() };
    insts.iter().for_each(|&inst| splitter.split(inst));
    let mut rebuilt = Vec::new();
    for &inst in &insts {
        splitter.fill_phis(inst);
    }
    for &inst in &insts {
        let Splitter { b, lanes } = &mut splitter;
        let (ty, own) = (b.function.ty(inst), &lanes[&inst.into()]);
        b.position = if b.function.opcode(inst) == Opcode::Phi {
            b.function.body_start(b.function.block_of(inst))
        } else {
            Position::Before(inst)
        };
        let whole = if ty.is_vector() {
            own.iter().zip(0..).fold(module.poison(ty), |vector, (&lane, index)| b.insert_element(vector, lane, index))
        } else {
            own[0]
        };
        b.function.replace(inst, whole);
        rebuilt.extend(whole.as_inst());
    }
    edit::Orphans(rebuilt.into()).sweep(module, function);
    true
}

fn can_split(module: &Module, function: &Function, inst: Inst) -> bool {
    let op = function.op(inst);
    let is_small = |ty: Type| ty.is_vector() && !ty.is_scalable() && ty.lanes() <= MAX_LANES;
    let source = || function.type_of(module, function.operand(inst, 0));
    let has_known_lane =
        |index| module.as_u64(function.operand(inst, index)).is_some_and(|lane| lane < source().lanes().into());
    // An `invoke`'s result has no one place after its definition where its lanes could be taken.
    let ends_block = |value: Value| value.as_inst().is_some_and(|inst| function.opcode(inst).is_terminator());
    let is_shaped = match op.opcode {
        Opcode::ExtractElement => is_small(source()) && has_known_lane(1),
        _ if !is_small(op.ty) => false,
        Opcode::InsertElement => has_known_lane(2),
        Opcode::BitCast => source().is_vector() && source().lanes() == op.ty.lanes(),
        Opcode::Phi | Opcode::ShuffleVector => true,
        _ => is_lanewise(op),
    };
    is_shaped && !function.operands(inst).any(ends_block)
}

struct Splitter<'a> {
    b: Builder<'a>,
    /// `NONE` for a lane that nothing has asked for.
    lanes: HashMap<Value, Operands>,
}

impl Splitter<'_> {
    fn lane(&mut self, value: Value, index: u32) -> Value {
        let ty = self.b.type_of(value);
        if !ty.is_vector() {
            return value;
        }
        let Some(inst) = value.as_inst() else { return self.b.extract_element(value, index) };
        let known = &mut self.lanes.entry(value).or_insert_with(|| (0..ty.lanes()).map(|_| Value::NONE).collect())
            [index as usize];
        if *known == Value::NONE {
            let function = &*self.b.function;
            let is_early = matches!(function.opcode(inst), Opcode::Phi | Opcode::Arg);
            let place = if is_early { function.body_start(function.block_of(inst)) } else { function.after(inst) };
            let resume = std::mem::replace(&mut self.b.position, place);
            (*known, self.b.position) = (self.b.extract_element(value, index), resume);
        }
        *known
    }

    fn split(&mut self, inst: Inst) {
        let (module, op, operands) =
            (self.b.module, self.b.function.op(inst), self.b.function.operands(inst).collect::<Operands>());
        let number = |value| module.as_u64(value).map(|number| number as u32);
        self.b.move_before(inst);
        let lane = |index: u32| match op.opcode {
            Opcode::Phi => self.b.emit(op.with_type(op.ty.scalar()), &[]).into(),
            Opcode::ExtractElement => self.lane(operands[0], number(operands[1]).unwrap_or(0)),
            Opcode::InsertElement if number(operands[2]) == Some(index) => operands[1],
            Opcode::InsertElement => self.lane(operands[0], index),
            Opcode::ShuffleVector => {
                let (picked, count) =
                    (module.element(operands[2], index.into()).and_then(number), self.b.type_of(operands[0]).lanes());
                picked.map_or(module.poison(op.ty.scalar()), |picked| {
                    self.lane(operands[(picked / count) as usize], picked % count)
                })
            }
            _ => {
                let scalars: Operands = operands.iter().map(|&operand| self.lane(operand, index)).collect();
                self.b.build(retyped(op, op.ty.scalar()), &scalars)
            }
        };
        let lanes = (0..op.ty.lanes()).map(lane).collect();
        self.lanes.insert(inst.into(), lanes);
    }

    fn fill_phis(&mut self, phi: Inst) {
        if self.b.function.opcode(phi) != Opcode::Phi {
            return;
        }
        for (value, from) in self.b.function.pairs(phi).collect::<Vec<_>>() {
            self.b.move_before(self.b.function.terminator(from));
            for (own, index) in self.lanes[&phi.into()].clone().into_iter().filter_map(Value::as_inst).zip(0..) {
                let lane = self.lane(value, index);
                self.b.function.push_pair(own, lane, from);
            }
        }
    }
}

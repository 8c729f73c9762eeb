//! Runs all the lanes of an AMD GPU's wave in lockstep.
//!
//! Lanes that have gone different ways take turns, and run together again from the first block that all reach. A lane
//! that goes round a loop waits for the others to finish that round.

use crate::calls::Argument;
use crate::execute::Frame;
use crate::{Datum, Interpreter, Run, fast, unsupported};
use std::mem::swap;
use terrace_ir::*;
use terrace_support::{HashMap, HashSet};

struct Lane {
    number: u32,
    frames: Vec<Frame>,
    registers: fast::Registers,
    /// When its next block is due.
    turn: (usize, u32),
}

/// How a wave is to run.
#[derive(Clone, Copy, Debug)]
pub struct Wave {
    /// A bit for each lane that takes part.
    pub active: u64,
    /// The hardware's reciprocal may be off by one in its last place. This is added to the bits of the exact one.
    pub reciprocal_error: i32,
}

impl Interpreter<'_> {
    /// Returns the instructions that gave different results to lanes that ran them together. Intrinsics that work
    /// across lanes must be in the kernel itself.
    pub fn run_wave(&mut self, kernel: GlobalId, args: &[Datum], wave: Wave) -> Run<HashSet<Inst>> {
        self.at_top_level(|interpreter| interpreter.run_lanes(kernel, args, wave))
    }

    /// If `work` stops, the lane's frames stay for the backtrace.
    fn in_lane<T>(&mut self, lane: &mut Lane, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        let mut exchange = |this: &mut Self| {
            (swap(&mut this.frames, &mut lane.frames), swap(&mut this.registers, &mut lane.registers))
        };
        exchange(self);
        work(self).inspect(|_| _ = exchange(self))
    }

    fn run_lanes(&mut self, kernel: GlobalId, args: &[Datum], wave: Wave) -> Run<HashSet<Inst>> {
        let (module, mut lanes, mut differing) = (self.module, Vec::new(), HashSet::default());
        let function = &module.with_body(kernel, |body| body.clone())?;
        for number in (0..64).filter(|number| wave.active >> number & 1 != 0) {
            let args =
                args.iter().zip(function.args()).map(|(value, arg)| Argument::new(value.clone(), function.ty(arg)));
            let lane = lanes.push_mut(Lane { number, frames: Vec::new(), registers: Default::default(), turn: (0, 0) });
            self.in_lane(lane, |this| this.enter(kernel, args.collect()))?;
        }
        let cfg = Cfg::new(function);
        let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
        let positions: HashMap<Block, usize> = loops.order().iter().copied().zip(0..).collect();
        let block_of = |lane: &Lane| function.block_of(lane.frames[0].current);
        while let Some(turn) = lanes.iter().map(|lane| lane.turn).min() {
            let mut group: Vec<Lane> = lanes.extract_if(.., |lane| lane.turn == turn).collect();
            group.sort_by_key(|lane| lane.number);
            let block = block_of(&group[0]);
            for inst in function.insts(block).take_while(|&inst| function.opcode(inst) != Opcode::Ret) {
                self.step_together(function, inst, &mut group, wave)?;
                let results = group.iter_mut().filter(|_| !function.ty(inst).is_void());
                let results: Vec<Datum> =
                    results.map(|lane| self.in_lane(lane, |this| this.operand(inst.into()))).collect::<Run<_>>()?;
                let mut defined = results.iter().filter(|result| matches!(result, Datum::Bits(_) | Datum::Pointer(_)));
                let has_parted = group.iter().any(|lane| block_of(lane) != block_of(&group[0]));
                if has_parted || defined.next().is_some_and(|first| defined.any(|other| other != first)) {
                    differing.insert(inst);
                }
            }
            for mut lane in group.into_iter().filter(|_| function.opcode(function.terminator(block)) != Opcode::Ret) {
                let next = block_of(&lane);
                lane.turn = match loops.headed_by(next).filter(|&own| loops.contains(own, block)) {
                    Some(own) => (positions[&next] + loops.nodes(own).len() - 1, !loops.loop_depth(own)),
                    None => (positions[&next], 0),
                };
                lanes.push(lane);
            }
        }
        Ok(differing)
    }

    fn step_together(&mut self, function: &Function, inst: Inst, group: &mut [Lane], wave: Wave) -> Run<()> {
        let name = function
            .direct_callee(inst)
            .and_then(|callee| self.module.global_name(callee).strip_prefix(b"llvm.amdgcn."));
        let Some(name) = name.map(String::from_utf8_lossy) else {
            // A phi has had its value since the jump, and a callee runs to its end.
            let run = |this: &mut Self| {
                while this.frames[0].current == inst {
                    this.step()?;
                    if this.frames.len() == 1 {
                        break;
                    }
                }
                Ok(())
            };
            return group.iter_mut().try_for_each(|lane| self.in_lane(lane, run));
        };
        let mut inputs = Vec::new();
        for lane in group.iter_mut() {
            let args: Vec<Datum> = self
                .in_lane(lane, |this| function.call_args(this.module, inst).map(|arg| this.operand(arg)).collect())?;
            inputs.push((lane.number, args));
        }
        for (lane, (number, args)) in group.iter_mut().zip(&inputs) {
            self.in_lane(lane, |this| {
                this.complete(lane_result(&name, function.ty(inst), *number, args, &inputs, wave)?)
            })?;
        }
        Ok(())
    }
}

/// `all` has each active lane's number and arguments.
fn lane_result(name: &str, ty: Type, lane: u32, args: &[Datum], all: &[(u32, Vec<Datum>)], wave: Wave) -> Run<Datum> {
    let number = |index: usize| args[index].number("an operand");
    let result = |value: u64| Datum::int(ty.width(), value as i64);
    let below = (1u64 << lane) - 1;
    Ok(match name.split('.').collect::<Vec<_>>()[..] {
        ["workitem", "id", axis] => result(if axis == "x" { lane.into() } else { 0 }),
        ["workgroup", "id", _] => result(0),
        ["s" | "wave", "barrier"] => Datum::VOID,
        ["ballot", _] => result(
            all.iter().try_fold(0, |mask, (lane, args)| Ok(mask | args[0].number("a vote")? << lane) as Run<u64>)?,
        ),
        ["mbcnt", half] => {
            result(number(1)? + u64::from((number(0)? << if half == "hi" { 32 } else { 0 } & below).count_ones()))
        }
        ["readfirstlane", _] => all[0].1[0].clone(),
        ["readlane", _] => {
            let wanted = number(1)?;
            all.iter().find(|other| u64::from(other.0) == wanted).map_or(Datum::Poison, |other| other.1[0].clone())
        }
        ["writelane", _] => args[if number(1)? == u64::from(lane) { 0 } else { 2 }].clone(),
        _ if args.contains(&Datum::Poison) => Datum::Poison,
        ["mul", "u24", _] => result((number(0)? & 0xFF_FFFF) * (number(1)? & 0xFF_FFFF)),
        ["mul", "i24", _] => result((sign_extend(number(0)?, 24) * sign_extend(number(1)?, 24)) as u64),
        ["rcp", "f32"] => result(
            f32::from_bits(number(0)? as u32).recip().to_bits().wrapping_add_signed(wave.reciprocal_error).into(),
        ),
        _ => return unsupported(format!("`llvm.amdgcn.{name}`")),
    })
}

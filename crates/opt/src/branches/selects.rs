//! Moves instructions from the two sides of a branch up above it.

use super::{MAX_PHI_EDGES, Shaper, has_phis, jump_target};
use crate::debug_values::forget_before;
use crate::edit::{self, filter_attachments};

use terrace_analysis::{branch_weights, is_profiled, is_speculatable};
use terrace_ir::*;
use terrace_support::SmallVec;

/// How many cheap instructions and selects may replace a branch.
const SELECT_BUDGET: u32 = 4;
/// The same for a branch that a profile has seen go each way often, and that is likely to be mispredicted.
const EVEN_BUDGET: u32 = 10;
const EVEN_ODDS: u64 = 5;
/// A branch that goes one way this many times for each other is predicted, and cheaper than a select.
const PREDICTABLE_ODDS: u64 = 99;

/// What it costs to run `inst` needlessly; `None` if it must not run, or is slow.
pub fn speculation_cost(module: &Module, function: &Function, inst: Inst) -> Option<u32> {
    let op = function.op(inst);
    let cost = match op.opcode {
        Opcode::Trunc | Opcode::BitCast | Opcode::PtrToInt | Opcode::IntToPtr | Opcode::Freeze => 0,
        Opcode::ExtractValue | Opcode::InsertValue => 0,
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem | Opcode::FDiv | Opcode::FRem | Opcode::Call => {
            return None;
        }
        Opcode::Intrinsic => match op.intrinsic()? {
            Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz | Intrinsic::FMulAdd => 2,
            Intrinsic::Bswap | Intrinsic::Fshl | Intrinsic::Fshr | Intrinsic::FAbs => 1,
            other => other.selecting_predicate().map(|_| 2)?,
        },
        _ if op.ty.width() > 64 => return None,
        _ => 1,
    };
    is_speculatable(module, function, inst).then_some(cost)
}

/// Moves `inst` to where it may run when it would not have, and so drops what was only promised of its old place.
pub fn speculate(module: &Module, function: &mut Function, inst: Inst, position: Position) {
    function.move_to(inst, position);
    function.set_attachments(
        inst,
        filter_attachments(module, function.attachments(inst), |kind, _| {
            matches!(kind, MdKind::TBAA | MdKind::RANGE | MdKind::NONNULL)
        }),
    );
}

impl Shaper<'_> {
    /// The cost of running a side of a branch regardless, if it can be.
    pub(super) fn side(&self, side: Block, budget: u32) -> Option<u32> {
        let function = &*self.function;
        let mut body = function.insts(side).take_while(|&inst| inst != function.terminator(side)).enumerate();
        self.is_entered_once(side).then_some(())?;
        body.try_fold(0, |total, (count, inst)| {
            Some(total + speculation_cost(self.module, function, inst)?).filter(|&total| total <= budget && count < 16)
        })
    }

    /// Moves all of `side` but its terminator to the end of `block`.
    pub(super) fn speculate_side(&mut self, side: Block, block: Block) {
        let position = Position::Before(self.function.terminator(block));
        while let Some(inst) = self.function.first_inst(side).filter(|&inst| inst != self.function.terminator(side)) {
            speculate(self.module, self.function, inst, position);
        }
    }

    pub(super) fn convert_to_selects(&mut self, block: Block) -> bool {
        let (module, function, branch) = (self.module, &*self.function, self.function.terminator(block));
        let [condition, then, otherwise] = function.operand_array(branch);
        let Some((then, otherwise)) = then.as_block().zip(otherwise.as_block()) else { return false };
        let (join, sides) = match (jump_target(function, then), jump_target(function, otherwise)) {
            (Some(join), _) if join == otherwise => (join, [then, block]),
            (_, Some(join)) if join == then => (join, [block, otherwise]),
            (Some(join), Some(other)) if join == other => (join, [then, otherwise]),
            _ => return false,
        };
        if then == block || otherwise == block || has_phis(function, join) && function.edge_count(join) > MAX_PHI_EDGES
        {
            return false;
        }
        let weights = branch_weights(module, function, branch);
        let is_even = is_profiled(module, function)
            && matches!(weights.as_deref(), Some(&[a, b]) if a.min(b) * EVEN_ODDS > a.max(b));
        let budget = if is_even { EVEN_BUDGET } else { SELECT_BUDGET };
        let Some(mut cost) =
            sides.iter().filter(|&&side| side != block).map(|&side| self.side(side, budget)).sum::<Option<u32>>()
        else {
            return false;
        };
        let mut choices = SmallVec::<[(Inst, Value, Value); 4]>::new();
        for phi in function.phis(join) {
            let Some((first, second)) = function.incoming(phi, sides[0]).zip(function.incoming(phi, sides[1])) else {
                return false;
            };
            choices.push((phi, first, second));
            if first != second {
                cost += if function.ty(phi).is_aggregate() || function.ty(phi).width() > 64 { 2 } else { 1 };
                // A flag that is branched on at once is better served by threading the jumps.
                let steers = function.operands(function.terminator(join)).next() == Some(phi.into())
                    && (first.is_constant() || second.is_constant());
                if steers
                    || function.ty(phi) == Type::TOKEN
                    || function.ty(phi).is_float() && !self.chooses_extreme(condition, first, second) && cost > 1
                {
                    return false;
                }
            }
        }
        let first_new = function.inst_capacity();
        let is_predictable = weights.as_ref().is_some_and(|weights| {
            weights.iter().max() > weights.iter().min().map(|least| least * PREDICTABLE_ODDS).as_ref()
        });
        if cost > budget || is_predictable && cost > 0 {
            return false;
        }

        sides.into_iter().filter(|&side| side != block).for_each(|side| self.speculate_side(side, block));
        for (phi, first, second) in choices {
            let chosen = if first == second {
                first
            } else {
                Builder::before(module, self.function, branch).select(condition, first, second)
            };
            if let Some((select, weights)) =
                chosen.as_inst().filter(|inst| inst.0 as usize >= first_new).zip(weights.as_ref())
            {
                self.function.set_branch_weights(module, select, weights);
            }
            self.function.retain_pairs(phi, |_, from| !sides.contains(&from));
            self.function.push_pair(phi, chosen, block);
        }
        let mut orphans = edit::Orphans::of(self.function, branch);
        self.function.rewrite(branch, Op::new(Opcode::Br, Type::VOID), &[join.into()]);
        edit::remove_attachment(module, self.function, branch, MdKind::PROF);
        for side in sides.into_iter().filter(|&side| side != block) {
            forget_before(module, self.function, &[side], join);
            self.function.delete_block(side);
        }
        orphans.sweep(module, self.function);
        true
    }

    /// Whether the select would be a floating-point minimum or maximum, which machines have an instruction for.
    fn chooses_extreme(&self, condition: Value, first: Value, second: Value) -> bool {
        self.function
            .defined_by(condition, Opcode::FCmp)
            .is_some_and(|test| [[first, second], [second, first]].contains(&self.function.operand_array(test)))
    }
}

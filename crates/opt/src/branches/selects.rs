//! Moves instructions from the two sides of a branch up above it.

use super::{MAX_PHI_EDGES, Shaper, has_phis, jump_target};
use crate::debug_values::forget_before;
use crate::edit::{self, filter_attachments};

use terrace_analysis::{branch_weights, is_profiled, is_speculatable};
use terrace_ir::*;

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

/// A branch whose two ways meet again at once.
pub(super) struct Diamond {
    head: Block,
    join: Block,
    /// The block from which each way enters `join`: `head` for a way that goes straight there.
    sources: [Block; 2],
}

impl Diamond {
    pub(super) fn at(function: &Function, head: Block) -> Option<Self> {
        let [_, then, otherwise] = function.operand_array(function.terminator(head));
        let (then, otherwise) = then.as_block().zip(otherwise.as_block())?;
        let (join, sources) = match (jump_target(function, then), jump_target(function, otherwise)) {
            (Some(join), _) if join == otherwise => (join, [then, head]),
            (_, Some(join)) if join == then => (join, [head, otherwise]),
            (Some(join), Some(other)) if join == other => (join, [then, otherwise]),
            _ => return None,
        };
        let is_crowded = has_phis(function, join) && function.edge_count(join) > MAX_PHI_EDGES;
        (then != head && otherwise != head && !is_crowded).then_some(Self { head, join, sources })
    }

    pub(super) fn sides(&self) -> impl Iterator<Item = Block> {
        self.sources.into_iter().filter(|&side| side != self.head)
    }

    fn choices(&self, function: &Function, phi: Inst) -> Option<[Value; 2]> {
        Some([function.incoming(phi, self.sources[0])?, function.incoming(phi, self.sources[1])?])
    }
}

impl Shaper<'_> {
    /// The cost of running a side of a branch regardless, if it can be.
    pub(super) fn side(&self, side: Block, budget: u32) -> Option<u32> {
        self.priced_side(side, budget, |inst| speculation_cost(self.module, self.function, inst))
    }

    pub(super) fn priced_side(&self, side: Block, budget: u32, price: impl Fn(Inst) -> Option<u32>) -> Option<u32> {
        let function = &*self.function;
        let mut body = function.insts(side).take_while(|&inst| inst != function.terminator(side)).zip(0..);
        self.is_entered_once(side).then_some(())?;
        body.try_fold(0, |total, (inst, count)| {
            Some(total + price(inst)?).filter(|&total| total <= budget && count < (2 * budget).max(16))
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
        let (module, function) = (self.module, &*self.function);
        let Some(diamond) = Diamond::at(function, block) else { return false };
        let weights = branch_weights(module, function, function.terminator(block));
        let is_even = is_profiled(module, function)
            && matches!(weights.as_deref(), Some(&[a, b]) if a.min(b) * EVEN_ODDS > a.max(b));
        let is_predictable = matches!(weights.as_deref(), Some(&[a, b]) if a.max(b) > a.min(b) * PREDICTABLE_ODDS);
        let budget = match (is_predictable, is_even) {
            (true, _) => 0,
            (_, true) => EVEN_BUDGET,
            _ => SELECT_BUDGET,
        };
        let sides: Option<u32> = diamond.sides().map(|side| self.side(side, budget)).sum();
        let is_cheap = sides.and_then(|cost| self.with_selects(&diamond, cost)).is_some_and(|cost| cost <= budget);
        if is_cheap {
            self.flatten(&diamond);
        }
        is_cheap
    }

    /// Adds the cost of the selects to that of the sides. `None` if a phi is better left as it is.
    pub(super) fn with_selects(&self, diamond: &Diamond, mut cost: u32) -> Option<u32> {
        let function = &*self.function;
        let condition = function.operand(function.terminator(diamond.head), 0);
        for phi in function.phis(diamond.join) {
            let ([first, second], ty) = (diamond.choices(function, phi)?, function.ty(phi));
            if first == second {
                continue;
            }
            cost += if ty.is_aggregate() || ty.width() > 64 { 2 } else { 1 };
            // A flag that is branched on at once is better served by threading the jumps.
            let steers = function.operands(function.terminator(diamond.join)).next() == Some(phi.into())
                && (first.is_constant() || second.is_constant());
            if steers
                || ty == Type::TOKEN
                || ty.is_float() && !self.chooses_extreme(condition, first, second) && cost > 1
            {
                return None;
            }
        }
        Some(cost)
    }

    /// Runs both sides in the head, and selects among their results.
    pub(super) fn flatten(&mut self, diamond: &Diamond) {
        let (module, &Diamond { head, join, sources }) = (self.module, diamond);
        let (branch, first_new) = (self.function.terminator(head), self.function.inst_capacity());
        let (condition, weights) = (self.function.operand(branch, 0), branch_weights(module, self.function, branch));
        diamond.sides().for_each(|side| self.speculate_side(side, head));
        self.function.for_each_phi(join, |function, phi| {
            let [first, second] = diamond.choices(function, phi).expect("a value for each edge");
            let chosen = if first == second {
                first
            } else {
                Builder::before(module, function, branch).select(condition, first, second)
            };
            if let Some((select, weights)) =
                chosen.as_inst().filter(|inst| inst.0 as usize >= first_new).zip(weights.as_ref())
            {
                function.set_branch_weights(module, select, weights);
            }
            function.retain_pairs(phi, |_, from| !sources.contains(&from));
            function.push_pair(phi, chosen, head);
        });
        let mut orphans = edit::Orphans::of(self.function, branch);
        self.function.rewrite(branch, Op::new(Opcode::Br, Type::VOID), &[join.into()]);
        edit::remove_attachment(module, self.function, branch, MdKind::PROF);
        for side in diamond.sides() {
            forget_before(module, self.function, &[side], join);
            self.function.delete_block(side);
        }
        orphans.sweep(module, self.function);
    }

    /// Whether the select would be a floating-point minimum or maximum, which machines have an instruction for.
    fn chooses_extreme(&self, condition: Value, first: Value, second: Value) -> bool {
        self.function
            .defined_by(condition, Opcode::FCmp)
            .is_some_and(|test| [[first, second], [second, first]].contains(&self.function.operand_array(test)))
    }
}

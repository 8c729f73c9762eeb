//! Whether a loop's iterations can run side by side, as far as its control flow and its values go.

use super::accesses::Memory;
use super::{is_lane_type, is_lanewise};
use terrace_analysis::{Aliases, Counter, ExitTest, Shape, is_speculatable};
use terrace_ir::*;
use terrace_support::{BitSet, HashMap};

const MAX_INSTS: usize = 250;
const MAX_BLOCKS: usize = 16;

/// Why a loop stays as it is.
pub type Refusal = &'static str;

/// What a phi of the header carries from one iteration to the next.
#[derive(Clone, Copy)]
pub enum Carried {
    Counter(Counter),
    /// A total, in which the order of the terms is free. The intrinsic sums up the lanes.
    Reduction(Intrinsic),
    /// What another value was in the iteration before.
    Previous,
}

pub struct Candidate<'a> {
    pub shape: Shape<'a>,
    pub latch: Block,
    pub test: ExitTest,
    pub phis: Vec<(Inst, Carried)>,
    pub memory: Memory,
    /// The values that are used after the loop.
    pub results: Vec<Inst>,
    /// The steps of reductions, whose partial totals may wrap where the real ones do not.
    pub partial: BitSet<Inst>,
    /// The scalar loop must run the last iteration: for a result that only it can give, or lest a load go too far.
    pub needs_scalar_end: bool,
}

impl<'a> Candidate<'a> {
    pub fn of(module: &Module, function: &Function, shape: Shape<'a>, aliases: &mut Aliases) -> Result<Self, Refusal> {
        let latch = shape.latch.ok_or("it has several back edges")?;
        if shape.blocks().len() > MAX_BLOCKS || shape.insts(function).nth(MAX_INSTS).is_some() {
            return Err("it is too large");
        }
        if shape.exits().any(|(from, _)| from != latch) {
            return Err("it can be left in the middle");
        }
        let test =
            shape.countable_test(module, function).ok_or("its number of iterations cannot be computed beforehand")?;
        let mut inner_uses = HashMap::<Inst, u32>::default();
        for inst in shape.insts(function) {
            check_instruction(
                module,
                function,
                inst,
                !shape.flow.dominators().dominates(function.block_of(inst), latch),
            )?;
            function
                .operands(inst)
                .filter_map(Value::as_inst)
                .for_each(|operand| *inner_uses.entry(operand).or_default() += 1);
        }
        let is_used_after = |&inst: &Inst| function.use_count(inst) > inner_uses.get(&inst).map_or(0, |&count| count);
        let results: Vec<Inst> = shape.insts(function).filter(is_used_after).collect();

        let (mut phis, mut partial, mut totals) = (Vec::new(), BitSet::default(), Vec::new());
        for phi in function.phis(shape.header) {
            let carried = match shape.counter(module, function, phi.into()) {
                Some(counter) => Carried::Counter(counter),
                None => classify(function, &shape, latch, phi, &mut partial)?,
            };
            if let Carried::Reduction(_) = carried {
                totals.extend(function.incoming(phi, latch));
            }
            phis.push((phi, carried));
        }
        let memory = Memory::of(module, function, &shape, latch, aliases)?;
        let is_known =
            |&inst: &Inst| totals.contains(&inst.into()) || shape.stride(module, function, inst.into()).is_some();
        let needs_scalar_end = memory.reads_past_end || !results.iter().all(is_known);
        Ok(Self { shape, latch, test, phis, memory, results, partial, needs_scalar_end })
    }

    /// Whether an iteration may pass `block` by.
    pub fn is_conditional(&self, block: Block) -> bool {
        !self.shape.flow.dominators().dominates(block, self.latch)
    }
}

fn check_instruction(module: &Module, function: &Function, inst: Inst, is_conditional: bool) -> Result<(), Refusal> {
    let op = function.op(inst);
    let has_lane_types = || {
        function
            .operands(inst)
            .all(|operand| operand.as_block().is_some() || is_lane_type(function.type_of(module, operand)))
            && (op.ty.is_void() || is_lane_type(op.ty))
    };
    match op.opcode {
        Opcode::Br | Opcode::CondBr => Ok(()),
        Opcode::Intrinsic if op.intrinsic() == Some(Intrinsic::Assume) => Ok(()),
        Opcode::Call | Opcode::Invoke => Err("it has a call"),
        Opcode::Load | Opcode::Store if !op.is_simple_access() => Err("it has a volatile or atomic access"),
        opcode if !matches!(opcode, Opcode::Load | Opcode::Store | Opcode::Phi) && !is_lanewise(op) => {
            Err("it has an operation without a vector form")
        }
        _ if !has_lane_types() => Err("it has a type that vectors cannot hold"),
        _ if is_conditional && is_lanewise(op) && !is_speculatable(module, function, inst) => {
            Err("it has a division that may not always run")
        }
        _ => Ok(()),
    }
}

/// Follows all that depends on `phi` through one iteration. In a reduction, each of those is a step of one kind on the
/// running total, or a choice among totals.
fn classify(
    function: &Function,
    shape: &Shape<'_>,
    latch: Block,
    phi: Inst,
    partial: &mut BitSet<Inst>,
) -> Result<Carried, Refusal> {
    const UNSUITED: Refusal = "a value carries over from one iteration to the next, and is no counter or reduction";
    let mut dependent = BitSet::default();
    dependent.insert(phi);
    let (mut kind, mut verdict) = (None, Ok(()));
    let is_header_phi = |inst| function.opcode(inst) == Opcode::Phi && function.block_of(inst) == shape.header;
    for inst in shape.insts(function).filter(|&inst| !is_header_phi(inst)) {
        let depends = |value: Value| value.as_inst().is_some_and(|inst| dependent.contains(inst));
        let positions: u32 = function
            .operands(inst)
            .take(32)
            .zip(0..)
            .map(|(operand, index)| u32::from(depends(operand)) << index)
            .sum();
        if positions == 0 {
            continue;
        }
        let step = match (function.opcode(inst), positions) {
            (Opcode::Select, 0b110) => Ok(None),
            (Opcode::Phi, _) if function.pairs(inst).all(|(value, _)| depends(value)) => Ok(None),
            _ => reduction_step(function.op(inst), positions).map(Some).ok_or(UNSUITED),
        };
        let is_ordered = function.ty(inst).is_float() && !function.flags(inst).contains(Flags::REASSOC);
        verdict = verdict.and(step.and_then(|step| match step {
            Some(step) if *kind.get_or_insert(step) != step => Err(UNSUITED),
            Some(Intrinsic::ReduceFAdd | Intrinsic::ReduceFMul) if is_ordered => {
                Err("adding or multiplying floats in another order would change the result")
            }
            _ => Ok(()),
        }));
        dependent.insert(inst);
    }
    let takes_total =
        |phi| function.incoming(phi, latch).and_then(Value::as_inst).is_some_and(|next| dependent.contains(next));
    if !takes_total(phi) {
        return Ok(Carried::Previous);
    }
    // The lanes hold only parts of the total, which nothing else may go on with.
    if function.phis(shape.header).any(|other| other != phi && takes_total(other)) {
        return Err(UNSUITED);
    }
    verdict?;
    dependent.iter().for_each(|inst| _ = partial.insert(inst));
    kind.map(Carried::Reduction).ok_or(UNSUITED)
}

/// The reduction that `op` is a step of, if the total is the operand whose bit is set in `positions`.
fn reduction_step(op: Op, positions: u32) -> Option<Intrinsic> {
    use Intrinsic::*;
    match (op.opcode, op.intrinsic(), positions) {
        (Opcode::Sub, _, 0b01) => Some(ReduceAdd),
        (Opcode::FSub, _, 0b01) | (_, Some(FMulAdd), 0b100) => Some(ReduceFAdd),
        (_, _, 0b01 | 0b10) => {
            let all = [
                ReduceAdd,
                ReduceMul,
                ReduceAnd,
                ReduceOr,
                ReduceXor,
                ReduceFAdd,
                ReduceFMul,
                ReduceSMax,
                ReduceSMin,
                ReduceUMax,
                ReduceUMin,
                ReduceFMax,
                ReduceFMin,
                ReduceFMaximum,
                ReduceFMinimum,
            ];
            all.into_iter().find(|each| {
                each.reduction_step(op.ty).is_some_and(|step| (step.opcode, step.aux) == (op.opcode, op.aux))
            })
        }
        _ => None,
    }
}

//! Estimates of how likely each branch is and how often each block runs.

use terrace_ir::*;
use terrace_support::graph::{self, Lists};
use terrace_support::{IdVec, SmallVec};

/// Weights of an edge, against 1 for an ordinary one.
const NEVER: f32 = 1.0 / (1 << 20) as f32;
const COLD: f32 = 1.0 / 32.0;
const LOOP_EXIT: f32 = 1.0 / 31.0;
/// Ball and Larus found that tests for equality and for negative numbers mostly fail.
const UNLIKELY: f32 = 0.6;

/// No loop counts as running more often than this, unless a profile has seen a branch do so.
const MAX_ITERATIONS: f32 = 4096.0;
const SWEEPS: usize = 4;

pub struct BlockFrequencies {
    frequencies: Vec<f32>,
    probabilities: Lists<f32>,
}

impl BlockFrequencies {
    pub fn new(module: &Module, function: &Function, cfg: &Cfg, loops: &LoopForest) -> Self {
        let warmth = warmth(module, function, cfg);
        let entries = entry_count(module, function).filter(|&count| count > 0);
        let (mut probabilities, mut max_iterations) = (Lists::default(), MAX_ITERATIONS);
        for block in (0..function.block_capacity() as u32).map(Block) {
            let weights = match cfg.successors(block) {
                successors @ ([] | [_]) => successors.iter().map(|_| 1.0).collect(),
                successors => given_weights(module, function, block, successors)
                    .unwrap_or_else(|| guessed_weights(module, function, block, successors, loops, &warmth)),
            };
            let total: f32 = weights.iter().sum();
            max_iterations = max_iterations.max(entries.map_or(0.0, |_| total));
            probabilities.push(weights.iter().map(|weight| weight / total));
        }
        let frequencies =
            graph::frequencies(cfg, loops, max_iterations, |block, index| probabilities.of(block.0 as usize)[index]);
        let mut estimate = Self { frequencies, probabilities };
        if let Some(entries) = entries.filter(|_| loops.has_irreducible_cycle()) {
            estimate.follow_counts(module, function, cfg, entries as f32);
        }
        estimate
    }

    /// A cycle with several entries has no header to solve for. A profile's weights are counts, though, so they are
    /// near the answer already, and a few sweeps make up for blocks that have been added or copied since.
    fn follow_counts(&mut self, module: &Module, function: &Function, cfg: &Cfg, entries: f32) {
        let mut arriving = vec![0.0; self.frequencies.len()];
        for sweep in 0..SWEEPS {
            for &block in cfg.order() {
                let inflow = std::mem::take(&mut arriving[block.0 as usize]) + f32::from(block == Function::ENTRY);
                let weights =
                    (sweep == 0).then(|| branch_weights(module, function, function.terminator(block))).flatten();
                let frequency = weights.map_or(inflow, |weights| weights.iter().sum::<u64>() as f32 / entries);
                self.frequencies[block.0 as usize] = frequency.max(NEVER * NEVER);
                for (next, probability) in cfg.successors(block).iter().zip(self.probabilities.of(block.0 as usize)) {
                    arriving[next.0 as usize] += frequency * probability;
                }
            }
        }
    }

    /// Runs for each call of the function; 0 for a block that is unreachable or newer than the estimate.
    #[inline]
    pub fn frequency(&self, block: Block) -> f32 {
        self.frequencies.get(block.0 as usize).copied().unwrap_or(0.0)
    }

    /// The probability of each of the block's successors, in their order.
    #[inline]
    pub fn probabilities(&self, block: Block) -> &[f32] {
        self.probabilities.of(block.0 as usize)
    }
}

/// How often a profile has seen the function entered.
pub fn entry_count(module: &Module, function: &Function) -> Option<u64> {
    match *module.md_operands(module.attachment(function.own_attachments, MdKind::PROF)?) {
        [name, count, ..] if module.md_string(name)? == b"function_entry_count" => {
            module.as_u64(module.md_constant(count)?)
        }
        _ => None,
    }
}

/// Whether a profile has seen the function run, so that its weights are counts.
pub fn is_profiled(module: &Module, function: &Function) -> bool {
    entry_count(module, function).is_some_and(|count| count > 0)
}

/// The numbers in the `!prof` branch weights of a terminator or a select.
pub fn branch_weights(module: &Module, function: &Function, inst: Inst) -> Option<SmallVec<[u64; 4]>> {
    let (&kind, operands) = module.md_operands(function.attachment(module, inst, MdKind::PROF)?).split_first()?;
    // Sums and products of weights then fit in 64 bits.
    let weights =
        operands.iter().filter_map(|&operand| Some(module.as_u64(module.md_constant(operand)?)?.min(u32::MAX.into())));
    (module.md_string(kind)? == b"branch_weights").then(|| weights.collect())
}

/// The weights of the two branches that stand for one on `a && b`, or else on `a || b`.
pub fn split_weights(module: &Module, function: &Function, branch: Inst, is_and: bool) -> Option<[[u64; 2]; 2]> {
    let whole: [u64; 2] = branch_weights(module, function, branch)?[..].try_into().ok()?;
    // The way that either test can decide for.
    let (shared, total) = (usize::from(is_and), whole[0] + whole[1]);
    let joint = function.defined_by(function.operand(branch, 0), Opcode::Select);
    let early = match joint.and_then(|select| branch_weights(module, function, select)) {
        Some(first) => (first[shared] as f64 / (first[0] + first[1]).max(1) as f64 * total as f64) as u64,
        None => whole[shared].div_ceil(2),
    };
    let (early, mut first, mut second) = (early.min(whole[shared]), [0; 2], whole);
    (first[shared], first[1 - shared], second[shared]) = (early, total - early, whole[shared] - early);
    Some([first, second])
}

type Weights = SmallVec<[f32; 4]>;

fn given_weights(module: &Module, function: &Function, block: Block, successors: &[Block]) -> Option<Weights> {
    let weights = branch_weights(module, function, function.terminator(block))?;
    (weights.len() == successors.len()).then(|| weights.iter().map(|&weight| (weight as f32).max(NEVER)).collect())
}

/// 1 for an ordinary block; less for one from which every path leads to a cold call or never returns.
fn warmth(module: &Module, function: &Function, cfg: &Cfg) -> IdVec<Block, f32> {
    let mut warmth = IdVec::filled(1.0, function.block_capacity());
    for &block in cfg.order()[1..].iter().rev() {
        let is_cold_call = |inst| function.opcode(inst).has_callee() && function.call_traits(module, inst).is_cold;
        let ahead = cfg.successors(block).iter().map(|&successor| warmth[successor]).reduce(f32::max).unwrap_or(1.0);
        warmth[block] = match function.opcode(function.terminator(block)) {
            Opcode::Unreachable | Opcode::Resume => NEVER,
            _ if function.is_pad(block) => NEVER,
            _ if function.insts(block).any(is_cold_call) => ahead.min(COLD),
            _ => ahead,
        };
    }
    warmth
}

fn guessed_weights(
    module: &Module,
    function: &Function,
    block: Block,
    successors: &[Block],
    loops: &LoopForest,
    warmth: &IdVec<Block, f32>,
) -> Weights {
    let weight = |&successor: &Block| match loops.loop_of(block) {
        Some(inner) if !loops.contains(inner, successor) => LOOP_EXIT * warmth[successor],
        _ if function.is_pad(successor) => NEVER * warmth[block].min(1.0),
        _ => warmth[successor],
    };
    let mut weights: Weights = successors.iter().map(weight).collect();
    let branch = function.terminator(block);
    if function.opcode(branch) == Opcode::CondBr
        && weights[0] == weights[1]
        && let Some(likely) = likely_outcome(module, function, function.operand(branch, 0))
    {
        weights[usize::from(likely)] *= UNLIKELY;
    }
    weights
}

fn likely_outcome(module: &Module, function: &Function, condition: Value) -> Option<bool> {
    if let Some(compare) = function.defined_by(condition, Opcode::FCmp) {
        return match function.op(compare).float_predicate() {
            FloatPredicate::Oeq | FloatPredicate::Ueq | FloatPredicate::Uno => Some(false),
            FloatPredicate::One | FloatPredicate::Une | FloatPredicate::Ord => Some(true),
            _ => None,
        };
    }
    let compare = function.defined_by(condition, Opcode::ICmp)?;
    let ([left, right], predicate) = (function.operand_array(compare), function.op(compare).int_predicate());
    if function.type_of(module, left).is_ptr() {
        return predicate.is_equality().then_some(predicate == IntPredicate::Ne);
    }
    let mask = function.defined_by(left, Opcode::And).and_then(|and| module.as_u64(function.operand(and, 1)));
    match (predicate, module.as_i64(right)?) {
        _ if mask.is_some_and(u64::is_power_of_two) => None,
        (IntPredicate::Eq, 0 | -1) | (IntPredicate::Slt, 0 | 1) => Some(false),
        (IntPredicate::Ne | IntPredicate::Sgt, 0 | -1) => Some(true),
        _ => None,
    }
}
